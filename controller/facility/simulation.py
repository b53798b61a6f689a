"""One action of one episode in JuPedSim.

The collision-free speed model is of first order, so positions are its whole state. Each action
therefore builds a new simulation from the batch, and an episode can move between processes.
"""

import itertools
import math
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import jupedsim
import numpy as np

from controller.facility.arrivals import build_queue, sample_traits
from controller.facility.floor_plan import ENTRY_CLEARANCE_M, FloorPlan
from controller.facility.settings import METER_PREFIX, OFF, FacilitySettings
from motehelm_core.errors import InputError

WALKER_FIELDS = ("walker_id", "x_m", "y_m", "arrival_s", "blocked_s", "exit_index")
"""The columns of an episode's array `walkers`."""

_BLOCKED_RANGE_M = 4.0  # Within this distance of a blocked exit, a walker is waiting at it.
_ENTRY_ATTEMPTS = 3  # positions that the head of a queue tries in one time step
# `add_agent` rejects the overlaps that the model itself produces, so the radius is set afterwards.
_INSERTION_RADIUS_M = 1e-6


@dataclass(slots=True)
class Walker:
    walker_id: int
    arrival_s: float
    blocked_s: float  # the time that it has waited at blocked exits
    speed_sample: float
    compliance_sample: float
    split_sample: float
    entry_sample: float
    exit_index: int = -1


class Frame(NamedTuple):
    """The walkers inside at the end of a time step."""

    step: int
    walker_ids: np.ndarray
    positions_m: np.ndarray
    exit_indices: np.ndarray
    queue_lengths: list[int]


class ActionSimulation:
    """`episode` has one row of each array of a batch. `run` modifies it in place."""

    def __init__(
        self,
        settings: FacilitySettings,
        plan: FloorPlan,
        router: jupedsim.RoutingEngine,
        episode: dict[str, Any],
        action: dict[str, Any],
    ) -> None:
        self._settings, self._plan, self._router, self._episode = settings, plan, router, episode
        self._is_blocked = episode["is_exit_blocked"].tolist()
        self._exit_centres_m = [polygon.centroid.coords[0] for polygon in plan.exits]
        guided_names = [] if action["guidance"] == OFF else action["guidance"].split("+")
        self._guided_exits = [list(settings.exits).index(name) for name in guided_names]
        self._speed_limit = math.inf if action.get("speed", OFF) == OFF else action["speed"]
        rates = (action.get(METER_PREFIX + name, OFF) for name in settings.entrances)
        self._headways_s = [0.0 if rate == OFF else 1 / rate for rate in rates]
        self._simulation = jupedsim.Simulation(
            model=jupedsim.CollisionFreeSpeedModel(), geometry=plan.floor, dt=settings.time_step_s
        )
        self._routes = [self._add_route(index) for index in range(len(plan.exits))]
        self._walkers: dict[int, Walker] = {}  # by JuPedSim's agent id
        ids, x_m, y_m, arrival_s, blocked_s, exits = episode["walkers"][: episode["walker_count"]].T
        walkers = self._create_walkers(ids.astype(np.int64), arrival_s, blocked_s)
        for walker, x, y, exit_index in zip(walkers, x_m, y_m, exits, strict=True):
            walker.exit_index = int(exit_index)
            self._add_walker(walker, (x, y))
        self._queues = [self._build_queue(index) for index in range(len(plan.entrances))]
        self.departures: list[tuple[Walker, float]] = []  # each with the time at which it left
        self.walker_steps = 0

    def _add_route(self, exit_index: int) -> tuple[int, int]:
        """Return a journey and its stage. Walkers gather at a blocked exit, but cannot leave."""
        if self._is_blocked[exit_index]:
            stage = self._simulation.add_waypoint_stage(self._exit_centres_m[exit_index], 0.5)
        else:
            stage = self._simulation.add_exit_stage(self._plan.exits[exit_index])
        return self._simulation.add_journey(jupedsim.JourneyDescription([stage])), stage

    def _create_walkers(
        self, walker_ids: np.ndarray, arrival_s: np.ndarray, blocked_s: np.ndarray
    ) -> list[Walker]:
        columns = walker_ids, arrival_s, blocked_s, *sample_traits(self._episode["key"], walker_ids)
        return [Walker(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]

    def _build_queue(self, entrance: int) -> deque[Walker]:
        episode = self._episode
        walker_ids, arrival_s = build_queue(
            episode["key"],
            entrance,
            episode["arrival_counts"][: episode["action_index"] + 1],
            episode["admitted_counts"][entrance],
            self._settings.action_s,
        )
        return deque(self._create_walkers(walker_ids, arrival_s, np.zeros(len(walker_ids))))

    def _select_exit(self, walker: Walker, position_m: tuple[float, float]) -> int:
        """The guided exit, or else its current one, or else the nearest.

        After its timeout, a walker avoids the blocked exits.
        """
        has_timed_out = walker.blocked_s >= self._settings.blocked_timeout_s
        avoids_blocked = has_timed_out and not all(self._is_blocked)
        candidates = [
            index
            for index, is_blocked in enumerate(self._is_blocked)
            if not (is_blocked and avoids_blocked)
        ]
        if self._guided_exits and self._follows_guidance(walker):
            guided_exit = self._guided_exits[int(walker.split_sample * len(self._guided_exits))]
            if guided_exit in candidates:
                return guided_exit
        if walker.exit_index in candidates:
            return walker.exit_index
        return min(candidates, key=lambda index: self._compute_route_m(position_m, index))

    def _follows_guidance(self, walker: Walker) -> bool:
        return walker.compliance_sample >= self._episode["disobeying_share"]

    def _compute_route_m(self, position_m: tuple[float, float], exit_index: int) -> float:
        waypoints = self._router.compute_waypoints(position_m, self._exit_centres_m[exit_index])
        return sum(math.dist(*pair) for pair in itertools.pairwise([position_m, *waypoints]))

    def _add_walker(self, walker: Walker, position_m: tuple[float, float]) -> None:
        settings = self._settings
        walker.exit_index = self._select_exit(walker, position_m)
        speed = settings.speed_m_per_s * (1 + settings.speed_spread * (2 * walker.speed_sample - 1))
        journey, stage = self._routes[walker.exit_index]
        parameters = jupedsim.CollisionFreeSpeedModelAgentParameters(
            position=position_m,
            desired_speed=min(speed, self._speed_limit)
            if self._follows_guidance(walker)
            else speed,
            radius=_INSERTION_RADIUS_M,
            journey_id=journey,
            stage_id=stage,
        )
        self._walkers[self._simulation.add_agent(parameters)] = walker

    def _set_radius(self, agent_id: int) -> None:
        self._simulation.agent(agent_id).model.radius = self._settings.radius_m

    def _admit_walkers(self, entrance: int, step: int) -> None:
        """Admit those who have arrived, in order, while the meter and the free space allow."""
        queue, episode = self._queues[entrance], self._episode
        time_s = step * self._settings.time_step_s
        while queue and queue[0].arrival_s <= time_s:
            if time_s - episode["last_entry_s"][entrance] < self._headways_s[entrance] - 1e-9:
                return
            if (position_m := self._find_entry_point(entrance, queue[0], step)) is None:
                return
            self._add_walker(queue.popleft(), position_m)
            self._set_radius(next(reversed(self._walkers)))
            episode["admitted_counts"][entrance] += 1
            episode["last_entry_s"][entrance] = time_s

    def _find_entry_point(
        self, entrance: int, walker: Walker, step: int
    ) -> tuple[float, float] | None:
        points_m = self._plan.entry_points_m[entrance]
        clearance_m = 2 * self._settings.radius_m + ENTRY_CLEARANCE_M
        for attempt in range(step * _ENTRY_ATTEMPTS, (step + 1) * _ENTRY_ATTEMPTS):
            # Multiples of the golden ratio spread successive attempts over the entrance.
            fraction = (walker.entry_sample + attempt * 0.6180339887) % 1
            point_m = points_m[int(fraction * len(points_m))]
            if not list(self._simulation.agents_in_range(point_m, clearance_m)):
                return point_m
        return None

    def run(self, frames: list[Frame] | None = None, frame_interval: int = 1) -> None:
        """Simulate the action, and append to `frames` every `frame_interval` steps."""
        settings, simulation = self._settings, self._simulation
        for agent_id in self._walkers:
            self._set_radius(agent_id)
        first_step = int(self._episode["action_index"]) * settings.steps_per_action
        # A walker that the last step moved into an exit is removed as soon as it is added.
        self._collect_departures(first_step * settings.time_step_s)
        for step in range(first_step, first_step + settings.steps_per_action):
            for entrance in range(len(self._queues)):
                self._admit_walkers(entrance, step)
            self.walker_steps += len(self._walkers)
            try:
                simulation.iterate()
            except RuntimeError as error:
                raise InputError(
                    f"JuPedSim failed at {step * settings.time_step_s:g} s: {error}; "
                    f"try a jupedsim.time_step_s below {settings.time_step_s:g}"
                ) from error
            time_s = (step + 1) * settings.time_step_s
            self._collect_departures(time_s)
            if frames is not None and (step + 1) % frame_interval == 0:
                frames.append(self._build_frame(step + 1, time_s))
        self._store_walkers()

    def _collect_departures(self, time_s: float) -> None:
        for agent_id in self._simulation.removed_agents():
            if agent_id in self._walkers:
                self.departures.append((self._walkers.pop(agent_id), time_s))

    def _get_positions_m(self) -> list[tuple[float, float]]:
        return [self._simulation.agent(agent_id).position for agent_id in self._walkers]

    def _build_frame(self, step: int, time_s: float) -> Frame:
        return Frame(
            step,
            np.array([walker.walker_id for walker in self._walkers.values()], np.int64),
            np.reshape(self._get_positions_m(), (-1, 2)),
            np.array([walker.exit_index for walker in self._walkers.values()], np.int64),
            [sum(walker.arrival_s <= time_s for walker in queue) for queue in self._queues],
        )

    def _store_walkers(self) -> None:
        rows = self._episode["walkers"]
        rows[:] = 0
        pairs = zip(self._walkers.values(), self._get_positions_m(), strict=True)
        for row, (walker, position_m) in enumerate(pairs):
            distance_m = math.dist(position_m, self._exit_centres_m[walker.exit_index])
            if self._is_blocked[walker.exit_index] and distance_m < _BLOCKED_RANGE_M:
                walker.blocked_s += self._settings.action_s
            rows[row] = (
                walker.walker_id,
                *position_m,
                walker.arrival_s,
                walker.blocked_s,
                walker.exit_index,
            )
        self._episode["walker_count"] = len(self._walkers)

    def get_remaining_arrival_times_s(self) -> list[float]:
        """The arrival time of each walker that is inside or waiting to enter."""
        return [
            walker.arrival_s for walker in itertools.chain(self._walkers.values(), *self._queues)
        ]
