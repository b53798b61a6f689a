"""`aloha-q` (Chu et al.): each mote learns in which slot its frames are acknowledged."""

from typing import Any, ClassVar

import numpy as np

from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.motes.settings import MoteSettings
from actors.routers.distance_vector import MinHopRouter
from actors.routers.link_estimator import MAX_ETX
from actors.routers.packet_queue import PacketBatch
from actors.routers.slot_table import select_slots, update_slot_values
from actors.worlds.settings import WorldSettings
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse, declare_keys
from netmodel.messages import SendOptions, SendResults
from netmodel.settings import NetworkSettings


class AlohaQRouter(MinHopRouter):
    """Packets take the fewest hops. Silenced, it gets no reward, and so is slotted ALOHA."""

    default_settings: ClassVar[dict[str, Any]] = {"step_size": 0.1}
    # Collisions inflate every ETX until the slots are learned, so they must not cause detours.
    metric = MinHopRouter.metric._replace(max_hop_etx=MAX_ETX)
    silenced_fields = ()

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        slot_count = group_spec.radio.slot_count
        self._slot_values = self.arrays.add_mote_array("slot_q", np.float32(0), slot_count)

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return [*super().declare_keys(settings), *declare_keys("motes", ["step_size"])]

    @classmethod
    def check_settings(
        cls, motes: MoteSettings, world: WorldSettings, network: NetworkSettings
    ) -> None:
        super().check_settings(motes, world, network)
        if network.contention != "slotted":
            raise InputError('motes.learner: aloha-q needs network.contention = "slotted"')
        if world.service_rate > network.slots:
            raise InputError(
                f"world.service_rate = {world.service_rate} exceeds network.slots = "
                f"{network.slots}, and aloha-q sends each packet in a slot of its own"
            )

    def build_data_outbox(
        self, context: RoundContext, batch: PacketBatch, rows: np.ndarray, destinations: np.ndarray
    ) -> Outbox:
        outbox = super().build_data_outbox(context, batch, rows, destinations)
        rng_keys = self.group_spec.rng_keys
        self._slots = select_slots(self._slot_values, batch.mote, rng_keys, context.round_index)
        outbox.options = SendOptions(slot=self._slots)
        return outbox

    def learn_from_sends(
        self, context: RoundContext, batch: PacketBatch, links: np.ndarray, results: SendResults
    ) -> None:
        if not self.settings.silenced:
            step_size = self.settings.step_size
            update_slot_values(self._slot_values, batch.mote, self._slots, *results, step_size)

    def build_table(self) -> Columns:
        """A row for each mote, with a Q-value for each slot."""
        return {"counts": np.ones(self.mote_count, np.int64), "q": self._slot_values.copy()}

    def describe_mote(self, mote_index: int) -> dict[str, Any]:
        values = self._slot_values[mote_index]
        slot = {"best_slot": int(values.argmax()), "best_slot_value": float(values.max())}
        return super().describe_mote(mote_index) | slot
