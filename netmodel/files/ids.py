"""Parsing, normalisation and natural ordering of mote ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm_core.delimited.dialect import MISSING_PATTERN
from motehelm_core.delimited.table import Table, match_cells

_FLOAT_INTEGER_PATTERN = r"[0-9]{1,9}[.,]0+|[0-9]([.,][0-9]+)?[eE]\+0?[0-8]"
INTEGER_PATTERN = f"[0-9]+|{_FLOAT_INTEGER_PATTERN}"
_INVALID_ID_PATTERN = (
    rf"{MISSING_PATTERN}|#[a-z/0]+[!?]|-?inf|(grand |sub)?totals?:?|sum|mean|average"
)
_MAX_ID_LENGTH = 100
_PAD_WIDTH = 20
_MAC_PATTERN = r"[0-9a-f]{2}([-:][0-9a-f]{2}){3,}|[0-9a-f]{4}([-:.][0-9a-f]{4}){2,}"


def parse_id_column(table: Table, role: str) -> pa.Array:
    """Return the ids verbatim, except that integers formatted as floats are converted."""
    ids = table.get_cells(role)
    lengths = pc.utf8_length(ids).to_numpy()
    table.reject_rows(lengths == 0, f"the {role} is empty")
    table.reject_rows(lengths > _MAX_ID_LENGTH, f"is longer than {_MAX_ID_LENGTH} characters", role)
    table.reject_rows(
        match_cells(ids, _INVALID_ID_PATTERN), "is not an id; remove this row, or rename it", role
    )
    is_float = match_cells(ids, _FLOAT_INTEGER_PATTERN)
    if not is_float.any() or (match_cells(ids, r"[0-9]+\.[0-9]+") & ~is_float).any():
        return ids  # in a column that also has 2.1, 2.0 is not an integer
    numbers = pc.replace_substring(ids.filter(is_float), ",", ".").cast(pa.float64())
    return pc.replace_with_mask(ids, is_float, numbers.cast(pa.string()))


def normalise_ids(ids: pa.Array) -> pa.Array:
    """Return keys that ignore leading zeros, `.0`, letter case and MAC address separators."""
    keys = pc.utf8_lower(pc.utf8_normalize(ids, "NFKC"))
    is_mac = match_cells(keys, _MAC_PATTERN)
    mac_digits = keys.filter(is_mac)
    for separator in "-:.":
        mac_digits = pc.replace_substring(mac_digits, separator, "")
    keys = pc.replace_with_mask(keys, is_mac, mac_digits)
    is_padded = match_cells(keys, r"0[0-9]+|[0-9]+[.,]0+")
    integers = pc.replace_substring_regex(keys.filter(is_padded), r"^0*([0-9]+).*", r"\1")
    return pc.replace_with_mask(keys, is_padded, integers)


def factorise_keys(keys: pa.Array) -> np.ndarray:
    """Return an integer code per key, numbered from 0 in order of first occurrence."""
    return keys.dictionary_encode().indices.to_numpy()


def argsort_natural(ids: pa.Array) -> np.ndarray:
    """Sort `2` before `10` and `m2` before `m10`, and MAC addresses by their value."""
    keys = normalise_ids(ids)
    is_number = match_cells(keys, "[0-9]+") | match_cells(pc.utf8_lower(ids), _MAC_PATTERN)
    padded = pc.replace_substring_regex(keys.filter(~is_number), "[0-9]+", "0" * _PAD_WIDTH + r"\0")
    padded = pc.replace_substring_regex(padded, f"0*([0-9]{{{_PAD_WIDTH}}}([^0-9]|$))", r"\1")
    sort_keys = pc.replace_with_mask(pc.utf8_lpad(keys, _PAD_WIDTH, "0"), ~is_number, padded)
    columns = pa.table({"sort_key": sort_keys, "key": keys, "id": ids})
    order = pc.sort_indices(columns, [(name, "ascending") for name in columns.column_names])
    return order.to_numpy()


def encode_id_columns(columns: list[pa.Array]) -> tuple[pa.Array, list[np.ndarray]]:
    """Return the distinct ids in `columns`, in natural order, and each cell's index into them."""
    encoded = pa.concat_arrays(columns).dictionary_encode()
    order = argsort_natural(encoded.dictionary)
    spellings = encoded.dictionary.take(order)
    mote_index = factorise_keys(normalise_ids(spellings))
    index = mote_index[np.argsort(order)][encoded.indices.to_numpy()]
    stops = np.cumsum([len(column) for column in columns[:-1]])
    return spellings.take(np.unique(mote_index, return_index=True)[1]), np.split(index, stops)


def to_id_array(ids: pa.Array) -> np.ndarray:
    return ids.to_numpy(zero_copy_only=False).astype(str)


def find_first_occurrences(values: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first row with the same value."""
    _, first_row, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first_row[inverse]


def reject_duplicates(table: Table, key: np.ndarray, cause: str) -> None:
    """Raise InputError for a duplicate `key`, appending its first line number to `cause`."""
    first_row = find_first_occurrences(key)
    is_duplicate = first_row != np.arange(len(key))
    table.reject_rows(
        is_duplicate, f"{cause} {table.line_numbers[first_row[is_duplicate.argmax()]]}", "id"
    )
