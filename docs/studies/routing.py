"""The tables of docs/routing.md: python docs/studies/routing.py [TABLE...] [--intel F] [--k7 F]"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from study import Settings, print_table

from actors.simulation.coordinator import MoteCoordinator
from motehelm.results.intervals import compute_t_interval
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

ROUTERS: dict[str, Settings] = {
    "etx": {"motes.learner": "etx"},
    "min-hop": {"motes.learner": "min-hop"},
    "q-routing": {"motes.learner": "q-routing"},
    "energy-aware": {"motes.learner": "energy-aware"},
    "energy-aware, silenced": {"motes.learner": "energy-aware", "motes.silenced": True},
}
CRASH_ROUND, RECOVERY_ROUNDS, WINDOW_ROUNDS = 1000, 500, 10


def start_replicas(scenario: str, settings: Settings, seeds: list[int]) -> MoteCoordinator:
    """All seeds as replicas of one job. Each gives the result of `motehelm run --seed`."""
    raw_scenario = RawScenario.load(scenario).apply_overrides(settings | {"motes.greedy_rounds": 2})
    job = ResolvedScenario.from_raw(raw_scenario).build_mote_job(seeds, records_details=False)
    return job.build_coordinator(None)


def run_replicas(scenario: str, settings: Settings, seeds: list[int]) -> list[dict[str, Any]]:
    """Return each seed's section `traffic`. The run ends early once each has an empty battery."""
    coordinator = start_replicas(scenario, settings, seeds)
    network = coordinator.simulation.network
    while not coordinator.is_done and network.has_charge.reshape(len(seeds), -1).all(axis=1).any():
        coordinator.step()
    return [result.summary["traffic"] for result in coordinator.finalise_results(1.0)]


def format_mean(values: Iterable[float], decimals: int = 1, scale: float = 1) -> str:
    """The mean, and its 95% interval."""
    array = scale * np.array(list(values), float)
    mean = f"{array.mean():,.{decimals}f}"
    if (interval := compute_t_interval(array)) is None:
        return f"{mean} (every seed)"
    return f"{mean} ({interval[0]:,.{decimals}f} to {interval[1]:,.{decimals}f})"


def iter_lifetime_rows(
    name: str, settings: Settings, options: argparse.Namespace
) -> Iterator[list[str]]:
    tree_rounds = None
    for router in dict.fromkeys(["etx", *options.routers]):
        overrides = {"motes.rounds": 10**6} | settings | ROUTERS[router]
        runs = run_replicas("collection", overrides, options.seeds)
        rounds = np.array([run["first_empty_rounds"] for run in runs])
        tree_rounds = rounds if tree_rounds is None else tree_rounds
        shares = [run["lifetime_bound_share"] for run in runs]
        yield [
            name,
            router,
            format_mean(rounds, 0),
            "" if router == "etx" else format_mean(rounds / tree_rounds, 2),
            "" if None in shares else format_mean(shares, 1, 100),
            format_mean((run["routable_delivery_ratio"] for run in runs), 2, 100),
        ]


def print_lifetimes(title: str, layouts: dict[str, Settings], options: argparse.Namespace) -> None:
    header = ["network", "router", "rounds", "× `etx`", "% of the bound", "% delivered"]
    rows = [row for item in layouts.items() for row in iter_lifetime_rows(*item, options)]
    print_table(title, header, rows)


def study_random_layouts(options: argparse.Namespace) -> None:
    layouts = {f"{count} motes": {"motes.count": count} for count in options.counts}
    print_lifetimes("Lifetime on random layouts", layouts, options)


def study_intel_lab(options: argparse.Namespace) -> None:
    settings = {"network.links": options.intel, "motes.count": 54, "world.sinks": [1]}
    print_lifetimes("Lifetime in the Intel lab", {"Intel lab": settings}, options)


def study_csma(options: argparse.Namespace) -> None:
    settings = {"motes.count": 50, "network.contention": "csma"}
    print_lifetimes("Lifetime with CSMA-CA", {"50 motes, CSMA-CA": settings}, options)


def study_replayed_trace(options: argparse.Namespace) -> None:
    """The rounds span the trace's 48 hours. A battery outlasts them."""
    settings = {
        "network.links": options.k7,
        "network.replay_links": True,
        "network.round_s": 120.0,
        "network.battery_j": 20.0,
        "motes.rounds": 1440,
        "world.sinks": [0],
    }
    rows = []
    for router in dict.fromkeys(["etx", *options.routers]):
        runs = run_replicas("collection", settings | ROUTERS[router], options.seeds)
        delivered = format_mean((run["delivery_ratio"] for run in runs), 2, 100)
        latency = format_mean((run["latency_rounds"]["mean"] for run in runs), 2)
        rows.append([router, delivered, latency])
    print_table("The replayed trace", ["router", "% delivered", "latency (rounds)"], rows)


def find_connected_motes(coordinator: MoteCoordinator) -> np.ndarray:
    """By replica and mote: whether it runs, and has a path of running motes to mote 1."""
    simulation = coordinator.simulation
    is_running = np.isinf(simulation.environment.faults.stop_rounds)
    offsets, senders = simulation.network.neighbours
    graph = sparse.csr_array((np.ones(len(senders)), senders, offsets))
    graph = graph.multiply(is_running).multiply(is_running[:, None]).tocsr()
    graph.eliminate_zeros()
    _, component = sparse.csgraph.connected_components(graph, connection="strong")
    component = component.reshape(simulation.environment.world.replica_count, -1)
    return component == component[:, :1]


def measure_recovery(router: str, seeds: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounds until a window delivers 99%, and the share delivered after the crash.

    Both count only the packets of the motes that are still connected.
    """
    crash = {"kind": "crash", "share": 0.2, "exclude": [1], "at": CRASH_ROUND}
    settings = ROUTERS[router] | {"faults": [crash], "record.fault_baseline": False}
    coordinator, counts = start_replicas("collection", settings, seeds), []
    for round_count in range(1, CRASH_ROUND + RECOVERY_ROUNDS + 1):
        coordinator.step()
        if round_count >= CRASH_ROUND:
            columns = coordinator.simulation.environment.world.build_snapshots()["routes"]
            counts.append([columns["packets_generated"], columns["packets_delivered"]])
    is_connected = find_connected_motes(coordinator)
    by_replica = np.reshape(counts, (len(counts), 2, *is_connected.shape))
    generated, delivered = (by_replica * is_connected).sum(axis=3).swapaxes(0, 1)
    window_generated, window_delivered = (
        totals[WINDOW_ROUNDS:] - totals[:-WINDOW_ROUNDS] for totals in (generated, delivered)
    )
    has_recovered = window_delivered >= 0.99 * window_generated
    rounds = np.where(has_recovered.any(axis=0), has_recovered.argmax(axis=0), np.inf)
    return rounds, (delivered[-1] - delivered[0]) / (generated[-1] - generated[0])


def study_crash(options: argparse.Namespace) -> None:
    rows, tree_rounds = [], None
    for router in dict.fromkeys(["etx", *options.routers]):
        rounds, ratios = measure_recovery(router, options.seeds)
        tree_rounds = rounds if tree_rounds is None else tree_rounds
        difference = "" if router == "etx" else format_mean(rounds - tree_rounds)
        rows.append([router, format_mean(rounds), difference, format_mean(ratios, 2, 100)])
    header = ["router", "rounds to recover", "minus `etx`", "% delivered after the crash"]
    print_table("20% of the motes crash", header, rows)


def study_slots(options: argparse.Namespace) -> None:
    rows = []
    for name, is_silenced in (("aloha-q", False), ("aloha-q, silenced", True)):
        coordinator = start_replicas("slots", {"motes.silenced": is_silenced}, options.seeds)
        while not coordinator.is_done:
            coordinator.step()
        rewards = np.array([tables["rounds"]["reward"] for tables in coordinator.drain_records()])
        halves = np.split(rewards / 50, 2, axis=1)
        rows.append([name, *(format_mean(half.mean(axis=1), 1, 100) for half in halves)])
    print_table("% of slots that deliver", ["learner", "first half", "second half"], rows)


STUDIES: dict[str, Callable[[argparse.Namespace], None]] = {
    "random": study_random_layouts,
    "intel": study_intel_lab,
    "csma": study_csma,
    "k7": study_replayed_trace,
    "crash": study_crash,
    "slots": study_slots,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Rerun the studies of routing.")
    parser.add_argument("tables", nargs="*", choices=STUDIES, help="by default, all that can run")
    parser.add_argument("--intel", help="the Intel lab's connectivity.txt")
    parser.add_argument("--k7", help="the Grenoble k7 trace")
    parser.add_argument("--routers", nargs="+", choices=ROUTERS, default=list(ROUTERS))
    parser.add_argument("--counts", nargs="+", type=int, default=[50, 100, 200])
    parser.add_argument("--seed", type=int, default=100, help="the first seed")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    options.seeds = list(range(options.seed, options.seed + options.seeds))
    for name in options.tables or STUDIES:
        if getattr(options, name, "") is None:
            print(f"\nThe table {name} needs --{name} FILE.")
        else:
            STUDIES[name](options)


if __name__ == "__main__":
    main()
