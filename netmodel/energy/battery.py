"""Each mote's energy supply: a battery that a harvest may charge, or the mains."""

from typing import NamedTuple

import numpy as np

from motehelm_core.arrays import Columns, State, concatenate_rows
from motehelm_core.errors import InputError
from motehelm_core.jit import jit_in_place
from netmodel.energy.harvest import HarvestTrace
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import Layout


class EnergyBalance(NamedTuple):
    """Joules per mote: initial + harvested + mains = consumed + overflowed + remaining."""

    initial_j: np.ndarray
    harvested_j: np.ndarray
    mains_j: np.ndarray  # consumed by a mote that has no battery
    overflowed_j: np.ndarray
    remaining_j: np.ndarray


def get_mains_mask(settings: NetworkSettings, layout: Layout) -> np.ndarray:
    """Return a mask of the motes in `network.mains_powered`."""
    if not settings.mains_powered:
        return np.zeros(len(layout.ids), bool)
    mains_ids = np.array(settings.mains_powered, str)
    if len(unknown_ids := mains_ids[~np.isin(mains_ids, layout.ids)]):
        raise InputError(f"network.mains_powered has the unknown mote id {str(unknown_ids[0])!r}")
    return np.isin(layout.ids, mains_ids)


def get_battery_capacities_j(settings: NetworkSettings, layout: Layout) -> np.ndarray:
    """Return each mote's battery capacity, which is infinite if it has no battery."""
    return np.where(get_mains_mask(settings, layout), np.inf, settings.battery_j or np.inf)


class Batteries:
    """Every battery starts full. The meter adds each round's consumption to `discharged_j`.

    The round that empties a battery is charged in full, so its level can be negative. A harvest
    must make up that deficit before the mote restarts.
    """

    def __init__(
        self, settings: NetworkSettings, is_mains_powered: np.ndarray, harvest: HarvestTrace | None
    ) -> None:
        mote_count = len(is_mains_powered)
        self.capacity_j, self.harvest = settings.battery_j, harvest
        self.is_mains_powered = is_mains_powered
        self.is_frozen = False
        self.discharged_j = np.zeros(mote_count)  # the capacity minus the level
        self.has_charge = np.ones(mote_count, bool)  # replaced, never modified in place
        self._level_j = np.zeros(mote_count)  # infinite on the mains; unused without batteries
        self._round_s = settings.round_s
        self._overflowed_j = np.zeros(mote_count)
        # These two are counted only with a harvest, without which a battery empties at most once.
        self._outage_count, self._first_outage_round = np.zeros((2, mote_count), np.int64)
        self._events: list[Columns] = []
        self.update_levels()

    def get_levels_j(self) -> np.ndarray | None:
        """Return a copy of each battery's charge, or None if the scenario has no batteries."""
        return None if self.capacity_j is None else self._level_j.copy()

    def end_round(self, round_count: int) -> None:
        """Add the harvest of the round that completes `round_count` rounds."""
        if self.capacity_j is None or self.is_frozen:
            return
        harvest_j = 0.0
        if self.harvest is not None:
            start_s, stop_s = (round_count - 1) * self._round_s, round_count * self._round_s
            harvest_j = self.harvest.compute_energy_j(start_s, stop_s)
        had_charge = self.has_charge
        if self._add_charge(harvest_j) and self.harvest is not None:
            self._record_changes(round_count, np.flatnonzero(had_charge != self.has_charge))

    def update_levels(self) -> None:
        """Derive the levels and `has_charge` from `discharged_j`, and undo any freeze."""
        self.is_frozen, self._events = False, []
        if self.capacity_j is not None:
            self._add_charge(0.0)

    def _add_charge(self, harvest_j: float) -> bool:
        """Return whether `has_charge` changed."""
        arrays = self.discharged_j, self._overflowed_j, self._level_j
        has_changes = _charge_batteries(
            harvest_j, self.capacity_j, self.is_mains_powered, self.has_charge, *arrays
        )
        if has_changes:
            self.has_charge = self._level_j > 0
        return has_changes

    def _record_changes(self, round_count: int, motes: np.ndarray) -> None:
        has_charge = self.has_charge[motes]
        emptied = motes[~has_charge]
        self._outage_count[emptied] += 1
        self._first_outage_round[emptied[self._outage_count[emptied] == 1]] = round_count
        rounds = np.full(len(motes), round_count)
        self._events.append({"round": rounds, "mote": motes, "charged": has_charge})

    def drain_events(self) -> Columns:
        """Return and clear a row for each mote that stopped or restarted under a harvest."""
        events, self._events = self._events, []
        return concatenate_rows(events)

    def get_outages(self, rounds_charged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how often each battery emptied, and the rounds until it first did, or infinity."""
        counts, first_round = self._outage_count, self._first_outage_round
        if self.harvest is None:
            counts, first_round = (~self.has_charge).astype(np.int64), rounds_charged
        return counts, np.where(counts, first_round, np.inf)

    def get_state_arrays(self) -> State:
        """Return references to the arrays that persist across rounds, by stored name."""
        arrays: State = {"discharged_j": self.discharged_j}
        if self.harvest is not None:
            arrays["overflowed_j"] = self._overflowed_j
            arrays["outage_count"] = self._outage_count
            arrays["first_outage_round"] = self._first_outage_round
        return arrays

    def compute_balance(self, motes: slice | np.ndarray, round_count: int) -> EnergyBalance:
        """The harvest is integrated over the whole run, independently of each round's share."""
        has_battery = ~self.is_mains_powered[motes] & (self.capacity_j is not None)
        harvest_j = 0.0
        if self.harvest is not None:
            harvest_j = self.harvest.compute_energy_j(0, round_count * self._round_s)
        initial_j, discharged_j = has_battery * (self.capacity_j or 0.0), self.discharged_j[motes]
        return EnergyBalance(
            initial_j=initial_j,
            harvested_j=has_battery * harvest_j,
            mains_j=~has_battery * discharged_j,
            overflowed_j=self._overflowed_j[motes].copy(),
            remaining_j=initial_j - has_battery * discharged_j,
        )

    def check_balance(
        self, motes: slice | np.ndarray, round_count: int, consumed_j: np.ndarray
    ) -> None:
        """Raise RuntimeError unless each mote's balance closes, up to the rounding of its sums."""
        balance = self.compute_balance(motes, round_count)
        expected_j = self.discharged_j[motes] + balance.harvested_j - balance.overflowed_j
        scale_j = consumed_j + (0 if self.harvest is None else self.harvest.cumulative_j[-1])
        tolerance_j = (1e-9 + 1e-15 * round_count) * (scale_j + balance.harvested_j)
        if len(rows := np.flatnonzero(~(np.abs(consumed_j - expected_j) <= tolerance_j))):
            raise RuntimeError(
                f"the energy balance of {len(rows)} motes does not close: the first consumed "
                f"{consumed_j[rows[0]]} J, but its supply gave {expected_j[rows[0]]} J"
            )


@jit_in_place
def _charge_batteries(
    harvest_j: float,
    capacity_j: float,
    is_mains_powered: np.ndarray,
    has_charge: np.ndarray,
    discharged_j: np.ndarray,
    overflowed_j: np.ndarray,
    level_j: np.ndarray,
) -> bool:
    """Update the last three arrays, and return whether any level disagrees with `has_charge`."""
    has_changes = False
    for mote in range(len(level_j)):
        if is_mains_powered[mote]:
            level_j[mote] = np.inf
        else:
            discharged_j[mote] -= harvest_j
            if discharged_j[mote] < 0:
                overflowed_j[mote] -= discharged_j[mote]
                discharged_j[mote] = 0
            level_j[mote] = capacity_j - discharged_j[mote]
        has_changes |= has_charge[mote] != (level_j[mote] > 0)
    return has_changes
