"""A snapshot: the result so far, saved in a checkpoint so that it can be read without the job."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from actors.job import Progress
from motehelm_core.arrays import Columns, State

# Every array of a snapshot has this prefix, and is in a part that has no state.
SNAPSHOT_PREFIX = "snapshot/"
SNAPSHOT_HEADER = f"{SNAPSHOT_PREFIX}header"


def encode_snapshot(
    progress: Progress, summary: dict[str, Any], tables: Iterable[tuple[str, Iterable[Columns]]]
) -> Iterator[State]:
    """Yield a part for the header, and one for each block of each table."""
    header = json.dumps({"progress": progress, "summary": summary}).encode()
    yield {SNAPSHOT_HEADER: np.frombuffer(header, "u1")}
    for name, blocks in tables:
        for block in blocks:
            yield {f"{SNAPSHOT_PREFIX}{name}/{column}": array for column, array in block.items()}


def decode_snapshot_header(array: np.ndarray) -> tuple[Progress, dict[str, Any]]:
    header = json.loads(array.tobytes())
    return Progress(*header["progress"]), header["summary"]
