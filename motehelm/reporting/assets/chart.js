// Renders the Vega specifications of charts/panel.py at the width of their containers.

class ChartPanel {
  constructor(spec, label) {
    this.spec = spec;
    this.element = createElement("div", { className: "panel", tabIndex: 0, role: "img", ariaLabel: label });
    this.element.onpointermove = this.element.onpointerdown = (event) => this.showNearestTooltip(event);
    this.element.onkeydown = (event) => this.stepTooltip(event);
    hideTooltipOnLeave(this.element);
    this.targetIndex = -1;
  }

  // Renders are queued, because an earlier one could otherwise finish last.
  render() {
    const embedSpec = async () => {
      const spec = structuredClone(this.spec);
      const signals = Object.fromEntries(spec.signals.map((signal) => [signal.name, signal]));
      spec.width = signals.figureWidth.value = this.element.clientWidth;
      signals.isInteractive.value = true;
      const container = createElement("div");
      // `ast` interprets Vega's expressions, because the Content-Security-Policy forbids eval.
      const options = { mode: "vega", renderer: "svg", ast: true, actions: false, defaultStyle: false, tooltip: false };
      options.logLevel = 1; // errors only: Vega warns about a mark with no rows, such as an absent interval
      const { view } = await vegaEmbed(container, spec, options);
      this.view?.finalize();
      this.view = view;
      this.element.replaceChildren(container);
    };
    return (this.pendingRender = Promise.resolve(this.pendingRender).then(embedSpec));
  }

  // Replaces the rows of the panel's first mark, and of the marks that share them.
  replaceRows(rows) {
    this.spec.data[0].values = rows;
    return this.render();
  }

  // The marks that have a tooltip, with their bounds in the viewport.
  listTargets() {
    if (!this.view) return [];
    const { left, top } = this.element.querySelector("svg").getBoundingClientRect();
    const [originX, originY] = this.view.origin();
    const [dx, dy] = [left + originX + this.spec.padding.left, top + originY + this.spec.padding.top];
    const items = this.view.scenegraph().root.items[0].items.flatMap((mark) => mark.items);
    return items
      .filter((item) => item.tooltip)
      .map((item) => {
        const { x1, y1, x2, y2 } = item.mark.marktype === "symbol" ? { x1: item.x, x2: item.x, y1: item.y, y2: item.y } : item.bounds;
        // A reference line is near many points, which would be hard to point at without this penalty.
        const penaltyPx = item.mark.marktype === "rule" ? 4 : 0;
        return { text: item.tooltip, left: x1 + dx, right: x2 + dx, top: y1 + dy, bottom: y2 + dy, penaltyPx };
      });
  }

  showNearestTooltip({ clientX, clientY }) {
    let nearest;
    for (const { text, left, right, top, bottom, penaltyPx } of this.listTargets()) {
      const [x, y] = [clamp(clientX, left, right), clamp(clientY, top, bottom)];
      const distance = Math.hypot(x - clientX, y - clientY) + penaltyPx;
      if (!nearest || distance < nearest.distance) nearest = { text, x, y, distance };
    }
    if (nearest) showTooltip(nearest.text, nearest.x, nearest.y);
  }

  stepTooltip(event) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const targets = [...new Map(this.listTargets().map((target) => [target.text, target])).values()];
    if (!step || !targets.length) return;
    event.preventDefault();
    this.targetIndex = clamp(this.targetIndex + step, 0, targets.length - 1);
    const { text, left, right, top, bottom } = targets[this.targetIndex];
    showTooltip(text, (left + right) / 2, (top + bottom) / 2);
  }
}

// One SVG document with the panels of `root` as they are laid out. Its text is black in any colour scheme.
function serialiseChart(root) {
  const createSvgElement = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const { left, top, width, height } = root.getBoundingClientRect();
  const svg = createSvgElement("svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  svg.append(createSvgElement("rect", { width, height, fill: "white" }));
  for (const panel of root.querySelectorAll("svg")) {
    const bounds = panel.getBoundingClientRect();
    const group = createSvgElement("g", { transform: `translate(${bounds.left - left},${bounds.top - top})` });
    group.append(...[...panel.children].map((child) => child.cloneNode(true)));
    svg.append(group);
  }
  return `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(svg)}`;
}

async function initChart(root) {
  const article = root.parentElement;
  const specs = JSON.parse(new TextDecoder().decode(await decodeArrays(JSON.parse(root.dataset.specs))));
  const label = `${article.querySelector("h3").textContent}. The left and right arrow keys show its values.`;
  const panels = specs.map((spec) => new ChartPanel(spec, label));
  root.append(...panels.map((panel) => panel.element));
  for (const panel of panels) {
    observeWidth(panel.element, () => panel.render());
    await panel.render();
  }
  const link = article.querySelector("a[download]");
  link.href = "#";
  link.onclick = () => {
    link.href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(serialiseChart(root))}`;
  };
  return panels;
}
