"""Parquet tables, and the Arrow segments from which they are concatenated."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from motehelm.storage.atomic_files import write_atomically
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError

_MOTE_INDEX_COLUMNS = ("mote", "sender", "receiver", "next_hop")
# Means per packet, in which NaN stands for no packets and is stored as null.
_NULLABLE_COLUMNS = ("mean_latency_rounds", "mean_hops", "energy_per_packet_j")
_MAX_CHUNK_ROWS = 2**20


def to_arrow(columns: Columns) -> pa.Table:
    return pa.table({name: _to_arrow_array(name, values) for name, values in columns.items()})


def _to_arrow_array(name: str, values: np.ndarray) -> pa.Array:
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    if values.dtype.kind == "S":  # Arrow would keep the padding
        return pa.array(values.astype(object), pa.string())
    return pa.array(values, from_pandas=name in _NULLABLE_COLUMNS)


def write_segment(path: Path, columns: Columns) -> None:
    """Write rows of an unfinished stage in Arrow's IPC format, which is faster than Parquet."""
    table = to_arrow(columns)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with (
        write_atomically(path) as temporary_path,
        pa.ipc.new_file(temporary_path, table.schema, options=options) as writer,
    ):
        writer.write_table(table)


def read_segment(segment: Path | Columns) -> pa.Table:
    return pa.ipc.open_file(segment).read_all() if isinstance(segment, Path) else to_arrow(segment)


def replace_mote_indices(table: pa.Table, mote_ids: pa.Array) -> pa.Table:
    """A negative index, which marks a row of the world, becomes null."""
    for position, name in enumerate(table.column_names):
        if name in _MOTE_INDEX_COLUMNS:
            indices = table[name].to_numpy()
            ids = mote_ids.take(pa.array(indices, mask=indices < 0))
            table = table.set_column(position, name, ids)
    return table


def _open_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Only labels get a dictionary. For ids and numbers it triples the time, and saves no space."""
    label_columns = [
        field.name
        for field in schema
        if pa.types.is_string(field.type) and field.name not in _MOTE_INDEX_COLUMNS
    ]
    return pq.ParquetWriter(path, schema, use_dictionary=label_columns)


def write_table(
    path: Path, segments: Iterable[Path | Columns], mote_ids: np.ndarray | None
) -> None:
    """Concatenate `segments` chunk by chunk, replacing mote indices with `mote_ids`."""
    id_strings = None if mote_ids is None else pa.array(mote_ids, pa.string())
    with write_atomically(path) as temporary_path, contextlib.ExitStack() as stack:
        writer = None
        for table in map(read_segment, segments):
            for start in range(0, max(1, len(table)), _MAX_CHUNK_ROWS):
                chunk = table.slice(start, _MAX_CHUNK_ROWS)
                if id_strings is not None:
                    chunk = replace_mote_indices(chunk, id_strings)
                if writer is None:
                    writer = stack.enter_context(_open_writer(temporary_path, chunk.schema))
                writer.write_table(chunk)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    if not path.is_file():
        raise InputError(f"there is no table {path}")
    try:
        return pq.ParquetFile(path).read(columns)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet table: {error}") from None


def read_columns(path: Path, columns: Sequence[str] | None = None) -> Columns:
    """Read a table as NumPy arrays: the inverse of `to_arrow`."""
    table = read_table(path, columns)
    return {name: _to_numpy_array(table[name].combine_chunks()) for name in table.column_names}


def _to_numpy_array(array: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(array.type):
        return _to_numpy_array(array.flatten()).reshape(len(array), array.type.list_size)
    values = array.to_numpy(zero_copy_only=False)
    return values.astype(str) if values.dtype == object else values
