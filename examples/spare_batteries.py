"""A router that picks a nearer neighbour at random, favouring short routes and full batteries."""

import motehelm


class SpareBatteries(motehelm.Router):
    exponent = 8.0  # how strongly a low battery repels packets

    def select_next_hop(self, mote, packet):
        routes = [route for route in packet.routes if route.is_nearer]

        def compute_score(route):
            weight = route.battery_share**self.exponent / (route.etx + route.cost) ** 4
            return weight * mote.random()

        return max(routes, key=compute_score).neighbour
