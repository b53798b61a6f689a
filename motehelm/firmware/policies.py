"""Compile a mote's rows of `q_tables` into the table that its learner's C functions read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actors.learners import coverage, coverage_model, max_plus, optdrl
from actors.learners.base import ArrayLearner
from actors.learners.q_learning import IndependentLearner
from actors.learners.q_table import STATE_BITS
from actors.learners.robust_coverage import RobustCoverageLearner
from actors.motes.settings import MoteSettings
from actors.routers.aloha_q import AlohaQRouter
from actors.routers.forwarding import ForwardingLearner
from motehelm.firmware.header import CompiledPolicy, Constant
from motehelm_core.arrays import Columns


class LearnedMote(NamedTuple):
    mote_index: int
    rows: Columns  # its rows of `q_tables`
    mote_table: Columns  # the run's table `motes`
    settings: MoteSettings

    def get_ids(self, mote_indices: np.ndarray | slice = slice(None)) -> list[str]:
        return self.mote_table["mote"][mote_indices].tolist()

    def describe_neighbours(self, mote_indices: np.ndarray) -> dict[str, Constant]:
        return {"NEIGHBOUR_COUNT": len(mote_indices), "NEIGHBOUR_IDS": self.get_ids(mote_indices)}


type PolicyCompiler = Callable[[LearnedMote], CompiledPolicy]


def _stack_q_values(rows: Columns) -> np.ndarray:
    action_count = sum(name.startswith("q_") for name in rows)
    return np.column_stack([rows[f"q_{action}"] for action in range(action_count)]).astype(float)


def _compile_state_table(
    keys: np.ndarray, action_values: np.ndarray, constants: dict[str, Constant]
) -> CompiledPolicy:
    """`keys` has shape (states, key length), and `action_values` (states, actions)."""
    actions = action_values.argmax(axis=1).astype(np.uint8)
    key_bytes = keys.astype("<u4", order="C").view(np.uint8)
    table = np.column_stack([key_bytes, actions])[np.lexsort(keys.T[::-1])]
    constants = {
        "ACTION_COUNT": action_values.shape[1],
        "DEFAULT_ACTION": int(np.bincount(actions, minlength=1).argmax()),
        "STATE_COUNT": len(keys),
        "KEY_LENGTH": keys.shape[1],
        **constants,
    }
    return CompiledPolicy("state_table", constants, table.tobytes())


def _compile_q_learner(mote: LearnedMote) -> CompiledPolicy:
    """Without `use_state` there is one row, so its action is also the default."""
    return _compile_state_table(mote.rows["state"][:, None], _stack_q_values(mote.rows), {})


def _compile_optdrl(mote: LearnedMote) -> CompiledPolicy:
    keys = mote.rows["state"]
    values = optdrl.add_policy_margin(_stack_q_values(mote.rows), mote.rows["policy"])
    if keys.ndim == 1:  # there is one mote, or `use_state` is false
        return _compile_state_table(keys[:, None], values, {})
    constants: dict[str, Constant] = {
        "STATE_IDS": mote.get_ids(),
        "UNKNOWN_STATE": optdrl.UNKNOWN_STATE,
    }
    return _compile_state_table(keys, values, constants)


def _compile_coverage(mote: LearnedMote, is_robust: bool = False) -> CompiledPolicy:
    """The values are replaced by their ranks, so that the C code needs no double precision."""
    lit_cells, local = mote.rows["lights"], {name: rows[0] for name, rows in mote.rows.items()}
    credited_counts = np.bitwise_count(local["seen"] & local["paid"]).astype(int)
    bright_counts = np.arange(STATE_BITS + 1)
    values = local["reward"][:, None] + local["price"] * (bright_counts - credited_counts[:, None])
    margin = coverage.compute_tie_margin(max(local["price"], np.abs(values).max()))
    values[local["seen"] == coverage_model.UNTRIED] = -np.inf
    _, ranks = np.unique(np.stack([values, values + margin], axis=-1), return_inverse=True)
    neighbour_count, action_count = len(lit_cells) - 1, lit_cells.shape[1]
    constants = {
        "ACTION_COUNT": action_count,
        "DEFAULT_ACTION": int(local["policy"]),
        "RECONSIDER_PROBABILITY": float(mote.settings.reconsider),
        "IS_ROBUST": is_robust,
        "CELL_COUNT": STATE_BITS,
        "ALL_CELLS": coverage_model.ALL_CELLS,
        **mote.describe_neighbours(mote.rows["source"][1:]),
    }
    table = lit_cells.astype("<u4").tobytes() + ranks.astype("<u2").tobytes()
    ram_bytes = 4 * (1 + is_robust * neighbour_count * action_count)
    return CompiledPolicy("coverage", constants, table, ram_bytes)


def _compile_max_plus(mote: LearnedMote) -> CompiledPolicy:
    node_q, edge_q = mote.rows["q"][0], mote.rows["q_pair"][1:]
    constants = {
        "ACTION_COUNT": len(node_q),
        "DAMPING": max_plus.DAMPING,
        **mote.describe_neighbours(mote.rows["source"][1:]),
    }
    table = np.concatenate([node_q, edge_q.ravel()]).astype("<f4").tobytes()
    return CompiledPolicy("max_plus", constants, table, 4 * len(node_q) * (1 + 2 * len(edge_q)))


def _compile_integers(
    template_name: str, constants: dict[str, Constant], entries: np.ndarray
) -> CompiledPolicy:
    dtype = np.min_scalar_type(entries.max()).newbyteorder("<")
    constants = constants | {"ENTRY_BYTES": dtype.itemsize}
    return CompiledPolicy(template_name, constants, entries.astype(dtype).tobytes())


def _compile_router(mote: LearnedMote) -> CompiledPolicy:
    is_next_hop = mote.rows["is_next_hop"]  # by neighbour and destination
    entries = np.vstack([~is_next_hop.any(axis=0), is_next_hop]).argmax(axis=0)
    constants = mote.describe_neighbours(mote.rows["neighbour_index"])
    constants["DESTINATION_COUNT"] = len(entries)
    if len(entries) > 1:
        constants["DESTINATION_IDS"] = mote.get_ids()
        entries[mote.mote_index] = 0
    elif mote.mote_table["is_sink"][mote.mote_index]:
        entries[0] = 0
    return _compile_integers("next_hop", constants, entries)


def _compile_slots(mote: LearnedMote) -> CompiledPolicy:
    slots = (-mote.rows["q"][0]).argsort(stable=True)
    return _compile_integers("slots", {"SLOT_COUNT": len(slots)}, slots)


_COMPILERS_BY_CLASS: dict[type, PolicyCompiler] = {
    IndependentLearner: _compile_q_learner,
    optdrl.OptDrlLearner: _compile_optdrl,
    coverage.CoverageLearner: _compile_coverage,
    RobustCoverageLearner: lambda mote: _compile_coverage(mote, is_robust=True),
    max_plus.MaxPlusLearner: _compile_max_plus,
    ForwardingLearner: _compile_router,
    AlohaQRouter: _compile_slots,
}


def get_policy_compiler(learner_class: type[ArrayLearner]) -> PolicyCompiler:
    """Return the compiler of a built-in learner's nearest base class that has one."""
    return next(filter(None, map(_COMPILERS_BY_CLASS.get, learner_class.__mro__)))
