"""Tham and Renaud's lighting grid: light every cell, with as little power as possible."""

from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from actors.worlds import layouts
from actors.worlds.base import ArrayWorld, Observations, Site
from actors.worlds.floor_plan import FloorPlan
from actors.worlds.lighting import floor
from actors.worlds.lighting.optimum import solve_optimal_actions
from actors.worlds.scoring import round_reward
from actors.worlds.settings import WorldSettings
from motehelm_core.bits import count_set_bits
from motehelm_core.jit import jit
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from netmodel.regions.halo import Halo, find_nearby_motes
from netmodel.regions.region import Region
from netmodel.topology.layout import Layout

OFF, LOW, HIGH = range(3)
ALL_BRIGHT = int(floor.LAMP_MASKS[HIGH])


class LightingWorld(ArrayWorld):
    """A mote senses which cells of its 5 × 5 area are bright."""

    action_count = 3
    state_bits = floor.AREA_SIDE**2
    measure_names = ("reward", "cells_bright", "lights_low", "lights_high")
    action_colours: ClassVar = {
        "lamp off": "#8a919c",
        "lamp LOW": "#ffffff",
        "lamp HIGH": "#f08c00",
    }
    reference_labels: ClassVar = {"all_high_reward": "all HIGH"}
    is_partitionable = True

    def __init__(
        self,
        settings: WorldSettings,
        sites: Sequence[Site],
        seeds: list[int],
        region: Region | None = None,
    ) -> None:
        super().__init__(settings, sites, seeds, region)
        self._sites = sites
        floors = [floor.compute_mote_cells(site, settings.cell_m) for site in sites]
        nearby_motes = None
        if self.region.is_partial:  # the motes whose areas overlap those of the owned motes
            cells, shape = floors[0]
            nearby_motes = find_nearby_motes(cells, self.region.motes, 2 * floor.AREA_RADIUS)
            floors = [(cells[nearby_motes], shape)]
        self._halo = Halo(self.region, nearby_motes)
        self._bitmap, owned = floor.build_floor_bitmap(floors), self._halo.owned
        self._nearest_masks = floor.compute_nearest_masks(self._bitmap)[owned]
        self._credit_masks = (
            self._nearest_masks
            if settings.credit == "nearest"
            else self._bitmap.inside_masks[owned]
        )
        self._costs = np.array([0.0, settings.low_cost, settings.high_cost])
        prices = (settings.gain, settings.low_cost, settings.high_cost)
        self.reward_scale = 10 * min(filter(None, prices), default=0.1)  # 1 at the default prices

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        uses_reward = Condition("reward" in sensed_fields, "a learner that uses its local reward")
        return [
            *declare_keys("world", ["cell_m", "gain", "low_cost", "high_cost"]),
            *declare_keys("world", ["credit"], uses_reward),
        ]

    @classmethod
    def get_reward_range(cls, settings: WorldSettings) -> tuple[float, float]:
        return -max(settings.low_cost, settings.high_cost), settings.gain * cls.state_bits

    @classmethod
    def check_site(cls, settings: WorldSettings, site: Site) -> None:
        floor.compute_mote_cells(site, settings.cell_m)

    @classmethod
    def build_floor_plan(
        cls, settings: WorldSettings, layout: Layout, is_generated: bool
    ) -> FloorPlan:
        room = layouts.build_room()
        is_room = is_generated and np.array_equal(layout.positions_m, room.layout.positions_m)
        cells, shape = floor.compute_mote_cells(room if is_room else Site(layout), settings.cell_m)
        offsets = np.minimum(layout.positions_m[:, :2] / settings.cell_m % 1, 0.99)
        marks, legend = ("()", "lo", "HI"), "lamps: HI, lo, () off"
        return FloorPlan(shape, cells + offsets, floor.LAMP_SIDES, marks, legend)

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        halo = self._halo
        local_actions = halo.share_values(halo.pad_values(actions))
        masks = floor.compute_bright_masks(self._bitmap, local_actions)[halo.owned]
        prices = (self.settings.gain, self._costs)
        reward = compute_local_rewards(masks, self._credit_masks, actions, *prices)
        share = compute_local_rewards(masks, self._nearest_masks, actions, *prices)
        measures = compute_team_measures(
            masks, self._nearest_masks, actions, *prices, self.replica_count
        )
        return Observations(masks, reward, share), measures

    def reduce_measures(self, measures: np.ndarray) -> np.ndarray:
        measures = super().reduce_measures(measures)
        _write_team_rewards(measures.reshape(-1, 4), self.settings.gain, self._costs)
        return measures

    def get_reference_rewards(self, replica: int) -> dict[str, float | None]:
        actions = solve_optimal_actions(self._sites[replica], self.settings)
        return {
            "optimum_reward": None if actions is None else self._score_actions(replica, actions),
            "all_high_reward": self._score_actions(replica, np.full(self.mote_count, HIGH)),
        }

    def _score_actions(self, replica: int, actions: np.ndarray) -> float:
        """The team reward of `replica` for one action of each of its motes."""
        actions = np.tile(actions.astype(np.uint8), self.replica_count)
        _, measures = self.step(0, self.region.select_values(actions))
        return round_reward(float(self.reduce_measures(measures)[replica, 0]), self.reward_scale)


@jit
def compute_local_rewards(
    bright_masks: np.ndarray,
    credit_masks: np.ndarray,
    actions: np.ndarray,
    gain: float,
    costs: np.ndarray,
) -> np.ndarray:
    """Equation 7: the gain of a mote's bright cells, minus the cost of its lamp."""
    rewards = np.empty(len(bright_masks))
    for mote in range(len(bright_masks)):
        bright_count = count_set_bits(bright_masks[mote] & credit_masks[mote])
        rewards[mote] = gain * bright_count - costs[actions[mote]]
    return rewards


@jit
def compute_team_measures(
    bright_masks: np.ndarray,
    nearest_masks: np.ndarray,
    actions: np.ndarray,
    gain: float,
    costs: np.ndarray,
    replica_count: int,
) -> np.ndarray:
    """Each replica's team reward, and its counts of bright cells, LOW lamps and HIGH lamps."""
    measures = np.empty((replica_count, 4))
    mote_count = len(bright_masks) // replica_count
    for replica in range(replica_count):
        bright_count = low_count = high_count = 0
        for mote in range(np.uint64(replica * mote_count), np.uint64((replica + 1) * mote_count)):
            bright_count += count_set_bits(bright_masks[mote] & nearest_masks[mote])
            low_count += actions[mote] == LOW
            high_count += actions[mote] == HIGH
        measures[replica, 1] = bright_count
        measures[replica, 2] = low_count
        measures[replica, 3] = high_count
    _write_team_rewards(measures, gain, costs)
    return measures


@jit
def _write_team_rewards(measures: np.ndarray, gain: float, costs: np.ndarray) -> None:
    """Equation 8, from the counts in each row: the gain of bright cells minus the cost of lamps."""
    for row in measures:
        row[0] = gain * row[1] - costs[LOW] * row[2] - costs[HIGH] * row[3]
