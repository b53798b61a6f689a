// Recomputes a sweep's paired differences for the baseline that the reader selects.
//
// There are too many pairs of variants to embed their differences, so this applies the formulas of
// results/intervals.py to each run's value, with the quantiles that sections/comparison.py supplies.

const RELATIVE_ROUNDING_ERROR = 1e-13;
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const computeMean = (values) => sumValues(values) / values.length;

// Returns { pairCount, difference, interval }. The last two are null where they are undefined.
function estimateDifference(data, variant, baseline) {
  const sliceRow = (matrix, row) => matrix.subarray(row * data.seedCount, (row + 1) * data.seedCount);
  const hasValue = (row, seed) => !Number.isNaN(data.values[row * data.seedCount + seed]);
  const selectPaired = (matrix, row) => sliceRow(matrix, row).filter((_, seed) => hasValue(variant, seed) && hasValue(baseline, seed));
  const [values, baselineValues] = [variant, baseline].map((row) => selectPaired(data.values, row));
  const pairCount = values.length;
  if (!pairCount) return { pairCount, difference: null, interval: null };
  const differences = values.map((value, index) => value - baselineValues[index]);
  const difference = computeMean(differences);
  const withInterval = (interval) => ({ pairCount, difference, interval });

  if (data.method === "clopper-pearson") {
    const [increased, decreased] = [1, -1].map(
      (change) => data.exactIntervals[pairCount][differences.filter((value) => value === change).length],
    );
    return withInterval([increased[0] - decreased[1], increased[1] - decreased[0]]);
  }
  if (pairCount < 2) return withInterval(null);
  const variance = sumValues(differences.map((value) => (value - difference) ** 2)) / (pairCount - 1);
  const tRadius = data.tScores[pairCount] * Math.sqrt(variance / pairCount);
  if (data.method === "korn-graubard") {
    const pooledVariances = [variant, baseline].map((row) => {
      const episodeCount = sumValues(selectPaired(data.episodeCounts, row));
      const rate = (computeMean(selectPaired(data.values, row)) * episodeCount + 1) / (episodeCount + 2);
      return (rate * (1 - rate)) / (episodeCount + 2);
    });
    const radius = Math.max(tRadius, data.zScore * Math.sqrt(sumValues(pooledVariances)));
    return withInterval([Math.max(-1, difference - radius), Math.min(1, difference + radius)]);
  }
  const spread = Math.max(...differences) - Math.min(...differences);
  const hasSpread = spread > RELATIVE_ROUNDING_ERROR * Math.max(...values.map(Math.abs));
  return withInterval(hasSpread ? [difference - tRadius, difference + tRadius] : null);
}

// The texts of the cells that depend on the baseline, as in format_comparison_rows.
function formatDifference(data, variant, isBaseline, { pairCount, difference, interval }) {
  const radiusDecimals = interval ? 1 - Math.floor(Math.log10((interval[1] - interval[0]) / 2)) : 0;
  const decimalCount = clamp(radiusDecimals, data.decimalCount, 30);
  const formatOptions = { minimumFractionDigits: decimalCount, maximumFractionDigits: decimalCount };
  const { format } = new Intl.NumberFormat("en", { ...formatOptions, roundingMode: "halfEven", signDisplay: "negative" });
  const formatCount = (count) => count.toLocaleString("en");
  const [runCount, missingCount] = data.runCounts[variant];
  let runs = formatCount(runCount) + (missingCount ? ` of ${formatCount(runCount + missingCount)}` : "");
  if (!isBaseline && pairCount < runCount) runs += `, ${formatCount(pairCount)} paired`;
  const absentDifference = !runCount ? "missing" : isBaseline ? "baseline" : "–";
  return {
    runs,
    difference: difference === null ? absentDifference : format(difference),
    interval: interval ? `[${interval.map(format).join(", ")}]` : pairCount > 1 ? "no spread" : "–",
    significance: interval?.[0] > 0 ? "higher" : interval?.[1] < 0 ? "lower" : "",
  };
}

class Comparison {
  // `differencePanel` is undefined if the metric has no chart of differences.
  constructor(table, data, differencePanel, onSelect) {
    Object.assign(this, { data, differencePanel, rows: [...table.tBodies[0].rows] });
    const groupName = `baseline-${[...document.querySelectorAll("table")].indexOf(table)}`;
    table.tHead.rows[0].prepend(createElement("th", {}, "baseline"));
    this.radios = this.rows.map((row, variant) => {
      const radio = createElement("input", { type: "radio", name: groupName, checked: variant === data.baselineIndex });
      Object.assign(radio, { ariaLabel: `Baseline: ${data.variantLabels[variant]}`, onchange: () => onSelect(variant) });
      row.insertCell(0).append(radio);
      return radio;
    });
  }

  setBaseline(baseline) {
    const { data } = this;
    const chartRows = this.rows.map((row, variant) => {
      const isBaseline = variant === baseline;
      const noEstimate = { pairCount: 0, difference: null, interval: null };
      const estimate = isBaseline ? noEstimate : estimateDifference(data, variant, baseline);
      const texts = formatDifference(data, variant, isBaseline, estimate);
      const [runs, , , difference, interval, significance] = [...row.cells].slice(1 + data.keyCount);
      for (const [name, cell] of Object.entries({ runs, difference, interval, significance })) cell.textContent = texts[name];
      this.radios[variant].checked = isBaseline;
      return {
        index: variant,
        value: estimate.difference,
        low: estimate.interval?.[0] ?? null,
        high: estimate.interval?.[1] ?? null,
        note: estimate.difference === null ? texts.difference : "",
        is_filled: Boolean(texts.significance),
        tooltip: `${data.variantLabels[variant]}\ndifference: ${texts.difference}\n${data.intervalLabel}: ${texts.interval}`,
      };
    });
    this.differencePanel?.replaceRows(chartRows);
  }
}

// A selected baseline applies to every metric.
async function initComparisons(panelsByChartName) {
  const comparisons = [];
  const setBaseline = (variant) => comparisons.forEach((comparison) => comparison.setBaseline(variant));
  for (const article of document.querySelectorAll("[data-comparison]")) {
    const data = await decodeArrays(JSON.parse(article.dataset.comparison));
    const differencePanel = panelsByChartName.get(data.chartName)?.[0];
    comparisons.push(new Comparison(article.querySelector("table"), data, differencePanel, setBaseline));
  }
}
