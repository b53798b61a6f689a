"""The workloads that both simulators run, and motehelm's side of the comparison."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from actors.worlds.layouts import build_lattice
from netmodel.energy.hardware import load_built_in_profiles
from netmodel.messages import BROADCAST, MessageBatch, RadioUsage
from netmodel.network import Network
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import Layout

REFERENCE_FILE = Path(__file__).with_name("reference.json")  # ns-3's `Ratios` for each case
SILENT = -2  # as a destination
RANGE_M = 6.0
DISC_GAIN_DB = -60.0
PATH_LOSS_DB, PATH_LOSS_EXPONENT = 55.0, 3.0
# ns-3.37 decodes down to 5 dB below its thermal noise, and detects energy from -96.58 dBm.
NS3_NOISE_DBM, NS3_SENSITIVITY_DBM = -110.97, -106.58


class Case(NamedTuple):
    """In each round, every sender queues its frames at a uniform time within `backoff_s`."""

    positions_m: np.ndarray
    destinations: np.ndarray  # by mote: a mote index, BROADCAST or SILENT
    backoff_s: float = 0.1
    payload_bytes: int = 20
    frames_per_round: int = 1
    retries: int = 0
    has_path_loss: bool = False  # otherwise a disc, with equal received powers

    def list_links(self) -> list[tuple[int, int, float]]:
        """Return each link's sender, receiver and gain in dB, independently of `netmodel`."""
        distance_m = cdist(self.positions_m, self.positions_m)
        np.fill_diagonal(distance_m, np.inf)
        gain_db = np.where(distance_m <= RANGE_M, DISC_GAIN_DB, -np.inf)
        if self.has_path_loss:
            gain_db = -PATH_LOSS_DB - 10 * PATH_LOSS_EXPONENT * np.log10(distance_m)
        return [(*link, gain_db[*link].item()) for link in np.argwhere(gain_db > -np.inf).tolist()]

    def count_frames(self) -> int:
        return self.frames_per_round * int((self.destinations != SILENT).sum())

    def count_rounds(self, frame_count: int) -> int:
        """Return the rounds in which at least `frame_count` frames are queued."""
        return -(-frame_count // self.count_frames())

    def count_offered(self) -> int:
        """Return the deliveries that one round offers."""
        broadcasts = sum(self.destinations[sender] == BROADCAST for sender, *_ in self.list_links())
        return self.frames_per_round * int(broadcasts + (self.destinations >= 0).sum())


class Ratios(NamedTuple):
    delivered: float  # per delivery offered
    acknowledged: float  # per frame queued
    attempts: float  # per frame queued

    @classmethod
    def from_counts(cls, case: Case, round_count: int, counts: dict[str, Any]) -> Ratios:
        frame_count = round_count * case.count_frames()
        delivered = counts["delivered"] / (round_count * case.count_offered())
        return cls(
            delivered, counts["acknowledged"] / frame_count, counts["attempts"] / frame_count
        )


def _build_ring(mote_count: int, radius_m: float) -> np.ndarray:
    """Mote 0 is at the centre."""
    angles = np.linspace(0, 2 * np.pi, mote_count - 1, endpoint=False)
    ring = radius_m * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return np.vstack([np.zeros(3), ring])


def _build_line(mote_count: int, spacing_m: float) -> np.ndarray:
    return np.outer(np.arange(mote_count), [spacing_m, 0, 0])


def _scatter_motes(mote_count: int, side_m: float) -> np.ndarray:
    return np.random.default_rng(1).random((mote_count, 3)) * [side_m, side_m, 0]


def build_broadcast_case(positions_m: np.ndarray, **fields: Any) -> Case:
    return Case(positions_m, np.full(len(positions_m), BROADCAST), **fields)


def _build_sink_case(positions_m: np.ndarray, **fields: Any) -> Case:
    """Every other mote sends to mote 0."""
    return Case(positions_m, np.append(SILENT, np.zeros(len(positions_m) - 1, int)), **fields)


def build_lattice_positions(mote_count: int) -> np.ndarray:
    return build_lattice(mote_count, 4.0).layout.positions_m


CASES = {
    "clique of 5": build_broadcast_case(_build_ring(5, 1)),
    "clique of 20": build_broadcast_case(_build_ring(20, 1)),
    "clique of 50": build_broadcast_case(_build_ring(50, 1)),
    "lattice of 100": build_broadcast_case(build_lattice_positions(100)),
    "clique of 100": build_broadcast_case(_build_ring(100, 1)),
    "clique of 20, 100-byte payloads": build_broadcast_case(_build_ring(20, 1), payload_bytes=100),
    "clique of 10, 5 frames each": build_broadcast_case(_build_ring(10, 1), frames_per_round=5),
    "lattice of 100, within 10 ms": build_broadcast_case(
        build_lattice_positions(100), backoff_s=0.01
    ),
    "80 scattered, within 30 ms": build_broadcast_case(_scatter_motes(80, 28), backoff_s=0.03),
    "2 hidden terminals, within 2 ms": _build_sink_case(_build_ring(3, 5.5), backoff_s=0.002),
    "5 hidden terminals, within 10 ms": _build_sink_case(_build_ring(6, 5.5), backoff_s=0.01),
    "5 hidden terminals, within 10 ms, 3 retries": _build_sink_case(
        _build_ring(6, 5.5), backoff_s=0.01, retries=3
    ),
    "clique of 40 to a sink, 3 retries": _build_sink_case(_build_ring(41, 1), retries=3),
    "line of 20, each to the next, within 10 ms, 3 retries": Case(
        _build_line(20, 5), np.append(np.arange(1, 20), SILENT), backoff_s=0.01, retries=3
    ),
    "lattice of 100, in pairs, 3 frames each, within 20 ms, 3 retries": Case(
        build_lattice_positions(100),
        np.arange(100) ^ 1,
        backoff_s=0.02,
        frames_per_round=3,
        retries=3,
    ),
    "clique of 16, each to the next, 2 frames each, within 40 ms, 1 retry": Case(
        _build_ring(16, 1),
        np.roll(np.arange(16), -1),
        backoff_s=0.04,
        frames_per_round=2,
        retries=1,
    ),
    "line of 30, each to the previous, 4 frames each, within 5 ms, 2 retries": Case(
        _build_line(30, 5),
        np.append(SILENT, np.arange(29)),
        backoff_s=0.005,
        frames_per_round=4,
        retries=2,
    ),
    "30 scattered, unequal powers, within 50 ms": build_broadcast_case(
        _scatter_motes(30, 20), backoff_s=0.05, has_path_loss=True
    ),
    "30 scattered, unequal powers, hidden terminals": build_broadcast_case(
        _scatter_motes(30, 150), backoff_s=0.02, has_path_loss=True
    ),
}


def run_motehelm(case: Case, round_count: int, seed: int = 0) -> Ratios:
    """Run the network model alone, with the radio limits of ns-3."""
    limits = {"noise_floor_dbm": NS3_NOISE_DBM, "sensitivity_dbm": NS3_SENSITIVITY_DBM}
    link_settings: dict[str, Any] = {"range_m": RANGE_M}
    if case.has_path_loss:
        link_settings = {"model": "shadowing", "shadowing_db": 0, "path_loss_db": PATH_LOSS_DB}
    settings = NetworkSettings(
        hardware=load_built_in_profiles()["nrf52840"].model_copy(update=limits),
        contention="csma",
        backoff_s=case.backoff_s,
        retries=case.retries,
        **link_settings,
    )
    mote_count = len(case.positions_m)
    layout = Layout(np.arange(mote_count).astype(str), case.positions_m)
    network = Network(settings, [layout], [seed], usage=RadioUsage(reads_send_results=True))
    sender = np.flatnonzero(case.destinations != SILENT).repeat(case.frames_per_round)
    size = np.full(len(sender), case.payload_bytes, np.int32)
    endpoints = sender.astype(np.int32), case.destinations[sender].astype(np.int32)
    messages = MessageBatch(*endpoints, size, np.zeros(size.sum(), np.uint8))
    counts = dict.fromkeys(Ratios._fields, 0)
    for round_index in range(round_count):
        network.begin_round(round_index, np.ones(mote_count, bool))
        inbox = network.exchange_messages(messages)
        network.end_round(np.zeros(mote_count, np.uint8))
        assert inbox.send_results is not None
        counts["delivered"] += len(inbox.link_index)
        counts["acknowledged"] += int(inbox.send_results.is_acknowledged.sum())
        counts["attempts"] += int(inbox.send_results.attempt_count.sum())
    network.finish_run()
    return Ratios.from_counts(case, round_count, counts)
