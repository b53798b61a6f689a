// The floor animation. animations/floor.py builds its data.

function initFloorAnimation(data, player) {
  const MARGIN_PX = 14;
  const HOVER_RADIUS_PX = 14;
  const { x, y, palette, limits, footprintSides, actionLabels, actionColours, moteStyles, linkStyles } = data;
  const { canvas } = player;
  const [left, bottom, right, top] = data.bounds;
  const moteIds = new TextDecoder().decode(data.moteIds).split("\0");
  const lastFrame = data.frameCaptions.length - 1;
  const linkCount = data.linkSourceDeltas.length;
  const view = new FloorView(data.bounds, player);
  const { toCanvasX, toCanvasY } = view;
  const linkCheckbox = createElement("input", { type: "checkbox", checked: true });
  // Set by drawFrame. scale is in pixels per unit of data.x and data.y.
  let scale, centreX, centreY, visibleMotes, frameState;

  const isDown = (mote) => frameState.health[mote] === data.downHealth;

  function drawFrame(context, frame, width, height) {
    view.setCanvasSize(width, height, MARGIN_PX);
    ({ scale, centreX, centreY } = view);
    const sliceRow = (values, row, length) => values.subarray(row * length, (row + 1) * length);
    frameState = {
      actions: sliceRow(data.actions, frame, x.length),
      health: sliceRow(data.health, frame, x.length),
      linkStatuses: sliceRow(data.linkStates, data.linkStateIndices[frame], 2 * linkCount),
    };
    const cullMarginPx = 3 * scale + MARGIN_PX;
    visibleMotes = [];
    for (let mote = 0; mote < x.length; mote++) {
      const isInXRange = Math.abs(toCanvasX(x[mote]) - centreX) < centreX + cullMarginPx;
      if (isInXRange && Math.abs(toCanvasY(y[mote]) - centreY) < centreY + cullMarginPx) visibleMotes.push(mote);
    }
    drawBackground(context);
    const isDense = visibleMotes.length > limits.detailedMotes;
    const spacing = scale * Math.sqrt(((right - left) * (top - bottom)) / x.length);
    const radius = Math.min(9, Math.max(1.6, spacing / 8));
    const areLinksOmitted = linkCheckbox.checked && (isDense || !drawLinks(context, radius));
    if (isDense) drawMoteSquares(context, spacing / 2);
    else drawMoteCircles(context, radius);
    return data.frameCaptions[frame] + (areLinksOmitted && linkCount ? " · zoom in to see links" : "");
  }

  function drawBackground(context) {
    context.save();
    context.beginPath();
    context.rect(toCanvasX(left), toCanvasY(top), (right - left) * scale, (top - bottom) * scale);
    context.clip();
    context.fillStyle = footprintSides ? palette.darkCell : palette.background;
    context.fill();
    if (footprintSides) drawCells(context);
    context.restore();
  }

  function drawCells(context) {
    const snapToPixel = (value) => (scale < 2 ? value : Math.round(value * devicePixelRatio) / devicePixelRatio);
    context.fillStyle = palette.brightCell;
    for (const mote of visibleMotes) {
      const side = footprintSides[frameState.actions[mote]];
      if (!side) continue;
      const [column, row] = [x[mote], y[mote]].map((value) => Math.floor(value) + 0.5 - side / 2);
      const [x0, y0] = [snapToPixel(toCanvasX(column)), snapToPixel(toCanvasY(row + side))];
      context.fillRect(x0, y0, snapToPixel(toCanvasX(column + side)) - x0, snapToPixel(toCanvasY(row)) - y0);
    }
    if (scale < limits.gridCellPx) return;
    context.fillStyle = palette.grid;
    const [halfWidth, halfHeight] = [centreX / scale, centreY / scale];
    for (let column = Math.ceil(view.x - halfWidth); column < view.x + halfWidth; column++) {
      context.fillRect(snapToPixel(toCanvasX(column)), 0, 1, 2 * centreY);
    }
    for (let row = Math.ceil(view.y - halfHeight); row < view.y + halfHeight; row++) {
      context.fillRect(0, snapToPixel(toCanvasY(row)), 2 * centreX, 1);
    }
  }

  // Draws nothing and returns false if more than limits.links are visible.
  function drawLinks(context, radius) {
    const isVisible = new Uint8Array(x.length);
    for (const mote of visibleMotes) isVisible[mote] = 1;
    const pathsByStatus = linkStyles.map(() => new Path2D());
    for (let link = 0, source = 0, drawnCount = 0; link < linkCount; link++) {
      source += data.linkSourceDeltas[link];
      const target = source + data.linkTargetOffsets[link];
      if (!isVisible[source] && !isVisible[target]) continue;
      if (isDown(source) || isDown(target)) continue;
      if (++drawnCount > limits.links) return false;
      [source, target].forEach((receiver, end) => {
        const path = pathsByStatus[frameState.linkStatuses[2 * link + end]];
        path.moveTo(toCanvasX(x[receiver]), toCanvasY(y[receiver]));
        path.lineTo(toCanvasX((x[source] + x[target]) / 2), toCanvasY((y[source] + y[target]) / 2));
      });
    }
    context.save();
    context.lineWidth = radius / 6;
    // In reverse order, so that cut links are on top.
    for (const [status, { outline, opacity, dash }] of [...linkStyles.entries()].reverse()) {
      context.setLineDash(dash.map((length) => length * radius));
      Object.assign(context, { strokeStyle: outline, globalAlpha: opacity }).stroke(pathsByStatus[status]);
    }
    context.restore();
    return true;
  }

  // The low-detail form for dense views. A healthy mote with a footprint needs no marker.
  function drawMoteSquares(context, side) {
    for (const mote of visibleMotes) {
      const health = frameState.health[mote];
      if (footprintSides && !health) continue;
      const { fill, outline } = moteStyles[health];
      context.fillStyle = health ? (fill ?? outline) : actionColours[frameState.actions[mote]];
      context.fillRect(toCanvasX(x[mote]) - side / 2, toCanvasY(y[mote]) - side / 2, side, side);
    }
  }

  function drawMoteCircles(context, radius) {
    for (const mote of visibleMotes) {
      const { fill, outline, outlineWidth, isCrossed } = moteStyles[frameState.health[mote]];
      const position = [toCanvasX(x[mote]), toCanvasY(y[mote])];
      context.beginPath();
      addCircle(context, ...position, radius);
      context.fillStyle = fill ?? actionColours[frameState.actions[mote]];
      Object.assign(context, { strokeStyle: outline, lineWidth: radius * outlineWidth });
      context.fill();
      context.stroke();
      if (isCrossed) drawCross(context, ...position, radius);
    }
    if (visibleMotes.length > limits.labelledMotes) return;
    Object.assign(context, { font: "600 12px system-ui, sans-serif", lineJoin: "round" });
    Object.assign(context, { fillStyle: palette.label, strokeStyle: "white", lineWidth: 3 });
    for (const mote of visibleMotes) {
      const labelPosition = [toCanvasX(x[mote]) + radius + 2, toCanvasY(y[mote]) - radius / 2];
      context.strokeText(moteIds[mote], ...labelPosition);
      context.fillText(moteIds[mote], ...labelPosition);
    }
  }

  function updateTooltip({ offsetX, offsetY, clientX, clientY, buttons, type }) {
    if (buttons && type === "pointermove") return;
    const getOffset = (mote) => [toCanvasX(x[mote]) - offsetX, toCanvasY(y[mote]) - offsetY];
    const getDistance = (mote) => Math.hypot(...getOffset(mote));
    const mote = visibleMotes.reduce((nearest, other) => (getDistance(other) < getDistance(nearest) ? other : nearest), 0);
    if (getDistance(mote) > HOVER_RADIUS_PX) return hideTooltip();
    const labels = [actionLabels[frameState.actions[mote]], moteStyles[frameState.health[mote]].label];
    const [dx, dy] = getOffset(mote);
    showTooltip(`${moteIds[mote]}: ${labels.filter(Boolean).join(", ")}`, clientX + dx, clientY + dy);
  }

  function createFaultItem({ name, description, frame }) {
    const button = createElement("button", { disabled: frame === null, onclick: () => player.seek(frame) }, name);
    return createElement("li", {}, button, ` ${description}`);
  }

  canvas.onpointermove = canvas.onpointerdown = updateTooltip;
  hideTooltipOnLeave(canvas);
  linkCheckbox.onchange = () => player.render();
  if (linkCount) player.toolbar.append(createElement("label", {}, linkCheckbox, " Links"));
  if (data.faults.length) {
    const properties = { className: "fault-list", ariaLabel: "Faults" };
    player.root.append(createElement("ul", properties, ...data.faults.map(createFaultItem)));
  }
  const maxHeightPx = x.length > limits.labelledMotes ? 620 : 440;
  player.loadClip({
    frameCount: lastFrame + 1,
    initialFrame: lastFrame,
    framesPerSecond: Math.min(12, Math.max(2, lastFrame / 10)),
    getHeight: (width) => Math.max(160, Math.min(maxHeightPx, (width * (top - bottom)) / (right - left))),
    drawFrame,
  });
}
