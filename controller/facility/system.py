"""A facility as a controlled system."""

import math
from typing import Any

import jupedsim
import numpy as np
import shapely

from controller.facility.arrivals import sample_arrival_counts
from controller.facility.floor_plan import build_floor_plan
from controller.facility.settings import FacilitySettings
from controller.facility.simulation import WALKER_FIELDS, ActionSimulation, Frame
from controller.system import Batch, Outcome


class Facility:
    """Walkers cross a floor plan, under guidance, metering and speed advice.

    Before an action, a fault may change the batch's `is_exit_blocked`, `arrival_factor` and
    `disobeying_share`. If `frames` is a list, `step` records into it.
    """

    def __init__(self, settings: FacilitySettings, max_actions: int) -> None:
        self.settings, self._max_actions = settings, max_actions
        self.plan = build_floor_plan(settings)
        self._router = jupedsim.RoutingEngine(self.plan.floor)
        self.features, self.actions = tuple(settings.areas), settings.build_actions()
        self.frames: list[Frame] | None = None
        self.frame_interval = 1

    def __reduce__(self) -> tuple[type, tuple[FacilitySettings, int]]:
        """A worker builds its own, because JuPedSim's router cannot be serialised."""
        return Facility, (self.settings, self._max_actions)

    def reset(self, keys: np.ndarray) -> Batch:
        """Start each episode with an empty floor."""
        count, entrance_count = len(keys), len(self.plan.entrances)
        capacity = math.ceil(self.plan.floor.area / (math.pi * self.settings.radius_m**2))
        return {
            "key": np.array(keys, np.uint64),
            "action_index": np.zeros(count, np.int64),
            "walker_count": np.zeros(count, np.int64),
            "walkers": np.zeros((count, capacity, len(WALKER_FIELDS))),
            "arrival_counts": np.zeros((count, self._max_actions, entrance_count), np.int64),
            "admitted_counts": np.zeros((count, entrance_count), np.int64),
            "last_entry_s": np.full((count, entrance_count), -np.inf),
            "is_exit_blocked": np.zeros((count, len(self.plan.exits)), bool),
            "arrival_factor": np.ones((count, entrance_count)),
            "disobeying_share": np.zeros(count),
        }

    @staticmethod
    def clear_faults(batch: Batch) -> None:
        batch["is_exit_blocked"][:] = False
        batch["arrival_factor"][:] = 1
        batch["disobeying_share"][:] = 0

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        """Apply `actions` for `action_s`. The behaviour is each area's density band at the end."""
        batch = {name: values.copy() for name, values in batch.items()}
        rows, walker_steps = [], np.zeros(len(actions), np.int64)
        for row, action in enumerate(actions.tolist()):
            episode = {name: values[row] for name, values in batch.items()}
            simulation = self._run_action(episode, self.actions[action])
            rows.append(self._compute_measures(episode, simulation))
            batch["walker_count"][row] = episode["walker_count"]
            walker_steps[row] = simulation.walker_steps
        batch["action_index"] += 1
        measures = {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}
        densities = np.column_stack([measures[f"density_{name}_per_m2"] for name in self.features])
        bands = np.digitize(densities, self.settings.density_bands_per_m2).astype(np.int64)
        return batch, Outcome(bands, bands.copy(), walker_steps, measures)

    def _run_action(self, episode: dict[str, Any], action: dict[str, Any]) -> ActionSimulation:
        settings, action_index = self.settings, int(episode["action_index"])
        rates_per_s = np.array(
            [entrance.arrivals_per_s for entrance in settings.entrances.values()]
        )
        episode["arrival_counts"][action_index] = sample_arrival_counts(
            episode["key"],
            action_index,
            rates_per_s * episode["arrival_factor"] * settings.action_s,
        )
        simulation = ActionSimulation(settings, self.plan, self._router, episode, action)
        simulation.run(self.frames, self.frame_interval)
        return simulation

    def _compute_measures(
        self, episode: dict[str, Any], simulation: ActionSimulation
    ) -> dict[str, float]:
        settings, departures = self.settings, simulation.departures
        start_s = episode["action_index"] * settings.action_s
        end_s = start_s + settings.action_s
        # Each walker's time of arrival, and its time of departure or else `end_s`.
        completed = [(walker.arrival_s, time_s) for walker, time_s in departures]
        remaining = [(time_s, end_s) for time_s in simulation.get_remaining_arrival_times_s()]
        person_seconds = math.fsum(
            stop - max(start, start_s) for start, stop in completed + remaining
        )
        durations_s = [stop - start for start, stop in completed or remaining]
        measures = {
            "reward": -person_seconds,
            "person_seconds": person_seconds,
            "travel_time_s": math.fsum(durations_s) / max(1, len(durations_s)),
            "arrivals": episode["arrival_counts"][episode["action_index"]].sum(),
            "departures": len(departures),
            "inside": episode["walker_count"],
            "waiting": len(remaining) - episode["walker_count"],
            "flow_per_s": len(departures) / settings.action_s,
        }
        for index, name in enumerate(settings.exits):
            count = sum(walker.exit_index == index for walker, _ in departures)
            measures[f"flow_{name}_per_s"] = count / settings.action_s
        positions_m = episode["walkers"][: episode["walker_count"], 1:3]
        for name, area in zip(self.features, self.plan.areas, strict=True):
            count = shapely.contains_xy(area, positions_m).sum()
            measures[f"density_{name}_per_m2"] = count / area.area
        return measures
