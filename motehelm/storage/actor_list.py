"""`actors.json`: the live actor processes of a run or a sweep."""

import threading
from pathlib import Path
from typing import Any

from motehelm.storage.atomic_files import write_json

ACTOR_LIST_FILE = "actors.json"
_ACTOR_FIELDS = ("role", "pid", "node", "address")


class ActorListFile:
    """Thread-safe, because concurrent stages update it. The file exists only while it has entries."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / ACTOR_LIST_FILE
        self._actors_by_stage: dict[str, list[dict[str, Any]]] = {}
        self._lock = threading.Lock()

    def update_actors(self, stage: str, actors: list[dict[str, Any]]) -> None:
        """Replace the entries of `stage` with `actors`."""
        with self._lock:
            self._actors_by_stage[stage] = [
                {field: actor[field] for field in _ACTOR_FIELDS} for actor in actors
            ]
            if entries := [actor for group in self._actors_by_stage.values() for actor in group]:
                write_json(self._path, entries)
            else:
                self._path.unlink(missing_ok=True)
