"""Only invalid input is reported as an InputError. A defect keeps its type and traceback."""

import pytest

import motehelm
from motehelm_core.errors import InputError, locate_errors


def test_location_is_prefixed_to_an_input_error():
    with (
        pytest.raises(InputError, match=r"^network\.links: no rows$"),
        locate_errors("network.links"),
    ):
        raise InputError("no rows")


def test_internal_value_error_while_reading_input_is_not_an_input_error(monkeypatch, tmp_path):
    def raise_internal_error(*arguments):
        raise ValueError("internal defect")

    monkeypatch.setattr("motehelm.scenario.topology_inputs.read_positions", raise_internal_error)
    with pytest.raises(ValueError, match="internal defect") as raised:
        motehelm.run("room", set={"motes.positions": tmp_path / "motes.csv"}, placement="inline")
    assert not isinstance(raised.value, InputError)
