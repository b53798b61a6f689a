"""The control section: the replay, the learning curve, evaluation and the policy."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from controller.metrics import EVALUATION, LEARNING
from controller.records import get_episode_metrics
from motehelm.reporting.animations.corridor import build_corridor_animation
from motehelm.reporting.animations.facility import build_facility_animation
from motehelm.reporting.charts import binning
from motehelm.reporting.charts.lines import Reference, Series, build_line_panel
from motehelm.reporting.charts.panel import Axis, Panel
from motehelm.reporting.content import Chart, Item, Note, Section, Table
from motehelm.reporting.palette import COLOURS
from motehelm.reporting.sections.policy import build_policy_items
from motehelm.results.formatting import format_count
from motehelm.results.headlines import build_control_headlines
from motehelm.results.result_types import Run
from motehelm.scenario.schema import ControlSection, Scenario
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes, read_phase_rows
from motehelm.trajectories.facility_episodes import FacilityEpisodes, is_facility_run
from motehelm_core.errors import InputError

_MAX_BIN_COUNT = 40
_TARGET_EPISODES_PER_BIN = 25
_LEARNING_AXES = {
    "success": Axis("success rate", "share", domain=(0, 1)),
    "actions": Axis("actions per episode", includes_zero=True),
    "reward": Axis("reward per episode"),
}


def build_control_section(run: Run, scenario: Scenario) -> Section:
    assert scenario.control is not None
    headlines = list(build_control_headlines(run))
    if "episodes" not in run.tables:
        return Section("Control", headlines, [Note("Learning", "No episode has ended yet.")])
    evaluation_episodes = read_phase_rows(run, "episodes", EVALUATION)
    items = [_build_learning_item(run, evaluation_episodes, scenario.control)]
    if len(evaluation_episodes) and scenario.control.objective == "reach":
        caption = "The share of evaluation episodes that reached the target within each number of actions."
        panel = _build_evaluation_panel(evaluation_episodes, scenario.control.max_actions)
        items.append(Chart("evaluation", "Evaluation", caption, [panel]))
    if not run.is_finished:
        note = Note("No replay", "The replay and the policy are shown once the run has finished.")
        return Section("Control", headlines, [*items, note])
    system_actions = None
    try:
        if is_facility_run(run):
            system_actions = scenario.jupedsim.build_actions()
            replay: Item = build_facility_animation(run, FacilityEpisodes(run))
        else:
            episodes = EvaluationEpisodes(run)
            system_actions = episodes.corridor.actions
            replay = build_corridor_animation(run, episodes, scenario.controls_through_motes)
    except InputError as error:
        replay = Note("No replay", f"There is no replay: {error}.")
    items += [*build_policy_items(run, system_actions), *_build_measure_tables(run)]
    return Section("Control", headlines, [replay, *items])


def _build_learning_item(run: Run, evaluation_episodes: pa.Table, settings: ControlSection) -> Item:
    episodes = read_phase_rows(run, "episodes", LEARNING)
    if not len(episodes):
        reason = ": control.tables loaded its policy from another run" if settings.tables else ""
        return Note("Learning", f"This run had no learning episodes{reason}.")
    if (is_truncated := episodes["cut_short"].to_numpy()).any():
        # After the first truncated episode only short ones finished, which would bias the curve.
        episodes = episodes.slice(0, is_truncated.argmax())
        if not len(episodes):
            return Note("Learning", "The budget ran out before the first episode ended.")
    bin_count = min(_MAX_BIN_COUNT, math.ceil(len(episodes) / _TARGET_EPISODES_PER_BIN))
    bin_starts = binning.compute_bin_starts(len(episodes), bin_count)
    caption = (
        f"Each point is the mean of about {format_count(len(episodes) // bin_count, 'episode')}, "
        "with exploration enabled."
    )
    numbers = episodes["episode"].to_numpy()
    x, x_texts = (
        binning.compute_bin_means(numbers, bin_starts),
        binning.format_bin_ranges(numbers, bin_starts),
    )
    panels = []
    for column in get_episode_metrics(settings.objective):
        y_axis = _LEARNING_AXES[column]
        means = binning.compute_bin_means(episodes[column].to_numpy(), bin_starts)
        series = Series("learning", x, means, x_texts=x_texts, colour=COLOURS["blue"])
        references = []
        if len(evaluation_episodes):
            evaluation_mean = float(evaluation_episodes[column].to_numpy().mean())
            references.append(Reference("evaluation", evaluation_mean, COLOURS["green"]))
        panels.append(build_line_panel([series], "episode", y_axis, references, height_px=170))
    return Chart("control-learning", "Learning", caption, panels)


def _build_evaluation_panel(episodes: pa.Table, max_actions: int) -> Panel:
    successes = episodes.filter(episodes["success"])
    lengths, episode_counts = np.unique(successes["actions"], return_counts=True)
    success_rates = np.cumsum([0, *episode_counts, 0]) / len(episodes)
    series = Series("", [0, *lengths, max_actions], success_rates, is_step=True)
    return build_line_panel([series], "actions", "success rate", is_share=True, height_px=140)


def _build_measure_tables(run: Run) -> Iterator[Table]:
    if measures := run["control"]["measures"]:
        yield Table(
            "Measures",
            "The system's measures during evaluation. Every column includes the failed episodes.",
            ["measure", "total", "per action", "per success"],
            [
                [name, measure["total"], measure["per_action"], measure["per_success"]]
                for name, measure in measures.items()
            ],
        )
