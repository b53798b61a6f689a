"""`energy-aware`: Q-routing on a cost that grows steeply with each relay's rate of energy use.

A mote's weight is its mean power raised to a large exponent, so the cheapest route is the one
that spares the mote that would be empty first. That is a multiplicative-weights method for the
flow problem of Chang and Tassiulas. Packets go only to neighbours with a lower ETX cost, which
prevents loops however stale the weights are.
"""

import numpy as np

from actors.learners.base import GroupSpec, RoundContext
from actors.motes.message_format import MessageField
from actors.motes.settings import MoteSettings
from actors.routers import energy_table
from actors.routers.distance_vector import EtxRouter
from actors.routers.energy_table import EnergyInputs, EnergyRoutes
from motehelm_core.key_usage import KeyUse, declare_keys

_ENERGY_COST_FIELD = MessageField("energy_cost", minimum=0, role="route-cost")
_WEIGHT_FIELD = MessageField("weight", minimum=0, role="route-cost")

# The mean power starts from a prior, which keeps the first weights from oscillating. Its energy is
# in frames of one byte, and at most a share of the battery.
_PRIOR_FRAMES, _MAX_PRIOR_SHARE, _PRIOR_FRAMES_PER_ROUND = 40_000, 0.3, 16
_MIN_FRAME_ENERGY_J = 1e-9  # for a hardware profile in which sending is free


class EnergyAwareRouter(EtxRouter):
    silenced_fields = (_ENERGY_COST_FIELD, _WEIGHT_FIELD)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        column_count, arrays, zero = self.destination_count, self.arrays, np.float64(0)
        self._routes = arrays.add_mote_tuple(EnergyRoutes, column_count)
        self._inputs = EnergyInputs(
            self.routes,
            self.neighbours,
            self.estimates,
            weight=arrays.add_mote_array("weight", zero),
            neighbour_weight=arrays.add_link_array("weight", zero),
            neighbour_cost=arrays.add_link_array("energy_cost", zero, column_count),
        )
        self._has_relayed = arrays.add_mote_array("has_relayed", np.False_)
        self.next_hop = self._routes.next_hop
        frame_energy_j = max(group_spec.frame_energy_j, _MIN_FRAME_ENERGY_J)
        self._prior_round_j = _PRIOR_FRAMES_PER_ROUND * frame_energy_j
        self._prior_j = min(
            _PRIOR_FRAMES * frame_energy_j, _MAX_PRIOR_SHARE * group_spec.battery_capacity_j
        )

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return [*super().declare_keys(settings), *declare_keys("motes", ["energy_exponent"])]

    @classmethod
    def get_control_fields(cls, destination_count: int) -> tuple[MessageField, ...]:
        energy_fields = (_ENERGY_COST_FIELD,) * destination_count
        return (*super().get_control_fields(destination_count), *energy_fields, _WEIGHT_FIELD)

    def get_q_values(self) -> tuple[np.ndarray, np.ndarray]:
        """The Q-values are natural logarithms, because the costs span many powers of ten."""
        q_values = np.maximum(energy_table.compute_q_values(self._inputs), np.finfo(float).tiny)
        return np.log(q_values).astype(np.float32), self.get_next_hop_mask()

    def advertise_values(self, context: RoundContext, motes: np.ndarray) -> list[np.ndarray]:
        costs, weights = self._routes.cost[motes], self._inputs.weight[motes]
        self._routes.advertised_total[motes] = costs + weights[:, None]
        self._has_relayed[motes] = False
        codes = map(energy_table.encode_energy_costs, (costs, weights))
        return [*super().advertise_values(context, motes), *codes]

    def learn_from_data(self, context: RoundContext, links: np.ndarray, rows: np.ndarray) -> None:
        super().learn_from_data(context, links, rows)
        self._has_relayed[self.link_mote[links]] = True

    def learn_from_control(
        self, context: RoundContext, links: np.ndarray, rows: np.ndarray
    ) -> None:
        super().learn_from_control(context, links, rows)
        inputs = self._inputs
        energy_table.store_energy_costs(inputs.neighbour_cost, inputs.neighbour_weight, links, rows)

    def update_routes(self, context: RoundContext, motes: np.ndarray) -> None:
        super().update_routes(context, motes)
        weights, round_index = self._inputs.weight, context.round_index
        full_j = self.group_spec.battery_capacity_j + self._prior_j
        # All motes divide by the same energy, so that the weights of a steady load are constant.
        unit_j = self._prior_j + self._prior_round_j * round_index
        exponent = self.settings.energy_exponent
        energy_table.update_weights(weights, motes, context.battery_j, full_j, unit_j, exponent)
        energy_table.update_energy_routes(self._routes, self._inputs, motes)
        energy_table.request_beacons(
            self._routes, self.timers, weights, self._has_relayed, motes, round_index
        )
