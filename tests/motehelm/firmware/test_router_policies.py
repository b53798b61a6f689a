"""The compiled C functions against a router that has run the same rounds."""

import re

import numpy as np
import pytest

import motehelm
from actors.routers.packet_queue import DESTINATION, FIELD_COUNT, PacketBatch

NO_ROUTE = -1
NEXT_HOP_SOURCE = """
int select_next_hop(uint32_t destination) { return motehelm_select_next_hop(destination); }
"""
SLOT_SOURCE = "uint32_t select_slot(uint32_t frame) { return motehelm_select_slot(frame); }\n"
SCENARIO_SETTINGS = {
    "collection": {"motes.count": 8, "motes.rounds": 200},
    "routing-grid": {"motes.rounds": 200},
}


@pytest.fixture
def export_router(build_simulation):
    """A function that returns a run, its exported motes, and the router at the end of the run."""

    def run_and_export(scenario, settings):
        run = motehelm.run(scenario, set=settings, placement="inline")
        simulation = build_simulation(scenario, settings)
        for _ in range(settings["motes.rounds"]):
            simulation.run_round(is_learning=True)
        return run, motehelm.export(run.folder, format="c").motes, simulation.motes._learner

    return run_and_export


def read_neighbour_ids(mote):
    return re.findall('"(.*?)"', re.search("NEIGHBOUR_IDS (.*)", mote.path.read_text())[1])


@pytest.mark.parametrize(
    ("scenario", "learner"),
    [
        *(("collection", name) for name in ("min-hop", "etx", "q-routing", "energy-aware")),
        ("routing-grid", "min-hop"),
        ("routing-grid", "q-routing"),
    ],
)
def test_router_has_the_greedy_next_hop_for_every_destination(
    scenario, learner, export_router, compile_library
):
    settings = SCENARIO_SETTINGS[scenario] | {"motes.learner": learner}
    _, motes, router = export_router(scenario, settings)
    context = router.group_spec.build_context(settings["motes.rounds"])
    context.is_learning, route_count = False, 0
    q_values, _ = router.get_q_values()
    for index in range(0, len(motes), 1 + len(motes) // 9):
        library = compile_library(motes[index].path, NEXT_HOP_SOURCE)
        neighbour_ids = read_neighbour_ids(motes[index])
        links = np.flatnonzero(router.link_mote == index)
        links_by_id = {motes[router.link_neighbour[link]].mote: link for link in links}
        for destination in range(router.destination_count):
            fields = np.zeros((1, FIELD_COUNT), np.int32)
            fields[0, DESTINATION] = destination
            (link,) = router.select_links(context, PacketBatch(np.int32([index]), fields))
            next_hop = library.select_next_hop(destination)
            if link < 0 or router.queues.address[index] == destination:
                assert next_hop == NO_ROUTE
                continue
            route_count += 1
            assert next_hop != NO_ROUTE
            exported_link = links_by_id[neighbour_ids[next_hop]]
            is_tied = q_values[exported_link, destination] == q_values[link, destination]
            assert exported_link == link or (learner == "q-routing" and is_tied)
        assert library.select_next_hop(router.destination_count) == NO_ROUTE
    assert route_count >= 5


def test_router_without_known_neighbours_has_no_route(export_router, compile_library):
    _, motes, _ = export_router("collection", {"motes.count": 8, "motes.rounds": 0})
    assert compile_library(motes[-1].path, NEXT_HOP_SOURCE).select_next_hop(0) == NO_ROUTE


def test_aloha_q_has_its_slots_in_the_order_of_their_values(export_router, compile_library):
    _, motes, router = export_router("slots", {"motes.learner": "aloha-q", "motes.rounds": 100})
    best_slots = set()
    for mote, values in zip(motes[:5], router.build_table()["q"], strict=False):
        library = compile_library(mote.path, SLOT_SOURCE)
        slots = [library.select_slot(frame) for frame in range(len(values))]
        assert sorted(slots) == list(range(len(values)))
        assert values[slots].tolist() == sorted(values.tolist(), reverse=True)
        assert library.select_slot(len(values)) == slots[0]
        best_slots.add(slots[0])
    assert len(best_slots) > 2
