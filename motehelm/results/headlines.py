"""The key figures of a run's summary, worded once for the terminal and the report."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from actors.worlds.registry import get_reference_labels
from motehelm.results.formatting import (
    format_count,
    format_percent,
    format_success_interval,
    format_value,
)

type Summary = Mapping[str, Any]

_MAX_COUNTER_HEADLINES = 6


class Headline(NamedTuple):
    """One key figure. `detail` continues the phrase that `value` starts."""

    label: str
    value: str
    detail: str = ""

    @property
    def text(self) -> str:
        return f"{self.value} {self.detail}".rstrip()


def build_mote_headlines(summary: Summary) -> Iterator[Headline]:
    """The size, speed and reward of the mote job, and the input rows that it skipped."""
    motes = summary["motes"]
    learner_name = motes["learner"].rpartition(":")[2]
    placement = f", placement {motes['placement']}" if "placement" in motes else ""
    if motes.get("regions", 1) > 1:
        placement += f" in {motes['regions']} regions"
    elif reason := motes.get("single_region_reason"):
        placement += f" in one region, because {reason}"
    yield Headline(
        "Motes",
        f"{motes['count']:,}",
        f"with learner {learner_name}{placement}",
    )
    yield Headline(
        "Rounds", f"{motes['rounds']:,}", f"at {motes['mote_rounds_per_s']:,.0f} mote-rounds/s"
    )
    if motes["greedy_reward"] is None:  # the run is unfinished
        mean_reward = motes["reward_total"] / max(1, motes["rounds"])
        yield Headline("Reward", format_value(mean_reward), "a round so far, while learning")
    else:
        yield Headline(
            "Reward",
            format_value(motes["greedy_reward"]),
            f"a round when greedy ({_describe_reference_rewards(summary)})",
        )
    if motes["optimum_share"] is not None:
        yield Headline("Reached", format_percent(motes["optimum_share"]), "of the optimum")
    for name, total in list(summary.get("counters", {}).items())[:_MAX_COUNTER_HEADLINES]:
        yield Headline("Counter", format_value(total), name)
    if unlinked_ids := summary.get("unlinked_motes"):
        listed_ids = textwrap.shorten(", ".join(unlinked_ids), 80, placeholder=" …")
        yield Headline(
            "No link",
            format_count(len(unlinked_ids), "mote"),
            f"not in network.links: {listed_ids}",
        )
    for key, row_counts in summary.get("skipped_rows", {}).items():
        yield Headline(
            "Skipped",
            format_count(sum(row_counts.values()), "row"),
            f"of {key}: {_format_counts_by_cause(row_counts)}",
        )


def build_network_headlines(summary: Summary) -> Iterator[Headline]:
    """The frames, deliveries, energy and dead motes of the mote job."""
    network = summary["network"]
    yield Headline(
        "Frames",
        f"{network['frames_sent']:,}",
        f"sent over {format_count(network['links'], 'directed link')}",
    )
    if offered_count := network["offered"]:
        yield Headline(
            "Delivered",
            format_percent(network["delivered"] / offered_count),
            f"of offered deliveries ({network['delivered']:,} of {offered_count:,}); "
            f"dropped: {_format_counts_by_cause(network['dropped'])}",
        )
    energy_j = network["energy_j"]
    radio, frames, cpu = (format_value(energy_j[name]) for name in ("radio", "bytes", "cpu"))
    yield Headline(
        "Energy",
        f"{format_value(energy_j['radio'] + energy_j['cpu'])} J",
        f"in total: radio {radio} J (of which bytes {frames} J), CPU {cpu} J",
    )
    if energy_j.get("harvested"):  # which a summary of 0.1.0 lacks
        yield Headline(
            "Harvested",
            f"{format_value(energy_j['harvested'])} J",
            f"in total, of which {format_value(energy_j['overflowed'])} J overflowed; "
            f"a battery ran empty {format_count(network['battery_outages'], 'time')}",
        )
    if network["dead_motes"]:
        detail = f"in total: the first after {format_count(network['first_death_rounds'], 'round')}"
        if network["lifetime_rounds"] is not None:
            detail += f", half of all motes after {network['lifetime_rounds']:,}"
        yield Headline("Dead motes", f"{network['dead_motes']:,}", detail)


def build_traffic_headlines(summary: Summary) -> Iterator[Headline]:
    """The delivery, latency, energy and lifetime of a run of the traffic world; else nothing."""
    if (traffic := summary.get("traffic")) is None:
        return
    if sink_ids := traffic["sinks"]:
        listed_ids = textwrap.shorten(", ".join(sink_ids), 60, placeholder=" …")
        yield Headline("Sinks", f"{len(sink_ids):,}", f"at mote {listed_ids}")
    if not traffic["generated"]:
        yield Headline("Packets", "0", "generated")
        return
    yield Headline(
        "Packets",
        format_percent(traffic["delivery_ratio"]),
        f"delivered ({traffic['delivered']:,} of {traffic['generated']:,}); "
        f"{traffic['queued']:,} queued; dropped: {_format_counts_by_cause(traffic['dropped'])}",
    )
    if traffic["delivered"]:
        latency = traffic["latency_rounds"]
        yield Headline(
            "Latency",
            format_value(latency["mean"]),
            f"rounds on average, over {format_value(traffic['mean_hops'])} hops; "
            f"95% within {latency['p95']:,}",
        )
        yield Headline(
            "Cost", f"{format_value(traffic['energy_per_packet_j'])} J", "a delivered packet"
        )
    bound = traffic["lifetime_bound_rounds"]
    if traffic["first_empty_rounds"]:
        detail = "rounds to the first empty battery"
        if bound:
            share = format_percent(traffic["lifetime_bound_share"])
            detail += f", {share} of the bound of {bound:,.0f}"
        if (ratio := traffic["routable_delivery_ratio"]) is not None:
            detail += f"; until then {format_percent(ratio)} of routable packets were delivered"
        yield Headline("Lifetime", f"{traffic['first_empty_rounds']:,}", detail)
    elif bound:
        yield Headline("Bound", f"{bound:,.0f}", "rounds to the first empty battery; none is yet")


def build_control_headlines(summary: Summary) -> Iterator[Headline]:
    """The evaluation results and simulation cost of the control job."""
    control = summary["control"]
    objective = control.get("objective", "reach")  # which a summary of 0.1.0 lacks
    goal = f"{'holding' if objective == 'hold' else 'with'} target {control['target']}"
    if objective == "reward":
        name = control["reward"]
        goal = f"minimising {name[1:]}" if name.startswith("-") else f"maximising {name}"
    yield Headline("Control", control["method"], goal)
    episodes = format_count(control["eval_episodes"], "episode")
    if control["success_rate"] is not None:  # an unfinished run may have none
        yield Headline(
            "Success",
            format_percent(control["success_rate"]),
            f"of {episodes} ({format_success_interval(control)})",
        )
    if objective == "reward" and control["mean_reward"] is not None:
        yield Headline("Reward", format_value(control["mean_reward"]), f"an action, in {episodes}")
    if control.get("mean_travel_time_s") is not None:
        travel_time = f"{format_value(control['mean_travel_time_s'])} s"
        yield Headline("Travel time", travel_time, "on average, including the wait to enter")
    if control["mean_actions"] is not None:
        yield Headline(
            "Actions", format_value(control["mean_actions"]), "on average in a successful episode"
        )
    if control["time_on_target"] is not None:
        yield Headline(
            "On target", format_percent(control["time_on_target"]), "of steps in continuous control"
        )
    if control["learning_walker_steps"]:
        yield Headline(
            "Learning",
            f"{control['learning_walker_steps']:,}",
            f"walker-steps in {format_count(control['learning_episodes'], 'episode')}",
        )
    yield Headline(
        "Simulated",
        f"{control['walker_steps']:,}",
        f"walker-steps at {control['walker_steps_per_s']:,.0f} a second",
    )
    if control["seen_accuracy"] is None:
        return
    is_sensed = "calibration" in summary
    if is_sensed or control["seen_accuracy"] < 1:
        yield Headline(
            "Accuracy",
            format_percent(control["seen_accuracy"]),
            "of observed behaviours were correct",
        )
    if is_sensed:
        yield from _build_sensing_headlines(control)


def _build_sensing_headlines(control: Summary) -> Iterator[Headline]:
    measures = control["measures"]
    yield Headline(
        "Commands",
        format_percent(measures["walkers_told"]["per_action"]),
        "of walkers received the command",
    )
    energy_j, detail = measures["energy_j"], "an action"
    if control["successes"]:
        detail += (
            f", {format_value(energy_j['per_success'])} J a success, including the failed episodes"
        )
    yield Headline("Cost", f"{format_value(energy_j['per_action'])} J", detail)


def _describe_reference_rewards(summary: Summary) -> str:
    motes = summary["motes"]
    if motes["optimum_reward"] is None:
        text = "optimum unknown"
    else:
        is_degraded = summary["network"]["dead_motes"] or "faults" in summary
        label = "optimum with every mote working" if is_degraded else "optimum"
        text = f"{label} {format_value(motes['optimum_reward'])}"
    for key, label in get_reference_labels().items():
        if motes.get(key) is not None:
            text += f", {label} {format_value(motes[key])}"
    return text


def _format_counts_by_cause(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count) or "none"
