"""The mote section: the team reward, the world's measures, the floor and the learner's logs."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actors.worlds.registry import get_reference_labels
from motehelm.reporting.animations.floor import build_floor_animation
from motehelm.reporting.charts.binning import format_ranges
from motehelm.reporting.charts.lines import (
    DASHED,
    DOTTED,
    MAX_BIN_COUNT,
    Reference,
    Series,
    Strip,
    build_binned_series,
    build_line_panel,
)
from motehelm.reporting.charts.panel import Axis, Panel
from motehelm.reporting.content import Chart, Item, Note, Section
from motehelm.reporting.field_labels import get_field_label
from motehelm.reporting.palette import COLOURS
from motehelm.results.formatting import format_count
from motehelm.results.headlines import build_mote_headlines
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario

MAX_STRIPS = 12
_MIN_VISIBLE_GAP_FRACTION = 0.002  # of the run's rounds
_MAX_LOG_PANELS = 12
_SMALL_PANEL_HEIGHT_PX = 130


def build_mote_section(run: Run, scenario: Scenario) -> Section:
    items = [
        *_build_round_items(run),
        build_floor_animation(run, scenario),
        *_build_log_charts(run),
    ]
    return Section("Motes", list(build_mote_headlines(run)), items)


def _build_round_items(run: Run) -> Iterator[Item]:
    if "rounds" not in run.tables:
        yield Note("Learning", "No round was recorded: there were fewer than record.every.")
        return
    table = run.table("rounds")
    columns = {name: table[name].to_numpy() for name in table.column_names}
    rounds, rewards = columns.pop("round"), columns.pop("reward")
    binning_caption = ""
    if len(table) > MAX_BIN_COUNT:
        binning_caption = (
            " The line is the mean of each bin of rounds,"
            " and the band spans its 10th to 90th percentile."
        )
    caption = f"The team reward during learning, with exploration enabled.{binning_caption}"
    if strips := list(_build_fault_strips(run)):
        caption += " A fault's strip marks the rounds in which it was active on any mote."
    panel = build_line_panel(
        [build_binned_series("reward", rounds, rewards)],
        "round",
        get_field_label("rounds.reward").text,
        list(_build_references(run)),
        strips,
    )
    yield Chart("learning", "Learning", caption, [panel])
    if columns:
        panels = [
            _build_small_panel(build_binned_series("", rounds, values), f"rounds.{name}")
            for name, values in columns.items()
        ]
        caption = f"The world's measures by round.{binning_caption}"
        yield Chart("measures", "World measures", caption, panels)


def _build_small_panel(series: Series, field: str) -> Panel:
    y_axis = Axis(get_field_label(field).text)
    return build_line_panel([series], "round", y_axis, height_px=_SMALL_PANEL_HEIGHT_PX)


def _build_references(run: Run) -> Iterator[Reference]:
    motes = run["motes"]
    for label, field, colour, dash in (
        ("optimum", "optimum_reward", "green", DASHED),
        *((label, key, "grey", DOTTED) for key, label in get_reference_labels().items()),
    ):
        if (reward := motes.get(field)) is not None:
            yield Reference(label, reward, COLOURS[colour], dash)
    if motes["greedy_reward"] is not None:
        yield Reference("greedy evaluation", motes["greedy_reward"], x=motes["rounds"])
    if (death_round := run["network"]["first_death_rounds"]) is not None:
        yield Reference("first mote death", None, dash=(6, 2, 1, 2), x=death_round)


def _build_fault_strips(run: Run) -> Iterator[Strip]:
    """A strip for each fault that fired. With more than `MAX_STRIPS`, the last holds the rest."""
    if "faults" not in run.tables:
        return
    events = run.table("faults")
    fault_names = events["fault"].combine_chunks().dictionary_encode()
    labels = [f"fault {name}" for name in fault_names.dictionary.to_pylist()]
    if len(labels) > MAX_STRIPS:
        labels[MAX_STRIPS - 1 :] = [format_count(len(labels) - MAX_STRIPS + 1, "other fault")]
    strip_indices = np.minimum(fault_names.indices.to_numpy(), MAX_STRIPS - 1)
    event_rounds, is_activation = events["round"].to_numpy(), events["on"].to_numpy()
    for index, label in enumerate(labels):
        mask = strip_indices == index
        spans = compute_fault_spans(event_rounds[mask], is_activation[mask], run["motes"]["rounds"])
        tooltips = [f"{label}\nrounds {start:,} to {stop - 1:,}" for start, stop in spans]
        yield Strip(label, spans, tooltips)


def compute_fault_spans(
    event_rounds: np.ndarray, is_activation: np.ndarray, round_count: int
) -> list[tuple[int, int]]:
    """The (start, stop) rounds of each interval in which a fault was active on any mote.

    Intervals are merged if the gap between them is too narrow to be visible.
    """
    change_rounds, change_indices = np.unique(event_rounds, return_inverse=True)
    is_active = np.bincount(change_indices, np.where(is_activation, 1, -1)).cumsum() > 0
    starts, stops = change_rounds[is_active], np.append(change_rounds[1:], round_count)[is_active]
    gap_indices = np.flatnonzero(starts[1:] - stops[:-1] > round_count * _MIN_VISIBLE_GAP_FRACTION)
    starts, stops = starts[np.append(0, gap_indices + 1)], stops[np.append(gap_indices, -1)]
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def _build_log_charts(run: Run) -> Iterator[Chart]:
    if "logs" not in run.tables:
        return
    logs = run.table("logs").select(["round", "name", "value"])
    names = pc.unique(logs["name"]).to_pylist()
    caption = "The mean of the logged values, with a band from minimum to maximum."
    if len(names) > _MAX_LOG_PANELS:
        caption += f" These are the first {_MAX_LOG_PANELS} of {len(names):,} names."
    rounds_per_bin = max(1, math.ceil(run["motes"]["rounds"] / MAX_BIN_COUNT))
    logs = logs.append_column("bin", pc.divide(logs["round"], rounds_per_bin))
    groups = logs.filter(pc.is_finite(logs["value"])).group_by(["name", "bin"], use_threads=False)
    bins = groups.aggregate(
        [(column, function) for column in ("round", "value") for function in ("mean", "min", "max")]
    ).sort_by("bin")
    panels = [
        _build_small_panel(
            _build_log_series(bins.filter(pc.equal(bins["name"], name))), f"logs.{name}"
        )
        for name in names[:_MAX_LOG_PANELS]
    ]
    yield Chart("logs", "Logged values", caption, panels)


def _build_log_series(bins: pa.Table) -> Series:
    x, means, minima, maxima, first_rounds, last_rounds = (
        bins[name].to_numpy()
        for name in ("round_mean", "value_mean", "value_min", "value_max", "round_min", "round_max")
    )
    x_texts = format_ranges(first_rounds, last_rounds)
    return Series("", x, means, minima, maxima, "minimum to maximum", x_texts)
