"""The learning curves of a sweep: each variant's mean over seeds, with its interval."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm.reporting.charts.lines import Series, build_line_panel
from motehelm.reporting.charts.panel import Panel
from motehelm.reporting.content import Chart, Item, Note, allocate_file_stem
from motehelm.reporting.field_labels import get_field_label
from motehelm.reporting.sections.comparison import format_variant
from motehelm.reporting.sections.metric_charts import format_keys
from motehelm.results.intervals import INTERVAL_LABEL
from motehelm.results.statistics import Row

MAX_CURVE_VARIANTS = 12
_MAX_CURVE_CHARTS = 24
# The file names and titles of the main curves, as in the report of a run.
_MAIN_CURVES = {
    "rounds.reward": ("learning", "Learning"),
    "episodes.success": ("control-learning", "Learning to control"),
}
_X_LABELS = {"walker-step": "walker-steps"}


def build_curve_items(
    curves: pa.Table, variants: Sequence[Row], used_stems: set[str]
) -> Iterator[Item]:
    """`curves` is the table `mean_curves`, and `variants` has the settings of each variant."""
    groups = curves.group_by(["curve", "x_unit"], use_threads=False).aggregate([]).to_pylist()
    groups.sort(key=lambda group: group["curve"] not in _MAIN_CURVES)
    charted_curves = set()
    for group in groups[:_MAX_CURVE_CHARTS]:
        curve, x_unit = group["curve"], group["x_unit"]
        rows = curves.filter((pc.field("curve") == curve) & (pc.field("x_unit") == x_unit))
        name, title = _MAIN_CURVES.get(curve, (f"curve-{curve}", f"Curve {curve}"))
        if curve in charted_curves:
            name, title = f"{name}-by-{x_unit}", f"{title}, by {x_unit}"
        charted_curves.add(curve)
        variant_indices, variant_count = _select_variants(rows)
        caption = (
            f"The mean over seeds, with its {INTERVAL_LABEL} (Student's t) at each point. A point "
            "is the mean of a bin, and is drawn at its end. Seeds with equal values give no interval."
        )
        if len(variant_indices) < variant_count:
            caption += (
                f" These are {len(variant_indices)} of {variant_count:,} variants, evenly spaced by "
                "rank from the highest final value to the lowest."
            )
        panel = _build_curve_panel(rows, variants, variant_indices)
        yield Chart(
            allocate_file_stem(name, used_stems),
            title,
            caption,
            [panel],
            is_half_width=curve not in _MAIN_CURVES,
        )
    if len(groups) > _MAX_CURVE_CHARTS:
        caption = f"The table mean_curves has {len(groups) - _MAX_CURVE_CHARTS:,} more curves."
        yield Note("Other curves", caption)


def _select_variants(rows: pa.Table) -> tuple[list[int], int]:
    """The indices of the variants to draw, and the number of variants that have the curve."""
    final_values = rows.group_by("variant", use_threads=False).aggregate([("mean", "last")])
    indices = final_values["variant"].to_numpy()
    if len(indices) <= MAX_CURVE_VARIANTS:
        return sorted(indices.tolist()), len(indices)
    order = np.argsort(-final_values["mean_last"].to_numpy(), kind="stable")
    ranks = np.linspace(0, len(order) - 1, MAX_CURVE_VARIANTS).round().astype(int)
    return indices[order[ranks]].tolist(), len(indices)


def _build_curve_panel(rows: pa.Table, variants: Sequence[Row], indices: Sequence[int]) -> Panel:
    series = []
    for index in indices:
        points = rows.filter(pc.field("variant") == index)
        x, mean, low, high = (points[name].to_pylist() for name in ("x", "mean", "low", "high"))
        series.append(Series(format_variant(variants[index]), x, mean, low, high, INTERVAL_LABEL))
    curve, x_unit = rows["curve"][0].as_py(), rows["x_unit"][0].as_py()
    return build_line_panel(
        series,
        _X_LABELS.get(x_unit, x_unit),
        get_field_label(curve).text,
        legend_title=format_keys(variants[0]),
    )
