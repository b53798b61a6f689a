"""The recovery loop: after an actor is lost, restore the actors and retry, up to a retry limit."""

from collections.abc import Callable

from actors.runtime.errors import ActorLostError, ClusterError

RETRY_LIMIT = 20  # consecutive actor losses with no progress between them


class RetryBudget:
    """Counts failures since the last progress, and raises ClusterError at `RETRY_LIMIT`."""

    def __init__(self) -> None:
        self._failure_count = 0

    def reset(self) -> None:
        self._failure_count = 0

    def record_failure(self, error: ActorLostError) -> None:
        self._failure_count += 1
        if self._failure_count >= RETRY_LIMIT:
            raise ClusterError(
                f"retry limit reached after {RETRY_LIMIT} recoveries with no progress: {error}"
            )


class RecoveryLoop:
    """Calls `restore` before the first operation and after each ActorLostError.

    One death can raise several times (from a call, a heartbeat and a connection), so `on_recovery`
    is called once for all the errors up to the next successful `restore`.
    """

    def __init__(self, restore: Callable[[], None], on_recovery: Callable[[], None]) -> None:
        self.retry_budget = RetryBudget()
        self._restore = restore
        self._on_recovery = on_recovery
        self._is_restored = False

    def run_operation[T](self, operation: Callable[[], T]) -> T:
        """Call `operation` until it returns."""
        is_recovering = False
        while True:
            try:
                if not self._is_restored:
                    self._restore()
                    self._is_restored, is_recovering = True, False
                return operation()
            except ActorLostError as error:
                self.retry_budget.record_failure(error)
                if not is_recovering:
                    self._on_recovery()
                self._is_restored, is_recovering = False, True
