// Playback controls, the legend and the PNG export, shared by all animations.
//
// An initialiser takes (data, player) and calls player.loadClip with
//   { frameCount, framesPerSecond, initialFrame, getHeight(width), drawFrame(context, frame, width, height) }.
// drawFrame returns the frame's caption.

const MAX_TIME_STEP_MS = 250; // so that playback does not jump after the tab was hidden
const SWATCH_SIZE_PX = 16;

function addCircle(path, x, y, radius) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}

function drawCross(context, x, y, radius) {
  const path = new Path2D();
  for (const dy of [-radius / 2, radius / 2]) {
    path.moveTo(x - radius / 2, y + dy);
    path.lineTo(x + radius / 2, y - dy);
  }
  Object.assign(context, { strokeStyle: "white", lineWidth: radius / 4 }).stroke(path);
}

// Draws the symbol of a legend entry, centred on (x, y).
function drawSwatch(context, { shape, fill, outline, dash, isCrossed }, x, y) {
  const radius = SWATCH_SIZE_PX / 2 - 2;
  const path = new Path2D();
  if (shape === "circle") addCircle(path, x, y, radius);
  else if (shape === "square") path.rect(x - radius, y - radius, 2 * radius, 2 * radius);
  else path.addPath(new Path2D(`M${x - SWATCH_SIZE_PX / 2},${y} h${SWATCH_SIZE_PX}`));
  context.save();
  context.setLineDash((dash ?? []).map((length) => length * radius));
  if (fill) Object.assign(context, { fillStyle: fill }).fill(path);
  Object.assign(context, { strokeStyle: outline, lineWidth: 1.5 }).stroke(path);
  if (isCrossed) drawCross(context, x, y, radius);
  context.restore();
}

// Sizes `canvas` for the screen's resolution, and returns a context in CSS pixels.
function resizeCanvas(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

class Player {
  constructor(root, legend) {
    this.root = root;
    this.legend = legend;
    this.canvas = root.querySelector("canvas");
    this.toolbar = root.querySelector(".toolbar");
    this.slider = root.querySelector("input");
    this.playButton = root.querySelector(".play-button");
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    this.playButton.onclick = () => (this.animationFrameId ? this.pause() : this.play());
    root.querySelector(".download-link").onclick = ({ target }) =>
      Object.assign(target, { href: this.exportImage(), download: `${root.id}.png` });
    observeWidth(root, () => this.render());
    for (const entry of legend) {
      const swatch = createElement("canvas");
      drawSwatch(resizeCanvas(swatch, SWATCH_SIZE_PX, SWATCH_SIZE_PX), entry, SWATCH_SIZE_PX / 2, SWATCH_SIZE_PX / 2);
      root.querySelector(".legend").append(createElement("span", {}, swatch, entry.label));
    }
  }

  loadClip(clip) {
    this.clip = clip;
    this.slider.max = clip.frameCount - 1;
    this.seek(clip.initialFrame);
  }

  // The current frame above its caption and legend, as a data URL.
  exportImage() {
    const LINE_HEIGHT_PX = 22;
    const font = "13px system-ui, sans-serif";
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const image = createElement("canvas");
    const measuringContext = Object.assign(image.getContext("2d"), { font });
    const captionWords = this.root.querySelector("output").textContent.split(" ").map((label) => ({ label }));
    let [x, y] = [0, height];
    const placedItems = [captionWords, this.legend].flatMap((items) =>
      items.map((item, index) => {
        const itemWidth = measuringContext.measureText(`${item.label} `).width + (item.shape ? 2 * SWATCH_SIZE_PX : 0);
        if (!index || x + itemWidth > width) [x, y] = [8, y + LINE_HEIGHT_PX];
        x += itemWidth;
        return { item, x: x - itemWidth, y };
      }),
    );
    const context = resizeCanvas(image, width, y + LINE_HEIGHT_PX);
    const { color, backgroundColor } = getComputedStyle(this.root.parentElement);
    Object.assign(context, { fillStyle: backgroundColor }).fillRect(0, 0, width, y + LINE_HEIGHT_PX);
    context.drawImage(this.canvas, 0, 0, width, height);
    Object.assign(context, { font, fillStyle: color, textBaseline: "middle" });
    for (const { item, x, y } of placedItems) {
      if (item.shape) drawSwatch(context, item, x + SWATCH_SIZE_PX / 2, y);
      context.fillText(item.label, x + (item.shape ? SWATCH_SIZE_PX + 4 : 0), y);
    }
    return image.toDataURL();
  }

  seek(frame) {
    this.pause();
    this.slider.value = frame;
    this.render();
  }

  pause() {
    cancelAnimationFrame(this.animationFrameId);
    this.animationFrameId = null;
    this.playButton.textContent = "Play";
  }

  play() {
    const lastFrame = this.clip.frameCount - 1;
    let fractionalFrame = this.slider.valueAsNumber < lastFrame ? this.slider.valueAsNumber : 0;
    let previousTimeMs;
    const advanceFrame = (timeMs) => {
      const frameRate = this.clip.framesPerSecond * this.root.querySelector(".speed-select").value;
      const elapsedMs = Math.min(timeMs - (previousTimeMs ?? timeMs), MAX_TIME_STEP_MS);
      fractionalFrame += (frameRate * elapsedMs) / 1000;
      previousTimeMs = timeMs;
      if (fractionalFrame >= lastFrame) return this.seek(lastFrame);
      if (Math.floor(fractionalFrame) !== this.slider.valueAsNumber) {
        this.slider.value = Math.floor(fractionalFrame);
        this.render();
      }
      this.animationFrameId = requestAnimationFrame(advanceFrame);
    };
    this.animationFrameId = requestAnimationFrame(advanceFrame);
    this.playButton.textContent = "Pause";
  }

  render() {
    const { canvas, clip } = this;
    const width = canvas.clientWidth;
    const height = Math.round(clip.getHeight(width));
    const context = resizeCanvas(canvas, width, height);
    const caption = clip.drawFrame(context, this.slider.valueAsNumber, width, height);
    this.root.querySelector("output").textContent = caption;
  }
}
