"""`export --format c`: write each mote's learned policy as a C99 header."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from actors.learners.registry import BUILT_IN_LEARNERS
from motehelm.firmware.header import render_header
from motehelm.firmware.policies import LearnedMote, get_policy_compiler
from motehelm.results.result_types import Run
from motehelm.scenario.stored_runs import read_stored_scenario
from motehelm.storage.atomic_files import write_text
from motehelm.storage.parquet import read_columns
from motehelm_core.arrays import Columns, select_rows
from motehelm_core.errors import InputError, suggest_choice

# Allowances for the functions and their stack, which depend on the compiler.
CODE_BYTES, STACK_BYTES = 4096, 256
_PORTABLE_ID_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class ExportedMote(NamedTuple):
    mote: str  # its id
    path: Path
    flash_bytes: int  # of its table
    ram_bytes: int  # of its `motehelm_memory`, if it has one
    fits: bool | None  # with the code and the stack; None if the hardware's sizes are unknown


class PolicyExport(NamedTuple):
    """The headers that `export` wrote, and the hardware's memory sizes if its profile has them."""

    directory: Path
    learner: str
    hardware: str
    hardware_flash_bytes: int | None
    hardware_ram_bytes: int | None
    motes: list[ExportedMote]

    def to_json(self) -> dict[str, Any]:
        motes = [mote._asdict() | {"path": str(mote.path)} for mote in self.motes]
        return self._asdict() | {"directory": str(self.directory), "motes": motes}


def export_policy(run: Run, mote_ids: Sequence[str] | None) -> PolicyExport:
    """`mote_ids` defaults to all motes. Nothing but the run's tables is read, so no user code runs."""
    scenario = read_stored_scenario(run.folder)
    if (settings := scenario.motes) is None:
        raise InputError(f"{run.folder} has no motes, so there is no policy to export to C")
    if settings.learner not in BUILT_IN_LEARNERS:
        raise InputError(
            f"motes.learner: {settings.learner} cannot be exported to C, because its policy is "
            f"Python code; the learners that can are {', '.join(BUILT_IN_LEARNERS)}"
        )
    compile_policy = get_policy_compiler(BUILT_IN_LEARNERS[settings.learner])
    mote_table = read_columns(run.folder / "motes.parquet")
    all_ids = mote_table["mote"].tolist()
    mote_indices = _find_mote_indices(run, all_ids, mote_ids)
    directory = run.folder / "policy-c"
    profile, motes = scenario.network.profile, []
    for index, rows in _iter_mote_rows(run, mote_table["mote"], mote_indices):
        policy = compile_policy(LearnedMote(index, rows, mote_table, settings))
        path, flash_bytes = directory / _choose_file_name(index, all_ids[index]), len(policy.table)
        try:
            write_text(path, render_header(policy, settings.learner, index, all_ids[index]))
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        fits = profile.has_memory_for(flash_bytes + CODE_BYTES, policy.ram_bytes + STACK_BYTES)
        motes.append(ExportedMote(all_ids[index], path, flash_bytes, policy.ram_bytes, fits))
    hardware = scenario.network.hardware
    hardware_name = hardware if isinstance(hardware, str) else "custom"
    return PolicyExport(
        directory, settings.learner, hardware_name, profile.flash_bytes, profile.ram_bytes, motes
    )


def _find_mote_indices(run: Run, all_ids: list[str], mote_ids: Sequence[str] | None) -> list[int]:
    if mote_ids is None:
        return list(range(len(all_ids)))
    index_by_id = {mote_id: index for index, mote_id in enumerate(all_ids)}
    for mote_id in mote_ids:
        if mote_id not in index_by_id:
            raise InputError(
                f"{run.folder} has no mote {mote_id}; {suggest_choice(mote_id, all_ids)}"
            )
    return sorted({index_by_id[mote_id] for mote_id in mote_ids})


def _choose_file_name(mote_index: int, mote_id: str) -> str:
    """No two ids of a run differ only in case, so the names are unique on every file system."""
    is_portable = _PORTABLE_ID_PATTERN.fullmatch(mote_id)
    return f"mote-{mote_id}.h" if is_portable else f"index-{mote_index}.h"


def _iter_mote_rows(
    run: Run, all_ids: np.ndarray, mote_indices: list[int]
) -> Iterator[tuple[int, Columns]]:
    """Yield each of `mote_indices` with its rows of `q_tables`, of which it may have none."""
    columns = read_columns(run.folder / "q_tables.parquet")
    row_ids = columns.pop("mote")
    row_order = row_ids.argsort(stable=True)
    sorted_ids, selected_ids = row_ids[row_order], all_ids[mote_indices]
    starts, stops = (sorted_ids.searchsorted(selected_ids, side) for side in ("left", "right"))
    for index, start, stop in zip(mote_indices, starts, stops, strict=True):
        yield index, select_rows(columns, row_order[start:stop])
