"""The environments, compared with a built-in learner's run and with one of PettingZoo's own."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pettingzoo

from benchmarks.measurement import Measurement, measure_medians, run_scenario
from motehelm.envs import parallel_env, vector_env

VECTOR_MOTE_ROUNDS = 20_000_000
DICTIONARY_AGENT_STEPS = 50_000
UNIT = "mote-rounds/s"
_ACTION_BATCH_COUNT = 8  # sampled beforehand, so that the policy is not timed


def measure_step_rate(step: Callable[[Any], Any], batches: list[Any], step_count: int) -> float:
    step(batches[0])  # loads the kernels
    start_time = time.perf_counter()
    for index in range(step_count):
        step(batches[index % len(batches)])
    return step_count / (time.perf_counter() - start_time)


def measure_vector_rate(network_count: int, mote_count: int, mote_rounds: int) -> float:
    """Every mote broadcasts one value in every round, as under `dvf`."""
    step_count = mote_rounds // (network_count * mote_count)
    overrides = {"motes.count": mote_count, "motes.rounds": step_count + 1}
    envs = vector_env("field", num_envs=network_count, set=overrides, message_size=1)
    envs.reset(seed=0)
    batches = [envs.action_space.sample() for _ in range(_ACTION_BATCH_COUNT)]
    for batch in batches:
        batch["transmit"][:] = 1
    return network_count * mote_count * measure_step_rate(envs.step, batches, step_count)


def measure_run_rate(mote_count: int, mote_rounds: int) -> float:
    overrides = {
        "motes.count": mote_count,
        "motes.rounds": mote_rounds // mote_count,
        "motes.greedy_rounds": 2,
    }
    return run_scenario("field", overrides, placement="inline")["motes"]["mote_rounds_per_s"]


def measure_dictionary_rate(create_env: Callable[[int], Any], agent_steps: int) -> float:
    """`create_env` takes the length of an episode."""
    env = create_env(agent_steps)
    env.reset(seed=0)
    batches = [
        {agent: env.action_space(agent).sample() for agent in env.agents}
        for _ in range(_ACTION_BATCH_COUNT)
    ]
    return len(env.agents) * measure_step_rate(env.step, batches, agent_steps // len(env.agents))


def _create_peer_env(step_count: int) -> Any:
    return pettingzoo.make("parallel", "classic/rps-v2", max_cycles=step_count)


def _create_mote_env(scenario: str, overrides: dict[str, Any], step_count: int) -> Any:
    return parallel_env(scenario, set=overrides | {"motes.rounds": step_count}, message_size=1)


def benchmark_environments(
    mote_rounds: int = VECTOR_MOTE_ROUNDS, agent_steps: int = DICTIONARY_AGENT_STEPS
) -> Iterator[Measurement]:
    shapes = [(1, 10_000), (100, 100)]
    run_rate, *vector_rates = measure_medians(
        partial(measure_run_rate, 10_000, mote_rounds),
        *(partial(measure_vector_rate, *shape, mote_rounds) for shape in shapes),
    )
    for (network_count, mote_count), rate in zip(shapes, vector_rates, strict=True):
        workload = f"`vector_env`, {network_count} × {mote_count:,} motes, radio on"
        yield Measurement(workload, UNIT, rate, "`dvf` on 10,000 motes", run_rate, "0.5×")
    factories = {
        "the room": partial(_create_mote_env, "room", {}),
        "100 motes": partial(_create_mote_env, "field", {"motes.count": 100}),
    }
    peer_rate, *rates = measure_medians(
        *(
            partial(measure_dictionary_rate, factory, agent_steps)
            for factory in (_create_peer_env, *factories.values())
        )
    )
    for name, rate in zip(factories, rates, strict=True):
        workload = f"`parallel_env`, {name}, radio on"
        yield Measurement(workload, UNIT, rate, "PettingZoo's rock-paper-scissors", peer_rate)
