"""The corridor on one core, compared with JuPedSim's social force model at equal size and density."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jupedsim
import numpy as np

from benchmarks.measurement import Measurement, measure_duration_s, measure_medians, run_scenario
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor

JUPEDSIM_WALKER_STEPS = 600_000
_MAX_STEP_COUNT = 300
_EXTENSION_M = 8.0  # JuPedSim has no periodic boundary, so its corridor is extended


def _scale_corridor(walker_count: int) -> CorridorSettings:
    defaults = CorridorSettings()
    return CorridorSettings(
        walkers=walker_count, length_m=defaults.length_m * walker_count / defaults.walkers
    )


def measure_jupedsim_rate(walker_count: int) -> float:
    step_count = min(_MAX_STEP_COUNT, JUPEDSIM_WALKER_STEPS // walker_count)
    simulations = [
        _build_jupedsim_simulation(_scale_corridor(walker_count), key)
        for key in range(JUPEDSIM_WALKER_STEPS // (step_count * walker_count))
    ]
    duration_s = measure_duration_s(
        lambda: [simulation.iterate(step_count) for simulation in simulations]
    )
    return len(simulations) * step_count * walker_count / duration_s


def _build_jupedsim_simulation(settings: CorridorSettings, key: int) -> Any:
    corridor, width_m = Corridor(settings), settings.width_m
    min_x_m, max_x_m = -_EXTENSION_M, settings.length_m + _EXTENSION_M
    walls = [(min_x_m, -0.1), (max_x_m, -0.1), (max_x_m, width_m + 0.1), (min_x_m, width_m + 0.1)]
    simulation = jupedsim.Simulation(model=jupedsim.SocialForceModel(), geometry=walls)
    routes = {}
    for direction, x_m in ((1, max_x_m - 1), (-1, min_x_m + 1)):
        stage = simulation.add_waypoint_stage((x_m, width_m / 2), 0.5)
        journey = simulation.add_journey(jupedsim.JourneyDescription([stage]))
        routes[direction] = {
            "journey_id": journey,
            "stage_id": stage,
            "orientation": (direction, 0),
        }
    initial_state = corridor.reset(np.array([key], np.uint64))
    for x_m, y_m, direction in zip(
        initial_state["x"][0].tolist(),
        initial_state["y"][0].tolist(),
        corridor.direction.tolist(),
        strict=True,
    ):
        walker = {"position": (x_m, y_m), "radius": 0.9 * settings.radius_m, **routes[direction]}
        simulation.add_agent(jupedsim.SocialForceModelAgentParameters(**walker))
    return simulation


def measure_motehelm_rate(overrides: dict[str, Any]) -> float:
    summary = run_scenario("corridor-1", overrides, placement="inline")
    return summary["control"]["walker_steps_per_s"]


def benchmark_crowd() -> Iterator[Measurement]:
    walker_count = CorridorSettings().walkers
    rate, baseline_rate = measure_medians(
        partial(measure_motehelm_rate, {"control.episodes": 500}),
        partial(measure_jupedsim_rate, walker_count),
    )
    yield Measurement(
        f"Sarsa on {walker_count} walkers",
        "walker-steps/s",
        rate,
        "JuPedSim",
        baseline_rate,
        "20×, then 30×",
    )
    for walker_count in (1000, 10_000):
        overrides = {
            "control.method": "random",
            "control.eval_episodes": 1,
            "control.max_actions": 50_000 // walker_count,
            "corridor.walkers": walker_count,
            "corridor.length_m": _scale_corridor(walker_count).length_m,
        }
        rate, baseline_rate = measure_medians(
            partial(measure_motehelm_rate, overrides), partial(measure_jupedsim_rate, walker_count)
        )
        yield Measurement(
            f"one corridor of {walker_count:,}",
            "walker-steps/s",
            rate,
            "JuPedSim",
            baseline_rate,
            "10×",
        )
