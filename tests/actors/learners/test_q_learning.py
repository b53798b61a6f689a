"""The papers' Q-learners, through complete rounds."""

import numpy as np
import pytest

import motehelm
from actors.learners.optdrl import OptDrlLearner
from actors.motes.settings import MoteSettings


@pytest.fixture
def create_mote(create_single_mote):
    return lambda learner_name, **settings: create_single_mote(
        learner_name, MoteSettings(step_size=0.5, discount=0.5, **settings)
    )


def run_round(mote, round_index, reward, share, messages_by_link):
    """Return the message that the mote sent, and its Q-value."""
    mote.select_action(round_index)
    message = mote.finish_round(reward, share, messages_by_link)
    return message, mote.group.get_state()["table/q_0"].max()


def test_equation_2_uses_neighbour_values_until_they_expire(create_mote):
    mote = create_mote("dvf", memory_rounds=2)
    # 0.5 × (2 + 0.5 × (0 + 4 + 8) / 3) = 2, then 1 + 0.5 × (2 + 0.5 × (2 + 2 + 8) / 3) = 3
    assert run_round(mote, 0, 2.0, 0.0, {0: 4.0, 1: 8.0}) == (0, 2)
    assert run_round(mote, 1, 2.0, 0.0, {0: 2.0}) == (2, 3)
    # The 8 has expired: 1.5 + 0.5 × (2 + 0.5 × (3 + 2) / 2) = 3.125
    assert run_round(mote, 2, 2.0, 0.0, {}) == (3, 3.125)


def test_link_quality_weights_neighbour_by_delivery_ratio(create_mote):
    mote = create_mote("dvf", weights="link-quality", count_self=False)
    run_round(mote, 0, 0.0, 0.0, {0: 0.0, 1: 0.0})
    run_round(mote, 1, 0.0, 0.0, {0: 0.0})
    _, q = run_round(mote, 2, 0.0, 0.0, {0: 0.0, 1: 8.0})
    quality = 0.95 + 0.05 * (1 - 0.95)
    assert q == pytest.approx(0.25 * 8 * quality / (1 + quality))


def test_distributed_reward_is_neighbourhood_mean(create_mote):
    mote = create_mote("distributed-reward")
    assert run_round(mote, 0, 3.0, 9.0, {0: 6.0, 1: 9.0}) == (3, 0.5 * 6)


def test_global_reward_is_sum_of_shares(create_mote):
    assert run_round(create_mote("global-reward"), 0, 9.0, 1.0, {0: 2.0, 1: 3.0}) == (1, 0.5 * 6)


def test_optdrl_skips_update_when_shares_are_from_different_rounds(create_mote):
    mote = create_mote("optdrl", use_state=False)
    assert run_round(mote, 0, 0.0, 1.0, {0: (5, 2.0), 1: (6, 3.0)}) == ((0, 1), 3)
    assert run_round(mote, 1, 0.0, 100.0, {0: (5, 2.0)})[1] == 3


def test_silenced_mote_receives_zeros(create_mote):
    assert run_round(create_mote("global-reward", silenced=True), 0, 9.0, 1.0, {0: 2.0})[1] == 0.5


@pytest.mark.parametrize("count_self", [True, False])
def test_dvf_with_total_loss_equals_independent_learners(count_self):
    def learn_tables(learner_name, loss):
        overrides = {"motes.learner": learner_name, "network.loss": loss, "motes.rounds": 800}
        if learner_name == "dvf":
            overrides["motes.count_self"] = count_self
        return motehelm.run("room", set=overrides, placement="inline").table("q_tables")

    independent_tables = learn_tables("independent", 0.0)
    assert learn_tables("dvf", 1.0).equals(independent_tables)
    assert not learn_tables("dvf", 0.9).equals(independent_tables)


def test_dvf_and_optdrl_reach_room_optimum_and_independent_learners_mostly_do_not(run_seeds):
    def count_optimal_seeds(learner_name):
        results = run_seeds("room", {"motes.learner": learner_name}, range(10))
        actions = [result.summary["motes"]["greedy_actions"] for result in results]
        return actions.count([0, 2, 2, 2, 2])

    assert count_optimal_seeds("dvf") >= 9
    assert count_optimal_seeds("optdrl") >= 9
    assert count_optimal_seeds("independent") < 5


def test_optdrl_learns_beyond_one_hop_by_flooding(run_seeds):
    full_range = {"motes.learner": "optdrl", "motes.rounds": 1000}
    short_range = full_range | {"network.range_m": 4.5}
    with pytest.raises(motehelm.InputError, match="mote 2 has no link from mote 3"):
        motehelm.run("room", set=short_range, placement="inline")
    (flooded,) = run_seeds("room", short_range | {"network.hops": 2}, [0])
    (direct,) = run_seeds("room", full_range, [0])
    assert flooded.summary["motes"]["reward_total"] == direct.summary["motes"]["reward_total"]
    assert flooded.summary["network"]["bytes_sent"] > 2 * direct.summary["network"]["bytes_sent"]


def test_duty_cycling_learns_same_tables_with_5_percent_of_radio_energy(run_seeds):
    (always_on,) = run_seeds("room", {"motes.rounds": 4000}, [0])
    (cycled,) = run_seeds("room", {"motes.rounds": 4000, "network.wake_s": 0.1}, [0])
    assert np.array_equal(cycled.tables["q_tables"]["q_0"], always_on.tables["q_tables"]["q_0"])
    assert always_on.summary["network"]["energy_j"]["radio"] == pytest.approx(1648, rel=0.001)
    assert cycled.summary["network"]["energy_j"]["radio"] < 0.05 * 1648


GAME_SCENARIO = {
    "motes": {"layout": "lattice", "count": 2, "rounds": 3000, "discount": 0, "use_state": False}
}
ANNEALING = {
    "motes.exploration": "boltzmann",
    "motes.explore_from": 5000,
    "motes.explore_to": 5000 * 0.997**3000,
}
UNIFORM = {"motes.explore_from": 1, "motes.explore_to": 1}


class OptDrlWithoutEquation6(OptDrlLearner):
    def get_action_values(self, rows):
        return rows[:, :-1]


@pytest.fixture
def measure_success_rate(run_seeds):
    """A function that returns the fraction of 100 seeds that end in an optimal joint action."""

    def measure_rate(game, learner, exploration):
        overrides = {"world.kind": game, "motes.learner": learner} | exploration
        results = run_seeds(GAME_SCENARIO, overrides, range(100))
        optima = [[0, 0], [2, 2]] if game == "penalty" else [[0, 0]]
        return np.mean([result.summary["motes"]["greedy_actions"] in optima for result in results])

    return measure_rate


def test_optdrl_learns_maximum_payoff_of_each_action_in_climbing_game(run_seeds):
    overrides = {"world.kind": "climbing", "motes.learner": "optdrl"} | UNIFORM
    (result,) = run_seeds(GAME_SCENARIO, overrides, [0])
    q = np.column_stack([result.tables["q_tables"][f"q_{action}"] for action in range(3)])
    assert q.tolist() == [[11, 7, 5], [11, 7, 6]]


def test_optdrl_and_hysteretic_solve_climbing_game_and_independent_does_not(measure_success_rate):
    assert measure_success_rate("climbing", "optdrl", UNIFORM) == 1
    assert measure_success_rate("climbing", "hysteretic", ANNEALING) > 0.9
    assert measure_success_rate("climbing", "independent", ANNEALING) < 0.4


def test_optdrl_needs_equation_6_to_coordinate_in_penalty_game(measure_success_rate):
    assert measure_success_rate("penalty", "optdrl", UNIFORM) == 1
    assert 0.3 < measure_success_rate("penalty", OptDrlWithoutEquation6, UNIFORM) < 0.7
    assert measure_success_rate("penalty", "independent", ANNEALING) > 0.8


def test_reward_noise_defeats_optdrl_but_not_hysteretic(measure_success_rate):
    game = "stochastic-climbing"
    assert measure_success_rate(game, "optdrl", UNIFORM) == 0
    assert 0 < measure_success_rate(game, "independent", ANNEALING) < 0.5
    assert measure_success_rate(game, "hysteretic", ANNEALING) > 0.5
