"""The interface of a world: R replicas of n motes, as arrays of length R × n."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from actors.worlds import layouts
from actors.worlds.floor_plan import FloorPlan
from actors.worlds.layouts import Site
from actors.worlds.settings import WorldSettings
from motehelm_core.arrays import Columns, State, Tables
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse
from motehelm_core.settings import Settings
from netmodel.network import Network
from netmodel.regions.region import Region
from netmodel.topology.layout import Layout, MeasuredLinks

__all__ = ["ArrayWorld", "Observations", "Site"]


class Observations(NamedTuple):
    """What each mote senses after a step. The field names are stored in checkpoints."""

    state: np.ndarray  # uint32, below 2**31
    reward: np.ndarray  # float64, the mote's local reward
    share: np.ndarray  # float64, the mote's part of the team reward; the parts sum to it


class ArrayWorld(ABC):
    """The dynamics of a world, and the hooks that spare other modules a branch on its name.

    The hooks are class-level, so they serve a stored scenario with no instance of the world.

    A world that `is_partitionable` takes a `region`. Its arrays then have a row for each owned mote,
    and its methods are collective.
    """

    action_count: int
    state_bits: int
    measure_names: tuple[str, ...] = ("reward",)  # of one replica in one round, team reward first
    reward_scale: float | None = 1.0  # scales rounding and tolerances; None if unknown

    action_colours: ClassVar[Mapping[str, str]] = {}  # by action label; if empty, they are numbered
    reference_labels: ClassVar[Mapping[str, str]] = {}  # by key, of references besides the optimum
    extra_sections: ClassVar[tuple[str, ...]] = ()  # the scenario tables read besides [world]
    control_stages: ClassVar[tuple[str, ...]] = ()  # see `CoupledWorld`
    default_site_uses_spacing: ClassVar[bool] = False
    is_partitionable: ClassVar[bool] = False
    scores_reports: ClassVar[bool] = False  # its measures come from `score_reports`, not `step`
    links_replace_layout: ClassVar[bool] = False  # a links file overrides a built-in `motes.count`

    def __init__(
        self,
        settings: WorldSettings,
        sites: Sequence[Site],
        seeds: list[int],
        region: Region | None = None,
    ) -> None:
        self.settings = settings
        self.replica_count = len(sites)
        self.mote_count = len(sites[0].layout.ids)
        self.region = region or Region.build_whole(self.replica_count * self.mote_count)

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        """The scenario keys read, given the fields of `Observations` that the learner uses."""
        return []

    @classmethod
    def bind_sections(cls, sections: Mapping[str, Settings]) -> type[Self]:
        """The class to instantiate, given the settings of `extra_sections` by name."""
        return cls

    @classmethod
    def wrap_learner(cls, learner_class: type, settings: WorldSettings) -> type:
        """The `ArrayLearner` that the motes run: `learner_class` plus any protocol of this world."""
        return learner_class

    @classmethod
    def build_default_site(
        cls, mote_count: int | None, spacing_m: float, link_ids: np.ndarray | None
    ) -> Site:
        """The site for `motes.layout = "room"`. `link_ids` are the motes of `network.links`."""
        if mote_count is not None:
            raise InputError('motes.count: the room has 5 motes; set motes.layout = "lattice" too')
        room = layouts.build_room()
        if link_ids is None or np.isin(link_ids, room.layout.ids).all():
            return room
        return layouts.build_named_lattice(link_ids, spacing_m)

    @classmethod
    def arrange_random_site(cls, settings: WorldSettings, site: Site) -> Site:
        """The site for `motes.layout = "random"`, given the sampled one."""
        return site

    @classmethod
    def check_site(cls, settings: WorldSettings, site: Site) -> None:
        """Raise `InputError` if this world cannot be built on `site`."""

    @classmethod
    def get_reward_range(cls, settings: WorldSettings) -> tuple[float, float]:
        """Bounds on one mote's reward and share in a round; infinite where they are unknown."""
        return -np.inf, np.inf

    @classmethod
    def estimate_memory(cls, settings: WorldSettings, mote_count: int) -> tuple[int, str]:
        """The bytes of any arrays that are not linear in `mote_count`, and how to reduce them."""
        return 0, ""

    @classmethod
    def build_floor_plan(
        cls, settings: WorldSettings, layout: Layout, is_generated: bool
    ) -> FloorPlan | None:
        """The cell grid to draw under the motes, if any. A positions file is not `is_generated`."""
        return None

    def attach_network(
        self, network: Network, measured_links: MeasuredLinks | None, has_harvest: bool
    ) -> None:
        """Called once before round 0, for a world that powers motes or measures their energy."""

    def get_initial_states(self) -> np.ndarray:
        return np.zeros(len(self.region.motes), np.uint32)

    @abstractmethod
    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        """Return the observations and each replica's measures. An inactive mote takes action 0."""

    def score_reports(self, round_index: int, reports: np.ndarray) -> np.ndarray:
        """Return the measures of the round that has ended, from `ArrayLearner.drain_reports`."""
        raise NotImplementedError(f"{type(self).__name__} has no score_reports method")

    def reduce_measures(self, measures: np.ndarray) -> np.ndarray:
        """The network's measures, from this region's. The last axis is by measure.

        A sum of integers does not depend on the partition. Recompute any other measure from those.
        """
        return self.region.communicator.sum_arrays(measures)

    def get_reference_rewards(self, replica: int) -> dict[str, float | None]:
        """Team rewards per round for comparison: at least `optimum_reward`, None if unknown."""
        return {"optimum_reward": None}

    def get_counter_totals(self, replica: int) -> dict[str, np.ndarray]:
        """This region's terms of each summary field `counters.NAME`, as in `Counters.get_totals`."""
        return {}

    def list_round_logs(self) -> Sequence[tuple[int, str, float]]:
        """The replica, name and value of each row that the latest `step` adds to the table `logs`."""
        return ()

    def build_snapshots(self) -> Tables:
        """Columns with a row for each mote, by table name. They are recorded with the actions."""
        return {}

    def build_mote_columns(self, replica: int) -> Columns:
        """The columns that this world adds to the table `motes`."""
        return {}

    def summarise_replica(self, replica: int) -> dict[str, Any]:
        """The sections that this world adds to the summary. It must change no state."""
        return {}

    def check_mote_state(self, mote_state: State) -> None:
        """Raise RuntimeError if the motes' final state contradicts their reports."""

    def get_state(self) -> State:
        return {}

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
