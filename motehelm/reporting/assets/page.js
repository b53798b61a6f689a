// Starts the page. aria-busy is removed when everything has been drawn.

const ANIMATION_INITIALISERS = { floor: initFloorAnimation, corridor: initCorridorAnimation, facility: initFacilityAnimation };

document.body.ariaBusy = "true";
document.querySelectorAll("table").forEach(initTable);
const panelsByChartName = new Map();
for (const root of document.querySelectorAll(".panels, .player")) {
  if (root.dataset.chart) {
    panelsByChartName.set(root.dataset.chart, await initChart(root));
  } else {
    const data = await decodeArrays(JSON.parse(root.dataset.animation));
    ANIMATION_INITIALISERS[root.id](data, new Player(root, data.legend));
  }
}
await initComparisons(panelsByChartName);
document.body.ariaBusy = "false";
