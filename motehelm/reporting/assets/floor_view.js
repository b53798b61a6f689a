// The floor's zoom and pan, by mouse, touch, keyboard and buttons.

class FloorView {
  constructor(bounds, player) {
    const [left, bottom, right, top] = bounds;
    Object.assign(this, { bounds, player, pointers: new Map() });
    this.initialView = { zoom: 1, x: (left + right) / 2, y: (bottom + top) / 2 };
    Object.assign(this, this.initialView);
    const { canvas } = player;
    canvas.tabIndex = 0;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
    });
    canvas.addEventListener("pointermove", (event) => this.movePointer(event));
    canvas.addEventListener("lostpointercapture", (event) => this.pointers.delete(event.pointerId));
    canvas.ondblclick = ({ offsetX, offsetY }) =>
      this.update({
        zoom: 3 * this.zoom,
        x: this.x + (offsetX - this.centreX) / this.scale,
        y: this.y - (offsetY - this.centreY) / this.scale,
      });
    canvas.onkeydown = (event) => this.handleKey(event);
    const createButton = (label, onclick) => createElement("button", { onclick }, label);
    player.toolbar.append(
      createButton("Zoom in", () => this.multiplyZoom(2)),
      createButton("Zoom out", () => this.multiplyZoom(1 / 2)),
      createButton("Reset view", () => this.update(this.initialView)),
    );
  }

  // Sets `scale`, in pixels per unit of the floor.
  setCanvasSize(width, height, marginPx) {
    const [left, bottom, right, top] = this.bounds;
    const fitScale = Math.min((width - 2 * marginPx) / (right - left), (height - 2 * marginPx) / (top - bottom));
    Object.assign(this, { scale: fitScale * this.zoom, centreX: width / 2, centreY: height / 2 });
  }

  toCanvasX = (floorX) => this.centreX + (floorX - this.x) * this.scale;
  toCanvasY = (floorY) => this.centreY - (floorY - this.y) * this.scale;

  update(changes) {
    const [left, bottom, right, top] = this.bounds;
    Object.assign(this, changes);
    Object.assign(this, this.zoom <= 1 ? this.initialView : { x: clamp(this.x, left, right), y: clamp(this.y, bottom, top) });
    this.player.canvas.classList.toggle("zoomed", this.zoom > 1);
    hideTooltip();
    this.player.render();
  }

  multiplyZoom(factor) {
    this.update({ zoom: factor * this.zoom });
  }

  panByPixels(dx, dy) {
    this.update({ x: this.x + dx / this.scale, y: this.y - dy / this.scale });
  }

  // One pointer pans, and two zoom.
  movePointer({ pointerId, clientX, clientY }) {
    if (!this.pointers.has(pointerId)) return;
    const [previousX, previousY] = this.pointers.get(pointerId);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [clientX, clientY]);
    if (other) {
      const getDistance = (x, y) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
      this.multiplyZoom(getDistance(clientX, clientY) / getDistance(previousX, previousY));
    } else if (this.zoom > 1) {
      this.panByPixels(previousX - clientX, previousY - clientY);
    }
  }

  handleKey(event) {
    const STEP_PX = 60;
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const zoomFactor = { "+": 2, "=": 2, "-": 1 / 2, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (direction && this.zoom > 1) this.panByPixels(STEP_PX * direction[0], STEP_PX * direction[1]);
    else if (zoomFactor !== undefined) this.multiplyZoom(zoomFactor);
    else return;
    event.preventDefault();
  }
}
