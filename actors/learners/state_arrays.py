"""A learner's per-mote and per-link arrays, from which its checkpoints, resets and tables follow."""

import math
import re
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from actors.learners.round_data import GroupSpec
from actors.learners.source_table import SourceTable
from motehelm_core.arrays import Columns, State, add_prefixes, select_prefix

_TABLE_PREFIX, _LINK_PREFIX = "table", "links"
_NAME_PATTERN = re.compile(r"(\w+/)?\w+", re.ASCII)
_RESERVED_PARTS = {"counts", "mote_indices", "shared", "counters", "controls", _TABLE_PREFIX}
# `q_tables` has the first two columns itself, stores the next three as mote ids, and would be sorted
# by the last two.
_RESERVED_COLUMNS = {"mote", "source", "sender", "receiver", "next_hop", "round", "exchange"}


class StateComponent(Protocol):
    """State that has no fixed shape, such as a sparse table. `select_motes` must be able to split it."""

    def get_state(self) -> State: ...
    def set_state(self, state: State) -> None: ...
    def reset_motes(self, mote_mask: np.ndarray) -> None: ...


class _Declaration(NamedTuple):
    name: str  # in checkpoints or, if it is learned, in `q_tables`
    array: np.ndarray
    initial_values: np.ndarray | None  # broadcast to its shape; None if it survives a reset
    is_per_link: bool
    is_learned: bool

    @property
    def prefix(self) -> str:
        return self.name.rpartition("/")[0]


class StateArrays:
    """Everything that a learner keeps from one round to the next.

    An array has the dtype of its `initial_value`, a row for each mote or incoming link of the group,
    and `row_shape` after that axis. `initial_value` is one number, or else the whole array. With
    `is_learned`, the array is a column of `q_tables`: it is part of the digest, and a warm start
    loads it. Assign to an array in place.
    """

    def __init__(self, group_spec: GroupSpec) -> None:
        self._group_spec, self._mote_count = group_spec, len(group_spec.rng_keys)
        self._declarations: list[_Declaration] = []
        self._components: list[tuple[str, StateComponent]] = []

    def add_mote_array(
        self,
        name: str,
        initial_value: ArrayLike,
        *row_shape: int,
        is_learned: bool = False,
        survives_reset: bool = False,
    ) -> np.ndarray:
        array, initial_values = _allocate_array(name, initial_value, self._mote_count, row_shape)
        reset_values = None if survives_reset else initial_values
        return self._add_declaration(_Declaration(name, array, reset_values, False, is_learned))

    def add_link_array(
        self, name: str, initial_value: ArrayLike, *row_shape: int, is_learned: bool = False
    ) -> np.ndarray:
        link_count = len(self._group_spec.neighbours.sender)
        array, initial_values = _allocate_array(name, initial_value, link_count, row_shape)
        if not is_learned and "/" not in name:
            name = f"{_LINK_PREFIX}/{name}"
        return self._add_declaration(_Declaration(name, array, initial_values, True, is_learned))

    def add_mote_tuple(self, tuple_class: Any, *row_shape: int) -> Any:
        """Add an array for each entry of `tuple_class.get_initial_values()`."""
        values = tuple_class.get_initial_values().items()
        return tuple_class(*(self.add_mote_array(*item, *row_shape) for item in values))

    def add_link_tuple(self, tuple_class: Any) -> Any:
        values = tuple_class.get_initial_values().items()
        return tuple_class(*(self.add_link_array(*item) for item in values))

    def add_component[T: StateComponent](self, component: T, *, is_learned: bool = False) -> T:
        """With `is_learned`, its state is the whole of `q_tables`."""
        self._components.append((_TABLE_PREFIX if is_learned else "", component))
        return component

    def _add_declaration(self, new: _Declaration) -> np.ndarray:
        name = new.name
        if not _NAME_PATTERN.fullmatch(name):
            raise ValueError(f"array name {name!r} must consist of letters, digits and underscores")
        if _RESERVED_PARTS & set(name.split("/")) or (new.is_learned and name in _RESERVED_COLUMNS):
            raise ValueError(f"array name {name!r} is reserved")
        if new.is_learned and new.prefix:
            raise ValueError(f"array name {name!r} is that of a column, so it takes no prefix")
        for old in self._declarations:
            if old.is_learned != new.is_learned:
                continue
            if old.is_per_link == new.is_per_link:
                is_conflict = old.name == name
            elif new.is_learned:  # they can share a column
                is_conflict = old.name == name and _get_row_type(old) != _get_row_type(new)
            else:  # a prefix has one row count
                is_conflict = old.prefix == new.prefix
            if is_conflict:
                raise ValueError(f"array name {name!r} conflicts with the array {old.name!r}")
        self._declarations.append(new)
        return new.array

    def is_declared(self, array: object) -> bool:
        return any(array is declaration.array for declaration in self._declarations)

    def select_rows(self, mote_mask: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each array with a mask of the rows that belong to the motes in `mote_mask`."""
        link_mask = mote_mask.repeat(self._get_link_counts())
        return [
            (declaration.array, link_mask if declaration.is_per_link else mote_mask)
            for declaration in self._declarations
        ]

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        selections = self.select_rows(mote_mask)
        for declaration, (array, row_mask) in zip(self._declarations, selections, strict=True):
            if declaration.initial_values is not None:
                array[row_mask] = declaration.initial_values[row_mask]
        for _, component in self._components:
            component.reset_motes(mote_mask)

    def get_state(self) -> State:
        """The arrays are not copied, so the result is valid until the next round."""
        state = {f"{_TABLE_PREFIX}/counts": np.zeros(self._mote_count, np.int32)}
        if table := self._build_table():
            state |= add_prefixes(table=table.get_state())
        for declaration in self._declarations:
            if not declaration.is_learned:
                state[declaration.name] = declaration.array
                if declaration.is_per_link:
                    state[f"{declaration.prefix}/counts"] = self._get_link_counts()
        for prefix, component in self._components:
            component_state = component.get_state()
            state |= add_prefixes(table=component_state) if prefix else component_state
        return state

    def set_state(self, state: State) -> None:
        if table := self._build_table():
            table.set_state(select_prefix(state, _TABLE_PREFIX))
        for declaration in self._declarations:
            if not declaration.is_learned:
                declaration.array[:] = state[declaration.name]
        for prefix, component in self._components:
            component.set_state(select_prefix(state, prefix) if prefix else state)

    def _get_link_counts(self) -> np.ndarray:
        return np.diff(self._group_spec.neighbours.offsets)

    def _build_table(self) -> SourceTable | None:
        mote_columns: Columns = {}
        link_columns: Columns = {}
        for name, array, _, is_per_link, is_learned in self._declarations:
            if is_learned:  # a Parquet column holds a number or a flat list
                shape = (len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array.shape
                (link_columns if is_per_link else mote_columns)[name] = array.reshape(shape)
        if not (mote_columns or link_columns):
            return None
        if any(prefix for prefix, _ in self._components):
            raise ValueError("a learner has either learned arrays or one learned component")
        return SourceTable(self._group_spec, mote_columns, link_columns)


def _get_row_type(declaration: _Declaration) -> tuple[np.dtype, tuple[int, ...]]:
    return declaration.array.dtype, declaration.array.shape[1:]


def _allocate_array(
    name: str, initial_value: ArrayLike, row_count: int, row_shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the array, and a read-only one with its initial values."""
    initial_values = np.array(initial_value)
    if initial_values.dtype.kind not in "biuf":
        raise ValueError(
            f"array {name!r} must hold numbers or booleans, not {initial_values.dtype}"
        )
    if initial_values.ndim == 0:
        initial_values = np.broadcast_to(initial_values, (row_count, *row_shape))
    elif row_shape or len(initial_values) != row_count:
        raise ValueError(
            f"the initial value of {name!r} has shape {initial_values.shape}, expected one number "
            f"and a row shape, or else an array of {row_count} rows"
        )
    return initial_values.copy(order="C"), initial_values
