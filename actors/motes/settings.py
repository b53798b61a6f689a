"""The `[motes]` table of a scenario."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError

from motehelm_core.errors import InputError
from motehelm_core.settings import Option, Settings

MAX_MOTES = 10_000_000

_BOLTZMANN_SCHEDULE = {"schedule": "exponential", "explore_from": 0.15, "explore_to": 0.005}
# Epsilon is max(0.1, exp(-round / 2000)).
_EPSILON_GREEDY_SCHEDULE = {
    "schedule": "exponential",
    "explore_from": 1.0,
    "explore_to": 0.1,
    "explore_rounds": 4605,
}
_SCHEDULE_KEYS = set(_EPSILON_GREEDY_SCHEDULE)

# The settings that every learner accepts.
LEARNING_KEYS = (
    "step_size",
    "discount",
    "use_state",
    "exploration",
    *_EPSILON_GREEDY_SCHEDULE,
    "memory_rounds",
)


class MoteSettings(Settings):
    learner: str = Field(
        "dvf",
        description="independent, hysteretic, dvf, distributed-reward, global-reward, optdrl, "
        "max-plus, coverage, robust-coverage, a router (min-hop, etx, q-routing, energy-aware, aloha-q), "
        "or a custom `file.py:Class`.",
    )
    rounds: int = Field(6000, ge=0, le=10**9, description="Rounds of learning; 0 only evaluates.")
    greedy_rounds: int = Field(
        200,
        ge=2,
        le=10**6,
        description="Further rounds with learning and exploration off; the second half is scored.",
    )
    positions: str | None = Field(
        None, description="A positions table or Cooja file, which replaces `layout`."
    )
    layout: Literal["room", "lattice", "random", "irregular-grid"] = Field(
        "room",
        description="Tham and Renaud's room, a square lattice, seeded random positions, or Boyan "
        "and Littman's grid.",
    )
    count: int | None = Field(
        None, ge=1, le=MAX_MOTES, description="Motes in a lattice or a random layout."
    )
    spacing_m: float = Field(
        4.0,
        gt=0,
        le=10_000,
        description="The pitch of a lattice; its square is the area per mote of a random layout.",
    )
    tables: str | None = Field(
        None, description="A run directory whose learned tables initialise the motes."
    )

    step_size: float = Field(0.1, gt=0, le=1, description="α; each learner has its own default.")
    discount: float = Field(0.9, ge=0, lt=1, description="γ; each learner has its own default.")
    use_state: bool = Field(
        True, description="False learns one value per action, ignoring the sensed state."
    )
    exploration: Literal["epsilon-greedy", "boltzmann"] = Field(
        "epsilon-greedy", description="How a mote selects an action from its action values."
    )
    schedule: Literal["exponential", "linear"] = Field(
        "exponential", description="How ε or the temperature decays."
    )
    explore_from: float = Field(1.0, ge=0, description="ε or the temperature in the first round.")
    explore_to: float = Field(0.1, ge=0, description="ε or the temperature after the decay.")
    explore_rounds: int = Field(4605, ge=1, description="The length of the decay in rounds.")

    memory_rounds: int = Field(
        10, ge=1, le=10**9, description="Rounds after which a neighbour's last message expires."
    )
    send: Literal["always", "change", "gain"] = Field(
        "always",
        description="Send in every round, on a change, or when the gain exceeds the frame's energy.",
    )
    send_threshold: float = Field(
        0.05, ge=0, description='With `send = "change"`, the smallest change that is sent.'
    )
    reward_per_j: float = Field(
        1000.0, ge=0, description='With `send = "gain"`, the reward that one joule is worth.'
    )
    silenced: bool = Field(
        False,
        description="A control condition: frames are transmitted, but every value is received as zero.",
    )

    count_self: bool = Field(
        True, description="DVF: whether the neighbourhood mean includes the mote itself."
    )
    weights: Literal["equal", "link-quality"] = Field(
        "equal",
        description="DVF: weight neighbours equally, or by the fraction of rounds with a delivery.",
    )
    step_size_down: float = Field(
        0.01, ge=0, le=1, description="Hysteretic: β, the step size when a value decreases."
    )
    reconsider: float = Field(
        0.4,
        gt=0,
        le=1,
        description="Coverage: the probability that a mote reselects its action in a round, or "
        "under robust-coverage in a window of three.",
    )
    iterations: int = Field(
        2,
        ge=2,
        le=100,
        description="Max-plus: iterations in a round, each costing one frame per mote.",
    )
    beacon_rounds: int = Field(
        512, ge=1, le=10**8, description="Routers: the longest interval between a mote's beacons."
    )
    energy_exponent: float = Field(
        20.0,
        ge=0,
        le=60,
        description="Energy-aware: a relay's cost grows with its mean power to this exponent.",
    )
    watch_state: int | None = Field(
        None, ge=0, lt=2**31, description="Log the Q-values of this state in every tenth round."
    )
    options: dict[str, Option] = Field({}, description="The settings of a custom learner.")

    def apply_defaults(self, defaults: Mapping[str, Any]) -> MoteSettings:
        """Return these settings with a learner's `defaults` for each key that is unset."""
        explicit = self.model_dump(exclude_unset=True)
        fallback = {"exploration": "epsilon-greedy", **defaults}
        exploration = explicit.get("exploration", fallback["exploration"])
        if exploration != fallback["exploration"]:
            fallback = {key: value for key, value in fallback.items() if key not in _SCHEDULE_KEYS}
        schedule = _BOLTZMANN_SCHEDULE if exploration == "boltzmann" else _EPSILON_GREEDY_SCHEDULE
        merged = {"explore_rounds": max(1, self.rounds), **schedule, **fallback, **explicit}
        if self.tables is not None and "explore_from" not in explicit:
            merged["explore_from"] = merged["explore_to"]  # a warm start skips the schedule
        if "explore_to" not in explicit:
            merged["explore_to"] = min(merged["explore_to"], merged["explore_from"])
        if merged["explore_to"] == 0 or merged["explore_from"] == 0:
            if explicit.get("schedule") == "exponential":
                raise InputError('motes.schedule: "exponential" cannot reach 0; use "linear"')
            merged["schedule"] = "linear"
        for key in ("explore_from", "explore_to"):
            if exploration == "epsilon-greedy" and merged[key] > 1:
                raise InputError(
                    f"motes.{key}: ε is a probability and must be at most 1, not {merged[key]}"
                )
        try:
            return MoteSettings(**merged)
        except ValidationError as validation_error:
            error = validation_error.errors()[0]
            raise InputError(f"{error['loc'][0]} = {error['input']!r}: {error['msg']}") from None
