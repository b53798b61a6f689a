"""The summary, tables and digest of each replica at the end of a mote job, and before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.counters import summarise_counters
from actors.job import JobResult
from actors.motes.settings import MoteSettings
from actors.simulation.learned_tables import GatheredTables
from actors.simulation.round_loop import MoteSimulation
from actors.worlds.base import Site
from actors.worlds.scoring import round_reward, score_greedy_reward
from motehelm_core.arrays import Columns
from motehelm_core.digest import compute_digest
from motehelm_core.mote_state import MoteReader

_GREEDY_FIELDS = ("greedy_reward", "optimum_reward", "optimum_share", "optimal", "greedy_actions")


def compute_results(
    simulation: MoteSimulation,
    measure_totals: np.ndarray,
    settings: MoteSettings,
    sites: Sequence[Site],
    includes_tables: bool,
    read_q_tables: MoteReader,
    busy_s: float,
) -> list[JobResult]:
    """Summarise the learning rounds, then run and score the greedy rounds.

    The greedy rounds affect no other field, no table and no digest. Every region calls this, and
    gets the table rows of its own motes. The summary and the digest are valid in region 0.
    """
    environment, network = simulation.environment, simulation.network
    mote_count, region = environment.world.mote_count, environment.world.region
    if environment.world.scores_reports:
        environment.world.check_mote_state(simulation.motes.get_state())
    results = []
    for replica, site in enumerate(sites):
        motes = slice(replica * mote_count, (replica + 1) * mote_count)
        q_tables, totals = GatheredTables(region, read_q_tables, motes), measure_totals[replica]
        history = {
            "history": region.gather_rows(environment.history_hashes[motes]),
            "totals": totals,
        }
        digest = compute_digest(history, network.compute_digest(replica), q_tables.columns)
        table_size = q_tables.row_count, q_tables.byte_count
        summary = summarise_rounds(simulation, replica, totals, settings, table_size, busy_s)
        tables = {"motes": _build_mote_table(simulation, replica, site)} if includes_tables else {}
        results.append(JobResult(summary, tables, digest))
    greedy_fields = _evaluate_greedy_policy(simulation, settings, measure_totals[:, 0])
    for result, fields in zip(results, greedy_fields, strict=True):
        result.summary["motes"] |= fields
    return results


def compute_snapshot(
    simulation: MoteSimulation,
    measure_totals: np.ndarray,
    settings: MoteSettings,
    site: Site,
    busy_s: float,
) -> JobResult:
    """The only replica's result so far, without the fields and tables that are costly to compute."""
    summary = summarise_rounds(simulation, 0, measure_totals, settings, (None, None), busy_s)
    summary["motes"] |= dict.fromkeys(_GREEDY_FIELDS)
    return JobResult(summary, {"motes": _build_mote_table(simulation, 0, site)}, "")


def summarise_rounds(
    simulation: MoteSimulation,
    replica: int,
    measure_totals: np.ndarray,
    settings: MoteSettings,
    table_size: Sequence[int | None],
    busy_s: float,
) -> dict[str, Any]:
    """The summary's sections for the rounds so far. It must change no state."""
    environment = simulation.environment
    world, round_count = environment.world, environment.round_index
    totals = dict(zip(world.measure_names, measure_totals.tolist(), strict=True))
    row_count, byte_count = table_size
    stop_rounds = environment.faults.stop_rounds  # an environment has begun one more round
    stop_rounds = np.where(stop_rounds < round_count, stop_rounds, np.inf)
    summary = {
        "motes": {
            "count": world.mote_count,
            "rounds": round_count,
            "learner": settings.learner,
            "reward_total": round_reward(totals.pop("reward"), world.reward_scale),
            **{name: int(total) if total.is_integer() else total for name, total in totals.items()},
            "table_rows": row_count,
            "table_bytes": byte_count,
            "mote_rounds_per_s": world.replica_count * world.mote_count * round_count / busy_s,
        },
        "network": simulation.network.compute_totals(replica, stop_rounds),
        **world.summarise_replica(replica),
    }
    if counters := _sum_counters(simulation, replica):
        summary["counters"] = counters
    return summary


def _sum_counters(simulation: MoteSimulation, replica: int) -> dict[str, Any]:
    world = simulation.environment.world
    start = replica * world.mote_count
    mote_totals = simulation.motes.get_counter_totals(start, start + world.mote_count)
    regions = world.region.communicator.gather_at_root(
        [mote_totals, world.get_counter_totals(replica)]
    )
    return summarise_counters(totals for region in regions for totals in region)


def _build_mote_table(simulation: MoteSimulation, replica: int, site: Site) -> Columns:
    mote_table = simulation.network.build_mote_table(replica)
    mote_table |= simulation.environment.world.build_mote_columns(replica)
    x_m, y_m, z_m = site.layout.positions_m[mote_table["mote"]].T
    return {"mote": mote_table["mote"], "x_m": x_m, "y_m": y_m, "z_m": z_m} | mote_table


def _evaluate_greedy_policy(
    simulation: MoteSimulation, settings: MoteSettings, reward_totals: np.ndarray
) -> list[dict[str, Any]]:
    """Each replica's summary fields, from the second half of `settings.greedy_rounds` rounds."""
    environment = simulation.environment
    world = environment.world
    learning_rewards = reward_totals / max(1, settings.rounds)
    scored_round_count = settings.greedy_rounds // 2
    scored_measures = []
    simulation.network.freeze_batteries()
    for remaining_round_count in range(settings.greedy_rounds, 0, -1):
        simulation.run_round(is_learning=False)
        if remaining_round_count <= scored_round_count:
            scored_measures.append(environment.measures)
    greedy_rewards = world.reduce_measures(np.array(scored_measures))[:, :, 0].cumsum(axis=0)[-1]
    greedy_actions = world.region.gather_column(environment.applied_actions)
    return [
        score_greedy_reward(
            greedy_rewards[replica].item() / scored_round_count,
            world.get_reference_rewards(replica),
            world.reward_scale,
            learning_rewards[replica].item(),
        )
        | {"greedy_actions": actions.tolist()}
        for replica, actions in enumerate(np.split(greedy_actions, world.replica_count))
    ]
