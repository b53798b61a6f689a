"""The `[control]` table of a scenario."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from motehelm_core.settings import Settings

# `Target` rejects a fraction, after it has checked the feature's name.
FeatureValue = Annotated[int | float, Field(ge=0, le=1_000_000_000)]


class Bounds(Settings):
    """The inclusive range of a measure in a target."""

    min: float | None = None
    max: float | None = None

    def contains_values(self, values: Any) -> Any:
        """Whether a number, or each element of an array, is in the range."""
        is_above_min = self.min is None or values >= self.min
        return is_above_min & (self.max is None or values <= self.max)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("the bounds of a measure need min or max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class ControlSettings(Settings):
    """How the supervisor learns to control a system, and how the policy is evaluated."""

    # Runs use a subclass of this name, and a custom method may hold a reference to it.
    __stored_name__ = "ControlSection"

    method: str = Field(
        "sarsa", description="random, static, sarsa, planner, or your own `file.py:Class`."
    )
    objective: Literal["reach", "hold", "reward"] = Field(
        "reach", description="Reach the target once, stay on it, or maximise `reward`."
    )
    target: dict[str, FeatureValue | tuple[FeatureValue, ...] | Bounds] = Field(
        {"lines": 2, "blocks": 1},
        description="The behaviour to reach or hold. A feature takes a value or a list, or is "
        "omitted. A measure takes `{min, max}`.",
    )
    reward: str = Field(
        "reward", description="The measure to maximise, or `-NAME` for one to minimise."
    )
    episodes: int = Field(
        3000, ge=0, le=100_000_000, description="Learning episodes of sarsa and the planner."
    )
    eval_episodes: int = Field(
        300, ge=1, le=10_000_000, description="Episodes that evaluate the learned policy."
    )
    budget_walker_steps: int | None = Field(
        None, ge=1, le=10**15, description="Stop learning after this many walker-steps."
    )
    batch: int = Field(
        32, ge=1, le=4096, description="Concurrent episodes. 1 is the paper's algorithm exactly."
    )
    max_actions: int = Field(
        50, ge=1, le=100_000, description="The action limit of an episode (k)."
    )
    policy: Literal["epsilon-greedy", "boltzmann"] = Field(
        "epsilon-greedy",
        description="How sarsa explores while learning, and under `reach` in evaluation.",
    )
    epsilon: float = Field(
        0.1,
        ge=0,
        le=1,
        description="Probability of a random action under the epsilon-greedy policy.",
    )
    temperature: float = Field(
        0.02, ge=1e-6, le=1e6, description="Temperature of the Boltzmann policy, in reward."
    )
    step_size: float | None = Field(
        None, gt=0, le=1, description="Sarsa's step size. If unset, it decays with the visit count."
    )
    discount: float = Field(0.9, ge=0, le=1, description="Discount factor per action.")
    trace_decay: float = Field(
        0.0, ge=0, le=1, description="The λ of Sarsa(λ). 0 is the paper's one-step Sarsa."
    )
    trials_per_action: int = Field(
        500, ge=1, le=1_000_000, description="One-action trials of each action, for static."
    )
    learn_on: Literal["seen", "truth"] = Field(
        "seen", description="Learn on the observed behaviour, or on the true one."
    )
    forever_episodes: int = Field(
        0, ge=0, le=1_000_000, description="Episodes of control for ever, run after evaluation."
    )
    forever_actions: int = Field(
        200, ge=1, le=10_000_000, description="Actions in each episode of control for ever."
    )
    forever_hold: bool = Field(
        True, description="In control for ever, repeat the last action while on target."
    )

    @property
    def max_episode_actions(self) -> int:
        """The maximum number of actions in an episode of any phase."""
        return max(self.max_actions, self.forever_actions if self.forever_episodes else 0)

    @field_validator("target", mode="before")
    @classmethod
    def _parse_bounds(cls, target: object) -> object:
        """Parse tables here, or their errors would be reported as those of a feature's value."""
        if not isinstance(target, dict):
            return target
        return {
            name: Bounds.model_validate(value) if isinstance(value, dict) else value
            for name, value in target.items()
        }

    @field_validator("target")
    @classmethod
    def _validate_target(cls, target: dict[str, object]) -> dict[str, object]:
        if not target:
            raise ValueError("the target must name at least one feature, as in {blocks = 0}")
        for feature, values in target.items():
            if values == ():
                raise ValueError(f"the target allows no value of {feature}")
        return target
