"""Results do not depend on the unit of reward."""

import pytest

import motehelm
from actors.worlds import layouts
from actors.worlds.lighting.world import LightingWorld
from actors.worlds.settings import WorldSettings

DEFAULT_PRICES = {"gain": 0.1, "low_cost": 0.7, "high_cost": 1.0}


def scale_prices(factor):
    return {name: price * factor for name, price in DEFAULT_PRICES.items()}


def get_optimum(**prices):
    world = LightingWorld(WorldSettings(**prices), [layouts.build_random_layout(30, 4.0, 7)], [0])
    return world.get_reference_rewards(0)["optimum_reward"]


@pytest.mark.parametrize("factor", [3e-7, 1e-13, 1e6])
def test_optimum_is_proportional_to_the_prices(factor):
    assert get_optimum(**scale_prices(factor)) / factor == pytest.approx(get_optimum())


def test_optimum_with_a_prohibitive_cost_or_no_gain():
    low_only_optimum = get_optimum(high_cost=3.0)
    assert low_only_optimum > 0
    assert get_optimum(gain=1e-9, low_cost=7e-9, high_cost=1e6) * 1e8 == pytest.approx(
        low_only_optimum
    )
    assert get_optimum(gain=0.0) == 0


@pytest.mark.parametrize("learner", ["coverage", "optdrl", "independent"])
def test_summary_is_proportional_to_the_prices(learner):
    def run_scaled(factor):
        settings = {f"world.{name}": price for name, price in scale_prices(factor).items()} | {
            "motes.learner": learner,
            "motes.rounds": 300,
            "motes.exploration": "boltzmann",
            "motes.explore_from": 0.5 * factor,
            "motes.explore_to": 0.05 * factor,
        }
        return motehelm.run("room", set=settings, placement="inline")["motes"]

    factor = 2.0**-40  # a power of two changes no floating-point rounding
    expected, actual = run_scaled(1.0), run_scaled(factor)
    for name in ("reward_total", "greedy_reward", "optimum_reward", "all_high_reward"):
        assert actual[name] / factor == pytest.approx(expected[name])
    assert actual["optimal"] == expected["optimal"]
    assert actual["optimum_share"] == pytest.approx(expected["optimum_share"])


@pytest.mark.parametrize(
    ("reward", "optimum", "expected"),
    [(1e-12, 5e-12, True), (1e-12, 6e-12, False), (-1e-12, 0.0, False), (1e12 / 3, 5e12 / 3, True)],
)
def test_custom_world_is_scored_relative_to_its_optimum(reward, optimum, expected):
    class Constant(motehelm.World):
        optimum_reward = optimum

        def step(self, scene, actions):
            return [0] * 5, [reward] * 5

    settings = {"world.kind": Constant, "motes.rounds": 10}
    summary = motehelm.run("room", set=settings, placement="inline")["motes"]
    assert summary["optimal"] is expected
    assert summary["greedy_reward"] / reward == pytest.approx(5)
    assert summary["reward_total"] / reward == pytest.approx(50)
