"""Chaos testing: kill actors at seeded points of a run."""

import numpy as np

from actors.job import Progress
from motehelm_core.rng import derive_stream_key


class KillSchedule:
    """Each kill is due at a seeded fraction of a phase. All are due once the job has finished."""

    def __init__(self, kill_count: int, seed: int, purpose: str, actor_count: int) -> None:
        generator = np.random.default_rng(derive_stream_key(seed, f"chaos/{purpose}"))
        self._due_fractions = sorted(generator.random(kill_count).tolist())
        self._actor_indices = generator.integers(actor_count, size=kill_count).tolist()

    def pop_due_kill(self, progress: Progress) -> int | None:
        """Return the index of the actor to kill now, or None if no kill is due."""
        fraction = progress.completed_count / max(progress.total_count, 1)
        if self._due_fractions and (progress.is_finished or fraction >= self._due_fractions[0]):
            del self._due_fractions[0]
            return self._actor_indices.pop()
        return None
