"""Receivers that sleep for a share of the wake window that each mote chooses."""

import numpy as np
from numba import uint32

from motehelm_core.jit import jit
from motehelm_core.rng import derive_mote_keys
from netmodel.deliveries import (
    DeliveryBatch,
    DeliveryStatus,
    LogicalTime,
    derive_packet_key,
    sample_delivery,
)
from netmodel.regions.halo import Halo

SLEEP_FRACTION = "sleep_fraction"  # the name of the control: 1 minus the duty cycle

_SLEEP_STREAM = "radio sleep"  # hashed, so a change alters the results


class DutyCycle:
    """Wake-ups are not synchronised, so a sender finds a receiver asleep at random.

    The frames of one sender in one attempt are consecutive, and share one sample for each receiver.
    """

    def __init__(self, halo: Halo) -> None:
        self.sleep_fraction: np.ndarray | None = None  # by local mote; None if no mote sleeps
        self._halo = halo

    def set_seeds(self, seeds: list[int]) -> None:
        self._seeds = seeds
        self._mote_keys: np.ndarray | None = None  # derived when a mote first sleeps

    def drop_sleeping_receivers(
        self,
        deliveries: DeliveryBatch,
        sender: np.ndarray,
        time: LogicalTime,
        first_attempt: np.ndarray | None = None,
    ) -> None:
        """`sender` is by frame. If the frames include retries, so is the row of the first attempt."""
        if self.sleep_fraction is None:
            return
        halo = self._halo
        if self._mote_keys is None:
            motes_per_replica = len(halo.region.owners) // len(self._seeds)
            keys = derive_mote_keys(self._seeds, _SLEEP_STREAM, motes_per_replica)
            self._mote_keys = halo.select_values(keys)
        attempt = np.zeros(len(sender), np.int64)
        if first_attempt is not None:
            attempt = np.arange(len(sender)) - first_attempt
        _drop_asleep(
            deliveries,
            sender,
            attempt,
            time,
            self._mote_keys,
            halo.global_index,
            self.sleep_fraction,
        )


@jit
def _drop_asleep(
    deliveries: DeliveryBatch,
    frame_sender: np.ndarray,
    frame_attempt: np.ndarray,
    time: LogicalTime,
    mote_keys: np.ndarray,
    global_index: np.ndarray,
    sleep_fraction: np.ndarray,
) -> None:
    _, receivers, frames, statuses = deliveries
    for delivery in range(len(statuses)):
        if not statuses[delivery]:
            frame, receiver = uint32(frames[delivery]), uint32(receivers[delivery])
            sender = uint32(frame_sender[frame])
            key = derive_packet_key(mote_keys[sender], time, frame_attempt[frame])
            sample = sample_delivery(key, global_index[sender], global_index[receiver])
            if sample < sleep_fraction[receiver]:
                statuses[delivery] = DeliveryStatus.RECEIVER_ASLEEP.value
