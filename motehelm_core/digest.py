"""The digest: a hash of a run's history and learned tables, but not of its seed or settings."""

import hashlib
from collections.abc import Iterator, Mapping

import numpy as np

from motehelm_core.jit import jit_in_place
from motehelm_core.rng import derive_key


@jit_in_place
def update_history_hashes(history: np.ndarray, actions: np.ndarray, states: np.ndarray) -> None:
    """Add one round's `actions` and `states` to each mote's entry in `history`."""
    for mote in range(len(history)):
        history[mote] = derive_key(
            history[mote], np.int64(states[mote]) << 8 | np.int64(actions[mote])
        )


def compute_digest(*parts: Mapping[str, np.ndarray | Iterator[np.ndarray]] | bytes | str) -> str:
    """An array can be given as an iterator over blocks of its rows, with the same result."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, str | bytes):
            hasher.update(part.encode() if isinstance(part, str) else part)
            continue
        for name, rows in sorted(part.items()):
            hasher.update(name.encode())
            separator = b""
            for block in [rows] if isinstance(rows, np.ndarray) else rows:
                if block.dtype.kind != "S":
                    hasher.update(block.ravel().view(np.uint8).data)
                elif len(block):  # without the padding, which depends on the other replicas
                    hasher.update(separator + b"\0".join(block.tolist()))
                    separator = b"\0"
    return hasher.hexdigest()[:32]
