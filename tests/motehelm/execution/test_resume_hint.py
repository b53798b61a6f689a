from pathlib import Path

import pytest

from actors.runtime.errors import ClusterError
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.resume_hint import add_resume_hint

OPTIONS = ExecutionOptions(address="head:6379", ports="20000-20100")
HINT = "Finish it with: motehelm resume '/my runs/a' --address head:6379 --ports 20000-20100"


def test_hint_after_an_interrupt_repeats_the_cluster_options():
    with pytest.raises(KeyboardInterrupt) as raised, add_resume_hint(Path("/my runs/a"), OPTIONS):
        raise KeyboardInterrupt
    assert raised.value.__notes__ == [HINT]


def test_cluster_error_and_its_hint_are_one_line():
    with pytest.raises(ClusterError) as raised, add_resume_hint(Path("/my runs/a"), OPTIONS):
        raise ClusterError("the head node stopped responding")
    assert str(raised.value) == f"the head node stopped responding. {HINT}"
