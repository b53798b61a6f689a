"""Fixtures that interrupt a run at a known checkpoint."""

from functools import partial

import pytest

import motehelm
from actors.runtime import driver
from motehelm.storage.checkpoint_store import CheckpointStore


@pytest.fixture
def run_room():
    """A function that runs a short scenario inline."""
    overrides = {"motes.rounds": 12, "motes.greedy_rounds": 2}
    return partial(motehelm.run, "room", set=overrides, placement="inline")


@pytest.fixture
def run_with_callback(run_room):
    """A function that runs into `out`, and calls `callback` after the checkpoint of round 3."""

    def run_scenario(callback, **options):
        save_checkpoint = CheckpointStore.save_checkpoint

        def save_and_call(store, parts):
            save_checkpoint(store, parts := list(parts))
            if parts[0]["clock/shared/round"][0] == 3:
                callback()

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(driver, "TIME_SLICE_S", 0)
            patch.setattr(driver, "MAX_UNSAVED_BYTES", -1)
            patch.setattr(CheckpointStore, "save_checkpoint", save_and_call)
            return run_room(out="out", **options)

    return run_scenario


@pytest.fixture
def create_interrupted_run(run_with_callback):
    """A function that leaves a run in `out`, interrupted after round 3."""

    def raise_interrupt():
        raise KeyboardInterrupt

    def create_run(**options):
        with pytest.raises(KeyboardInterrupt):
            run_with_callback(raise_interrupt, **options)

    return create_run
