"""How `robust-coverage` learns a cell's price and its credited cells, from noisy rewards.

Between two observations under one action, the reward changes by the price times the change in the
number of bright credited cells. A mote fits that model by least squares over all such pairs. Its
own data often leave the price ambiguous, so it adopts the median of the prices that it and its
neighbours have fitted, unless its own data reject that price.
"""

from typing import NamedTuple

import numpy as np

from actors.learners.coverage_model import ALL_CELLS, UNTRIED, LocalModel, ReceivedActions
from actors.learners.q_table import STATE_BITS
from motehelm_core.jit import jit

_MAX_PAIR_COUNT = 2**14  # a mote's sums are halved at this count, so that they fit in int16
_SIGNIFICANT_VARIANCES = 16.0  # a significant change in the squared error, in residual variances
_PRICE_TOLERANCE = 0.1  # the relative error up to which a mote's data accept the median price
_TRIAL_FACTORS = (1.4, 0.7, 2.0, 0.5)  # of the price, tried in turn to leave a local minimum


class NormalEquations(NamedTuple):
    """Sums over pairs of observations, with a row for each mote. A cell's change is -1, 0 or 1."""

    gram: np.ndarray  # int16, by two cells: the product of their changes
    moments: np.ndarray  # by cell: its change times the reward's change
    squared_changes: np.ndarray  # the square of the reward's change
    pair_counts: np.ndarray


class PriceFit(NamedTuple):
    credited: int  # a bit mask of cells
    price: float  # 0 if no change in `credited` implies a positive price
    explained: float  # the reduction in the squared error, relative to a price of 0
    variance: int  # the sum of the squared changes in the number of bright credited cells


@jit
def add_pair(
    equations: NormalEquations, mote: int, old_state: int, new_state: int, reward_change: float
) -> None:
    gram, moments, squared_changes, pair_counts = equations
    for cell in range(STATE_BITS):
        change = (new_state >> cell & 1) - (old_state >> cell & 1)
        if change != 0:
            moments[mote, cell] += change * reward_change
            for other in range(STATE_BITS):
                other_change = (new_state >> other & 1) - (old_state >> other & 1)
                gram[mote, cell, other] += change * other_change
    squared_changes[mote] += reward_change**2
    pair_counts[mote] += 1
    if pair_counts[mote] == _MAX_PAIR_COUNT:
        for cell in range(STATE_BITS):
            moments[mote, cell] /= 2
            for other in range(STATE_BITS):
                gram[mote, cell, other] //= 2
        squared_changes[mote] /= 2
        pair_counts[mote] //= 2


@jit
def record_rewards(
    model: LocalModel,
    equations: NormalEquations,
    motes: np.ndarray,
    actions: np.ndarray,
    states: np.ndarray,
    rewards: np.ndarray,
    step_size: float,
) -> None:
    """Average each reward with the action's last one if the state is equal, or else add the pair."""
    for mote in motes:
        action, new_state = actions[mote], np.int64(states[mote])
        old_state = np.int64(model.last_state[mote, action])
        change = rewards[mote] - model.last_reward[mote, action]
        if old_state == new_state:
            model.last_reward[mote, action] += step_size * change
        else:
            model.last_reward[mote, action] = rewards[mote]
            if old_state != UNTRIED:
                add_pair(equations, mote, old_state, new_state, change)
        model.last_state[mote, action], model.policy[mote] = new_state, action


@jit
def fit_credited_cells(gram: np.ndarray, moments: np.ndarray, price: float, credited: int) -> int:
    """Return a local minimum of the squared error, toggling one or two cells of `credited` a step.

    Cells that usually change together can only be exchanged in one step, hence the pairs.
    """
    signs, costs = np.empty(STATE_BITS), np.empty(STATE_BITS)
    for _ in range(STATE_BITS):
        for cell in range(STATE_BITS):
            predicted = 0
            for other in range(STATE_BITS):
                predicted += gram[cell, other] * (credited >> other & 1)
            signs[cell] = 1 - 2 * (credited >> cell & 1)
            costs[cell] = gram[cell, cell] + 2 * signs[cell] * (predicted - moments[cell] / price)
        # A cost is the change in the squared error, in units of the squared price.
        best_cost, best_cells = -1e-6, 0
        for cell in range(STATE_BITS):
            if gram[cell, cell] == 0:
                continue
            if costs[cell] < best_cost:
                best_cost, best_cells = costs[cell], 1 << cell
            for other in range(cell):
                interaction = 2 * signs[cell] * signs[other] * gram[cell, other]
                if costs[cell] + costs[other] + interaction < best_cost - 1e-6:
                    best_cost = costs[cell] + costs[other] + interaction
                    best_cells = 1 << cell | 1 << other
        if not best_cells:
            break
        credited ^= best_cells
    return credited


@jit
def compute_fit(gram: np.ndarray, moments: np.ndarray, credited: int) -> PriceFit:
    """Fit the price for the cells in `credited`."""
    covariance, variance = 0.0, 0
    for cell in range(STATE_BITS):
        if credited >> cell & 1:
            covariance += moments[cell]
            for other in range(STATE_BITS):
                variance += gram[cell, other] * (credited >> other & 1)
    price = covariance / variance if variance > 0 and covariance > 0 else 0.0
    return PriceFit(credited, price, price * covariance, variance)


@jit
def _compute_median_price(
    received: ReceivedActions, received_prices: np.ndarray, mote: int, local_price: float
) -> float:
    """Return the lower median of the known prices, or 0 if there are none.

    A price that is too low is the cheaper error, because another mote can light the cells.
    """
    start, stop = received.link_offsets[mote], received.link_offsets[mote + 1]
    prices = np.empty(stop - start + 1)
    prices[0], price_count = local_price, int(local_price > 0)
    for link in range(start, stop):
        price = received_prices[link]
        if received.sent_round[link] >= received.oldest_valid_round and 0 < price < np.inf:
            index = price_count  # insertion sort
            while index and prices[index - 1] > price:
                prices[index], index = prices[index - 1], index - 1
            prices[index], price_count = price, price_count + 1
    return prices[(price_count - 1) // 2] if price_count else 0.0


@jit
def _refine_fit(gram: np.ndarray, moments: np.ndarray, price: float, credited: int) -> PriceFit:
    """Take one step of alternating minimisation from `price`, unless that is 0."""
    if price > 0:
        credited = fit_credited_cells(gram, moments, price, credited)
    return compute_fit(gram, moments, credited)


@jit
def fit_reward_model(
    model: LocalModel,
    equations: NormalEquations,
    local_prices: np.ndarray,
    received: ReceivedActions,
    received_prices: np.ndarray,
    motes: np.ndarray,
    fit_index: int,
) -> None:
    """Improve the fit of each of `motes`, and select its price. `fit_index` counts these calls."""
    trial_factor = _TRIAL_FACTORS[fit_index % len(_TRIAL_FACTORS)]
    for mote in motes:
        gram, moments = equations.gram[mote], equations.moments[mote]
        price = local_prices[mote]
        if price == 0:  # restart, because a price that is far too high leaves no cell credited
            price = compute_fit(gram, moments, ALL_CELLS).price
        fit = _refine_fit(gram, moments, price, np.int64(model.credited_cells[mote]))
        residual = max(0.0, equations.squared_changes[mote] - fit.explained)
        margin = _SIGNIFICANT_VARIANCES * residual / max(1, equations.pair_counts[mote])
        margin += 1e-9 * fit.explained  # for rounding errors
        trial = _refine_fit(gram, moments, trial_factor * fit.price, fit.credited)
        if trial.explained > fit.explained + margin:
            fit = trial

        price = fit.price if fit.price > 0 else model.price[mote]
        median = _compute_median_price(received, received_prices, mote, fit.price)
        trial = _refine_fit(gram, moments, median, fit.credited)
        explained_at_median = trial.explained - trial.variance * (median - trial.price) ** 2
        if median > 0 and explained_at_median >= (1 - _PRICE_TOLERANCE**2) * fit.explained - margin:
            fit, price = trial, median
        model.credited_cells[mote], model.price[mote] = fit.credited, price
        local_prices[mote] = fit.price
