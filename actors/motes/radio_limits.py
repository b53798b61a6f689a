"""The choices that a scenario's radio can honour, and the checks of a learner's choices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from motehelm_core.errors import InputError
from netmodel.messages import ANY_SLOT, SendOptions


class RadioLimits(NamedTuple):
    slot_count: int = 0  # 0 unless access is slotted
    channel_count: int = 1
    min_power_dbm: float = 0.0
    max_power_dbm: np.ndarray | None = None  # by mote, its default; None if links have no powers
    is_flooding: bool = False

    def select_motes(self, motes: slice) -> RadioLimits:
        if self.max_power_dbm is None:
            return self
        return self._replace(max_power_dbm=self.max_power_dbm[motes])

    def convert_slots(self, slots: Any) -> np.ndarray:
        """Return `slots` as integers, or raise InputError if the radio lacks one."""
        if not self.slot_count:
            raise InputError('a slot needs network.contention = "slotted"')
        return _convert_indices(slots, self.slot_count, "slot", "network.slots")

    def convert_channels(self, channels: Any) -> np.ndarray:
        """Return `channels` as integers, or raise InputError if the radio lacks one."""
        return _convert_indices(channels, self.channel_count, "channel", "network.channels")

    def check_options(
        self, options: SendOptions, sender_index: np.ndarray, locate_message: Callable[[int], str]
    ) -> SendOptions:
        """Return `options` with defaults filled in, or raise InputError for the first invalid row.

        `locate_message` describes the sender at an index of the group.
        """
        try:
            return self._check_rows(options, sender_index)
        except InputError:
            columns = [
                None if column is None else np.broadcast_to(column, len(sender_index))
                for column in options
            ]
            for sender in np.unique(sender_index).tolist():
                rows = sender_index == sender
                sender_options = SendOptions(
                    *(None if column is None else column[rows] for column in columns)
                )
                try:
                    self._check_rows(sender_options, sender_index[rows])
                except InputError as error:
                    raise InputError(f"{locate_message(sender)}: {error}") from None
            raise

    def _check_rows(self, options: SendOptions, sender_index: np.ndarray) -> SendOptions:
        if options.channel is not None:
            self.convert_channels(options.channel)
        slots = np.ravel(ANY_SLOT if options.slot is None else options.slot)
        if len(chosen_slots := slots[slots != ANY_SLOT]):
            self.convert_slots(chosen_slots)
        options = options.fill_defaults(len(sender_index))
        has_power, has_slot = ~np.isnan(options.power_dbm), options.slot != ANY_SLOT
        if self.is_flooding and (has_power | has_slot).any():
            raise InputError("power_dbm and slot need network.hops = 1")
        if has_power.any():
            self._check_powers(options.power_dbm[has_power], sender_index[has_power])
        keys = sender_index[has_slot].astype(np.int64) * self.slot_count + options.slot[has_slot]
        keys.sort()
        if len(repeated := keys[1:][keys[1:] == keys[:-1]]):
            raise InputError(
                f"two messages of one exchange have slot = {repeated[0] % self.slot_count}, "
                "but a slot holds one frame"
            )
        return options

    def _check_powers(self, power_dbm: np.ndarray, sender_index: np.ndarray) -> None:
        if self.max_power_dbm is None:
            raise InputError(
                'power_dbm needs network.model = "shadowing", or gains as network.links'
            )
        max_dbm = self.max_power_dbm[sender_index]
        if len(rows := np.flatnonzero((power_dbm < self.min_power_dbm) | (power_dbm > max_dbm))):
            raise InputError(
                f"power_dbm is {power_dbm[rows[0]]:g}, expected {self.min_power_dbm:g} (the "
                f"hardware's minimum) to {max_dbm[rows[0]]:g} (network.tx_power_dbm)"
            )


def _convert_indices(values: Any, count: int, name: str, key: str) -> np.ndarray:
    indices = np.asarray(values)
    invalid = indices.ravel()
    if indices.dtype.kind in "iu":
        invalid = indices[(indices < 0) | (indices >= count)]
    if len(invalid):
        raise InputError(
            f"{name} is {invalid.tolist()[0]!r}, expected an integer from 0 to {count - 1}, "
            f"as {key} = {count}"
        )
    return indices.astype(np.int32)
