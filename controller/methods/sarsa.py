"""Sarsa over global behaviours (Klein, Bourjot and Chevrier, section 5.5), and Sarsa(λ)."""

from collections import defaultdict
from typing import ClassVar

import numpy as np

from controller.methods.base import (
    ControlTask,
    Method,
    MethodContext,
    Transition,
    Turn,
    build_behaviour_columns,
    read_behaviours,
)
from controller.system import Behaviour
from motehelm_core.arrays import Columns
from motehelm_core.key_usage import Condition, KeyUse, declare_keys

Traces = dict[tuple[Behaviour, int], float]  # eligibility traces by behaviour and action

_MIN_TRACE = 1e-3
_STEP_SIZE_EXPONENT = -0.7


def compute_td_error(q_value: float, reward: float, discount: float, next_q_value: float) -> float:
    """Return Sarsa's temporal-difference error, δ = r + γ Q(s', a') − Q(s, a).

    All arguments are scalars. `next_q_value` is 0 if s' is terminal.
    Source: Klein, Bourjot and Chevrier (ESAW 2008), section 5.5.
    """
    return reward + discount * next_q_value - q_value


def update_q_value(q_value: float, step_size: float, trace: float, td_error: float) -> float:
    """Return Q + α z δ for a pair whose eligibility trace is z. One-step Sarsa has z = 1."""
    return q_value + step_size * trace * td_error


def decay_traces(traces: Traces, decay: float) -> Traces:
    """Return `traces` multiplied by `decay` (γλ), without those at or below `_MIN_TRACE`."""
    return {pair: trace * decay for pair, trace in traces.items() if trace * decay > _MIN_TRACE}


def select_epsilon_greedy(values: np.ndarray, epsilon: float, turn: Turn) -> int:
    """Select a uniformly random action with probability `epsilon`, and otherwise a greedy one."""
    return turn.pick(len(values)) if turn.chance[0] < epsilon else turn.best(values)


def select_boltzmann(values: np.ndarray, temperature: float, turn: Turn) -> int:
    """Select each action with a probability proportional to exp(value / `temperature`)."""
    cumulative = np.exp((values - values.max()) / temperature).cumsum()
    return int(cumulative.searchsorted(turn.chance[0] * cumulative[-1], side="right"))


class Sarsa(Method):
    """Tabular Sarsa, with replacing traces for each open episode if `trace_decay` is above 0.

    Under `hold` and `reward` it subtracts the mean reward so far from each reward. Otherwise a
    constant offset would dominate the values, and rank actions by how often they were updated.
    """

    __stored_attributes__: ClassVar = {
        "q_values": "q",
        "visit_counts": "visits",
        "episode_traces": "traces",
    }

    def __init__(self, task: ControlTask) -> None:
        super().__init__(task)
        action_count = len(task.actions)
        self.q_values: dict[Behaviour, np.ndarray] = defaultdict(lambda: np.zeros(action_count))
        self.visit_counts: dict[Behaviour, np.ndarray] = defaultdict(
            lambda: np.zeros(action_count, np.int64)
        )
        self.episode_traces: dict[int, Traces] = {}
        self.reward_sum, self.reward_count = 0.0, 0

    @classmethod
    def declare_keys(cls, context: MethodContext) -> list[KeyUse]:
        settings = context.settings
        is_greedy = Condition(
            settings.policy == "epsilon-greedy", 'control.policy = "epsilon-greedy"'
        )
        is_boltzmann = Condition(settings.policy == "boltzmann", 'control.policy = "boltzmann"')
        discounts = Condition(settings.discount > 0, "control.discount above 0")
        explores = Condition(
            context.is_learning or settings.objective == "reach",
            'control.tables unset or control.objective = "reach"',
        )
        return [
            *context.declare_episode_keys(),
            *declare_keys("control", ["policy"], explores),
            *declare_keys("control", ["epsilon"], is_greedy, explores),
            *declare_keys("control", ["temperature"], is_boltzmann, explores),
            *context.declare_learning_keys(["step_size", "discount"]),
            *context.declare_learning_keys(["trace_decay"], discounts),
        ]

    def act(self, turn: Turn) -> int:
        settings, values = self.task.settings, self.q_values[turn.behaviour]
        if not turn.learning and settings.objective != "reach":
            return turn.best(self._get_evaluation_values(turn.behaviour))
        if settings.policy == "boltzmann":
            return select_boltzmann(values, settings.temperature, turn)
        return select_epsilon_greedy(values, settings.epsilon, turn)

    def _get_evaluation_values(self, behaviour: Behaviour) -> np.ndarray:
        """The values of the actions tried in `behaviour`; if it is new, each action's total visits."""
        if behaviour not in self.visit_counts:
            return sum(self.visit_counts.values(), np.zeros(len(self.task.actions)))
        return np.where(self.visit_counts[behaviour] > 0, self.q_values[behaviour], -np.inf)

    def learn(self, transition: Transition) -> None:
        settings, q_values = self.task.settings, self.q_values
        turn, action, reward, next_behaviour, next_action, is_last, *_ = transition
        if settings.objective != "reach":
            self.reward_sum += reward
            self.reward_count += 1
            reward -= self.reward_sum / self.reward_count
        next_q_value = 0.0 if next_action is None else q_values[next_behaviour].item(next_action)
        q_value = q_values[turn.behaviour].item(action)
        td_error = compute_td_error(q_value, reward, settings.discount, next_q_value)
        self.visit_counts[turn.behaviour][action] += 1
        traces = self.episode_traces.pop(turn.episode, {})
        traces[turn.behaviour, action] = 1.0
        for (behaviour, traced_action), trace in traces.items():
            step_size = (
                settings.step_size
                or self.visit_counts[behaviour].item(traced_action) ** _STEP_SIZE_EXPONENT
            )
            row = q_values[behaviour]
            row[traced_action] = update_q_value(row.item(traced_action), step_size, trace, td_error)
        decay = settings.discount * settings.trace_decay
        if decay and not is_last:
            self.episode_traces[turn.episode] = decay_traces(traces, decay)

    def finish_learning(self) -> None:
        self.episode_traces.clear()

    def export_table(self) -> Columns:
        behaviours, action_count = sorted(self.visit_counts), len(self.task.actions)
        values = [self.q_values[behaviour] for behaviour in behaviours]
        visit_counts = [self.visit_counts[behaviour] for behaviour in behaviours]
        row_behaviours = np.repeat(behaviours, action_count, axis=0)
        return build_behaviour_columns(self.task.features, row_behaviours) | {
            "action": np.tile(np.arange(action_count), len(behaviours)),
            "value": np.array(values, np.float64).ravel(),
            "visits": np.array(visit_counts, np.int64).ravel(),
        }

    def import_table(self, table: Columns) -> None:
        for row, behaviour in enumerate(read_behaviours(self.task.features, table)):
            self.q_values[behaviour][table["action"][row]] = table["value"][row]
            self.visit_counts[behaviour][table["action"][row]] = table["visits"][row]
