"""The content types of a report. Their strings are plain text, never markup."""

import re
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from motehelm.reporting.charts.panel import Panel
    from motehelm.results.headlines import Headline

PNG_DPI = 200
MAX_TABLE_CELLS = 6000
_MAX_FILE_STEM_LENGTH = 60


class Chart(NamedTuple):
    name: str  # the stem of its file name
    title: str
    caption: str
    panels: Sequence[Panel]
    is_stacked: bool = False  # one panel in each row, at any width
    is_half_width: bool = False  # on a wide page, it shares a row with the adjacent chart


class Animation(NamedTuple):
    """A canvas with playback controls. The page and the saved figure both draw `data`."""

    name: str  # the stem of its file name, and its key in ANIMATION_INITIALISERS in page.js
    title: str
    caption: str
    data: dict[str, Any]  # JSON values, with NumPy arrays at any depth


class Table(NamedTuple):
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    label_column_count: int = 1  # these leading columns are left-aligned; the rest are numeric
    comparison: dict[str, Any] | None = None  # the input of comparison.js, for a sweep's table


class Listing(NamedTuple):
    """Preformatted text, initially collapsed."""

    title: str
    text: str


class Note(NamedTuple):
    title: str
    caption: str


Item = Chart | Animation | Table | Listing | Note


class Section(NamedTuple):
    title: str
    headlines: Sequence[Headline]
    items: Sequence[Item]


def allocate_file_stem(name: str, used_stems: set[str]) -> str:
    """A portable file name for `name`, which may be a user's. It is added to `used_stems`."""
    stem = base = re.sub(r"^\.|[^\w.-]", "_", name)[:_MAX_FILE_STEM_LENGTH]
    for number in count(2):
        if stem.casefold() not in used_stems:  # some file systems ignore case
            break
        stem = f"{base}-{number}"
    used_stems.add(stem.casefold())
    return stem
