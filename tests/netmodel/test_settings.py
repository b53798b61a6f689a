import subprocess
import sys
import tomllib

import pytest
import tomli_w

from netmodel.energy.hardware import Hardware, load_built_in_profiles
from netmodel.settings import NetworkSettings

CUSTOM_PROFILE = load_built_in_profiles()["telosb"].model_dump()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rang_m": 3}, "rang_m"),
        ({"loss": 1.5}, "loss"),
        ({"range_m": float("nan")}, "range_m"),
        ({"hardware": "mica3"}, "use mica2, micaz, telosb, nrf52840"),
        ({"hardware": CUSTOM_PROFILE | {"receive_ma": -1}}, "hardware.receive_ma"),
        ({"hardware": CUSTOM_PROFILE | {"max_power_dbm": 5}}, "max_power_dbm = 5 needs a current"),
        ({"wake_s": 5}, "wake_s = 5.0 exceeds round_s"),
        ({"wake_s": 0.001}, "wake_s = 0.001 is too short"),
        ({"contention": "csma", "wake_s": 0.1, "backoff_s": 0.2}, "backoff_s = 0.2 exceeds"),
        ({"contention": "csma", "interference_range_m": 2}, "below range_m"),
    ],
)
def test_invalid_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        NetworkSettings(**settings)


@pytest.mark.parametrize(
    "options", [{}, {"hardware": CUSTOM_PROFILE}, {"model": "shadowing", "tx_power_dbm": {"a": -3}}]
)
def test_resolved_settings_round_trip_through_toml(options):
    settings = NetworkSettings(**options)
    text = tomli_w.dumps(settings.model_dump(exclude_none=True))
    assert NetworkSettings(**tomllib.loads(text)) == settings


def test_keys_have_descriptions_and_profiles_have_sources():
    for model in (NetworkSettings, Hardware):
        assert all(field.description for field in model.model_fields.values())
    assert all(
        "source" in profile.model_fields_set for profile in load_built_in_profiles().values()
    )


def test_settings_import_without_numba():
    check = "import sys, netmodel.settings; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
