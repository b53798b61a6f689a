// The animation of a JuPedSim facility. animations/facility.py builds its data.

function initFacilityAnimation(data, player) {
  const MAX_HEIGHT_PX = 520;
  const PLAYBACK_SPEED = 8; // simulated seconds per second
  const [leftM, bottomM, rightM, topM] = data.bounds;
  const getPixelsPerMetre = (width) => Math.min(width / (rightM - leftM), MAX_HEIGHT_PX / (topM - bottomM));

  function drawShape(context, { rings, fill, outline, isDashed }, scale) {
    const path = new Path2D(rings.map((ring) => `M${ring.join(" ")}Z`).join(""));
    if (fill) Object.assign(context, { fillStyle: fill }).fill(path, "evenodd");
    context.setLineDash(isDashed ? [5 / scale, 4 / scale] : []);
    Object.assign(context, { strokeStyle: outline, lineWidth: 1.5 / scale }).stroke(path);
  }

  function drawFrame(context, episode, frame, width) {
    const scale = getPixelsPerMetre(width);
    const left = (width - (rightM - leftM) * scale) / 2 - leftM * scale;
    context.save();
    context.transform(scale, 0, 0, -scale, left, topM * scale);
    for (const shape of data.shapes) drawShape(context, shape, scale);
    const paths = data.exitColours.map(() => new Path2D());
    for (let index = episode.walkerOffsets[frame]; index < episode.walkerOffsets[frame + 1]; index++) {
      addCircle(paths[episode.exitIndices[index]], episode.x[index], episode.y[index], data.radiusM);
    }
    paths.forEach((path, index) => Object.assign(context, { fillStyle: data.exitColours[index] }).fill(path));
    for (const index of episode.blockedExits[episode.actionIndices[frame]]) {
      drawShape(context, data.blockedShapes[index], scale);
    }
    context.restore();
    const insideCount = episode.walkerOffsets[frame + 1] - episode.walkerOffsets[frame];
    return `${episode.timesS[frame].toFixed(1)} s · ${insideCount} inside, ${episode.waitingCounts[frame]} waiting to enter`;
  }

  initEpisodeControls(data.episodes, player, (episode) => ({
    initialFrame: episode.peakFrame,
    framesPerSecond: PLAYBACK_SPEED / episode.timesS[0],
    getHeight: (width) => (topM - bottomM) * getPixelsPerMetre(width),
    drawFrame: (context, frame, width) => drawFrame(context, episode, frame, width),
  }));
}
