"""SHA-256 checksums of the files that `resume` reads."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from motehelm.storage.atomic_files import write_atomically
from motehelm_core.errors import InputError

CHECKSUM_KEY = "sha256"
_CHECKSUM_LENGTH = 64
_CHUNK_BYTES = 2**20


class DamagedFileError(InputError):
    """A stored file is missing, unreadable or fails its checksum."""

    def __init__(self, location: Path | str, remedy: str) -> None:
        super().__init__(f"{location} is damaged, missing or edited; {remedy}")


def hash_file(path: Path, excluded_trailing_bytes: int = 0) -> str:
    checksum, remaining_bytes = hashlib.sha256(), path.stat().st_size - excluded_trailing_bytes
    with path.open("rb") as file:
        while remaining_bytes > 0 and (chunk := file.read(min(remaining_bytes, _CHUNK_BYTES))):
            checksum.update(chunk)
            remaining_bytes -= len(chunk)
    return checksum.hexdigest()


def verify_files(directory: Path, checksums: Mapping[str, str], remedy: str) -> None:
    """`checksums` maps paths relative to `directory` to their expected SHA-256."""
    for name, expected in checksums.items():
        if not (directory / name).is_file() or hash_file(directory / name) != expected:
            raise DamagedFileError(directory / name, remedy)


def _hash_json(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def encode_record(record: Mapping[str, Any]) -> str:
    """One line of JSON: `record` and its checksum."""
    return json.dumps({**record, CHECKSUM_KEY: _hash_json(record)}) + "\n"


def decode_record(line: bytes, *, require_checksum: bool = True) -> dict[str, Any] | None:
    """The inverse of `encode_record`, or None if `line` is damaged."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not isinstance(record, dict):
        return None
    if CHECKSUM_KEY not in record:
        return None if require_checksum else record
    return record if record.pop(CHECKSUM_KEY) == _hash_json(record) else None


def write_archive(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write a NumPy archive whose ZIP comment is the checksum of all preceding bytes."""
    with write_atomically(path) as temporary_path, temporary_path.open("w+b") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
            archive.comment = bytes(_CHECKSUM_LENGTH)
        file.seek(-_CHECKSUM_LENGTH, os.SEEK_END)
        file.flush()
        file.write(hash_file(temporary_path, _CHECKSUM_LENGTH).encode())


def has_valid_checksum(archive_path: Path) -> bool:
    with archive_path.open("rb") as file:
        file.seek(max(0, archive_path.stat().st_size - _CHECKSUM_LENGTH))
        return file.read() == hash_file(archive_path, _CHECKSUM_LENGTH).encode()


def open_archive(path: Path, remedy: str) -> np.lib.npyio.NpzFile:
    """Verify an archive. Its arrays are read on demand."""
    if not has_valid_checksum(path):
        raise DamagedFileError(path, remedy)
    return np.load(path, allow_pickle=False)
