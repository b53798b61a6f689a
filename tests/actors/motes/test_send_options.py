"""What a user's learner chooses for each frame, and senses about it."""

import operator
import tempfile

import numpy as np
import pytest

import motehelm
from actors.motes.radio_controls import RadioControls
from actors.motes.radio_limits import RadioLimits
from motehelm_core.errors import InputError
from motehelm_core.serialization import restore_attributes, serialize_attributes
from netmodel.mac.contention import LISTEN_CHANNELS
from netmodel.messages import SendOptions

PATH_LOSS = {
    "network.hardware": "telosb",
    "network.model": "shadowing",
    "network.shadowing_db": 0,
    "network.path_loss_db": 55,
}
SLOTTED = {"network.contention": "slotted", "network.slots": 4}


class Silent(motehelm.Learner):
    def act(self, mote):
        return 0


def run_pair(learner, overrides):
    """Run two motes 10 m apart."""
    pair = {"motes.layout": "lattice", "motes.count": 2, "motes.spacing_m": 10}
    if "network.path_loss_db" not in overrides:
        pair["network.range_m"] = 11
    overrides = pair | {"motes.rounds": 6, "motes.greedy_rounds": 2} | overrides
    out = tempfile.mkdtemp(dir=".")
    return motehelm.run("room", set=overrides, learner=learner, placement="inline", out=out)


def get_logs(run, name):
    return [row["value"] for row in run.table("logs").to_pylist() if row["name"] == name]


def build_sender(**options):
    class Sender(Silent):
        def talk(self, mote):
            if mote.id == "2":
                mote.send(0, to="1", **options)

    return Sender


class PowerSweep(Silent):
    def talk(self, mote):
        if mote.id == "2":
            mote.send(0, to="1", power_dbm=-3 * (mote.round % 6))

    def learn(self, mote):
        for result in mote.send_results:
            assert result.to == "1"
            mote.log("acknowledged", result.acknowledged)
            mote.log("attempt_count", result.attempt_count)
        for message in mote.inbox:
            _, _, age = message
            mote.log("rssi_dbm", message.rssi_dbm)
            mote.log("age", age)


@pytest.mark.parametrize("contention", ["none", "csma"])
def test_power_determines_rssi_and_acknowledgement(contention):
    run = run_pair(PowerSweep, PATH_LOSS | {"network.contention": contention, "network.retries": 2})
    assert get_logs(run, "rssi_dbm") == [-85, -88, -91, -94]  # the sensitivity is -95 dBm
    assert get_logs(run, "acknowledged") == [1, 1, 1, 1, 0, 0]
    assert get_logs(run, "attempt_count") == [1, 1, 1, 1, 3, 3]
    assert run.summary["network"]["dropped"]["weak_link"] == 2


def test_delayed_message_keeps_its_rssi():
    run = run_pair(PowerSweep, PATH_LOSS | {"faults": [{"kind": "delay", "rounds": 2}]})
    assert (get_logs(run, "rssi_dbm"), get_logs(run, "age")) == ([-85, -88, -91, -94], [2] * 4)


@pytest.mark.parametrize("contention", ["none", "csma"])
def test_energy_follows_power(contention):
    default_j, reduced_j = (
        run_pair(build_sender(**options), PATH_LOSS | {"network.contention": contention})
        .table("motes")["bytes_j"][1]
        .as_py()
        for options in ({}, {"power_dbm": -10})
    )
    airtime_s = 6 * 18 * 8 / 250_000
    assert [default_j, reduced_j] == pytest.approx([airtime_s * 3 * 17.4e-3, airtime_s * 3 * 11e-3])


def count_acknowledged(mote):
    return sum(result.acknowledged for result in mote.send_results)


def test_unicast_is_acknowledged_only_if_its_result_is_read():
    class Reader(build_sender()):
        def learn(self, mote):
            mote.log("acknowledged", count_acknowledged(mote))

    reading, other = run_pair(Reader, {}), run_pair(build_sender(), {})
    assert sum(get_logs(reading, "acknowledged")) == 6
    assert [run.summary["network"]["frames_sent"] for run in (reading, other)] == [12, 6]


def test_indirect_read_needs_the_class_flag():
    class Indirect(build_sender()):
        def learn(self, mote):
            mote.log("count", len(operator.attrgetter("send_results")(mote)))

    class Declared(Indirect):
        reads_send_results = True

    with pytest.raises(InputError, match="set reads_send_results = True in the class"):
        run_pair(Indirect, {})
    assert sum(get_logs(run_pair(Declared, {}), "count")) == 6


def test_rssi_is_none_on_a_disc():
    class Reader(build_sender()):
        def learn(self, mote):
            for message in mote.inbox:
                mote.log("is_none", message.rssi_dbm is None)

    assert get_logs(run_pair(Reader, {}), "is_none") == [1] * 6


def test_stored_message_and_result_are_restored():
    kept = []

    class Keeper(PowerSweep):
        def learn(self, mote):
            self.items = [*mote.inbox, *mote.send_results]
            if mote.round == 1:
                kept.append(self.items)

    run_pair(Keeper, PATH_LOSS)
    original, restored = Keeper(), Keeper()
    original.items = kept[0] + kept[1]
    restore_attributes([restored], serialize_attributes([original]))
    assert restored.items == original.items
    assert (restored.items[0].rssi_dbm, restored.items[1].acknowledged) == (-88, True)


def test_listen_slots_select_frames_and_save_energy():
    class Listener(Silent):
        def start(self, mote):
            mote.set_listen_slots([1, 2], channel=[1, 0])

        def talk(self, mote):
            if mote.id == "2":
                for slot in range(4):
                    mote.send(slot, slot=slot, channel=mote.round % 2)

        def learn(self, mote):
            for message in mote.inbox:
                mote.log("slot", message.value)

    run = run_pair(Listener, SLOTTED | {"network.channels": 2})
    assert get_logs(run, "slot") == [2, 1] * 3
    assert run.summary["network"]["dropped"]["receiver_asleep"] == 18
    assert run.table("motes")["radio_sleep_s"][0].as_py() == pytest.approx(3 * 3.90625)


def test_mote_reads_the_limits_of_its_radio():
    class Reader(build_sender()):
        def learn(self, mote):
            for value in (mote.slot_count, mote.channel_count, *mote.power_range_dbm):
                mote.log(mote.id, value)

    run = run_pair(Reader, PATH_LOSS | SLOTTED | {"network.tx_power_dbm": {"2": -5}})
    assert [get_logs(run, mote_id)[:4] for mote_id in "12"] == [[4, 1, -25, 0], [4, 1, -25, -5]]


@pytest.mark.parametrize("slots", [[0, -1, 3], np.array([0, -1, 3])])
def test_array_learner_options_are_checked_and_completed(slots):
    sender_index, options = np.array([0, 0, 1]), SendOptions(slot=slots)
    checked = RadioLimits(slot_count=4).check_options(options, sender_index, str)
    np.testing.assert_array_equal(checked, [[np.nan] * 3, [0, -1, 3], [0, 0, 0]])
    with pytest.raises(InputError, match="1: slot is 3, expected an integer from 0 to 2"):
        RadioLimits(slot_count=3).check_options(options, sender_index, str)


def test_array_learner_sets_listen_slots_with_a_mask():
    controls = RadioControls(2, limits=RadioLimits(slot_count=3, channel_count=2))
    controls.set_listen_slots(np.array([[1, 0, 1], [0, 1, 0]], bool), channel=np.array([[0], [1]]))
    assert controls.drain_changes()[LISTEN_CHANNELS].tolist() == [[0, -1, 0], [-1, 1, -1]]


@pytest.mark.parametrize(
    ("options", "overrides", "expected"),
    [
        ({"power_dbm": -5}, {}, 'power_dbm needs network.model = "shadowing"'),
        (
            {"power_dbm": 1},
            PATH_LOSS,
            r"power_dbm is 1, expected -25 .* to 0 \(network.tx_power_dbm",
        ),
        ({"power_dbm": -26}, PATH_LOSS, "power_dbm is -26, expected -25"),
        ({"power_dbm": "low"}, PATH_LOSS, "power_dbm is 'low', expected a number"),
        ({"power_dbm": float("nan")}, PATH_LOSS, "power_dbm is nan, expected a number"),
        (
            {"power_dbm": -5},
            PATH_LOSS | {"network.hops": 2},
            "power_dbm and slot need network.hops = 1",
        ),
        (
            {"slot": 0},
            {"network.contention": "csma"},
            'a slot needs network.contention = "slotted"',
        ),
        ({"slot": 4}, SLOTTED, "slot is 4, expected an integer from 0 to 3, as network.slots = 4"),
        ({"slot": -1}, SLOTTED, "slot is -1, expected an index"),
        ({"slot": 1.5}, SLOTTED, "slot is 1.5, expected an index"),
        ({"channel": 1}, SLOTTED, "channel is 1, expected .* as network.channels = 1"),
    ],
)
def test_impossible_option_is_rejected(options, overrides, expected):
    with pytest.raises(InputError, match=f"mote.send, mote 2, round 0: {expected}"):
        run_pair(build_sender(**options), overrides)


def test_two_messages_in_one_slot_are_rejected():
    class Repeater(Silent):
        def talk(self, mote):
            mote.send(0, slot=2)
            mote.send(1, slot=2)

    with pytest.raises(InputError, match=r"mote 1, round 0: two messages .* slot = 2"):
        run_pair(Repeater, SLOTTED)


@pytest.mark.parametrize(
    ("arguments", "slot_count", "expected"),
    [
        (([0],), 0, 'a slot needs network.contention = "slotted"'),
        (([4],), 4, "slot is 4, expected an integer from 0 to 3"),
        (([0.5],), 4, "slot is 0.5, expected an integer"),
        ((2,), 4, "slots is 2, expected a list"),
        (([0], 1), 4, "channel is 1, expected"),
        (([0], [0, 0]), 4, "channel has 2 entries, but slots has 1"),
    ],
)
def test_impossible_listen_slots_are_rejected(arguments, slot_count, expected):
    with pytest.raises(InputError, match=f"set_listen_slots: {expected}"):
        RadioControls(1, limits=RadioLimits(slot_count)).set_listen_slots(*arguments)


def test_send_results_are_rejected_in_a_flood():
    with pytest.raises(InputError, match=r"reads send results, but with network\.hops = 2"):
        run_pair(PowerSweep, {"network.hops": 2})
