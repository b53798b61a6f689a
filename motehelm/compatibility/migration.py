"""Convert an unfinished output directory from format 1, which has no checksums, to format 2.

Each step can be repeated and the manifest is written last, so an interruption loses nothing.
"""

import logging
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from actors.runtime.job_runner import TIMES_ARRAY
from motehelm.compatibility.corrections import describe_corrections, find_corrections
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage import parquet
from motehelm.storage.atomic_files import write_atomically, write_text
from motehelm.storage.checkpoint_store import HEADER_ARRAY, StageFiles
from motehelm.storage.checksums import (
    DamagedFileError,
    decode_record,
    encode_record,
    has_valid_checksum,
    hash_file,
)
from motehelm.storage.manifest import DIRECTORY_FORMAT, Manifest, add_provenance, write_manifest
from motehelm.storage.sweep_table import RUN_LOG_FILE, read_run_log
from motehelm_core.arrays import State
from motehelm_core.mote_state import MOTE_INDICES

BACKUP_DIRECTORY = "format-1"
_STAGE_TABLES = {
    "motes": ("rounds", "actions", "motes", "links", "faults", "trace", "logs", "q_tables"),
    "calibration": ("estimator",),
    "control": ("episodes", "steps", "policy"),
}
_RENAMED_ARRAYS = {
    "seconds": TIMES_ARRAY,
    "clock/round": "clock/shared/round",
    "clock/totals": "shared/totals",
    **{f"network/{name}": f"network/shared/{name}" for name in ("round", "rounds")},
    **{f"network/{name}": f"network/links/{name}" for name in ("addressed", "arrived", "in_burst")},
}
_ARCHIVE_ERRORS = (
    *(OSError, ValueError, KeyError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)
_logger = logging.getLogger(__name__)


def migrate_directory(
    directory: Path, manifest: Manifest, variants: Sequence[ResolvedScenario]
) -> Manifest:
    """Return the new manifest. `variants` holds the run's scenario, or each variant's."""
    corrections = [find_corrections(directory, resolved.scenario) for resolved in variants]
    if manifest["kind"] == "sweep":
        applied = [correction for variant in corrections for correction in variant]
        affected_variants = {index for index, variant in enumerate(corrections) if variant}
        _migrate_run_log(directory, affected_variants)
        action = "the finished runs of the affected variants are run again"
    else:
        applied = [correction for correction in corrections[0] if not correction.sweeps_only]
        action = "it restarts from round 0"
        if applied:
            _move_stages_to_backup(directory)
        for stage in _STAGE_TABLES:
            _migrate_stage(StageFiles(directory, stage), _STAGE_TABLES[stage], variants[0])
    if applied:
        _logger.warning(
            f"{directory}: {describe_corrections(applied)}, so {action}. "
            f"Any earlier data is in {directory / BACKUP_DIRECTORY}."
        )
    descriptions = [correction.description for correction in applied]
    manifest = add_provenance(manifest, "restarted_for", descriptions)
    manifest |= {"format": DIRECTORY_FORMAT}
    write_manifest(directory, manifest)
    return manifest


def _move_stages_to_backup(directory: Path) -> None:
    table_files = (f"{name}.parquet" for names in _STAGE_TABLES.values() for name in names)
    for name in ("checkpoint", *table_files):
        if (directory / name).exists():
            (directory / BACKUP_DIRECTORY).mkdir(exist_ok=True)
            (directory / name).rename(directory / BACKUP_DIRECTORY / name)


def _migrate_run_log(directory: Path, affected_variants: set[int]) -> None:
    log_path, backup_path = directory / RUN_LOG_FILE, directory / BACKUP_DIRECTORY / RUN_LOG_FILE
    if not log_path.exists():
        return
    rows = read_run_log(log_path, require_checksum=False)
    if affected_variants and not backup_path.exists():
        with write_atomically(backup_path) as temporary_path:
            temporary_path.write_bytes(log_path.read_bytes())
    retained_rows = (row for row in rows if row["variant"] not in affected_variants)
    write_text(log_path, "".join(map(encode_record, retained_rows)))


def _migrate_stage(
    files: StageFiles, table_names: Sequence[str], resolved: ResolvedScenario
) -> None:
    if files.result.exists():
        result = decode_record(files.result.read_bytes(), require_checksum=False)
        if result is None or not {"summary", "digest"} <= result.keys():
            raise DamagedFileError(files.result, files.remedy)
        paths = [files.directory / f"{name}.parquet" for name in table_names]
        paths = [path for path in paths if path.exists()]
        for path in paths:
            _validate_table(path, files.remedy)
        files.write_result(result["summary"], result["digest"], paths)
    elif files.checkpoint.exists() and not has_valid_checksum(files.checkpoint):
        _migrate_checkpoint(files, resolved)


def _migrate_checkpoint(files: StageFiles, resolved: ResolvedScenario) -> None:
    try:
        with zipfile.ZipFile(files.checkpoint) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(member)
        with np.load(files.checkpoint, allow_pickle=False) as arrays:
            state = dict(arrays)
        _, sequence_number, recovery_count, segment_count = state.pop(HEADER_ARRAY).tolist()
    except _ARCHIVE_ERRORS:
        raise DamagedFileError(files.checkpoint, files.remedy) from None
    segments = [path for path in files.list_segments() if int(path.stem) <= sequence_number]
    if len(segments) != segment_count:
        raise DamagedFileError(f"a file in {files.segments}", files.remedy)
    for path in segments:
        _validate_table(path, files.remedy)
    checksums = {str(path.relative_to(files.segments)): hash_file(path) for path in segments}
    files.write_checkpoint(
        [_convert_state(state, resolved)], sequence_number, recovery_count, checksums
    )


def _convert_state(state: State, resolved: ResolvedScenario) -> State:
    """Rename the arrays, and add those that let a mote stage's state be split by mote."""
    state = {_RENAMED_ARRAYS.get(name, name): array for name, array in state.items()}
    if "clock/history" in state:
        state.pop("network/offered", None)  # which the status counts determine
        network = resolved.build_mote_job([resolved.scenario.seed]).build_network()
        state["network/links/counts"] = network.get_state()["links/counts"]
        state[MOTE_INDICES] = np.arange(len(state["clock/history"]), dtype=np.int32)
        state.setdefault("network/shared/rounds", np.zeros(1, np.int64))
    return state


def _validate_table(path: Path, remedy: str) -> None:
    """Format 1 has no checksum to compare, so only structural damage can be detected."""
    try:
        is_segment = path.suffix == ".arrow"
        table = pa.ipc.open_file(path).read_all() if is_segment else parquet.read_table(path)
        table.validate(full=True)
    except OSError, ValueError, pa.ArrowException:
        raise DamagedFileError(path, remedy) from None
