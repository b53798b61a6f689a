"""Reads an input file as text, and formats errors with its path and line number."""

import gzip
import os
import re
import zlib
from typing import NamedTuple

from motehelm_core.errors import InputError

MAX_BYTES = 2**30
_GZIP_MAGIC = b"\x1f\x8b"
_BINARY_SIGNATURES = {
    rb"SQLite format 3\0": "an SQLite database",
    rb"PK\x03\x04": "an .xlsx or .ods workbook, or another ZIP archive,",
    rb"\xd0\xcf\x11\xe0": "an .xls workbook",
    rb"\x89HDF": "an HDF5 file",
    rb"PAR1\x15": "a Parquet file",
    rb"\x93NUMPY": "a NumPy array file",
    rb"MATLAB [0-9.]+ MAT-file": "a MATLAB file",
    rb"BZh[1-9]1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd": "a file with compression other than gzip",
}

FilePath = str | os.PathLike[str]


class TextFile(NamedTuple):
    path: FilePath
    content: str  # line endings are normalised to LF


def make_file_error(path: FilePath, cause: str, line: int | None = None) -> InputError:
    return InputError(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


def read_text(path: FilePath) -> TextFile:
    data = _read_bytes(path)
    for signature, format_name in _BINARY_SIGNATURES.items():
        if re.match(signature, data):
            raise make_file_error(
                path, f"{format_name} is not read; convert it to CSV with a header"
            )
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return TextFile(path, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise make_file_error(
            path, "this is not UTF-8 text; save it as UTF-8 text or CSV", line
        ) from None


def _read_bytes(path: FilePath) -> bytes:
    size_error = make_file_error(path, f"the file exceeds the limit of {MAX_BYTES:,} bytes of text")
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise size_error
            stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
            data = stream.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise make_file_error(path, f"the gzip data is corrupt ({error})") from None
    except IsADirectoryError:
        raise make_file_error(path, "this is a directory, expected a file") from None
    except OSError as error:
        raise make_file_error(path, f"cannot read the file ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise size_error
    return data
