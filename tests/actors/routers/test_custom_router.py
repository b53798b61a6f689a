import pytest

import motehelm


class HighestNeighbour(motehelm.Router):
    def start(self, mote):
        self.packet_count = 0

    def select_next_hop(self, mote, packet):
        self.packet_count += 1
        mote.increment_counter("decisions")
        assert packet.destination is None
        assert {route.neighbour for route in packet.routes} <= set(mote.neighbours)
        return max(route.neighbour for route in packet.routes if route.is_nearer)


class BatteryLogger(motehelm.Router):
    def select_next_hop(self, mote, packet):
        route = min(packet.routes, key=lambda route: route.etx + route.cost)
        if route.neighbour == "2":
            mote.log("share", route.battery_share)
        return route.neighbour


class Constant(motehelm.Router):
    next_hop = "99"

    def select_next_hop(self, mote, packet):
        return self.next_hop or None


class Talker(Constant):
    def talk(self, mote):
        mote.send(1)


def test_router_selects_each_next_hop(run_on_links, get_column):
    run = run_on_links("1-2 1-3 2-4 3-4", HighestNeighbour)
    forwarded = get_column(run, "packets_forwarded")
    assert forwarded["3"] > forwarded["2"] + 50
    assert run["counters"]["decisions"] == sum(forwarded.values())


def test_router_sees_its_neighbours_batteries(run_on_links):
    run = run_on_links("1-2 2-3", BatteryLogger, {"network.battery_j": 0.1})
    routes = run.table("routes").to_pylist()
    expected = [row["battery_j"] for row in routes if row["mote"] == "2"][-1] / 0.1
    assert expected < 0.7
    assert run.table("logs")["value"][-1].as_py() == pytest.approx(expected, abs=0.04)


def test_none_keeps_packets_queued_until_the_queue_overflows(run_on_links):
    settings = {"motes.options.next_hop": "", "world.queue_capacity": 10}
    traffic = run_on_links("1-2", Constant, settings)["traffic"]
    assert (traffic["queued"], traffic["dropped"]["no_route"]) == (10, 50)


@pytest.mark.parametrize(
    ("router", "message"),
    [
        (Constant, r"select_next_hop returned '99' at mote 2 in round \d+"),
        (Talker, "Talker defines talk"),
        (motehelm.Router, "overrides select_next_hop"),
    ],
)
def test_invalid_router_is_rejected(run_on_links, router, message):
    with pytest.raises(motehelm.InputError, match=message):
        run_on_links("1-2", router)


class SleepingRouter(HighestNeighbour):
    def learn(self, mote):
        mote.set_duty_cycle(0.5)
        mote.increment_counter("reward", mote.reward)


def test_router_senses_its_reward_and_controls_its_radio(run_on_links):
    run = run_on_links("1-2 2-3", SleepingRouter)
    assert run["network"]["dropped"]["receiver_asleep"] > 0
    assert run["counters"]["reward"] == pytest.approx(run["traffic"]["delivered"], abs=5)
    assert run["counters"]["reward"] > 0
