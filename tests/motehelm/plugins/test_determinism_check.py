"""The determinism check reports each defect before the run directory is created."""

import textwrap
from pathlib import Path

import pytest

import motehelm

IMPORTS = "import random, time\nimport numpy as np\nimport motehelm\n"
ACT = "def act(self, mote): return 0\n"


def run_custom_class(body, base="Learner", preamble=""):
    source = (
        f"{IMPORTS}{preamble}\nclass Custom(motehelm.{base}):\n{textwrap.indent(body, '    ')}\n"
    )
    Path("custom.py").write_text(source)
    motes = {"motes.rounds": 20, "motes.greedy_rounds": 2}
    control = {"control.episodes": 2, "control.eval_episodes": 2, "control.max_actions": 5}
    scenario, settings = {
        "Learner": ("room", motes | {"motes.learner": "custom.py:Custom"}),
        "World": ("room", motes | {"world.kind": "custom.py:Custom"}),
        "Method": ("corridor-1", control | {"control.method": "custom.py:Custom"}),
        "System": ("corridor-1", control | {"control.system": "custom.py:Custom"}),
    }[base]
    return motehelm.run(scenario, set=settings, placement="inline")


def get_error_message(*arguments, **options):
    with pytest.raises(motehelm.InputError) as raised:
        run_custom_class(*arguments, **options)
    assert not Path("runs").exists()
    return str(raised.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (ACT + "def talk(self, mote): mote.send([0.5] * 5000)", "25003 bytes is too long"),
        (ACT + "def talk(self, mote): mote.send({1, 2})", "cannot send a set"),
        (ACT + "def talk(self, mote): mote.send(1, to=9)", "there is no mote 9"),
        (ACT + "def learn(self, mote): mote.send(1)", "can only be called in talk"),
        (ACT + "def start(self, mote): self.steps = iter([])", "Custom.steps cannot be saved"),
        ("def act(self, mote): return 3", "Custom.act returned 3, but an action is"),
        ("def act(self, mote): pass", "Custom.act returned None"),
        ("def act(self, mote): return 1 // 0", "custom.py, line 6"),
        ("def act(self, mote): return random.randrange(3)", "unseeded sample from random;"),
        ("def act(self, mote): return np.random.randint(3)", "unseeded sample from numpy.random"),
        (
            "def act(self, mote): return int(np.random.default_rng().integers(3))",
            "two results for one seed: it uses an unseeded generator",
        ),
        (ACT + "def start(self, mote): self.rng = np.random.default_rng()", "unseeded generator"),
        (ACT + "def start(self, mote): self.rng = random.Random()", "two results for one seed"),
        (ACT + "def learn(self, mote): self.at = time.time_ns()", "reads the clock"),
        (
            ACT + "q = {}\ndef learn(self, mote): self.q[mote.state] = mote.reward",
            "Custom.q is a class attribute that changes",
        ),
        (
            ACT + "q = [0.0, 0.0]\ndef learn(self, mote): self.q[0] += 1",
            "Custom.q is a class attribute that changes",
        ),
        (
            ACT
            + "def start(self, mote): self.q = [[0]] * 2\ndef learn(self, mote): self.q[0][0] += 1",
            "behaves differently after a checkpoint",
        ),
        (
            ACT + "def talk(self, mote): mote.send({'a': 1})\n"
            "def learn(self, mote): mote.inbox[0].value['a'] += 1",
            "a received message cannot be changed",
        ),
        (
            ACT + "def learn(self, mote): self.order = list({f'k{i}' for i in range(30)})",
            "iterate over a set of strings with sorted()",
        ),
        ("pass", "that overrides act"),
    ],
    ids=lambda value: value[-30:],
)
def test_learner_defect_is_reported(body, message):
    assert message in get_error_message(body)


def test_seeded_global_generator_is_rejected():
    body = "def act(self, mote): return int(RNG.random() < 1e-9)"
    assert "from the global RNG" in get_error_message(
        body, preamble="RNG = np.random.default_rng(0)"
    )


def test_state_in_a_global_is_reported():
    body = ACT + "def learn(self, mote): SEEN.append(1); self.count = len(SEEN)"
    assert "keeps state in the global SEEN" in get_error_message(body, preamble="SEEN = []")


def test_iteration_over_a_global_set_of_strings_is_rejected():
    body = ACT + "def learn(self, mote): self.order = list(NAMES)"
    assert "with sorted()" in get_error_message(
        body, preamble="NAMES = set('abcdefghijklmnopqrstuvwxyz')"
    )


def test_hash_order_is_checked_if_the_source_is_unavailable():
    namespace = {"__name__": "__main__", "motehelm": motehelm}
    source = "class Custom(motehelm.Learner):\n    def act(self, m): return hash(str(m.round)) % 3"
    exec(compile(source, "<no source>", "exec"), namespace)
    with pytest.raises(motehelm.InputError, match="string hashes differ"):
        motehelm.run("room", learner=namespace["Custom"], placement="inline")


def test_class_without_sets_or_hashes_starts_no_process(monkeypatch):
    monkeypatch.delattr("subprocess.run")
    assert run_custom_class("def act(self, mote): return 1")["motes"]["greedy_actions"] == [1] * 5


def test_learner_is_checked_inside_the_sink_protocol():
    class Custom(motehelm.Learner):
        counts = {}  # noqa: RUF012

        def act(self, mote):
            self.counts[mote.round] = 1
            return 0

    with pytest.raises(motehelm.InputError, match=r"Custom\.counts is a class attribute"):
        motehelm.run("sensed-corridor", learner=Custom, set={"control": None}, placement="inline")


def test_sorted_sets_seeded_generators_and_global_caches_are_accepted():
    body = """
def start(self, mote):
    self.mote, self.met = mote, set()
    self.rng = np.random.default_rng(int(mote.random() * 2**32))
def act(self, mote): return self.rng.integers(CACHE.setdefault("actions", mote.actions))
def talk(self, mote): mote.send(np.arange(2))
def learn(self, mote):
    self.met |= set(mote.heard)
    self.order, self.last = sorted(self.met), mote.inbox
"""
    assert run_custom_class(body, preamble="CACHE = {}")["motes"]["rounds"] == 20


SYSTEM = "features = ('lines', 'blocks')\nactions = ({'a': 1},)\n"


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        ("World", "def step(self, scene, a): return [0.0] * 5", "must return two lists"),
        (
            "World",
            "def step(self, scene, a): return [0.5] * 5, a",
            "one state for each of the 5 motes",
        ),
        ("World", "def step(self, scene, a): return a, [1.0]", "one finite reward"),
        ("World", "def step(self, scene, a): return a, np.random.rand(5)", "unseeded sample"),
        ("Method", "def act(self, turn): return -1", "Custom.act returned -1"),
        ("Method", "def act(self, turn): return random.randrange(2)", "unseeded sample"),
        (
            "Method",
            "seen = []\ndef act(self, t): return self.seen.append(1) or 0",
            "Custom.seen is",
        ),
        ("System", SYSTEM + "def step(self, action): return [0.5, 1]", "each of lines, blocks"),
        (
            "System",
            SYSTEM + "def step(self, a): return [random.randrange(2), 0]",
            "unseeded sample",
        ),
        ("World", "log = {}\ndef step(self, s, a): self.log[s.round] = 1; return a, a", "log is a"),
        (
            "System",
            SYSTEM + "log = []\ndef step(self, a): self.log.append(1); return 0, 0",
            "log is a",
        ),
        ("System", "def step(self, action): return [1]", "needs features, actions"),
    ],
    ids=lambda value: value[-30:],
)
def test_world_method_or_system_defect_is_reported(base, body, message):
    assert message in get_error_message(body, base)
