import threading
from unittest.mock import Mock

import pytest

from actors.runtime import head_monitor
from actors.runtime.errors import ClusterError
from actors.runtime.head_monitor import MAX_FAILED_PROBES, call_head_node


def test_blocked_call_is_abandoned_only_after_consecutive_failed_probes(monkeypatch):
    failures = [TimeoutError("timed out")] * MAX_FAILED_PROBES
    probe_results = [*failures[1:], True, *failures]
    probe = Mock(side_effect=probe_results)
    # Another test's Ray may be monitored in this process.
    monkeypatch.setattr(head_monitor, "_active_monitors", [])
    monkeypatch.setattr(
        head_monitor, "probe_head_node", lambda address, _: address != "head:1" or probe()
    )
    monkeypatch.setattr(head_monitor, "PROBE_INTERVAL_S", 0.01)
    release_event = threading.Event()
    with (
        head_monitor.monitor_head_node("head:1"),
        pytest.raises(ClusterError, match="head node head:1 stopped responding"),
    ):
        call_head_node(release_event.wait)
    release_event.set()
    assert probe.call_count == len(probe_results)
    head_monitor.check_head_node()  # a later connection is unaffected


def test_call_returns_the_result_or_raises_the_exception():
    assert call_head_node(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        call_head_node(lambda: 1 / 0)
