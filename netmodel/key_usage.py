"""The `[network]` keys that the network model reads."""

import numpy as np

from motehelm_core.key_usage import Condition, KeyUse, declare_keys, get_read_keys, restrict_keys
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import MeasuredLinks


def declare_network_keys(
    settings: NetworkSettings,
    measured: MeasuredLinks | None,
    sends_messages: bool = True,
    addresses_messages: bool = True,
) -> list[KeyUse]:
    """The topology is built and reported even if the motes send nothing."""
    requires_sending = Condition(sends_messages, "a learner that sends messages")
    has_batteries = Condition(settings.battery_j is not None, "network.battery_j")
    energy_keys = ["hardware", "round_s", "cpu_sleep", "cpu_update_s", "battery_j"]
    return [
        *declare_keys("network", energy_keys),
        *declare_keys("network", ["mains_powered"], has_batteries),
        *_declare_topology_keys(settings, measured),
        *restrict_keys(_declare_transmission_keys(settings, addresses_messages), requires_sending),
    ]


def reset_inapplicable_keys(
    settings: NetworkSettings, measured: MeasuredLinks | None
) -> NetworkSettings:
    """Restore the default of each key that belongs to a link model or protocol not in use.

    A sweep's variant can hold such keys, for example `tx_success` with shadowing.
    """
    read_keys = get_read_keys(declare_network_keys(settings, measured))
    fields = NetworkSettings.model_fields.items()
    defaults = {name: field.default for name, field in fields if f"network.{name}" not in read_keys}
    return settings.model_copy(update=defaults)


def _require_model(settings: NetworkSettings, model: str) -> Condition:
    return Condition(
        settings.links is None and settings.model == model,
        f'network.model = "{model}" without network.links',
    )


def _declare_topology_keys(
    settings: NetworkSettings, measured: MeasuredLinks | None
) -> list[KeyUse]:
    shadowing = _require_model(settings, "shadowing")
    modelled = Condition(settings.links is None, "network.links unset")
    has_path_loss = shadowing.is_met and settings.path_loss_db is not None
    gains = measured if measured is not None and measured.quantity == "gain_db" else None
    lacks_noise = gains is not None and (
        gains.noise_dbm is None or bool(np.isnan(gains.noise_dbm).any())
    )
    uses_range = Condition(not has_path_loss, "network.path_loss_db unset")
    uses_power = Condition(
        shadowing.is_met or gains is not None,
        'network.model = "shadowing", or gains as network.links',
    )
    uses_noise = Condition(
        has_path_loss or lacks_noise,
        "network.path_loss_db, or gains as network.links that lack a mote's noise",
    )
    has_links = Condition(settings.links is not None, "a k7 trace as network.links")
    return [
        *declare_keys("network", ["links"]),
        *declare_keys("network", ["channel"], has_links),
        *declare_keys("network", ["model"], modelled),
        *declare_keys("network", ["range_m"], modelled, uses_range),
        *declare_keys("network", ["path_loss_db", "path_loss_exponent", "shadowing_db"], shadowing),
        *declare_keys("network", ["tx_power_dbm"], uses_power),
        *declare_keys("network", ["noise_floor_dbm"], uses_noise),
    ]


def _declare_transmission_keys(settings: NetworkSettings, addresses_messages: bool) -> list[KeyUse]:
    disc = _require_model(settings, "disc")
    requires_contention = Condition(
        settings.contention != "none", 'network.contention other than "none"'
    )
    has_links = Condition(settings.links is not None, "a table with times as network.links")
    is_unslotted = Condition(
        settings.contention in ("aloha", "csma"), 'network.contention = "aloha" or "csma"'
    )
    is_slotted = Condition(settings.contention == "slotted", 'network.contention = "slotted"')
    has_bursts = Condition(settings.burst_enter > 0, "network.burst_enter above 0")
    requires_unicast = Condition(
        addresses_messages, "a learner that addresses messages to one mote"
    )
    chooses_channels = Condition(addresses_messages, "a learner that can choose a channel")
    single_hop = Condition(settings.hops == 1, "network.hops = 1")
    common_keys = ["loss", "burst_enter", "contention", "hops", "cpu_message_s"]
    return [
        *declare_keys("network", [*common_keys, "wake_s", "listen_s"]),
        *declare_keys("network", ["tx_success", "rx_success"], disc),
        *declare_keys("network", ["interference_range_m"], disc, requires_contention),
        *declare_keys("network", ["backoff_s"], is_unslotted),
        *declare_keys("network", ["slots"], is_slotted),
        *declare_keys("network", ["channels"], is_slotted, chooses_channels, single_hop),
        *declare_keys("network", ["replay_links"], has_links),
        *declare_keys("network", ["burst_leave"], has_bursts),
        *declare_keys("network", ["retries"], requires_unicast, single_hop),
    ]
