"""The radio section: energy by hardware state and by mote, and deliveries by status."""

import numpy as np
import pyarrow as pa

from motehelm.reporting.charts import binning
from motehelm.reporting.charts.bars import build_breakdown_panel, build_stack_panel
from motehelm.reporting.charts.lines import Reference, add_references
from motehelm.reporting.charts.panel import Axis, Panel
from motehelm.reporting.content import Chart, Item, Note, Section
from motehelm.reporting.palette import COLOURS
from motehelm.reporting.sections.rankings import build_energy_ranking, build_loss_rankings
from motehelm.results.headlines import build_network_headlines
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario
from motehelm_core.arrays import Columns
from netmodel.energy.hardware import Hardware
from netmodel.energy.states import compute_energy_by_state

_MAX_LABELLED_MOTES = 60
_MAX_BIN_COUNT = 100
_STATE_COLOURS = {
    "transmit": COLOURS["red"],
    "receive": COLOURS["orange"],
    "listen": COLOURS["sky"],
    "CPU active": COLOURS["green"],
    "CPU idle": COLOURS["blue"],
    "CPU sleep": COLOURS["grey"],
}


def build_radio_section(run: Run, scenario: Scenario) -> Section:
    motes = run.table("motes")
    energy_j = compute_labelled_energy(motes, scenario.network.profile)
    totals_j = {state: float(values.sum()) for state, values in energy_j.items()}
    energy_limit_j = None if scenario.harvest.trace else scenario.network.battery_j
    items: list[Item] = [
        Chart(
            "energy-by-state",
            "Energy by state",
            "Summed over all motes. The first three are radio states.",
            [
                build_breakdown_panel(
                    totals_j, "energy (J)", [*map(_STATE_COLOURS.__getitem__, totals_j)]
                )
            ],
        ),
        _build_mote_energy_chart(energy_j, motes["mote"], energy_limit_j),
        build_energy_ranking(motes),
        _build_delivery_item(run),
        *build_loss_rankings(motes, run.table("links") if "links" in run.tables else None),
    ]
    return Section("Radio", list(build_network_headlines(run)), items)


def compute_labelled_energy(motes: pa.Table, hardware: Hardware) -> Columns:
    """Each mote's energy in joules, keyed by the state's chart label."""
    columns = {name: motes[name].to_numpy() for name in motes.column_names}
    energy = compute_energy_by_state(columns, hardware)
    return {
        "transmit": energy.transmit_j,
        "receive": energy.receive_j,
        "listen": energy.listen_j,
        "CPU active": energy.cpu_active_j,
        "CPU idle": energy.cpu_idle_j,
        "CPU sleep": energy.cpu_sleep_j,
    }


def _build_mote_energy_chart(
    energy_j: Columns, mote_ids: pa.ChunkedArray, battery_j: float | None
) -> Chart:
    build_panel = (
        _build_panel_by_id if len(mote_ids) <= _MAX_LABELLED_MOTES else _build_panel_by_rank
    )
    panels = [build_panel(energy_j, mote_ids, "energy (J)")]
    if battery_j is not None and battery_j < 2 * np.sum(list(energy_j.values()), axis=0).max():
        panels[0] = add_references(panels[0], [Reference("battery capacity", battery_j)])
    if energy_j["transmit"].any():
        frame_energy_j = {state: energy_j[state] for state in ("transmit", "receive")}
        panels.append(build_panel(frame_energy_j, mote_ids, "energy for frames (J)"))
    caption = "Each mote's total by state, and the part used to transmit and receive frames."
    return Chart("energy-by-mote", "Energy by mote", caption, panels, is_stacked=True)


def _build_panel_by_id(energy_j: Columns, mote_ids: pa.ChunkedArray, y_label: str) -> Panel:
    ids = mote_ids.to_pylist()
    x_extents = np.arange(len(ids))[:, None] + [-0.37, 0.37]
    titles, x_axis = [f"mote {mote_id}" for mote_id in ids], Axis("mote", categories=ids)
    return build_stack_panel(energy_j, _STATE_COLOURS, x_extents, titles, x_axis, y_label)


def _build_panel_by_rank(energy_j: Columns, mote_ids: pa.ChunkedArray, y_label: str) -> Panel:
    order = np.argsort(-np.sum(list(energy_j.values()), axis=0), kind="stable")
    bin_starts = binning.compute_bin_starts(len(order), _MAX_BIN_COUNT)
    bin_stops = np.append(bin_starts[1:], len(order))
    first_ids = mote_ids.take(order[bin_starts]).to_pylist()
    titles = [
        f"mote {mote_id}, rank {stop:,}"
        if stop - start == 1
        else f"mean of ranks {start + 1:,} to {stop:,}"
        for mote_id, start, stop in zip(first_ids, bin_starts, bin_stops, strict=True)
    ]
    means_j = {
        state: binning.compute_bin_means(values[order], bin_starts)
        for state, values in energy_j.items()
    }
    x_axis = Axis("motes, by descending energy", "integer", includes_zero=True)
    x_extents = np.column_stack([bin_starts, bin_stops])
    return build_stack_panel(means_j, _STATE_COLOURS, x_extents, titles, x_axis, y_label)


def _build_delivery_item(run: Run) -> Item:
    network, title = run["network"], "Deliveries by status"
    if not network["offered"]:
        reason = "no mote was in range of another" if network["frames_sent"] else "none was sent"
        return Note(title, f"No frame was offered to any mote: {reason}.")
    drop_counts = sorted(network["dropped"].items(), key=lambda item: -item[1])
    counts = {"delivered": network["delivered"]} | {
        cause.replace("_", " "): count for cause, count in drop_counts if count
    }
    caption = "A frame offers one delivery to each receiver. Dropped deliveries are shown by cause."
    colours = [COLOURS["green"]] + [COLOURS["red"]] * (len(counts) - 1)
    return Chart("fates", title, caption, [build_breakdown_panel(counts, "deliveries", colours)])
