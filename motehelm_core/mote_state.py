"""Split and merge a state by mote, so that any partition of the motes can restore it.

An array has one row per mote, with two exceptions. If an array named `counts` has the same prefix,
it gives each mote's number of rows. An array under a prefix `shared/` belongs to no mote, and is
equal in every part. An array of zeros may be omitted.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motehelm_core.arrays import State
from motehelm_core.ranges import find_item_rows

MOTE_INDICES = "mote_indices"  # the array that identifies the motes of a part
BLOCK_MOTE_COUNT = 2**14  # the motes in one transfer, which bounds the memory of copies


type MoteReader = Callable[[slice], State]  # returns the rows of a range of motes


def _is_shared(name: str) -> bool:
    return name.startswith("shared/") or "/shared/" in name


def _get_counts_name(name: str) -> str | None:
    prefix, separator, base_name = name.rpartition("/")
    return None if base_name in ("counts", MOTE_INDICES) else f"{prefix}{separator}counts"


def select_motes(state: State, motes: np.ndarray | slice) -> State:
    """The rows of the motes at the positions `motes` in `state`."""
    rows_by_counts_name: dict[str, np.ndarray | slice] = {}
    selected = {}
    for name, array in state.items():
        counts_name = _get_counts_name(name)
        if _is_shared(name):
            selected[name] = array
        elif counts_name is None or counts_name not in state:
            selected[name] = array[motes]
        else:
            if counts_name not in rows_by_counts_name:
                rows_by_counts_name[counts_name] = find_item_rows(state[counts_name], motes)
            selected[name] = array[rows_by_counts_name[counts_name]]
    return selected


def merge_parts(parts: Sequence[State]) -> State:
    """One state in ascending mote order, from parts with disjoint `MOTE_INDICES`."""
    if len(parts) == 1:
        return parts[0]
    templates = {name: array for part in parts for name, array in part.items()}
    merged = {
        name: template
        if _is_shared(name)
        else np.concatenate([_get_rows(part, name, templates) for part in parts])
        for name, template in templates.items()
    }
    motes = merged[MOTE_INDICES]
    if (motes[:-1] < motes[1:]).all():
        return merged
    return select_motes(merged, motes.argsort(stable=True))


def _get_rows(part: State, name: str, templates: State) -> np.ndarray:
    """The array `name` of `part`, or the zeros that it omits."""
    if name in part:
        return part[name]
    row_count, counts_name = len(part[MOTE_INDICES]), _get_counts_name(name)
    if counts_name is not None and counts_name in templates:
        row_count = part[counts_name].sum() if counts_name in part else 0
    return np.zeros((row_count, *templates[name].shape[1:]), templates[name].dtype)


def split_by_owner(part: State, owners: np.ndarray) -> Iterator[tuple[int, State]]:
    """Yield each region that owns motes of `part`, with their rows. `owners` is by mote index."""
    part_owners = owners[part[MOTE_INDICES]]
    regions = np.unique(part_owners).tolist()
    for region in regions:
        is_owned = part_owners == region
        yield region, part if len(regions) == 1 else select_motes(part, is_owned.nonzero()[0])


def iter_blocks(mote_count: int) -> Iterator[slice]:
    """Yield consecutive ranges of at most `BLOCK_MOTE_COUNT` motes."""
    for start in range(0, mote_count, BLOCK_MOTE_COUNT):
        yield slice(start, min(mote_count, start + BLOCK_MOTE_COUNT))
