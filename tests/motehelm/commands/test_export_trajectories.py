"""`export`, and the replay of evaluation episodes that it uses."""

import shutil

import numpy as np
import pytest

import motehelm
from motehelm.commands import export_trajectories
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes

SHORT_CONTROL = {"method": "random", "eval_episodes": 3, "max_actions": 3}


def run_corridor(directory, **scenario):
    return motehelm.run({"control": SHORT_CONTROL} | scenario, placement="inline", out=directory)


@pytest.fixture(scope="module")
def corridor_run(tmp_path_factory):
    return run_corridor(tmp_path_factory.mktemp("corridor"))


def load_with_pedpy(path):
    import pedpy

    trajectories = pedpy.load_trajectory(trajectory_file=path)
    return trajectories, pedpy.compute_individual_speed(traj_data=trajectories, frame_step=1).speed


def test_pedpy_loads_an_export_with_no_speed_spike_at_the_wrap_around(corridor_run):
    trajectories, speeds = load_with_pedpy(motehelm.export(corridor_run.folder, episode=2))

    walker_steps = EvaluationEpisodes(corridor_run).outcomes["walker_steps"][2].as_py()
    assert (trajectories.frame_rate, len(trajectories.data)) == (10, walker_steps + 40)
    assert trajectories.data.id.nunique() > 40, "a walker that wraps around gets a new id"
    assert 0.9 < speeds.max() < 1.001


def test_downsampled_export_has_fewer_frames_and_the_same_speeds(corridor_run, monkeypatch):
    monkeypatch.setattr(export_trajectories, "MAX_REPLAY_POSITIONS", 1)
    trajectories, speeds = load_with_pedpy(motehelm.export(corridor_run.folder))
    assert trajectories.frame_rate < 1
    assert speeds.max() < 1.001


def test_episodes_with_crowd_faults_replay_as_recorded(tmp_path):
    faults = [{"kind": "shove"}, {"kind": "disobey", "share": 0.5}, {"kind": "misread"}]
    episodes = EvaluationEpisodes(run_corridor(tmp_path, faults=faults))
    for episode in range(3):
        steps = episodes.get_steps(episode)
        replay = episodes.replay_episode(episode, frame_interval=50)
        assert replay.behaviour[:, 0].tolist() == steps["true_lines"].to_pylist()
        assert 40 * replay.step[-1] == np.sum(steps["walker_steps"])


def test_export_rejects_a_replay_that_differs_from_the_record(corridor_run, tmp_path):
    directory = shutil.copytree(corridor_run.folder, tmp_path / "edited")
    scenario = directory / "scenario.toml"
    scenario.write_text(scenario.read_text().replace("min_group = 3", "min_group = 39"))
    with pytest.raises(motehelm.InputError, match="differs from its record in true_"):
        motehelm.export(directory, episode=1)
    assert not (directory / "trajectories-1.txt").exists()


@pytest.mark.parametrize("episode", [-1, 3])
def test_export_rejects_an_episode_out_of_range(corridor_run, episode):
    with pytest.raises(motehelm.InputError, match="episodes are 0 to 2"):
        motehelm.export(corridor_run.folder, episode=episode)


def test_export_rejects_a_sweep_and_a_run_without_a_corridor(tmp_path):
    options = {"set": {"motes.rounds": 5}, "placement": "inline"}
    with pytest.raises(motehelm.InputError, match="is not the run of a corridor"):
        motehelm.export(motehelm.run("room", out=tmp_path / "run", **options).folder)
    with pytest.raises(motehelm.InputError, match="is a sweep"):
        motehelm.export(motehelm.sweep("room", seeds=1, out=tmp_path / "sweep", **options).folder)
