"""Sparse Q-tables: for each mote, a hash table with linear probing and exact keys."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from motehelm_core.arrays import State
from motehelm_core.jit import jit, jit_in_place, jit_inline
from motehelm_core.mote_state import iter_blocks
from motehelm_core.rng import derive_key

STATE_BITS = 31
_OCCUPIED = np.uint32(1 << STATE_BITS)  # set in each stored key element, so 0 marks an empty bucket
_MAX_LOAD_FACTOR = 0.9  # of the fullest mote's table; all have the same capacity
_GROWTH_FACTOR = 1.5
_PREFETCH_MOTES, _PREFETCH_BUCKETS = 128, 4


class _Lookup(NamedTuple):
    """The result of looking up one key for each mote."""

    bucket_index: np.ndarray  # the bucket that holds the key, or else the one that would
    is_found: np.ndarray
    rows: np.ndarray  # float64 copies of the values


class QTables:
    """The tables of a group of motes. A bucket holds a state's key followed by its values.

    A key is `key_length` integers of up to 31 bits. A state that has no row has values of zero.
    `_buckets` (uint32) and `_values` (float32) are two views of one (motes, capacity, width) array.
    """

    def __init__(self, mote_count: int, columns: Sequence[str], key_length: int = 1) -> None:
        self._columns = columns
        self._key_length = key_length
        self._row_counts = np.zeros(mote_count, np.int32)
        self._last_read, self._last_visit = (
            _Lookup(np.zeros(mote_count, np.uint32), np.zeros(mote_count, bool), rows)
            for rows in np.zeros((2, mote_count, len(columns)))
        )
        self._allocate_buckets(0)

    def _allocate_buckets(self, max_row_count: int) -> None:
        capacity, mote_count = 4, len(self._row_counts)
        while max_row_count + 1 > capacity * _MAX_LOAD_FACTOR:
            capacity = math.ceil(capacity * _GROWTH_FACTOR)
        shape = mote_count, capacity, self._key_length + len(self._columns)
        self._buckets = np.zeros(shape, np.uint32)
        self._values = self._buckets.view(np.float32)
        self._last_read_keys: bytes | None = None  # None if `_last_read` is out of date
        self._max_row_count = max_row_count
        self._resize_threshold = int(capacity * _MAX_LOAD_FACTOR)

    def _grow_buckets(self) -> None:
        """The old array shrinks as the new one fills, so the two are never both in memory."""
        old_buckets = self._buckets
        self._allocate_buckets(self._max_row_count)
        for motes in reversed(list(iter_blocks(len(old_buckets)))):
            _rehash_buckets(old_buckets[motes], self._buckets[motes], self._key_length)
            old_buckets.resize(
                (motes.start, *old_buckets.shape[1:]), refcheck=False
            )  # it has no views

    def read_rows(self, keys: np.ndarray) -> np.ndarray:
        """Return each mote's values for its key. They are valid until the next read or visit."""
        _read_rows(self._buckets, self._values, keys, *self._last_read)
        self._last_read_keys = keys.tobytes()
        return self._last_read.rows

    def visit_rows(self, keys: np.ndarray, insert_mask: np.ndarray) -> np.ndarray:
        """As `read_rows`, but insert a missing row for the motes in `insert_mask`.

        It is fastest for the keys that were last read.
        """
        if self._max_row_count >= self._resize_threshold:
            self._grow_buckets()
        if keys.tobytes() != self._last_read_keys:
            self.read_rows(keys)
        self._max_row_count = _insert_rows(
            self._buckets, self._row_counts, keys, insert_mask, *self._last_read[:2]
        )
        self._last_visit.bucket_index[:] = self._last_read.bucket_index
        self._last_visit.rows[:] = self._last_read.rows
        return self._last_visit.rows

    def write_values(
        self, column_index: np.ndarray, new_values: np.ndarray, mote_mask: np.ndarray
    ) -> None:
        """Set one value in the row last visited, for each mote in `mote_mask`."""
        read_index, _, read_rows = self._last_read
        visited_index = self._last_visit.bucket_index
        _write_values(
            self._values, visited_index, read_index, read_rows, column_index, new_values, mote_mask
        )

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self._buckets[mote_mask] = 0
        self._row_counts[mote_mask] = 0
        self._last_read_keys = None

    def get_state(self, motes: slice = slice(None)) -> State:
        """Return the rows of `motes`, in an order that depends only on their keys."""
        keys, columns = _export_rows(
            self._buckets[motes], self._values[motes], self._row_counts[motes], self._key_length
        )
        return {
            "counts": self._row_counts[motes].copy(),
            "state": keys[:, 0] if self._key_length == 1 else keys,
            **dict(zip(self._columns, columns, strict=True)),
        }

    def set_state(self, state: State) -> None:
        self._row_counts = state["counts"].astype(np.int32)
        self._allocate_buckets(int(self._row_counts.max()))
        keys = state["state"].astype(np.uint32).reshape(-1, self._key_length)
        columns = np.array([state[column] for column in self._columns], np.float32)
        _import_rows(self._buckets, self._values, self._row_counts, keys, columns)


@jit_inline
def _hash_key(keys: np.ndarray, key_index: int) -> np.uint64:
    key_hash = derive_key(uint64(0), keys[key_index, 0] | _OCCUPIED)
    for element in range(1, keys.shape[1]):
        key_hash = derive_key(key_hash, keys[key_index, element] | _OCCUPIED)
    return key_hash


@jit_inline
def _get_home_bucket(buckets: np.ndarray, keys: np.ndarray, key_index: int) -> np.uint64:
    """Return where probing starts. It increases with the hash, so rows are nearly in hash order."""
    return ((_hash_key(keys, key_index) >> uint64(32)) * uint64(buckets.shape[1])) >> uint64(32)


@jit_inline
def _get_next_bucket(buckets: np.ndarray, bucket: np.uint64) -> np.uint64:
    bucket += uint64(1)
    return bucket if bucket < uint64(buckets.shape[1]) else uint64(0)


@jit_inline
def _has_key(
    buckets: np.ndarray, mote: int, bucket: np.uint64, keys: np.ndarray, key_index: int
) -> bool:
    difference = buckets[mote, bucket, 0] ^ (keys[key_index, 0] | _OCCUPIED)
    element = 1
    while element < keys.shape[1] and not difference:
        difference = buckets[mote, bucket, element] ^ (keys[key_index, element] | _OCCUPIED)
        element += 1
    return not difference


@jit_inline
def _probe_buckets(
    buckets: np.ndarray, mote: int, bucket: np.uint64, keys: np.ndarray, key_index: int
) -> np.uint64:
    """Return the first bucket from `bucket` on that holds the key or is empty."""
    while buckets[mote, bucket, 0] != 0 and not _has_key(buckets, mote, bucket, keys, key_index):
        bucket = _get_next_bucket(buckets, bucket)
    return bucket


@jit_inline
def _find_bucket(buckets: np.ndarray, mote: int, keys: np.ndarray, key_index: int) -> np.uint64:
    home_bucket = _get_home_bucket(buckets, keys, key_index)
    return _probe_buckets(buckets, mote, home_bucket, keys, key_index)


@jit_inline
def _store_key(
    buckets: np.ndarray, mote: int, bucket: np.uint64, keys: np.ndarray, key_index: int
) -> None:
    for element in range(keys.shape[1]):
        buckets[mote, bucket, element] = keys[key_index, element] | _OCCUPIED


@jit_in_place
def _prefetch_buckets(
    values: np.ndarray, bucket_index: np.ndarray, rows: np.ndarray, start: int, stop: int
) -> None:
    """Load buckets into the CPU cache. The loop has no branch, so the cache misses overlap."""
    last_bucket, last_element = uint64(values.shape[1] - 1), uint64(values.shape[2] - 1)
    for mote in range(uint64(start), uint64(stop)):
        bucket = uint64(bucket_index[mote])
        later_bucket = min(bucket + uint64(_PREFETCH_BUCKETS - 1), last_bucket)
        rows[mote, 0] = values[mote, bucket, 0] + values[mote, later_bucket, last_element]


@jit_in_place
def _read_rows(
    buckets: np.ndarray,
    values: np.ndarray,
    keys: np.ndarray,
    bucket_index: np.ndarray,
    is_found: np.ndarray,
    rows: np.ndarray,
) -> None:
    key_length = uint64(keys.shape[1])
    for start in range(0, len(keys), _PREFETCH_MOTES):
        stop = min(len(keys), start + _PREFETCH_MOTES)
        motes = range(uint64(start), uint64(stop))
        for mote in motes:
            bucket_index[mote] = _get_home_bucket(buckets, keys, mote)
        _prefetch_buckets(values, bucket_index, rows, start, stop)
        for mote in motes:
            bucket = _probe_buckets(buckets, mote, uint64(bucket_index[mote]), keys, mote)
            bucket_index[mote], is_found[mote] = bucket, buckets[mote, bucket, 0] != 0
        for column in range(uint64(rows.shape[1])):
            for mote in motes:
                rows[mote, column] = values[mote, bucket_index[mote], key_length + column]


@jit_in_place
def _insert_rows(
    buckets: np.ndarray,
    row_counts: np.ndarray,
    keys: np.ndarray,
    insert_mask: np.ndarray,
    bucket_index: np.ndarray,
    is_found: np.ndarray,
) -> int:
    """Store the keys that a lookup did not find. Return the maximum of `row_counts`."""
    max_row_count = 0
    for mote in range(uint64(len(keys))):
        if insert_mask[mote] and not is_found[mote]:
            _store_key(buckets, mote, uint64(bucket_index[mote]), keys, mote)
            row_counts[mote] += 1
            is_found[mote] = True
        max_row_count = max(max_row_count, row_counts[mote])
    return max_row_count


@jit_in_place
def _write_values(
    values: np.ndarray,
    bucket_index: np.ndarray,
    read_index: np.ndarray,
    read_rows: np.ndarray,
    column_index: np.ndarray,
    new_values: np.ndarray,
    mote_mask: np.ndarray,
) -> None:
    """Also update `read_rows` where it is a copy of the same bucket."""
    max_value = np.finfo(np.float32).max  # a corrupted message may contain any finite number
    key_length = values.shape[2] - read_rows.shape[1]
    for mote in range(uint64(len(bucket_index))):
        if mote_mask[mote]:
            value = np.float32(min(max(new_values[mote], -max_value), max_value))
            bucket, column = bucket_index[mote], column_index[mote]
            values[mote, bucket, uint64(key_length + column)] = value
            read_rows[mote, column] = (
                value if bucket == read_index[mote] else read_rows[mote, column]
            )


@jit
def _rehash_buckets(old_buckets: np.ndarray, new_buckets: np.ndarray, key_length: int) -> None:
    occupied = np.empty(old_buckets.shape[1] + 1, np.uint32)
    for mote in range(uint64(old_buckets.shape[0])):
        keys = old_buckets[mote, :, :key_length]
        for old_bucket in occupied[: _list_occupied(keys, occupied)]:
            bucket = _get_home_bucket(new_buckets, keys, old_bucket)
            while new_buckets[mote, bucket, 0] != 0:
                bucket = _get_next_bucket(new_buckets, bucket)
            for element in range(uint64(old_buckets.shape[2])):
                new_buckets[mote, bucket, element] = old_buckets[mote, old_bucket, element]


@jit_inline
def _list_occupied(keys: np.ndarray, occupied: np.ndarray) -> int:
    """Write the indices of one mote's occupied buckets, without a branch, and return their count."""
    count = uint64(0)
    for bucket in range(uint64(len(keys))):
        occupied[count] = bucket
        count += uint64(keys[bucket, 0] != 0)
    return count


@jit
def _export_rows(
    buckets: np.ndarray, values: np.ndarray, row_counts: np.ndarray, key_length: int
) -> tuple[np.ndarray, np.ndarray]:
    total_rows = row_counts.sum()
    keys = np.empty((total_rows, key_length), np.uint32)
    columns = np.empty((buckets.shape[2] - key_length, total_rows), np.float32)
    hashes = np.empty(buckets.shape[1], np.uint64)
    order = np.empty(buckets.shape[1] + 1, np.uint32)
    row = 0
    for mote in range(len(row_counts)):
        for bucket in order[: _sort_by_hash(buckets[mote], key_length, hashes, order)]:
            for element in range(key_length):
                keys[row, element] = buckets[mote, bucket, element] ^ _OCCUPIED
            for column in range(len(columns)):
                columns[column, row] = values[mote, bucket, key_length + column]
            row += 1
    return keys, columns


@jit_in_place
def _sort_by_hash(
    mote_buckets: np.ndarray, key_length: int, hashes: np.ndarray, order: np.ndarray
) -> int:
    """Fill `order` with the occupied buckets, and return their count.

    They are nearly sorted, so this is an insertion sort.
    """
    keys = mote_buckets[:, :key_length]
    row_count = _list_occupied(keys, order)
    for row in range(row_count):
        hashes[row] = _hash_key(keys, order[row])
    for row in range(row_count):
        key_hash, bucket, index = hashes[row], order[row], uint64(row)
        while index > 0 and hashes[index - uint64(1)] > key_hash:
            hashes[index], order[index] = hashes[index - uint64(1)], order[index - uint64(1)]
            index -= uint64(1)
        hashes[index], order[index] = key_hash, bucket
    return row_count


@jit_in_place
def _import_rows(
    buckets: np.ndarray,
    values: np.ndarray,
    row_counts: np.ndarray,
    keys: np.ndarray,
    columns: np.ndarray,
) -> None:
    row = 0
    for mote in range(len(row_counts)):
        for _ in range(row_counts[mote]):
            bucket = _find_bucket(buckets, mote, keys, row)
            _store_key(buckets, mote, bucket, keys, row)
            for column in range(len(columns)):
                values[mote, bucket, keys.shape[1] + column] = columns[column, row]
            row += 1
