"""Output directories: cleanup after errors, checksums and locking."""

import errno
import fcntl
import os
import random
import traceback
from pathlib import Path

import pyarrow as pa
import pytest

import motehelm
from actors.runtime import driver
from motehelm.execution import batch_executor
from motehelm.storage import parquet
from motehelm.storage.checkpoint_store import CheckpointStore
from motehelm.storage.run_directory import lock_directory
from motehelm_core import custom_classes, errors


def resume_inline(directory="out", **options):
    return motehelm.resume(directory, placement="inline", **options)


@pytest.fixture
def interrupted_run(create_interrupted_run):
    create_interrupted_run()


@pytest.fixture
def finished_run(run_room):
    run_room(out="out")


@pytest.fixture
def run_without_summary(finished_run):
    Path("out/summary.json").unlink()


@pytest.fixture
def sweep_without_summary():
    motehelm.sweep("room", set={"motes.rounds": 12}, seeds=2, placement="inline", out="out")
    Path("out/summary.json").unlink()


def test_damage_during_a_run_deletes_nothing_and_the_remedy_works(run_room, run_with_callback):
    def damage_segment():
        Path("out/notes.txt").write_text("notes")
        Path("out/checkpoint/motes-rows/rounds/notes.arrow").write_text("notes")
        os.truncate(min(Path("out/checkpoint/motes-rows/rounds").iterdir()), 10)

    with pytest.raises(motehelm.InputError, match=r"\d\.arrow is damaged.*delete \S+motes.npz"):
        run_with_callback(damage_segment)
    Path("out/checkpoint/motes.npz").unlink()
    assert resume_inline().table("rounds") == run_room().table("rounds")
    assert len(list(Path("out").rglob("notes.*"))) == 2


@pytest.mark.parametrize("user_files", [[], ["notes.txt"]])
@pytest.mark.parametrize(
    ("function_name", "argument", "options"),
    [
        ("run", "room", {"set": {"motes.positions": "positions.txt"}}),
        ("sweep", "room", {"seeds": 1}),
        ("shrink", "room", {"fails": "motes.greedy_reward < 0", "search": 1}),
        ("reproduce", "room", {"seeds": 1}),
    ],
)
def test_input_error_removes_only_the_commands_files(
    function_name, argument, options, user_files, monkeypatch
):
    def reject_input(*arguments):
        for name in user_files:
            Path("out", name).touch()
        raise motehelm.InputError("rejected")

    Path("positions.txt").write_text("a 0 0\nb 3 0\n")
    monkeypatch.setattr(batch_executor, "run_batch", reject_input)
    monkeypatch.setattr(CheckpointStore, "save_records", reject_input)
    monkeypatch.setattr(driver, "CHECKPOINT_INTERVAL_S", 0)
    with pytest.raises(motehelm.InputError, match="rejected"):
        getattr(motehelm, function_name)(argument, placement="inline", out="out", **options)
    assert [path.name for path in Path("out").glob("[!.]*")] == user_files
    assert Path("out").exists() == bool(user_files)


@pytest.mark.parametrize(
    ("fixture_name", "pattern"),
    [
        ("interrupted_run", "manifest.json"),
        ("interrupted_run", "scenario.toml"),
        ("interrupted_run", "checkpoint/motes.npz"),
        ("interrupted_run", "checkpoint/motes-rows/*/*.arrow"),
        ("run_without_summary", "checkpoint/motes.json"),
        ("run_without_summary", "*.parquet"),
        ("sweep_without_summary", "checkpoint/runs.jsonl"),
        ("finished_run", "summary.json"),
    ],
)
def test_resume_names_the_file_with_a_flipped_bit(fixture_name, pattern, request):
    request.getfixturevalue(fixture_name)
    generator, paths = random.Random(0), sorted(Path("out").glob(pattern))
    for _ in range(25):
        path = generator.choice(paths)
        original = path.read_bytes()
        damaged = bytearray(original)
        damaged[generator.randrange(len(original) - 1)] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        with pytest.raises(motehelm.InputError, match=rf"^\S+{path.name}\b.* is damaged.*$"):
            resume_inline()
        path.write_bytes(original)
    assert resume_inline()["format"] == 2


def test_full_disk_names_the_file_and_the_resume_command(run_room, monkeypatch):
    write_segment = parquet.write_segment

    def write_to_full_device(path, columns):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name(f".{path.name}.unfinished").symlink_to("/dev/full")
        write_segment(path, columns)

    with monkeypatch.context() as patch:
        patch.setattr(parquet, "write_segment", write_to_full_device)
        with pytest.raises(OSError, match=r"No space left on device: \S+\.arrow'") as raised:
            run_room(out="out")
    assert raised.value.__notes__ == [f"Finish it with: motehelm resume {Path('out').absolute()}"]
    assert resume_inline().digest == run_room().digest


def test_library_frames_are_not_attributed_to_the_user(tmp_path):
    with pytest.raises(OSError, match="absent") as raised:
        pa.OSFile(str(tmp_path / "absent"))
    files = [frame.filename for frame in traceback.extract_tb(raised.tb)]
    assert any(file.endswith(".pxi") for file in files)
    assert list(filter(custom_classes.is_user_file, [*files, errors.__file__])) == [__file__]


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_lock_excludes_a_second_writer_without_flock(create_interrupted_run, run_room, monkeypatch):
    def reject_flock(*arguments):
        raise OSError(errno.ENOSYS, "not implemented")

    monkeypatch.setattr(fcntl, "flock", reject_flock)
    create_interrupted_run()
    with lock_directory(Path("out")), pytest.raises(motehelm.InputError, match="another command"):
        resume_inline()
    assert resume_inline().digest == run_room().digest
