"""The base class of custom worlds, and the adapter that runs one instance for each replica."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np

from actors.counters import Counters
from actors.worlds.base import ArrayWorld, Observations, Site
from actors.worlds.settings import WorldSettings
from motehelm_core import serialization
from motehelm_core.arrays import State, add_prefixes, select_prefix
from motehelm_core.custom_classes import check_class_attributes
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse, declare_keys
from motehelm_core.rng import derive_key, derive_stream_key, sample_uniform

MAX_ACTIONS = 255
_MAX_STATE_BITS = 31


class Scene:
    """The motes, the round and seeded random samples. Its attributes are read-only."""

    __slots__ = (
        "_counters", "_ids", "_logs", "_positions_m", "_replica", "_round", "_round_key",
        "_sample_count", "_stream_key",
    )  # fmt: skip

    def __init__(self, site: Site, seed: int, counters: Counters, replica: int) -> None:
        self._counters, self._replica = counters, replica
        self._logs: list[tuple[int, str, float]] = []  # of the current round
        self._ids: list[str] = site.layout.ids.tolist()
        self._positions_m = site.layout.positions_m.copy()
        self._positions_m.flags.writeable = False
        self._stream_key = derive_stream_key(seed, "world")
        self._begin_round(-1)  # until the first step

    @property
    def ids(self) -> list[str]:
        return self._ids

    @property
    def positions_m(self) -> np.ndarray:
        return self._positions_m

    @property
    def round(self) -> int:
        return self._round

    def _begin_round(self, round_index: int) -> None:
        self._round = round_index
        if round_index > 0:  # the rows from `start` belong to round 0
            self._logs = []
        self._round_key = np.uint64(derive_key(self._stream_key, round_index))
        self._sample_count = 0

    def random(self) -> float:
        """A seeded uniform sample in [0, 1): the only source of randomness that a world may use."""
        self._sample_count += 1
        return sample_uniform(self._round_key, self._sample_count)

    def increment_counter(self, name: str, amount: float = 1) -> None:
        """Add `amount` to the summary field `counters.NAME`. Greedy rounds are not counted."""
        self._counters.add_amount(name, self._replica, amount)

    def log(self, name: str, value: float) -> None:
        """Add a row with no mote to the run's `logs` table, unless this is a greedy round."""
        self._logs.append((self._replica, str(name), float(value)))


class World:
    """Subclass this. Instance attributes are its state, and class attributes are its settings."""

    actions: int = 2  # the number of actions; an inactive mote takes action 0
    state_bits: int = 0  # the number of bits in a state, which a noisy sensor may flip
    optimum_reward: float | None = None  # the maximum team reward per round, if known

    def start(self, scene: Scene) -> Sequence[int] | None:
        """Initialise the world, and return each mote's initial state; None means all zeros."""

    def step(self, scene: Scene, actions: list[int]) -> tuple[Sequence[int], Sequence[float]]:
        """Return each mote's state, in [0, 2**31), and reward. The team reward is their sum."""
        raise NotImplementedError


class CustomWorldAdapter(ArrayWorld):
    custom_class: ClassVar[type[World]]
    reward_scale = None

    def __init__(self, settings: WorldSettings, sites: Sequence[Site], seeds: list[int]) -> None:
        super().__init__(settings, sites, seeds)
        self._counters = Counters(self.replica_count)
        self._scenes = [
            Scene(site, seed, self._counters, replica)
            for replica, (site, seed) in enumerate(zip(sites, seeds, strict=True))
        ]
        self._worlds = [self.custom_class() for _ in sites]
        results = (
            world.start(scene) for world, scene in zip(self._worlds, self._scenes, strict=True)
        )
        self._initial_states = self._validate_states(
            "start", [[0] * self.mote_count if states is None else states for states in results]
        )
        check_class_attributes(self._worlds[0], ("actions", "state_bits"))

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        return declare_keys("world", ["options"])

    def get_initial_states(self) -> np.ndarray:
        return self._initial_states

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        results = []
        actions_by_replica = actions.reshape(-1, self.mote_count).tolist()
        for world, scene, row in zip(self._worlds, self._scenes, actions_by_replica, strict=True):
            scene._begin_round(round_index)
            results.append(world.step(scene, row))
        class_name = self.custom_class.__name__
        if not all(isinstance(result, tuple | list) and len(result) == 2 for result in results):
            raise ValueError(f"{class_name}.step must return two lists: states, rewards")
        states, rewards = zip(*results, strict=True)
        reward = np.array(rewards, float)
        if reward.shape != (self.replica_count, self.mote_count) or not np.isfinite(reward).all():
            raise ValueError(f"{class_name}.step must return one finite reward for each mote")
        state = self._validate_states("step", states)
        return Observations(state, reward.ravel(), reward.ravel()), reward.cumsum(axis=1)[:, -1:]

    def _validate_states(self, method_name: str, returned_states: Any) -> np.ndarray:
        states = np.array(returned_states)
        if (
            states.shape != (self.replica_count, self.mote_count)
            or states.dtype.kind not in "biu"
            or states.min() < 0
            or states.max() >= 2**_MAX_STATE_BITS
        ):
            raise ValueError(
                f"{self.custom_class.__name__}.{method_name} must return one state for each of the "
                f"{self.mote_count} motes, an integer in [0, 2**{_MAX_STATE_BITS})"
            )
        return states.astype(np.uint32).ravel()

    def get_reference_rewards(self, replica: int) -> dict[str, float | None]:
        optimum = self._worlds[replica].optimum_reward
        return {"optimum_reward": None if optimum is None else float(optimum)}

    def get_counter_totals(self, replica: int) -> dict[str, np.ndarray]:
        return self._counters.get_totals(replica, replica + 1)

    def list_round_logs(self) -> Sequence[tuple[int, str, float]]:
        return [row for scene in self._scenes for row in scene._logs]

    def get_state(self) -> State:
        memory = serialization.serialize_attributes(self._worlds, (Scene,))
        return {"memory": memory} | add_prefixes(counters=self._counters.get_state())

    def set_state(self, state: State) -> None:
        serialization.restore_attributes(self._worlds, state["memory"])
        self._counters.set_state(select_prefix(state, "counters"))
        for scene in self._scenes:
            scene._logs = []


def create_adapter_class(custom_class: type[World]) -> type[CustomWorldAdapter]:
    name, action_count = custom_class.__name__, custom_class.actions
    if not isinstance(action_count, int) or not 1 <= action_count <= MAX_ACTIONS:
        raise InputError(
            f"{name}.actions must be an integer from 1 to {MAX_ACTIONS}, not {action_count!r}"
        )
    attributes = {
        "custom_class": custom_class,
        "action_count": action_count,
        "state_bits": min(custom_class.state_bits, _MAX_STATE_BITS),
    }
    return type(f"{name}Adapter", (CustomWorldAdapter,), attributes)
