"""Create and lock the output directory of a command. An existing result is never overwritten."""

import contextlib
import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from motehelm.storage.manifest import MANIFEST_FILE
from motehelm_core.errors import InputError

DirectoryPath = str | os.PathLike[str]
LOCK_FILE = ".motehelm.lock"
SCENARIO_FILE = "scenario.toml"
_LOCK_TIMEOUT_S = 0.2  # outlasts a call of `is_locked` in another process


def list_variant_files(variant_count: int) -> list[str]:
    """The file names of a sweep's scenarios."""
    return [f"variant-{index}.toml" for index in range(variant_count)]


@contextlib.contextmanager
def create_output_directory(out: DirectoryPath | None, name: str) -> Iterator[Path]:
    """Lock `out`, or a new directory under runs/. After an error, remove it if it is unused."""
    try:
        if out is None:
            directory, is_new = _create_timestamped_directory(name), True
        else:
            directory = Path(out).expanduser().absolute()
            is_new = not directory.is_dir()
            directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create directory {error.filename}: {error.strerror}") from None
    _require_empty(directory)  # before the lock file is added to a directory of the user's
    with lock_directory(directory):
        _require_empty(directory)
        try:
            yield directory
        except BaseException:
            if _is_empty(directory):
                with contextlib.suppress(OSError):
                    (directory / LOCK_FILE).unlink()
                    if is_new:
                        directory.rmdir()
            raise


def _is_empty(directory: Path) -> bool:
    return all(path.name == LOCK_FILE for path in directory.glob("*"))


def _require_empty(directory: Path) -> None:
    if not _is_empty(directory):
        is_resumable = (directory / MANIFEST_FILE).exists()
        advice = f", or finish it with: motehelm resume {directory}" if is_resumable else ""
        raise InputError(
            f"{directory} already exists and is not empty; choose another --out{advice}"
        )


def _create_timestamped_directory(name: str) -> Path:
    """Create runs/NAME-DATE-TIME, with a numeric suffix if that path exists."""
    base_path = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}").absolute()
    for attempt in itertools.count(1):
        directory = base_path.with_name(base_path.name + (f"-{attempt}" if attempt > 1 else ""))
        if not directory.exists():
            with contextlib.suppress(FileExistsError):
                directory.parent.mkdir(exist_ok=True)
                directory.mkdir()
                return directory
            if not directory.parent.is_dir():
                raise NotADirectoryError(0, "a file has that name", str(directory.parent))
    raise AssertionError


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock a file, not the directory: NFS locks only files that are open for writing."""
    lock = filelock.FileLock(directory / LOCK_FILE, timeout=_LOCK_TIMEOUT_S)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"another command is writing {directory}: it holds {directory / LOCK_FILE}"
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_locked(directory: Path) -> bool:
    """Whether a command is writing `directory`. Unlike filelock, this needs no write access."""
    try:
        with (directory / LOCK_FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def has_checkpoint(directory: Path) -> bool:
    patterns = ("*.npz", "*.json", "*.jsonl")
    return any(any((directory / "checkpoint").glob(pattern)) for pattern in patterns)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
