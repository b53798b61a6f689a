"""The model that a `coverage` mote learns: the cells that each lamp lights, and a cell's reward.

A cell is one bit of the sensed state. The model assumes that a cell is bright if any mote's action
lights it, and that a reward is one price for each bright cell that is credited to the mote, plus a
constant for its action. All of these parameters are estimated from observations.
"""

from typing import NamedTuple

import numpy as np

from actors.learners.q_table import STATE_BITS
from motehelm_core.bits import count_set_bits
from motehelm_core.jit import jit, jit_inline

ALL_CELLS = 2**STATE_BITS - 1
UNTRIED = 2**STATE_BITS  # larger than any state
UNKNOWN_ACTION = -1


class LocalModel(NamedTuple):
    """A row for each mote. A set of cells is a uint32 bit mask."""

    lit_cells: np.ndarray  # by action: the cells that have not been observed dark under it
    last_state: np.ndarray  # by action: the state that last followed it, or UNTRIED
    last_reward: np.ndarray  # by action: the reward in that state
    credited_cells: np.ndarray  # the cells that count towards the mote's reward
    price: np.ndarray  # the reward for one credited cell
    policy: np.ndarray  # the action in the last round of learning


class SceneEstimate(NamedTuple):
    """Each mote's estimate from the last round in which it was active."""

    action: np.ndarray  # int16, or UNKNOWN_ACTION before the first round
    state: np.ndarray
    external_cells: np.ndarray  # the cells that would be bright without the mote
    unexplained_cells: np.ndarray  # the external cells that no neighbour's message accounts for


class NeighbourModel(NamedTuple):
    """A row for each incoming link."""

    lit_cells: np.ndarray  # as in LocalModel, for the neighbour
    action: np.ndarray  # int16: the neighbour's last known action, or UNKNOWN_ACTION


class ReceivedActions(NamedTuple):
    """The neighbour table, in the form that a kernel takes."""

    link_offsets: np.ndarray  # each mote's first link
    action: np.ndarray  # by link: the last message, which may be any number if it was corrupted
    sent_round: np.ndarray  # by link
    oldest_valid_round: int
    current_round: int


@jit_inline
def compute_action_value(model: LocalModel, mote: int, action: int, external_cells: int) -> float:
    """Return an action's value to the team: its constant, plus the price of every bright cell."""
    credited_count = count_set_bits(model.last_state[mote, action] & model.credited_cells[mote])
    bright_count = count_set_bits(external_cells | model.lit_cells[mote, action])
    return model.last_reward[mote, action] + model.price[mote] * (bright_count - credited_count)


@jit_inline
def update_price(price: float, reward_change: float, flipped_count: int, step_size: float) -> float:
    """Move `price` into the range implied by 1 to `flipped_count` of the cells being credited.

    A `reward_change` of at most half the price is treated as noise.
    """
    magnitude = abs(reward_change)
    if magnitude <= price / 2:
        return price
    return price + step_size * (min(max(price, magnitude / flipped_count), magnitude) - price)


@jit
def update_credited_cells(
    credited: int, old_state: int, new_state: int, cells_gained: float, random_sample: float
) -> int:
    """Toggle the fewest flipped cells in `credited` that explain a gain of `cells_gained` prices."""
    lit, darkened = new_state & ~old_state, old_state & ~new_state
    residual = cells_gained - count_set_bits(lit & credited) + count_set_bits(darkened & credited)
    if residual > 0:
        candidates = lit & ~credited | darkened & credited
    else:
        candidates = lit & credited | darkened & ~credited
    remaining, start_bit = abs(residual), int(random_sample * STATE_BITS)
    for offset in range(STATE_BITS):
        cell = 1 << (start_bit + offset) % STATE_BITS
        if remaining > 0.5 and candidates & cell:
            credited, remaining = credited ^ cell, remaining - 1
    return credited


@jit
def update_reward_model(
    model: LocalModel,
    is_active: np.ndarray,
    actions: np.ndarray,
    states: np.ndarray,
    rewards: np.ndarray,
    random_samples: np.ndarray,
    step_size: float,
) -> None:
    """Compare each reward with the last one for the same action, where only the cells differ."""
    _, last_state, last_reward, credited_cells, price, policy = model
    for mote in np.flatnonzero(is_active):
        action, new_state = actions[mote], np.int64(states[mote])
        old_state, error = np.int64(last_state[mote, action]), 0.0
        if old_state != UNTRIED:
            error = change = rewards[mote] - last_reward[mote, action]
            if old_state != new_state:
                flipped_count = count_set_bits(old_state ^ new_state)
                price[mote] = update_price(price[mote], change, flipped_count, step_size)
                cells_gained = change / price[mote] if price[mote] > 0 else 0.0
                cells = np.int64(credited_cells[mote])
                cells = update_credited_cells(
                    cells, old_state, new_state, cells_gained, random_samples[mote]
                )
                count_change = count_set_bits(new_state & cells) - count_set_bits(old_state & cells)
                error -= price[mote] * count_change
                credited_cells[mote] = cells
        last_state[mote, action], policy[mote] = new_state, action
        last_reward[mote, action] = rewards[mote] - (1 - step_size) * error


@jit
def update_light_model(
    model: LocalModel,
    estimate: SceneEstimate,
    neighbours: NeighbourModel,
    received: ReceivedActions,
    is_active: np.ndarray,
    actions: np.ndarray,
    states: np.ndarray,
    is_learning: bool,
) -> None:
    """Estimate the cells that other motes light: sensed outside a mote's lamp, inferred inside it.

    A dark cell is lit by no current action. A cell that becomes bright without explanation is
    attributed to the motes that have just changed action, which corrects what was learned from a
    false message or reading.
    """
    local_cells, (neighbour_cells, known_actions) = model.lit_cells, neighbours
    action_count = local_cells.shape[1]
    for mote in np.flatnonzero(is_active):
        action, state = actions[mote], states[mote]
        links = range(received.link_offsets[mote], received.link_offsets[mote + 1])
        explained = np.uint32(0)
        for link in links:
            is_valid = received.sent_round[link] >= received.oldest_valid_round
            if is_valid and 0 <= received.action[link] < action_count:
                neighbour_action = int(received.action[link])
                if is_learning and received.sent_round[link] == received.current_round:
                    neighbour_cells[link, neighbour_action] &= state
                if neighbour_cells[link, neighbour_action] & ~state == 0:  # otherwise it is stale
                    explained |= neighbour_cells[link, neighbour_action]
        if is_learning:
            local_cells[mote, action] &= state
            unexpected = state & ~(estimate.state[mote] | explained | local_cells[mote, action])
            if action != estimate.action[mote]:
                local_cells[mote, action] |= unexpected
            for link in links:
                is_current = received.sent_round[link] == received.current_round
                if is_current and 0 <= received.action[link] < action_count:
                    neighbour_action = int(received.action[link])
                    if neighbour_action != known_actions[link]:
                        neighbour_cells[link, neighbour_action] |= unexpected
                        known_actions[link] = neighbour_action
        occluded = local_cells[mote, action]
        unexplained = (estimate.unexplained_cells[mote] & occluded | state & ~occluded) & ~explained
        estimate.unexplained_cells[mote] = unexplained
        estimate.external_cells[mote] = unexplained | explained
        estimate.action[mote], estimate.state[mote] = action, state
