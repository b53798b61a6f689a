import numpy as np
import pytest

import motehelm
from actors.learners.base import DecodedInbox, RoundContext
from actors.motes.message_codec import Payloads
from actors.motes.row_table import RowTable
from actors.motes.send_policy import SendPolicy
from actors.motes.settings import MoteSettings

MOTE_MASK = np.ones(1, bool)


@pytest.fixture
def create_policy(group_spec):
    return lambda **settings: SendPolicy(MoteSettings(**settings), group_spec, (float,))


def count_messages(policy, round_index, value, is_active=MOTE_MASK, estimate_gain=None):
    context = RoundContext(round_index, True, is_active)
    return len(policy.build_outbox(context, np.array([[value]]), estimate_gain).sender_index)


def get_send_rounds(policy, values, estimate_gain=None):
    return [
        round_index
        for round_index, value in enumerate(values)
        if count_messages(policy, round_index, value, estimate_gain=estimate_gain)
    ]


def test_small_changes_accumulate_until_threshold(create_policy):
    policy = create_policy(send="change", send_threshold=0.5, memory_rounds=100)
    assert get_send_rounds(policy, [0, 0.2, 0.4, 0.6, 0.8, 0]) == [0, 3, 5]


@pytest.mark.parametrize(("reward_per_j", "expected"), [(1000, [0, 2]), (500, [0, 1]), (2000, [0])])
def test_frame_is_sent_when_total_neighbour_error_exceeds_energy_cost(
    create_policy, reward_per_j, expected
):
    policy = create_policy(send="gain", reward_per_j=reward_per_j, memory_rounds=100)
    assert get_send_rounds(policy, [0, 0.45, 0.55]) == expected


def test_learner_can_supply_gain_estimate(create_policy):
    policy = create_policy(send="gain", memory_rounds=100)
    assert get_send_rounds(policy, [2, 0.5, 90], lambda sent_rows: sent_rows[:, 0]) == [0, 1]


def test_one_lost_keepalive_does_not_expire_the_entry(create_policy, group_spec):
    send_rounds = get_send_rounds(create_policy(send="change"), [7.0] * 30)
    assert send_rounds == [0, 5, 10, 15, 20, 25]
    table, zeros = RowTable(MoteSettings(), group_spec, 1), np.zeros(1, np.int32)
    for round_index in range(30):
        if round_index in send_rounds[::2]:
            table.store_messages(
                round_index, DecodedInbox(zeros, zeros, zeros, Payloads(1, b"\x07"))
            )
        assert table.compute_sums(round_index)[0] == 7


def test_reset_mote_sends_in_its_first_active_round(create_policy):
    policy = create_policy(send="change")
    count_messages(policy, 0, 1.0)
    policy.reset_motes(MOTE_MASK)
    assert count_messages(policy, 1, 1.0, is_active=~MOTE_MASK) == 0
    assert count_messages(policy, 2, 1.0) == 1


@pytest.mark.parametrize("learner_name", ["coverage", "robust-coverage"])
def test_coverage_keeps_its_reward_with_a_fifth_of_the_frames(learner_name):
    overrides = {"motes.count": 30, "motes.rounds": 2000, "world.credit": "nearest"}
    study = motehelm.sweep(
        "building",
        seeds=3,
        vary={"motes.send": ["always", "change", "gain"]},
        set=overrides | {"motes.learner": learner_name},
        metrics=["motes.optimum_share", "network.frames_sent"],
        placement="inline",
    )
    shares, frame_counts = np.reshape([row["mean"] for row in study["comparison"]], (2, 3))
    assert (shares > shares[0] - 0.02).all()
    assert (frame_counts[1:] < frame_counts[0] / 5).all()
