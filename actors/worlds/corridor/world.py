"""The corridor as a world for motes: each senses the walkers in its range, and can light them."""

from collections.abc import Collection, Sequence

import numpy as np

from actors.worlds.base import ArrayWorld, Observations, Site
from actors.worlds.corridor import sensor_encoding
from actors.worlds.corridor.sensor_encoding import FIELD_COUNT, MAX_SPEED_LEVEL, MAX_WALKERS
from actors.worlds.corridor.settings import SensingSettings
from actors.worlds.settings import WorldSettings
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.system import Batch
from motehelm_core.arrays import State
from motehelm_core.errors import InputError
from motehelm_core.jit import jit
from motehelm_core.key_usage import KeyUse, declare_keys
from motehelm_core.rng import derive_keys, derive_mote_keys, sample_uniforms

_STEPS_PER_ACTION = 300
_ACTIONS_PER_EPISODE = 15


def add_sensed_distance(crowds: Batch) -> Batch:
    """`crowds` with the array `sensed_m`: each walker's `walked_m` when it was last sensed."""
    return crowds | {"sensed_m": crowds["walked_m"].copy()}


class CrowdWorld(ArrayWorld):
    """Senses `crowds`, one per replica, which the caller sets and moves.

    A lamp is off or on. When on, it earns 1 for each walker in range, minus `sensing.lamp_cost`.
    """

    action_count = 2
    state_bits = sensor_encoding.STATE_BITS
    measure_names = ("reward", "walkers_lit", "lamps_on")

    crowds: Batch  # a result of `add_sensed_distance`
    is_in_range: np.ndarray  # (replicas, motes, walkers), in the latest `step`

    def __init__(
        self,
        settings: WorldSettings,
        sites: Sequence[Site],
        seeds: list[int],
        corridor: CorridorSettings,
        sensing: SensingSettings,
    ) -> None:
        super().__init__(settings, sites, seeds)
        self.corridor, self.sensing = corridor, sensing
        self._positions_m = np.array([_get_sensor_positions(site, sensing) for site in sites])
        self._max_round_distance_m = corridor.max_speed * sensing.round_steps

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        crowds, sensing = self.crowds, self.sensing
        self.is_in_range = _find_walkers_in_range(
            self._positions_m, crowds["x"], crowds["y"], sensing.range_m, self.corridor.length_m
        )
        relative_speeds = (crowds["walked_m"] - crowds["sensed_m"]) / self._max_round_distance_m
        states = sensor_encoding.pack_readings(_compute_readings(self.is_in_range, relative_speeds))
        crowds["sensed_m"][:] = crowds["walked_m"]
        rewards, measures = _compute_rewards(self.is_in_range, actions, sensing.lamp_cost)
        return Observations(states, rewards, rewards), measures


class RandomControlCrowdWorld(CrowdWorld):
    """The world of the learning stage: its crowds get random actions, and are reset periodically.

    A scenario's world is a subclass that overrides `corridor` and `sensing`.
    """

    corridor = CorridorSettings()
    sensing = SensingSettings()

    def __init__(self, settings: WorldSettings, sites: Sequence[Site], seeds: list[int]) -> None:
        super().__init__(settings, sites, seeds, self.corridor, self.sensing)
        self._system = Corridor(self.corridor)
        self._keys = derive_mote_keys(seeds, "crowd", 1)
        self._rounds_per_action = -(-_STEPS_PER_ACTION // self.sensing.round_steps)
        self.crowds = add_sensed_distance(self._system.reset(self._keys))

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        sensing_keys = declare_keys("sensing", ["range_m", "round_steps", "sink", "lamp_cost"])
        return sensing_keys + Corridor.declare_motion_keys()

    @classmethod
    def check_site(cls, settings: WorldSettings, site: Site) -> None:
        corridor, sensing = cls.corridor, cls.sensing
        positions_m = _get_sensor_positions(site, sensing)
        offsets_m = positions_m - positions_m.clip(0, [corridor.length_m, corridor.width_m])
        if not (np.hypot(*offsets_m.T) < sensing.range_m).any():
            raise InputError(
                f"no mote other than the sink is within sensing.range_m = {sensing.range_m:g} of "
                f"the corridor, which spans (0, 0) to ({corridor.length_m:g}, {corridor.width_m:g})"
            )

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        action_index, round_offset = divmod(round_index, self._rounds_per_action)
        if round_offset == 0:
            keys = derive_keys(self._keys, action_index)
            if action_index % _ACTIONS_PER_EPISODE == 0:
                self.crowds = add_sensed_distance(self._system.reset(keys))
            crowd_actions = sample_uniforms(keys, 0) * len(self._system.actions)
            self._system.apply_actions(self.crowds, crowd_actions.astype(np.int64))
        self._system.advance_walkers(self.crowds, self.sensing.round_steps)
        return super().step(round_index, actions)

    def get_state(self) -> State:
        return {name: values.copy() for name, values in self.crowds.items()}

    def set_state(self, state: State) -> None:
        self.crowds = {name: values.copy() for name, values in state.items()}


def _get_sensor_positions(site: Site, sensing: SensingSettings) -> np.ndarray:
    """Each mote's (x, y) in metres. The sink senses nothing, so its y is infinite."""
    positions_m = site.layout.positions_m[:, :2].copy()
    positions_m[sensing.get_sink_index(site.layout.ids.tolist()), 1] = np.inf
    return positions_m


@jit
def _find_walkers_in_range(
    positions_m: np.ndarray, x: np.ndarray, y: np.ndarray, range_m: float, length_m: float
) -> np.ndarray:
    """A mask (replicas, motes, walkers). The x axis is periodic for motes in [0, `length_m`]."""
    replica_count, mote_count, _ = positions_m.shape
    is_in_range = np.empty((replica_count, mote_count, x.shape[1]), np.bool_)
    for replica in range(replica_count):
        for mote in range(mote_count):
            mote_x, mote_y = positions_m[replica, mote, 0], positions_m[replica, mote, 1]
            period_m = length_m if 0 <= mote_x <= length_m else np.inf
            for walker in range(x.shape[1]):
                dx, dy = abs(x[replica, walker] - mote_x), y[replica, walker] - mote_y
                dx = min(dx, period_m - dx)
                is_in_range[replica, mote, walker] = dx * dx + dy * dy <= range_m * range_m
    return is_in_range


@jit
def _compute_readings(is_in_range: np.ndarray, relative_speeds: np.ndarray) -> np.ndarray:
    """Each mote's reading. Speeds are fractions of the maximum; even-indexed walkers go forward."""
    replica_count, mote_count, walker_count = is_in_range.shape
    readings = np.zeros((replica_count * mote_count, FIELD_COUNT), np.int64)
    for row in range(len(readings)):
        replica, mote = divmod(row, mote_count)
        for direction in range(2):
            sensed_count, speed_sum = 0, 0.0
            for walker in range(direction, walker_count, 2):
                is_sensed = is_in_range[replica, mote, walker]
                sensed_count += is_sensed
                speed_sum += is_sensed * max(relative_speeds[replica, walker], 0.0)
            speed_level = MAX_SPEED_LEVEL * speed_sum / max(sensed_count, 1)
            readings[row, direction] = min(sensed_count, MAX_WALKERS)
            readings[row, 2 + direction] = int(speed_level + 0.5)
    return readings


@jit
def _compute_rewards(
    is_in_range: np.ndarray, actions: np.ndarray, lamp_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each mote's reward, and each replica's measures."""
    replica_count, mote_count, _ = is_in_range.shape
    rewards, measures = np.zeros(len(actions)), np.zeros((replica_count, 3))
    for row in range(len(actions)):
        if actions[row]:
            replica, mote = divmod(row, mote_count)
            lit_count = is_in_range[replica, mote].sum()
            rewards[row] = lit_count - lamp_cost
            measures[replica, 0] += rewards[row]
            measures[replica, 1] += lit_count
            measures[replica, 2] += 1
    return rewards, measures
