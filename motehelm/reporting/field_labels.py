"""Axis labels, in words and with units, for summary fields, table columns and settings."""

from typing import Literal, NamedTuple


class FieldLabel(NamedTuple):
    text: str
    best: Literal["highest", "lowest"] | None = None  # None if neither direction is better


_LABELS = {
    "motes.greedy_reward": FieldLabel("greedy team reward per round", "highest"),
    "motes.reward_total": FieldLabel("total team reward while learning", "highest"),
    "motes.reward_lost": FieldLabel("team reward lost to faults", "lowest"),
    "motes.optimum_reward": FieldLabel("optimal team reward per round"),
    "motes.optimum_share": FieldLabel("share of the optimal reward", "highest"),
    "motes.optimal": FieldLabel("share of runs that are optimal", "highest"),
    "motes.table_bytes": FieldLabel("size of the learned tables (bytes)", "lowest"),
    "motes.mote_rounds_per_s": FieldLabel("speed (mote-rounds/s)", "highest"),
    "network.offered": FieldLabel("offered deliveries"),
    "network.delivered": FieldLabel("successful deliveries"),
    "network.energy_j.bytes": FieldLabel("energy to send and receive (J)", "lowest"),
    "network.energy_j.radio": FieldLabel("radio energy (J)", "lowest"),
    "network.energy_j.cpu": FieldLabel("CPU energy (J)", "lowest"),
    "network.energy_j.harvested": FieldLabel("harvested energy (J)"),
    "network.dead_motes": FieldLabel("dead motes", "lowest"),
    "network.first_death_rounds": FieldLabel("time to the first death (rounds)", "highest"),
    "network.lifetime_rounds": FieldLabel("network lifetime (rounds)", "highest"),
    "control.success_rate": FieldLabel("success rate", "highest"),
    "control.mean_actions": FieldLabel("actions per successful episode", "lowest"),
    "control.time_on_target": FieldLabel("share of steps on target", "highest"),
    "control.mean_reward": FieldLabel("reward per action", "highest"),
    "control.mean_travel_time_s": FieldLabel("mean travel time (s)", "lowest"),
    "control.seen_accuracy": FieldLabel("share of correct observations", "highest"),
    "control.walker_steps_per_s": FieldLabel("speed (walker-steps/s)", "highest"),
    "traffic.generated": FieldLabel("generated packets"),
    "traffic.delivered": FieldLabel("delivered packets", "highest"),
    "traffic.queued": FieldLabel("queued packets"),
    "traffic.delivery_ratio": FieldLabel("packet delivery ratio", "highest"),
    "traffic.latency_rounds.mean": FieldLabel("mean latency (rounds)", "lowest"),
    "traffic.latency_rounds.p95": FieldLabel("95th percentile of latency (rounds)", "lowest"),
    "traffic.mean_hops": FieldLabel("mean hops"),
    "traffic.energy_per_packet_j": FieldLabel("energy per delivered packet (J)", "lowest"),
    "traffic.first_empty_rounds": FieldLabel("time to the first empty battery (rounds)", "highest"),
    "traffic.lifetime_bound_share": FieldLabel("share of the lifetime bound", "highest"),
    "traffic.routable_delivery_ratio": FieldLabel("delivery ratio of routable packets", "highest"),
    "rounds.packet_rounds_queued": FieldLabel("queued packets"),
    "rounds.latency_rounds_total": FieldLabel("summed latency (rounds)"),
    "rounds.hops_total": FieldLabel("summed hops"),
    "rounds.reward": FieldLabel("team reward per round"),
    "rounds.cells_bright": FieldLabel("bright cells"),
    "rounds.lights_low": FieldLabel("lamps at LOW"),
    "rounds.lights_high": FieldLabel("lamps at HIGH"),
    "episodes.success": FieldLabel("success rate"),
    "episodes.reward": FieldLabel("reward per episode"),
    "episodes.actions": FieldLabel("actions per episode"),
    "motes.count": FieldLabel("number of motes"),
    "motes.rounds": FieldLabel("learning rounds"),
    "network.loss": FieldLabel("frame loss probability"),
    "network.range_m": FieldLabel("radio range (m)"),
    "network.battery_j": FieldLabel("battery capacity (J)"),
    "network.tx_power_dbm": FieldLabel("transmit power (dBm)"),
    "world.kind": FieldLabel("world"),
    "world.packet_rate": FieldLabel("packets per mote and round"),
}
_UNITS_BY_SUFFIX = {
    "j": "J",
    "w": "W",
    "m": "m",
    "s": "s",
    "ms": "ms",
    "db": "dB",
    "dbm": "dBm",
    "bytes": "bytes",
    "rounds": "rounds",
}
_OMITTED_PREFIXES = {
    *("motes", "network", "world", "control", "corridor", "sensing", "traffic", "options"),
    *("counters", "logs", "rounds", "episodes", "measures", "faults"),
}


def get_field_label(name: str) -> FieldLabel:
    """A name that is not listed, such as a user's, gets its own words and the unit of its suffix."""
    if name in _LABELS:
        return _LABELS[name]
    parts = name.split(".")
    while len(parts) > 1 and parts[0] in _OMITTED_PREFIXES:
        parts.pop(0)
    if " " in name:  # already in words
        return FieldLabel(".".join(parts))
    label_parts, unit = [], ""
    for part in parts:
        stem, _, suffix = part.rpartition("_")
        if stem and suffix in _UNITS_BY_SUFFIX and not stem.endswith("_per"):
            part, unit = stem, f" ({_UNITS_BY_SUFFIX[suffix]})"
        label_parts.append(part.replace("_", " ").strip())
    return FieldLabel((", ".join(filter(None, label_parts)) or name) + unit)
