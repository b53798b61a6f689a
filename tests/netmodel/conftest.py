import msgpack
import numpy as np
import pytest

from motehelm_core.rng import derive_stream_key
from netmodel.deliveries import DeliveryStatus
from netmodel.link_fault_selection import LinkFault
from netmodel.messages import BROADCAST, MessageBatch, RadioUsage
from netmodel.network import Network
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import get_link_receivers
from netmodel.topology.layout import Layout, MeasuredLinks

DROP_FIELDS = {
    "loss": {"operation": "drop"},
    "partition": {"operation": "drop", "cause": DeliveryStatus.PARTITION, "boundary_only": True},
    "jam": {"operation": "drop", "cause": DeliveryStatus.JAM, "direction": "in"},
}


class NetworkHarness:
    """A network with scripted motes.

    `points` is a list of positions, or the mote count of a line with a spacing of 5 m.
    """

    def __init__(
        self,
        points,
        seeds=(0,),
        links=None,
        radio_on=True,
        trace=False,
        harvest=None,
        usage=None,
        **settings,
    ):
        if isinstance(points, int):
            points = [(5.0 * index,) for index in range(points)]
        self.motes_per_replica, self.seeds = len(points), list(seeds)
        self.mote_count = len(points) * len(seeds)
        positions_m = np.zeros((len(points), 3))
        positions_m[:, : len(points[0])] = points
        self.layout = Layout(np.arange(1, len(points) + 1).astype(str), positions_m)
        if isinstance(links, dict):
            endpoints = np.array(list(links), np.int32).T
            links = MeasuredLinks(*endpoints, np.array([*links.values()], float), "probability")
        self.settings = NetworkSettings(links=None if links is None else "measured", **settings)
        layouts = [self.layout] * len(seeds)
        self.network = Network(
            self.settings,
            layouts,
            seeds,
            links,
            radio_on=radio_on,
            usage=RadioUsage(**usage or {}),
            trace=trace,
            harvest=harvest,
        )
        self.round_index = 0

    def make_broadcasts(self, value=1.5):
        return [(mote, BROADCAST, value) for mote in range(self.mote_count)]

    def encode_messages(self, messages):
        """`messages` has (sender, destination, value) tuples. A bytes value is not encoded."""
        payloads = [
            value if isinstance(value, bytes) else msgpack.packb(value) for *_, value in messages
        ]
        endpoints = np.array([message[:2] for message in messages], np.int32).reshape(-1, 2)
        size = np.array([len(payload) for payload in payloads], np.int32)
        data = np.frombuffer(bytearray().join(payloads), np.uint8)
        return MessageBatch(endpoints[:, 0].copy(), endpoints[:, 1].copy(), size, data)

    def decode_inbox(self, inbox):
        """Return (receiver, sender, age_rounds, value) tuples."""
        graph = self.network.neighbours
        payloads = np.split(inbox.data, np.cumsum(inbox.size))
        receiver, age = get_link_receivers(graph), inbox.age_rounds
        return [
            (receiver[link], graph.sender[link], age[message], msgpack.unpackb(payloads[message]))
            for link, message in zip(inbox.link_index, inbox.message_index, strict=True)
        ]

    def run_exchanges(self, batches, down=(), faults=(), update_count=0):
        """Run one round with an exchange per batch, and return the inboxes."""
        is_active = np.ones(self.mote_count, bool)
        is_active[list(down)] = False
        self.network.begin_round(self.round_index, is_active, faults)
        inboxes = [self.network.exchange_messages(batch) for batch in batches]
        self.network.end_round(np.full(self.mote_count, update_count))
        self.round_index += 1
        return inboxes

    def run_round(self, messages, **options):
        """Run one round with one exchange, and return its decoded inbox."""
        return self.decode_inbox(self.run_exchanges([self.encode_messages(messages)], **options)[0])

    def deliver_pairs(self, messages, **options):
        """Run one round, and return the sorted (sender, receiver) of its successful deliveries."""
        rows = self.run_round(messages, **options)
        return sorted((sender, receiver) for receiver, sender, *_ in rows)

    def run_rounds(self, round_count, messages=None, **options):
        """Repeat a round, finish the run, and return the totals without zero drop counts."""
        batch = self.encode_messages(self.make_broadcasts() if messages is None else messages)
        for _ in range(round_count):
            self.run_exchanges([batch], **options)
        self.network.finish_run()
        totals = self.network.compute_totals(0)
        dropped = {cause: count for cause, count in totals["dropped"].items() if count}
        return totals | {"dropped": dropped}

    def make_fault(self, kind, motes=None, **fields):
        """Return a fault on `motes` of each replica, or on all motes."""
        count = self.motes_per_replica
        is_selected = np.isin(np.arange(self.mote_count) % count, motes or range(count))
        stream_keys = np.array([derive_stream_key(seed, kind) for seed in self.seeds])
        fields |= DROP_FIELDS.get(kind, {"operation": kind})
        motes = np.flatnonzero(is_selected)
        return LinkFault(stream_keys=stream_keys, motes_per_replica=count, motes=motes, **fields)

    def get_delivery_ratios(self):
        """Return the fraction of frames delivered, by (sender, receiver)."""
        links = self.network.build_link_reader(0)(slice(0, 10**6))
        pairs = zip(links["sender"].tolist(), links["receiver"].tolist(), strict=True)
        return dict(zip(pairs, links["delivered"] / np.maximum(links["offered"], 1), strict=True))


@pytest.fixture(scope="session")
def make_harness():
    return NetworkHarness
