"""Overrides whose effect depends on another setting or on an input file."""

from pathlib import Path

import pytest

import motehelm

SHORT_RUN = {"motes.rounds": 30, "motes.greedy_rounds": 2}
COOJA_SIMULATION = """<simconf><simulation><radiomedium>cooja.{}<transmitting_range>30</transmitting_range>
<interference_range>40</interference_range></radiomedium>{}</simulation></simconf>"""
COOJA_MOTE = """<mote><interface_config>Position<x>{x}.3</x><y>0</y></interface_config>
<interface_config>MoteID<id>{x}</id></interface_config></mote>"""


def run_inline(overrides, scenario="room", **options):
    return motehelm.run(scenario, set=SHORT_RUN | overrides, placement="inline", **options)


def test_section_set_to_none_is_removed_from_the_base():
    assert "control" not in run_inline({"control": None}, "demo")


def test_default_explore_to_does_not_exceed_explore_from():
    assert run_inline({"motes.explore_from": 0.05}).scenario["motes"]["explore_to"] == 0.05


def test_one_field_of_a_hardware_profile_can_be_overridden():
    overrides = {"network.hardware": "telosb", "network.hardware.payload_bytes": 50}
    hardware = run_inline(overrides).scenario["network"]["hardware"]
    assert (hardware["payload_bytes"], hardware["bits_per_s"]) == (50, 250_000)


def test_tx_power_keys_are_normalised_to_mote_ids():
    overrides = {"network.model": "shadowing", "network.tx_power_dbm": {"01": 5, 2: -3}}
    assert run_inline(overrides).scenario["network"]["tx_power_dbm"] == {"1": 5, "2": -3}


def test_cooja_range_is_used_unless_range_m_is_set():
    motes = "".join(COOJA_MOTE.format(x=x) for x in range(0, 210, 30))
    Path("disc.csc").write_text(COOJA_SIMULATION.format("UDGM", motes))
    Path("other.csc").write_text(COOJA_SIMULATION.format("MRM", motes))
    disc = {"motes.positions": "disc.csc"}
    assert run_inline(disc)["network"]["links"] == motehelm.inspect("disc.csc")["links"] == 12
    assert run_inline(disc | {"network.model": "shadowing"}).scenario["network"]["range_m"] == 30
    assert (
        run_inline(disc | {"network.contention": "csma", "network.range_m": 60})["network"]["links"]
        == 22
    )
    with pytest.raises(motehelm.InputError, match="this file has MRM"):
        run_inline({"motes.positions": "other.csc"})
    assert (
        run_inline({"motes.positions": "other.csc", "network.range_m": 30})["network"]["links"]
        == 12
    )
