"""The installed command's processes: start-up, signals and write failures."""

import json
import resource
import signal
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import motehelm

SHORT_RUN_ARGUMENTS = ["--set", "motes.rounds=200"]
LONG_SCENARIO = {"base": "field", "motes": {"count": 400, "rounds": 14_000}}
LONG_SCENARIO_TOML = 'base = "field"\nmotes = {count = 400, rounds = 14_000}'


def wait_for_file(path, process):
    while not Path(path).exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def list_surviving_processes(processes):
    _, alive = psutil.wait_procs(processes, timeout=5)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(scope="module")
def uninterrupted_run(tmp_path_factory):
    return motehelm.run(
        LONG_SCENARIO, placement="inline", out=tmp_path_factory.mktemp("uninterrupted")
    )


def remove_progress_lines(stderr):
    """A command prints one every 30 s, so their number depends on the machine's speed."""
    return "".join(line for line in stderr.splitlines(keepends=True) if not line.startswith("[0:"))


def test_private_ray_listens_on_loopback_and_leaves_no_process(command):
    Path("controller.py").write_text("raise SystemExit('the shadowing module was imported')")
    overrides = [
        "--set",
        "control.episodes=300",
        "--set",
        "control.eval_episodes=5",
        "--set",
        "motes.rounds=3000",
    ]
    process = command("run", "demo", *overrides, "--json", "--out", "out")
    wait_for_file("out/actors.json", process)
    roles = []
    while len(set(roles)) < 4 or roles.count("mote") < 5:
        assert process.poll() is None
        roles = [actor["role"] for actor in json.loads(Path("out/actors.json").read_text())]
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert not any("dashboard.py" in " ".join(child.cmdline()) for child in descendants)
    addresses = {
        connection.laddr.ip for child in descendants for connection in child.net_connections()
    }
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    stdout, stderr = process.communicate()
    assert (process.returncode, remove_progress_lines(stderr)) == (0, "")
    assert json.loads(stdout) == json.loads(Path("out/summary.json").read_text())
    assert not list_surviving_processes(descendants)


def test_sigint_leaves_no_process_and_resume_finishes_the_run(command, uninterrupted_run):
    Path("long.toml").write_text(LONG_SCENARIO_TOML)
    # A job that a shell put in the background inherits SIG_IGN for SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = command("run", "long.toml", "--out", "out", preexec_fn=restore_sigint)
    wait_for_file("out/checkpoint/motes.npz", process)
    with pytest.raises(motehelm.InputError, match="another command is writing"):
        motehelm.resume("out")
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate()
    assert process.returncode == 1
    assert remove_progress_lines(stderr).startswith("stopped\nFinish it with: motehelm resume")
    assert not list_surviving_processes(descendants)
    assert motehelm.resume("out", placement="inline").digest == uninterrupted_run.digest


@pytest.mark.usefixtures("ray_running")
@pytest.mark.parametrize(
    ("signal_number", "placement"), [(signal.SIGTERM, "inline"), (signal.SIGKILL, "packed")]
)
def test_killed_command_resumes_to_the_same_result(
    command, uninterrupted_run, signal_number, placement
):
    Path("long.toml").write_text(LONG_SCENARIO_TOML)
    process = command("run", "long.toml", "--placement", "inline", "--out", "out")
    wait_for_file("out/checkpoint/motes.npz", process)
    process.send_signal(signal_number)
    assert process.wait() != 0
    Path("long.toml").unlink()
    resumed = motehelm.resume("out", placement=placement)
    assert resumed.digest == uninterrupted_run.digest
    assert all(
        resumed.table(name).equals(uninterrupted_run.table(name))
        for name in uninterrupted_run.tables
    )


def test_write_failure_is_reported_and_the_run_resumes(command):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = [
        "run",
        "field",
        "--set",
        "motes.count=400",
        *SHORT_RUN_ARGUMENTS,
        "--placement",
        "inline",
    ]
    expected_digest = json.loads(command(*arguments, "--json").communicate()[0])["digest"]
    process = command(*arguments, "--out", "out", preexec_fn=limit_file_size)
    _, stderr = process.communicate()
    assert process.returncode == 1
    assert "File too large" in stderr
    assert "Traceback" not in stderr
    assert motehelm.resume("out", placement="inline").digest == expected_digest
