"""The model corrections made since format 1, and the stored scenarios that each one affects."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from actors.faults.settings import MoteFaultSettings
from actors.worlds.settings import WorldSettings
from motehelm.plugins.loader import is_custom_name
from motehelm.scenario.schema import Scenario
from motehelm.storage.manifest import DIRECTORY_FORMAT, read_manifest


class Correction(NamedTuple):
    description: str
    affects: Callable[[Scenario], bool]
    changes_trajectories: bool = False  # of the walkers in a sensed corridor
    sweeps_only: bool = False  # it changes a run's summary, but nothing in its checkpoint


def _has_custom_learner(scenario: Scenario) -> bool:
    return scenario.motes is not None and is_custom_name(scenario.motes.learner)


def _has_custom_rewards(scenario: Scenario) -> bool:
    world, default = scenario.world, WorldSettings()
    reward_keys = ("gain", "low_cost", "high_cost")
    return is_custom_name(world.kind) or any(
        getattr(world, key) != getattr(default, key) for key in reward_keys
    )


def _has_corrected_hardware(scenario: Scenario) -> bool:
    network = scenario.network
    return scenario.motes is not None and (
        network.hardware == "micaz"
        or network.path_loss_db is not None
        or (network.hardware == "nrf52840" and network.tx_power_dbm != 0)
    )


CORRECTIONS = (
    Correction(
        "the CPU energy of a sensed corridor's episodes",
        lambda scenario: scenario.controls_through_motes,
    ),
    Correction(
        "the cost of mote and network faults, and network lifetime",
        lambda scenario: any(isinstance(fault, MoteFaultSettings) for fault in scenario.faults),
    ),
    Correction(
        "the recovery counts of crowd faults",
        lambda scenario: bool(scenario.crowd_faults),
        sweeps_only=True,
    ),
    Correction(
        "battery use in rounds without learning",
        lambda scenario: scenario.motes is not None and scenario.network.battery_j is not None,
        changes_trajectories=True,
    ),
    Correction(
        "the parsing of positions and links files",
        lambda scenario: (
            scenario.motes is not None and bool(scenario.motes.positions or scenario.network.links)
        ),
        changes_trajectories=True,
    ),
    Correction(
        "the hardware's currents and receiver sensitivity",
        _has_corrected_hardware,
        changes_trajectories=True,
    ),
    Correction(
        "medium access and interference",
        lambda scenario: scenario.motes is not None and scenario.network.contention != "none",
        changes_trajectories=True,
    ),
    Correction(
        "the size of an IEEE 802.15.4 acknowledgement",
        lambda scenario: (
            scenario.network.retries > 0 and scenario.network.profile.modulation == "oqpsk"
        ),
        changes_trajectories=True,
    ),
    Correction(
        "a custom learner's silenced messages",
        lambda scenario: (
            scenario.motes is not None and scenario.motes.silenced and _has_custom_learner(scenario)
        ),
    ),
    Correction(
        "a custom learner's corrupted messages",
        lambda scenario: (
            _has_custom_learner(scenario)
            and any(fault.kind == "corrupt" for fault in scenario.faults)
        ),
    ),
    Correction(
        "the optimum and tie-breaking with non-default rewards",
        lambda scenario: scenario.motes is not None and _has_custom_rewards(scenario),
    ),
)


def find_corrections(directory: Path, scenario: Scenario) -> list[Correction]:
    """The corrections that affect `scenario` and that the contents of `directory` predate."""
    if read_manifest(directory)["format"] == DIRECTORY_FORMAT:
        return []
    return [correction for correction in CORRECTIONS if correction.affects(scenario)]


def describe_corrections(corrections: list[Correction]) -> str:
    descriptions = "; ".join(dict.fromkeys(correction.description for correction in corrections))
    return f"motehelm 0.1.0 stored it, and the model has since been corrected ({descriptions})"
