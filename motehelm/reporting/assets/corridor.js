// The corridor animation. animations/corridor.py builds its data.

function initCorridorAnimation(data, player) {
  const ROW_GAP_PX = 26; // a long corridor wraps into several rows
  const MAX_HEIGHT_PX = 560;
  const PLAYBACK_SPEED = 5; // simulated seconds per second
  const { lengthM, widthM, radiusM, rowCount, groupColours, palette, moteSideM } = data;
  const rowLengthM = lengthM / rowCount;
  const getPixelsPerMetre = (width) =>
    Math.min(width / rowLengthM, (MAX_HEIGHT_PX / rowCount - ROW_GAP_PX) / widthM);

  function drawWalkers(context, episode, frame) {
    const bodyPaths = groupColours.map(() => new Path2D());
    const haloPaths = groupColours.map(() => new Path2D());
    const arrowPath = new Path2D();
    for (let index = episode.walkerOffsets[frame]; index < episode.walkerOffsets[frame + 1]; index++) {
      const x = (episode.x[index] / data.positionScale) * lengthM;
      const y = (episode.y[index] / data.positionScale) * widthM;
      const groupIndex = episode.groupIndices[index];
      addCircle(bodyPaths[groupIndex], x, y, radiusM);
      if (groupIndex) addCircle(haloPaths[groupIndex], x, y, data.haloRadiusM);
      const heading = (episode.headings[index] / 128) * Math.PI;
      const getVertex = (angle) => [
        x + data.arrowRadiusM * Math.cos(heading + angle),
        y + data.arrowRadiusM * Math.sin(heading + angle),
      ];
      const [tip, ...corners] = data.arrowAngles.map(getVertex);
      arrowPath.moveTo(...tip);
      for (const corner of corners) arrowPath.lineTo(...corner);
    }
    const fillPath = (path, fillStyle, globalAlpha) => Object.assign(context, { fillStyle, globalAlpha }).fill(path);
    // The shifts accumulate to -lengthM, lengthM and 0, so a walker on the periodic boundary is drawn at both ends.
    for (const shiftM of data.isFullLength ? [-lengthM, 2 * lengthM, -lengthM] : [0]) {
      context.translate(shiftM, 0);
      groupColours.forEach((colour, groupIndex) => fillPath(haloPaths[groupIndex], colour, data.haloOpacity));
      groupColours.forEach((colour, groupIndex) => fillPath(bodyPaths[groupIndex], colour, 1));
      fillPath(arrowPath, "white", 1);
    }
  }

  function drawRow(context, episode, frame, row, width) {
    const scale = getPixelsPerMetre(width);
    const left = (width - rowLengthM * scale) / 2;
    const bottom = (row + 1) * (widthM * scale + ROW_GAP_PX) - ROW_GAP_PX + 3;
    context.save();
    context.translate(left, bottom);
    context.fillStyle = palette.wall;
    context.fillRect(0, 3, rowLengthM * scale, -widthM * scale - 6);
    context.scale(scale, -scale);
    context.beginPath();
    context.rect(0, 0, rowLengthM, widthM);
    context.clip();
    context.fillStyle = palette.floor;
    context.fillRect(-1, -1, rowLengthM + 2, widthM + 2);
    context.translate(-row * rowLengthM, 0);
    drawWalkers(context, episode, frame);
    context.fillStyle = palette.mote;
    for (const [x, y] of data.motePositionsM) context.fillRect(x - moteSideM / 2, y - moteSideM / 2, moteSideM, moteSideM);
    if (episode.obstacleNumbers[frame]) {
      context.beginPath();
      addCircle(context, ...data.obstacles[episode.obstacleNumbers[frame] - 1]);
      context.fillStyle = palette.wall;
      context.fill();
    }
    context.restore();
    const [startM, stopM] = [row, row + 1].map((index) => Math.round(index * rowLengthM));
    Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: getComputedStyle(player.canvas).color });
    context.fillText(`${startM} to ${stopM} m`, left, bottom + 16);
  }

  initEpisodeControls(data.episodes, player, (episode) => ({
    initialFrame: episode.steps.length - 1,
    framesPerSecond: PLAYBACK_SPEED / data.stepDurationS / (episode.steps[1] ?? 1),
    getHeight: (width) => rowCount * (widthM * getPixelsPerMetre(width) + ROW_GAP_PX),
    drawFrame(context, frame, width) {
      for (let row = 0; row < rowCount; row++) drawRow(context, episode, frame, row, width);
      return `Step ${episode.steps[frame].toLocaleString("en")}`;
    },
  }));
}
