import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import motehelm
from motehelm.cli.output import print_result
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes

SHORT_RUN = {
    "motes.rounds": 40,
    "motes.greedy_rounds": 2,
    "motes.spacing_m": 5.0,
    "network.range_m": 6.0,
    "sensing.range_m": 3.5,
    "sensing.calibration_actions": 60,
    "control.episodes": 6,
    "control.eval_episodes": 4,
    "control.max_actions": 6,
}
FAULTY_RUN = SHORT_RUN | {
    "motes.learner": "dvf",
    "network.loss": 0.2,
    "faults": [
        {"kind": "delay", "probability": 0.3, "rounds": 2},
        {"kind": "crash", "motes": [3], "at": 35, "until": 44, "keep_tables": False},
        {"kind": "shove", "probability": 0.3},
        {"kind": "disobey", "share": 0.2},
        {"kind": "misread", "probability": 0.2},
    ],
}


class BroadcastingLearner(motehelm.Learner):
    listens_when_greedy = True

    def act(self, mote):
        return int(mote.state > 3)

    def talk(self, mote):
        mote.send(mote.state)


def run_sensed_corridor(overrides, **options):
    return motehelm.run("sensed-corridor", set=overrides, **{"placement": "inline"} | options)


@pytest.fixture(scope="module")
def faulty_run(tmp_path_factory):
    return run_sensed_corridor(FAULTY_RUN, out=tmp_path_factory.mktemp("sensed"))


def test_summary_has_the_estimate_accuracy_and_the_energy_per_success(capsys):
    result = run_sensed_corridor(
        SHORT_RUN | {"control.target": {"blocks": [0, 1]}, "control.eval_episodes": 20}
    )
    control, steps = result["control"], result.table("steps").to_pandas()
    is_correct = (steps.to_lines == steps.true_lines) & (steps.to_blocks == steps.true_blocks)
    assert control["seen_accuracy"] == pytest.approx(is_correct.mean())
    cost_j = steps.energy_j.sum() / control["successes"]
    assert control["measures"]["energy_j"]["per_success"] == pytest.approx(cost_j)
    print_result(result)
    assert "J a success" in capsys.readouterr().out


@pytest.mark.parametrize("learn_on", ["seen", "truth"])
def test_controller_observes_only_the_estimate_in_evaluation(learn_on):
    steps = (
        run_sensed_corridor(SHORT_RUN | {"control.learn_on": learn_on}).table("steps").to_pandas()
    )
    previous_estimates = steps.groupby("episode")[["to_lines", "to_blocks"]].shift(fill_value=-1)
    assert np.array_equal(steps[["from_lines", "from_blocks"]], previous_estimates)
    assert (steps.to_lines != steps.true_lines).any()


def test_total_loss_gives_the_result_of_an_uncontrolled_crowd():
    episodes = {"control.eval_episodes": 20, "control.max_actions": 8}
    lossy_run = run_sensed_corridor(SHORT_RUN | episodes | {"network.loss": 1.0})
    initial_coefficients = {
        "corridor.cm": [0.03],
        "corridor.cs": [0.01],
        "control.method": "random",
    }
    uncontrolled_run = motehelm.run(
        "corridor-1", set=episodes | initial_coefficients, placement="inline"
    )
    assert lossy_run["network"]["delivered"] == 0
    assert lossy_run["control"]["measures"]["walkers_told"]["total"] == 0
    assert lossy_run["control"]["success_rate"] == uncontrolled_run["control"]["success_rate"] > 0
    columns = ["episode", "step", "true_lines", "true_blocks", "progress_m"]
    assert lossy_run.table("steps").select(columns) == uncontrolled_run.table("steps").select(
        columns
    )


def test_sweep_gives_the_digest_of_a_run(faulty_run):
    study = motehelm.sweep("sensed-corridor", set=FAULTY_RUN, seeds=1, placement="inline")
    assert study.table()["digest"].to_pylist() == [faulty_run.digest]


@pytest.mark.parametrize("deleted_stages", [["control"], ["control", "calibration"]])
def test_run_resumes_from_any_stage(faulty_run, tmp_path, deleted_stages):
    directory = shutil.copytree(faulty_run.folder, tmp_path / "interrupted")
    (directory / "summary.json").unlink()
    (directory / "checkpoint" / "control.npz").unlink()
    for stage in deleted_stages:
        (directory / "checkpoint" / f"{stage}.json").unlink()
    assert motehelm.resume(directory, placement="inline").digest == faulty_run.digest


@pytest.mark.usefixtures("ray_running")
def test_digest_is_the_same_on_a_cluster(faulty_run):
    assert (
        run_sensed_corridor(FAULTY_RUN, placement="packed", workers=2).digest == faulty_run.digest
    )


@pytest.mark.usefixtures("ray_running")
def test_episode_replays_with_one_process_per_mote(faulty_run, capsys):
    replayed = motehelm.replay(faulty_run.folder, episode=2)
    assert len({actor["pid"] for actor in replayed["actors"] if actor["role"] == "mote"}) == 4
    print_result(replayed)
    assert "matches its record" in capsys.readouterr().out


def test_replay_rejects_a_modified_record(faulty_run, tmp_path):
    directory = shutil.copytree(faulty_run.folder, tmp_path / "edited")
    steps = pq.read_table(directory / "steps.parquet")
    column_index = steps.column_names.index("to_lines")
    pq.write_table(
        steps.set_column(column_index, "to_lines", [[9] * len(steps)]), directory / "steps.parquet"
    )
    with pytest.raises(motehelm.InputError, match="differs from its record in to_lines"):
        motehelm.replay(directory, placement="inline")


def test_crowd_replays_without_the_custom_learner():
    result = run_sensed_corridor(SHORT_RUN | {"network.loss": 0.4}, learner=BroadcastingLearner)
    episodes = EvaluationEpisodes(result)
    assert len(episodes.replay_episode(0, 50).behaviour) == len(episodes.get_steps(0))
    with pytest.raises(motehelm.InputError, match="never runs your code"):
        motehelm.replay(result.folder, placement="inline")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sensing.round_steps": 30}, "does not divide corridor.window_steps"),
        ({"sensing.sink": 77}, "sensing.sink: there is no mote 77"),
        ({"motes.count": 5}, "motes.spacing_m sets the count"),
        ({"motes.spacing_m": 0.01}, "motes.spacing_m: 0.01 m gives"),
        (
            {
                "motes.layout": "lattice",
                "motes.count": 4,
                "motes.spacing_m": 50,
                "network.range_m": 60,
            },
            "no mote other than the sink",
        ),
        ({"world.kind": "lighting", "sensing.range_m": 1}, "sensing.range_m has no effect"),
        ({"faults": [{"kind": "crash", "at": 5000}]}, "could never fire"),
    ],
)
def test_invalid_input_is_rejected(overrides, message):
    with pytest.raises(motehelm.InputError, match=message):
        run_sensed_corridor(overrides)
