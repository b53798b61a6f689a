"""The kernels of the losses that do not depend on other frames."""

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit
from motehelm_core.rng import derive_key, sample_uniform
from netmodel.deliveries import DeliveryBatch, DeliveryStatus, sample_delivery

_BLOCK_SIZE = 512


@jit
def apply_uniform_loss(
    deliveries: DeliveryBatch,
    sender: np.ndarray,
    keys: np.ndarray,
    global_index: np.ndarray,
    loss_probability: float,
) -> None:
    """Apply `network.loss`. Keys are gathered by block, so that the sampling loop vectorises."""
    # Unpacked first: numba updates a reference count whenever a branch reads a tuple's array.
    _, receivers, frames, statuses = deliveries
    block_keys = np.empty(_BLOCK_SIZE, np.uint64)
    block_senders, block_receivers = (
        np.empty(_BLOCK_SIZE, np.int32),
        np.empty(_BLOCK_SIZE, np.int32),
    )
    for start in range(uint64(0), uint64(len(statuses)), uint64(_BLOCK_SIZE)):
        block = range(min(uint64(_BLOCK_SIZE), uint64(len(statuses)) - start))
        for k in block:
            frame = uint32(frames[start + k])
            block_keys[k], block_senders[k] = keys[frame], global_index[uint32(sender[frame])]
            block_receivers[k] = global_index[uint32(receivers[start + k])]
        for k in block:
            sample = sample_delivery(block_keys[k], block_senders[k], block_receivers[k])
            is_lost = (sample < loss_probability) & (statuses[start + k] == 0)
            statuses[start + k] += is_lost * DeliveryStatus.LOSS.value


@jit
def apply_link_loss(
    deliveries: DeliveryBatch,
    sender: np.ndarray,
    keys: np.ndarray,
    global_index: np.ndarray,
    success_probability: np.ndarray,
    trial_counts: np.ndarray,
) -> None:
    """Deliver with probability `success_probability[link] ** trial_counts[frame]`."""
    for delivery in range(len(deliveries.status)):
        if not deliveries.status[delivery]:
            frame = uint32(deliveries.packet_index[delivery])
            link = uint32(deliveries.link_index[delivery])
            probability = success_probability[link] ** trial_counts[frame]
            receiver = global_index[uint32(deliveries.receiver[delivery])]
            sample = sample_delivery(keys[frame], global_index[uint32(sender[frame])], receiver)
            deliveries.status[delivery] = (sample >= probability) * DeliveryStatus.WEAK_LINK.value


@jit
def step_bursts(
    offsets: np.ndarray,
    mote_keys: np.ndarray,
    round_index: int,
    probabilities: tuple[float, float],
    in_burst: np.ndarray,
) -> None:
    """`probabilities` are those of the burst state, after the good state and after itself."""
    for receiver in range(len(mote_keys)):
        key = derive_key(mote_keys[receiver], round_index)
        for link in range(offsets[receiver], offsets[receiver + 1]):
            probability = probabilities[1] if in_burst[link] else probabilities[0]
            in_burst[link] = sample_uniform(key, link - offsets[receiver]) < probability
