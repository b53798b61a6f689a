"""The radio settings that each mote chooses for itself, and that hold until it changes them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from actors.motes.radio_limits import RadioLimits
from motehelm_core.arrays import State
from motehelm_core.errors import InputError, locate_errors
from netmodel.mac.contention import ASLEEP, LISTEN_CHANNELS
from netmodel.mac.duty_cycle import SLEEP_FRACTION

type MoteSelection = int | slice | np.ndarray  # indices in the group, or a mask


class RadioControls:
    """Named arrays with a row per mote. Zero is the default, so each is allocated on first use.

    The network receives the changed arrays before the first exchange of each round.
    """

    def __init__(
        self, mote_count: int, is_radio_on: bool = True, limits: RadioLimits | None = None
    ) -> None:
        self._limits = limits or RadioLimits()
        self._mote_count, self._is_radio_on = mote_count, is_radio_on
        self._arrays: State = {}
        self._changed_arrays: State = {}

    def set_duty_cycle(self, fraction: Any, motes: MoteSelection = slice(None)) -> None:
        """Listen for `fraction` of the wake window: one number, or one for each of `motes`."""
        if not self._is_radio_on:
            raise InputError(
                "set_duty_cycle: the radio is off, because the learner has no talk method "
                "or no exchanges"
            )
        if not (type(fraction) is float and 0 <= fraction <= 1):
            fraction = _convert_fractions(fraction)
        self.set_values(SLEEP_FRACTION, motes, 1 - fraction, np.float64)

    def set_listen_slots(
        self, slots: Any, channel: Any = 0, motes: MoteSelection = slice(None)
    ) -> None:
        """Make `motes` listen only in `slots`, on one `channel` or on one for each of `slots`.

        `slots` lists slot indices, or is a boolean array with a row for each of `motes` and a
        column for each slot, against which `channel` is broadcast.
        """
        with locate_errors("set_listen_slots"):
            slot_count = self._limits.slot_count
            is_mask = isinstance(slots, np.ndarray) and slots.dtype == bool and slots.ndim == 2
            if not isinstance(slots, Iterable):
                raise InputError(f"slots is {slots!r}, expected a list of slot indices")
            slots = slots if is_mask else list(slots)
            indices = self._limits.convert_slots([] if is_mask else slots)
            channel = self._limits.convert_channels(channel)
            if is_mask:
                channels = np.where(slots, channel, ASLEEP)
            elif channel.ndim and channel.shape != indices.shape:
                raise InputError(f"channel has {channel.size} entries, but slots has {len(slots)}")
            else:
                channels = np.full(slot_count, ASLEEP)
                channels[indices] = channel
        self.set_values(LISTEN_CHANNELS, motes, channels, np.int8, (slot_count,))

    def set_values(
        self,
        name: str,
        motes: MoteSelection,
        values: Any,
        dtype: npt.DTypeLike,
        row_shape: tuple[int, ...] = (),
    ) -> None:
        """Write the rows `motes` of the control `name`."""
        if name not in self._arrays:
            self._arrays[name] = np.zeros((self._mote_count, *row_shape), dtype)
        self._arrays[name][motes] = values
        self._changed_arrays[name] = self._arrays[name]

    def set_rows(self, motes: slice, arrays: State) -> None:
        """Write the rows `motes` of each control in `arrays`."""
        for name, values in arrays.items():
            self.set_values(name, motes, values, values.dtype, values.shape[1:])

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        for name, array in self._arrays.items():
            self.set_values(name, mote_mask, 0, array.dtype)

    def drain_changes(self) -> State:
        """Return the arrays written since the last call. They are valid until the next write."""
        changes, self._changed_arrays = self._changed_arrays, {}
        return changes

    def get_state(self) -> State:
        return {name: array.copy() for name, array in self._arrays.items()}

    def set_state(self, state: State) -> None:
        """Every restored array counts as changed, because a restored network has no controls."""
        self._arrays, self._changed_arrays = {}, {}
        self.set_rows(slice(None), state)


def _convert_fractions(fraction: Any) -> np.ndarray:
    values = np.asarray(fraction)
    if values.dtype.kind not in "biuf":
        raise InputError(f"set_duty_cycle: fraction is {fraction!r}, expected a number from 0 to 1")
    if len(invalid := values[~((values >= 0) & (values <= 1))]):
        raise InputError(f"set_duty_cycle: fraction is {invalid[0]}, expected a number from 0 to 1")
    return values.astype(np.float64)
