"""The positions and links of a scenario's motes. The driver reads their files once."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actors.faults.registry import DiscriminatedFault
from actors.faults.settings import MoteFaultSettings
from actors.motes.settings import MoteSettings
from actors.worlds import layouts
from actors.worlds.base import ArrayWorld, Site
from actors.worlds.settings import WorldSettings
from motehelm_core.errors import InputError, locate_errors
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from netmodel.files import PositionsFile, read_links, read_positions
from netmodel.files.ids import normalise_ids
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import MeasuredLinks


class TopologyInputs(NamedTuple):
    site: Site | None  # None for a random layout, which depends on the seed
    measured_links: MeasuredLinks | None
    skipped_rows: dict[str, dict[str, int]]  # the counts of unusable rows, by key and reason
    unlinked_ids: list[str]  # the motes that no row of `network.links` names

    def get_site(
        self, motes: MoteSettings, world: WorldSettings, world_class: type[ArrayWorld], seed: int
    ) -> Site:
        if self.site is not None:
            return self.site
        site = layouts.build_random_layout(motes.count or 0, motes.spacing_m, seed)
        return world_class.arrange_random_site(world, site)


def read_positions_file(motes: MoteSettings) -> PositionsFile | None:
    with locate_errors("motes.positions"):
        return None if motes.positions is None else read_positions(motes.positions)


def load_topology_inputs(
    motes: MoteSettings,
    network: NetworkSettings,
    world_class: type[ArrayWorld],
    positions: PositionsFile | None,
) -> TopologyInputs:
    site = Site(positions.layout) if positions else _generate_site(motes, network, world_class)
    skipped_rows = {"motes.positions": positions.skipped} if positions else {}
    measured_links, unlinked_ids = None, []
    if network.links is not None:
        ids = (site or layouts.build_lattice(motes.count or 0, 1.0)).layout.ids
        with locate_errors("network.links"):
            links_file = read_links(
                network.links, ids, channel=network.channel, with_history=network.replay_links
            )
        measured_links, skipped_rows["network.links"] = links_file.links, links_file.skipped
        unlinked_ids = np.delete(
            ids, np.r_[measured_links.sender, measured_links.receiver]
        ).tolist()
    skipped_rows = {key: counts for key, counts in skipped_rows.items() if counts}
    return TopologyInputs(site, measured_links, skipped_rows, unlinked_ids)


def _generate_site(
    motes: MoteSettings, network: NetworkSettings, world_class: type[ArrayWorld]
) -> Site | None:
    link_ids = None
    if network.links is not None and motes.count is None:
        with locate_errors("network.links"):
            link_ids = read_links(network.links, channel=network.channel).ids
    if motes.layout == "room":
        return world_class.build_default_site(motes.count, motes.spacing_m, link_ids)
    if motes.layout == "irregular-grid":
        return layouts.build_irregular_grid(motes.spacing_m)
    if motes.layout == "lattice" and link_ids is not None:
        return layouts.build_named_lattice(link_ids, motes.spacing_m)
    if motes.count is None:
        raise InputError(f'motes.count is missing: a "{motes.layout}" layout needs it')
    if motes.layout == "lattice":
        return layouts.build_lattice(motes.count, motes.spacing_m)
    return None


def declare_layout_keys(
    motes: MoteSettings, world_class: type[ArrayWorld], inputs: TopologyInputs
) -> list[KeyUse]:
    """The keys that `load_topology_inputs` reads to position the motes."""
    is_generated = Condition(motes.positions is None, "motes.positions unset")
    has_fixed_floor = inputs.site is not None and inputs.site.floor_size_m is not None
    uses_count = Condition(motes.layout != "irregular-grid", 'motes.layout = "lattice" or "random"')
    uses_spacing = Condition(
        world_class.default_site_uses_spacing or not has_fixed_floor,
        'motes.layout = "lattice" or "random"',
    )
    return [
        *declare_keys("motes", ["positions"]),
        *declare_keys("motes", ["layout"], is_generated),
        *declare_keys("motes", ["count"], is_generated, uses_count),
        *declare_keys("motes", ["spacing_m"], is_generated, uses_spacing),
    ]


def normalise_fault_ids(
    faults: tuple[DiscriminatedFault, ...], site: Site | None
) -> tuple[DiscriminatedFault, ...]:
    """`faults`, with the ids in their `motes` and `exclude` in the form that `site` has."""
    id_lists = [
        {key: ids for key in ("motes", "exclude") if (ids := getattr(fault, key))}
        if isinstance(fault, MoteFaultSettings)
        else {}
        for fault in faults
    ]
    all_ids = chain.from_iterable(ids for lists in id_lists for ids in lists.values())
    site_ids = iter(match_site_ids(all_ids, site))
    return tuple(
        fault.model_copy(update={key: [next(site_ids) for _ in ids] for key, ids in lists.items()})
        for fault, lists in zip(faults, id_lists, strict=True)
    )


def normalise_network_ids(network: NetworkSettings, site: Site | None) -> NetworkSettings:
    """`network`, with the ids in `mains_powered` and `tx_power_dbm` in the form that `site` has."""
    mains_ids = tuple(match_site_ids(network.mains_powered, site))
    network = network.model_copy(update={"mains_powered": mains_ids})
    if not isinstance(power_by_id := network.tx_power_dbm, dict):
        return network
    normalised = dict(zip(match_site_ids(power_by_id, site), power_by_id.values(), strict=True))
    return network.model_copy(update={"tx_power_dbm": normalised})


def normalise_sink_ids[T: WorldSettings](world: T, site: Site | None) -> T:
    """`world`, with the ids in `sinks` in the form that `site` has."""
    if world.sinks is None:
        return world
    return world.model_copy(update={"sinks": tuple(match_site_ids(world.sinks, site))})


def match_site_ids(mote_ids: Iterable[int | str], site: Site | None) -> list[str]:
    """Ids match regardless of case and leading zeros. An unknown id is returned unchanged."""
    ids = [str(mote_id) for mote_id in mote_ids]
    if site is None or not ids:
        return ids
    site_ids = site.layout.ids
    indices = pc.index_in(normalise_ids(pa.array(ids)), normalise_ids(pa.array(site_ids)))
    return [
        mote_id if index is None else str(site_ids[index])
        for mote_id, index in zip(ids, indices.to_pylist(), strict=True)
    ]
