"""The compiled C functions against the simulator, which loads the same run's tables."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import motehelm
from motehelm.commands.export_policy import CODE_BYTES, STACK_BYTES
from motehelm.firmware import header
from motehelm.storage.parquet import read_columns

Q_LEARNERS = ("independent", "hysteretic", "dvf", "distributed-reward", "global-reward", "optdrl")
UNSEEN_STATE = 2**30  # the room has 25 cells
STATE_TABLE_SOURCE = """
int find_action(uint32_t *key) { return motehelm_find_action(key); }
#ifdef MOTEHELM_STATE_IDS
int select_action(uint32_t *key) { return motehelm_select_action(key); }
#else
int select_action(uint32_t *key) { return motehelm_select_action(*key); }
#endif
"""
MEMORY_SOURCE = "motehelm_memory memory; int get_ram_bytes(void) { return sizeof memory; }\n"
COVERAGE_SOURCE = f"""{MEMORY_SOURCE}
int select_action(uint32_t cells, int action) {{ return motehelm_select_action(cells, action); }}
uint32_t estimate_cells(uint32_t state, uint8_t action, int *actions)
{{ return motehelm_estimate_external_cells(&memory, state, action, actions); }}
"""
MAX_PLUS_SOURCE = f"""{MEMORY_SOURCE}
int select_action(void) {{ return motehelm_select_action(&memory); }}
void update_belief(const float *const *beliefs) {{ motehelm_update_belief(&memory, beliefs); }}
"""


def run_room(settings):
    settings = {"motes.rounds": 600, "motes.greedy_rounds": 2} | settings
    return motehelm.run("room", set=settings, placement="inline")


@pytest.fixture
def export_room(compile_library, build_simulation):
    """A function that returns a run, its export, a library for each mote, and a warm start."""

    def run_and_compile(settings, source, simulation_settings=None):
        run = run_room(settings)
        result = motehelm.export(run.folder, format="c")
        libraries = [compile_library(mote.path, source) for mote in result.motes]
        settings = settings | {"motes.tables": str(run.folder)} | (simulation_settings or {})
        return run, result, libraries, build_simulation("room", settings)

    return run_and_compile


def set_arrays(simulation, arrays):
    simulation.motes.set_state(simulation.motes.get_state() | arrays)


def get_greedy_values(simulation):
    """Return the action that each mote selects greedily, and the values that it selects from."""
    group = simulation.motes
    group.set_round_context(0, False, np.ones(5, bool))
    actions = group.select_actions().tolist()
    return actions, [group._learner.get_decision(group._context, mote).values for mote in range(5)]


def get_neighbours(simulation):
    offsets, senders = simulation.network.neighbours
    return np.split(senders, offsets[1:-1])


@pytest.mark.parametrize("learner", Q_LEARNERS)
def test_q_learner_has_the_greedy_action_in_every_stored_state(learner, export_room, monkeypatch):
    monkeypatch.setattr(header, "PAGE_BYTES", 64)  # so that rows span pages
    run, result, libraries, simulation = export_room({"motes.learner": learner}, STATE_TABLE_SOURCE)
    table, untied_actions = read_columns(run.folder / "q_tables.parquet"), set()
    for index, (mote, library) in enumerate(zip(result.motes, libraries, strict=True)):
        keys = table["state"][table["mote"] == mote.mote]
        keys, selected_actions = keys.reshape(len(keys), -1).astype(np.uint32), []
        for key in keys:
            set_arrays(simulation, {"keys": np.tile(key, (5, 1))})
            actions, values = get_greedy_values(simulation)
            best_actions = np.flatnonzero(values[index] == values[index].max()).tolist()
            selected_actions.append(library.select_action(key.ctypes))
            assert library.find_action(key.ctypes) == selected_actions[-1] == best_actions[0]
            assert actions[index] in best_actions  # the simulator breaks a tie at random
            untied_actions.update(best_actions if len(best_actions) == 1 else [])
        assert (mote.flash_bytes, mote.ram_bytes) == (keys.nbytes + len(keys), 0)
        unseen_key = np.append(keys[0, :-1], np.uint32(UNSEEN_STATE))
        assert library.find_action(unseen_key.ctypes) == -1
        assert library.select_action(unseen_key.ctypes) == np.bincount(selected_actions).argmax()
    assert untied_actions == {0, 1, 2}


@pytest.mark.parametrize("learner", ["dvf", "optdrl"])
def test_stateless_learner_has_one_action_in_all_states(learner, export_room):
    settings = {"motes.learner": learner, "motes.use_state": False}
    _, _, libraries, simulation = export_room(settings, STATE_TABLE_SOURCE)
    expected_actions, _ = get_greedy_values(simulation)
    for key in np.array([[0], [12345]], np.uint32):
        assert [library.select_action(key.ctypes) for library in libraries] == expected_actions


def test_mote_without_stored_states_selects_action_0(compile_library):
    result = motehelm.export(run_room({"motes.rounds": 0}).folder, format="c", motes=1)
    library = compile_library(result.motes[0].path, STATE_TABLE_SOURCE)
    key = np.zeros(1, np.uint32)
    assert (library.find_action(key.ctypes), library.select_action(key.ctypes)) == (-1, 0)


@pytest.mark.parametrize("learner", ["coverage", "robust-coverage"])
def test_coverage_has_the_greedy_action_for_stored_and_unseen_cells(learner, export_room):
    run, result, libraries, simulation = export_room(
        {"motes.learner": learner}, COVERAGE_SOURCE, {"motes.reconsider": 1.0}
    )
    assert [library.get_ram_bytes() for library in libraries] == [m.ram_bytes for m in result.motes]
    initial_actions, _ = get_greedy_values(simulation)
    assert [library.select_action(0, -1) for library in libraries] == initial_actions
    table, selected_actions = read_columns(run.folder / "q_tables.parquet"), set()
    unseen_cells = np.random.default_rng(0).integers(2**25, size=30)
    for cells in np.unique([*table["seen"].flat, *table["lights"].flat, *unseen_cells]).tolist():
        for last_action in range(3):
            estimate = {"view/others": np.full(5, cells), "view/action": np.full(5, last_action)}
            set_arrays(simulation, estimate)
            actions, values = get_greedy_values(simulation)
            for library, action, mote_values in zip(libraries, actions, values, strict=True):
                selected_action = library.select_action(cells, last_action)
                assert mote_values[selected_action] == mote_values[action]
                selected_actions.add(selected_action)
    assert selected_actions == {0, 1, 2}


@pytest.mark.parametrize(("learner", "window_rounds"), [("coverage", 1), ("robust-coverage", 3)])
def test_coverage_estimates_the_simulators_external_cells(learner, window_rounds, export_room):
    """A short run leaves footprints that are too large, which the two learners treat differently."""
    settings = {"motes.learner": learner, "motes.rounds": 12}
    _, _, libraries, simulation = export_room(settings, COVERAGE_SOURCE, {"motes.reconsider": 1e-9})
    for actions in np.random.default_rng(0).integers(3, size=(60, 5), dtype=np.intc):
        set_arrays(simulation, {"view/action": actions})
        for _ in range(window_rounds):
            simulation.run_round(is_learning=False)
        states = simulation.environment.true_observations.state.tolist()
        estimates = [
            library.estimate_cells(state, action, actions[neighbours].ctypes)
            for library, state, action, neighbours in zip(
                libraries, states, actions.tolist(), get_neighbours(simulation), strict=True
            )
        ]
        assert estimates == simulation.motes.get_state()["view/others"].tolist()


def test_max_plus_follows_the_simulators_beliefs_and_actions(export_room):
    settings = {"motes.learner": "max-plus"}
    _, result, libraries, simulation = export_room(settings, MAX_PLUS_SOURCE)
    assert [library.get_ram_bytes() for library in libraries] == [m.ram_bytes for m in result.motes]
    beliefs = [(ctypes.c_float * 3).in_dll(library, "memory") for library in libraries]
    assert [library.select_action() for library in libraries] == [0] * 5
    for _ in range(20):
        simulation.run_round(is_learning=False)
        for _ in range(simulation.exchange_count):
            sent_beliefs = np.array(beliefs)
            for library, neighbours in zip(libraries, get_neighbours(simulation), strict=True):
                pointers = np.array([sent_beliefs[mote].ctypes.data for mote in neighbours])
                library.update_belief(pointers.ctypes)
        expected_beliefs = simulation.motes.get_state()["news"][:, 2:]
        assert np.array(beliefs) == pytest.approx(expected_beliefs, abs=1e-4)
    assert [library.select_action() for library in libraries] == get_greedy_values(simulation)[0]

    libraries[0].update_belief(np.zeros(4, np.uintp).ctypes)  # no neighbour was heard
    node_q = simulation.motes.get_state()["table/q"][0]
    assert libraries[0].select_action() == node_q.argmax()


@pytest.mark.parametrize(
    ("learner", "source"), [("robust-coverage", COVERAGE_SOURCE), ("max-plus", MAX_PLUS_SOURCE)]
)
def test_mote_without_neighbours_compiles(learner, source, compile_library):
    run = run_room({"motes.learner": learner, "network.range_m": 0.5})
    (mote,) = motehelm.export(run.folder, format="c", motes="1").motes
    assert "NEIGHBOUR_COUNT 0\n" in mote.path.read_text()
    assert compile_library(mote.path, source).get_ram_bytes() == mote.ram_bytes


@pytest.mark.skipif(not shutil.which("avr-gcc"), reason="it needs Debian's gcc-avr and avr-libc")
@pytest.mark.parametrize(
    ("learner", "source"),
    [
        ("dvf", STATE_TABLE_SOURCE),
        ("robust-coverage", COVERAGE_SOURCE),
        ("max-plus", MAX_PLUS_SOURCE),
    ],
    ids=["dvf", "robust-coverage", "max-plus"],
)
def test_policy_links_for_the_atmega128_within_the_allowance(
    learner, source, strict_flags, tmp_path
):
    run = run_room({"motes.learner": learner, "motes.rounds": 6000})
    (mote,) = motehelm.export(run.folder, format="c", motes="3").motes
    (tmp_path / "main.c").write_text(source + "int main(void) { return 0; }\n")
    command = ["avr-gcc", "-mmcu=atmega128", "-Os", "-fstack-usage", *strict_flags]
    subprocess.run([*command, "-include", mote.path, "main.c"], check=True)
    sizes = subprocess.check_output(["avr-size", "a.out"], text=True).splitlines()[1].split()
    text_bytes, data_bytes, bss_bytes = map(int, sizes[:3])
    stack_lines = next(tmp_path.glob("*.su")).read_text().splitlines()
    assert mote.flash_bytes < text_bytes < mote.flash_bytes + CODE_BYTES
    assert data_bytes + bss_bytes == mote.ram_bytes
    assert sum(int(line.split("\t")[1]) for line in stack_lines) < STACK_BYTES
