import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import motehelm

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from gymnasium.utils.env_checker import check_env  # noqa: E402

from motehelm.envs import ControlEnv  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    "options",
    [{}, {"scenario": "corridor-2", "set": {"faults": [{"kind": "misread"}, {"kind": "shove"}]}}],
)
def test_corridor_passes_the_gymnasium_env_checker(options):
    check_env(gymnasium.make("motehelm/Corridor-v0", **options).unwrapped)


class CyclingPolicy(motehelm.Method):
    def act(self, turn):
        return (turn.episode + 7 * turn.step) % len(self.task.actions)


def test_episodes_match_the_learning_episodes_of_a_run():
    settings = {"control.episodes": 6, "control.eval_episodes": 1, "control.max_actions": 4}
    run = motehelm.run(
        "corridor-1", set=settings | {"control.method": CyclingPolicy}, seed=2, placement="inline"
    )
    env, episodes = ControlEnv(set=settings), set()
    for episode in range(6):
        env.reset(seed=None if episode else 2)
        step, walker_steps, terminated, truncated = 0, 0, False, False
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(
                (episode + 7 * step) % len(env.actions)
            )
            step, walker_steps = step + 1, walker_steps + info["walker_steps"]
        episodes.add((episode, terminated, step, walker_steps, reward))
    names = ["episode", "success", "actions", "walker_steps", "reward"]
    rows = [row for row in run.table("episodes").to_pylist() if row["phase"] == "learning"]
    assert episodes == {tuple(row[name] for name in names) for row in rows}


def record_corridor_progress(seed=None, **options):
    envs = gymnasium.make_vec("motehelm/Corridor-v0", num_envs=4, **options)
    envs.reset(seed=seed)
    return envs.step(np.full(4, 7))[-1]["progress_m"].tolist()


def test_unseeded_corridor_environments_differ_and_seeded_ones_repeat():
    assert len({*record_corridor_progress(), *record_corridor_progress()}) == 8
    seeded_progress = record_corridor_progress(seed=0)
    assert seeded_progress == record_corridor_progress(seed=0)
    assert record_corridor_progress(set={"seed": 0}) == seeded_progress[:1] * 4


def test_clones_of_an_unseeded_environment_differ():
    env = ControlEnv()
    env.reset()
    clones = [copy.deepcopy(env) for _ in range(3)]
    assert len({clone.reset() and clone.step(7)[-1]["progress_m"] for clone in clones}) == 3


def test_step_after_termination_raises():
    env = ControlEnv(set={"control.target": {"lines": list(range(9))}})
    env.reset(seed=0)
    while not env.step(7)[2]:
        pass
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(7)


@pytest.mark.parametrize("scenario", ["corridor-1", EXAMPLES / "opinions.toml"])
def test_rendering_shows_the_step_and_changes_no_result(scenario):
    pytest.importorskip("mesa")
    env = gymnasium.make("motehelm/Corridor-v0", scenario=scenario, render_mode="rgb_array")
    plain_env = pickle.loads(pickle.dumps(ControlEnv(scenario)))
    env.reset(seed=0)
    plain_env.reset(seed=0)
    first_frame = env.render()
    np.testing.assert_equal(env.step(1), plain_env.step(1))
    assert (env.render()[40:] != first_frame[40:]).any()  # below the title


def test_sensed_corridor_gives_the_episode_of_a_run():
    settings = {
        "motes.rounds": 20,
        "sensing.calibration_actions": 32,
        "corridor.max_steps": 600,
        "control.method": CyclingPolicy,
        "control.learn_on": None,
        "control.episodes": 1,
        "control.eval_episodes": 1,
        "control.max_actions": 3,
    }
    run = motehelm.run("sensed-corridor", set=settings, placement="inline")
    episode = run.table("episodes").to_pylist()[0]
    trained_env = pickle.loads(pickle.dumps(ControlEnv("sensed-corridor", set=settings)))
    loaded_env = ControlEnv(run=run.folder, render_mode="rgb_array")
    trained_env.reset(seed=0)
    loaded_env.reset(seed=0)
    walker_steps = 0
    for step in range(episode["actions"]):
        *_, info = result = trained_env.step(7 * step)
        np.testing.assert_equal(loaded_env.step(7 * step), result)
        assert info["energy_j"] > 0
        walker_steps += info["walker_steps"]
    assert (episode["phase"], episode["walker_steps"]) == ("learning", walker_steps)
    assert loaded_env.render().ndim == 3
    check_env(trained_env, skip_render_check=True)


def test_scenario_without_a_control_table_is_rejected():
    with pytest.raises(motehelm.InputError, match=r"no \[control\] table"):
        ControlEnv("room")
    with pytest.raises(motehelm.InputError, match="neither scenario nor set"):
        ControlEnv("corridor-1", run="directory")
