"""Ranked tables: the motes that used the most energy, and where deliveries were lost."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from motehelm.reporting.content import Table
from motehelm.results.formatting import format_percent

MAX_RANKED_ROWS = 100


def build_energy_ranking(motes: pa.Table) -> Table:
    energy_j = motes["radio_j"].to_numpy() + motes["cpu_j"].to_numpy()
    columns = {
        "radio (J)": "radio_j",
        "of which frames (J)": "bytes_j",
        "CPU (J)": "cpu_j",
        "frames sent": "frames_sent",
        "rounds up": "rounds_up",
    }
    rows = [
        [row["mote"], row["radio_j"] + row["cpu_j"], *(row[name] for name in columns.values())]
        for row in _select_largest(motes, energy_j)
    ]
    caption = _describe_ranking("motes", len(motes), "the energy that they used")
    return Table("Motes by energy", caption, ["mote", "energy (J)", *columns], rows)


def build_loss_rankings(motes: pa.Table, links: pa.Table | None) -> Iterator[Table]:
    """A table is omitted if it would have no rows."""
    yield from _build_loss_ranking(
        "Motes by dropped deliveries", motes, ["mote"], "motes that missed a delivery"
    )
    if links is not None:
        yield from _build_loss_ranking(
            "Links by lost frames", links, ["sender", "receiver"], "one-hop links that lost a frame"
        )


def _build_loss_ranking(
    title: str, table: pa.Table, id_columns: list[str], subject: str
) -> Iterator[Table]:
    loss_counts = table["offered"].to_numpy() - table["delivered"].to_numpy()
    rows = [
        [
            *(row[name] for name in id_columns),
            loss_count,
            format_percent(loss_count / row["offered"]),
            row["offered"],
            row["delivered"],
        ]
        for row in _select_largest(table, loss_counts)
        if (loss_count := row["offered"] - row["delivered"]) > 0
    ]
    if rows:
        caption = _describe_ranking(subject, int((loss_counts > 0).sum()), "the number lost")
        header = [*id_columns, "lost", "share lost", "offered", "delivered"]
        yield Table(title, caption, header, rows, len(id_columns))


def _select_largest(table: pa.Table, values: np.ndarray) -> list[dict[str, Any]]:
    return table.take(np.argsort(-values, kind="stable")[:MAX_RANKED_ROWS]).to_pylist()


def _describe_ranking(subject: str, row_count: int, criterion: str) -> str:
    selection = (
        f"The first {MAX_RANKED_ROWS} of {row_count:,}" if row_count > MAX_RANKED_ROWS else "All"
    )
    return f"{selection} {subject}, ranked by {criterion}."
