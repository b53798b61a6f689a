import numpy as np

from actors.runtime.job_runner import run_to_completion
from actors.worlds import layouts
from actors.worlds.corridor import sensor_encoding
from actors.worlds.corridor.settings import SensingSettings
from actors.worlds.corridor.world import CrowdWorld, add_sensed_distance
from actors.worlds.settings import WorldSettings
from controller.corridor.settings import CorridorSettings
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario


def sense_crowd(x, y, walked_m, lamps=(0, 0, 0)):
    """A sink, and motes at (3.5, 2.5) and (10.5, 2.5) with a 4 m range. Full speed is 5 m per round."""
    sensing = SensingSettings(range_m=4.0, round_steps=50, lamp_cost=3.0)
    site = layouts.build_corridor_grid(14, 5, 7)
    world = CrowdWorld(WorldSettings(), [site], [0], CorridorSettings(), sensing)
    crowd = {"x": np.array([x]), "y": np.array([y]), "walked_m": np.zeros((1, len(x)))}
    world.crowds = add_sensed_distance(crowd)
    crowd["walked_m"] += walked_m
    readings, measures = world.step(0, np.array(lamps, np.uint8))
    return (
        sensor_encoding.unpack_readings(readings.state).tolist(),
        readings.reward.tolist(),
        measures[0].tolist(),
    )


def test_reading_has_the_walker_count_and_speed_in_each_direction():
    readings, _, _ = sense_crowd([3.0, 4.0, 2.0, 10.0], [2.0] * 4, [5.0, 1.0, 3.0, -0.2])
    assert readings[1:] == [[2, 1, 12, 3], [0, 1, 0, 0]]


def test_sensing_wraps_around_the_corridor_and_the_sink_senses_nothing():
    readings, _, _ = sense_crowd([13.9], [2.5], [5.0])
    assert readings == [[0, 0, 0, 0], [1, 0, 15, 0], [1, 0, 15, 0]]


def test_lamp_reward_is_the_walker_count_minus_the_cost():
    _, reward, measures = sense_crowd([2.0, 3.0, 4.0, 5.0], [2.0] * 4, 0.0, lamps=(0, 1, 1))
    assert reward == [0, 1, -3]
    assert measures == [-2, 4, 2]


def test_motes_learn_to_light_a_jam_but_not_an_empty_area():
    raw_scenario = RawScenario.load("sensed-corridor").apply_overrides(
        {"control": None, "motes.rounds": 600}
    )
    job = ResolvedScenario.from_raw(raw_scenario).build_mote_job([0])
    table = run_to_completion(job)[0].tables["q_tables"]
    prefers_lamp_on = table["q_1"] > table["q_0"]
    jam_state, empty_state = sensor_encoding.compute_lamp_states(
        np.array([[9, 9, 0, 0], [0, 0, 0, 0]])
    )
    assert prefers_lamp_on[table["state"] == jam_state].mean() > 0.6
    assert prefers_lamp_on[table["state"] == empty_state].mean() < 0.2
