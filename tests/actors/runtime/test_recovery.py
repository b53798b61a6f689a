from unittest.mock import Mock

import pytest

from actors.runtime.errors import ActorError, ActorLostError
from actors.runtime.recovery import RETRY_LIMIT, RecoveryLoop

LOSS = ActorLostError("a mote actor died")


def test_restore_runs_before_the_first_operation_and_after_each_loss():
    restore, on_recovery = Mock(), Mock()
    loop = RecoveryLoop(restore, on_recovery)
    operation = Mock(side_effect=["first", "second", LOSS, LOSS, "third"])
    assert [loop.run_operation(operation) for _ in range(2)] == ["first", "second"]
    assert (restore.call_count, on_recovery.call_count) == (1, 0)
    assert loop.run_operation(operation) == "third"
    assert (restore.call_count, on_recovery.call_count) == (3, 2)


def test_losses_during_restore_belong_to_the_same_recovery():
    on_recovery = Mock()
    loop = RecoveryLoop(Mock(side_effect=[None, LOSS, LOSS, None]), on_recovery)
    assert loop.run_operation(Mock(side_effect=[LOSS, "result"])) == "result"
    assert on_recovery.call_count == 1


def test_retry_limit_raises_actor_error_with_the_last_loss():
    operation = Mock(side_effect=LOSS)
    with pytest.raises(
        ActorError, match=f"retry limit .* {RETRY_LIMIT} recoveries.*mote actor died"
    ):
        RecoveryLoop(Mock(), Mock()).run_operation(operation)
    assert operation.call_count == RETRY_LIMIT


def test_progress_resets_the_retry_budget():
    loop = RecoveryLoop(Mock(), Mock())
    for _ in range(2):
        operation = Mock(side_effect=[*[LOSS] * (RETRY_LIMIT - 1), "result"])
        assert loop.run_operation(operation) == "result"
        loop.retry_budget.reset()


def test_error_in_an_actors_code_is_not_retried():
    operation = Mock(side_effect=[ActorError("ZeroDivisionError"), "result"])
    with pytest.raises(ActorError, match="ZeroDivisionError"):
        RecoveryLoop(Mock(), Mock()).run_operation(operation)
