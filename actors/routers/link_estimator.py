"""The expected transmission count (ETX) of each link, from beacons and acknowledgements.

As in the four-bit estimator of Fonseca et al., gaps in a neighbour's beacon numbers give a first
estimate, which the acknowledgements of data frames then correct. A streak of failures that is too
long to be chance suspends the link, with exponential backoff.
"""

from typing import NamedTuple

import numpy as np

from motehelm_core.jit import jit_in_place, jit_inline

MAX_BEACON_NUMBER = 127  # numbers cycle from 1, and so take one byte
MAX_ETX = 60.0  # a link above it is not used

_MAX_BEACON_GAP = 40  # a larger gap means a restart or reordering, and not loss
_BEACON_DECAY = 0.97  # of the beacon counts, for each beacon received
_SEND_DECAY = 0.99  # of the data counts, for each send
_PRIOR_SENDS = 2.0  # the weight of the beacons' estimate
_MAX_PRIOR_ETX = 25.0  # so that only data, and not beacons alone, can reject a link
_MAX_STREAK_PER_ETX = 8.0  # chance gives a longer streak less than once in 2,900 packets
_MIN_SUSPENSION_ROUNDS, _MAX_SUSPENSION_ROUNDS = 8, 4096


class LinkEstimates(NamedTuple):
    """Each array has one entry per incoming link. Counts are exponentially decayed."""

    etx: np.ndarray  # infinite if it is unknown, above MAX_ETX, or the link is suspended
    beacon_number: np.ndarray  # the last one received, or 0
    beacons_received: np.ndarray
    beacons_sent: np.ndarray
    attempts: np.ndarray
    acknowledgements: np.ndarray
    failure_streak: np.ndarray  # attempts since the last acknowledgement
    suspension_rounds: np.ndarray  # the length of the last suspension in this streak
    resume_round: np.ndarray  # when the suspension ends; 0 if there is none

    @classmethod
    def get_initial_values(cls) -> dict[str, np.generic]:
        """By checkpoint name, in the order of the fields."""
        return {
            "etx": np.float32(np.inf),
            "beacon_number": np.uint8(0),
            "beacons_received": np.float32(0),
            "beacons_sent": np.float32(0),
            "attempts": np.float32(0),
            "acknowledgements": np.float32(0),
            "failure_streak": np.float32(0),
            "suspension_rounds": np.int16(0),
            "resume_round": np.int32(0),
        }


@jit_inline
def estimate_inbound_probability(links: LinkEstimates, link: int) -> float:
    """It is pessimistic at first, because a poor link delivers one beacon by chance."""
    return (links.beacons_received[link] - 0.4) / (links.beacons_sent[link] + 0.5)


@jit_inline
def _estimate_etx(links: LinkEstimates, link: int, attempts: float) -> float:
    prior_etx = min(estimate_inbound_probability(links, link) ** -2, _MAX_PRIOR_ETX)
    prior_attempts = _PRIOR_SENDS * prior_etx
    return (attempts + prior_attempts) / (links.acknowledgements[link] + _PRIOR_SENDS)


@jit_inline
def _update_etx(links: LinkEstimates, link: int) -> None:
    etx = _estimate_etx(links, link, links.attempts[link])
    links.etx[link] = etx if etx <= MAX_ETX and links.resume_round[link] == 0 else np.inf


@jit_in_place
def record_beacons(links: LinkEstimates, link_index: np.ndarray, numbers: np.ndarray) -> None:
    for delivery, link in enumerate(link_index):
        number, previous = numbers[delivery], np.int64(links.beacon_number[link])
        if number == previous or not 1 <= number <= MAX_BEACON_NUMBER:
            continue
        gap = (number - previous) % MAX_BEACON_NUMBER
        links.beacon_number[link] = number
        links.beacons_received[link] = _BEACON_DECAY * links.beacons_received[link] + 1
        links.beacons_sent[link] *= _BEACON_DECAY
        links.beacons_sent[link] += gap if gap <= _MAX_BEACON_GAP else 1
        if links.etx[link] > MAX_ETX:  # so that a rejected link is eventually tried again
            links.attempts[link] *= _BEACON_DECAY
        _update_etx(links, link)


@jit_in_place
def record_sends(
    links: LinkEstimates,
    link_index: np.ndarray,
    is_acknowledged: np.ndarray,
    attempt_count: np.ndarray,
    round_index: int,
) -> None:
    for message, link in enumerate(link_index):
        if attempt_count[message] == 0:
            continue
        links.attempts[link] = _SEND_DECAY * links.attempts[link] + attempt_count[message]
        links.acknowledgements[link] *= _SEND_DECAY
        if is_acknowledged[message]:
            links.acknowledgements[link] += 1
            links.failure_streak[link] = links.suspension_rounds[link] = 0
            links.resume_round[link] = 0
        else:
            links.failure_streak[link] += attempt_count[message]
            _suspend_if_failing(links, link, round_index)
        _update_etx(links, link)


@jit_inline
def _suspend_if_failing(links: LinkEstimates, link: int, round_index: int) -> None:
    streak = links.failure_streak[link]
    earlier_etx = _estimate_etx(links, link, max(links.attempts[link] - streak, 0.0))
    if streak > _MAX_STREAK_PER_ETX * earlier_etx and links.resume_round[link] == 0:
        rounds = max(4 * links.suspension_rounds[link], _MIN_SUSPENSION_ROUNDS)
        links.suspension_rounds[link] = min(rounds, _MAX_SUSPENSION_ROUNDS)
        links.resume_round[link] = round_index + links.suspension_rounds[link]


@jit_in_place
def resume_links(
    links: LinkEstimates, link_offsets: np.ndarray, motes: np.ndarray, round_index: int
) -> None:
    """End each suspension of a link of `motes` that has expired."""
    for mote in motes:
        for link in range(link_offsets[mote], link_offsets[mote + 1]):
            if 0 < links.resume_round[link] <= round_index:
                links.resume_round[link] = 0
                _update_etx(links, link)


@jit_inline
def is_confirmed(links: LinkEstimates, link: int) -> bool:
    """Whether the link has worked, and has not been suspended since."""
    return links.acknowledgements[link] > 0.5 and links.suspension_rounds[link] == 0
