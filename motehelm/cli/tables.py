"""The console and its two table layouts. Strings are never parsed as Rich markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from motehelm.results.formatting import format_value

_NON_TERMINAL_WIDTH = 160


def create_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _NON_TERMINAL_WIDTH
    return console


def build_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], label_count: int = 1
) -> Table:
    """The first `label_count` columns are left-aligned labels, and the rest right-aligned numbers."""
    table = Table(
        title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < label_count else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(format_value, row))
    return table


def build_field_table(fields: Iterable[tuple[str, Any]]) -> Table:
    """Two columns, of names and values, with no header."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields:
        table.add_row(name, format_value(value))
    return table
