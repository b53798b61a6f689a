"""The built-in worlds, by their value of `world.kind`."""

from actors.sensed_corridor.coupled_world import SensedCorridorWorld
from actors.worlds.base import ArrayWorld
from actors.worlds.custom import CustomWorldAdapter
from actors.worlds.lighting.world import LightingWorld
from actors.worlds.matrix_games import ClimbingGame, PenaltyGame, StochasticClimbingGame
from actors.worlds.traffic.world import TrafficWorld

WORLDS: dict[str, type[ArrayWorld]] = {
    "lighting": LightingWorld,
    "corridor": SensedCorridorWorld,
    "climbing": ClimbingGame,
    "stochastic-climbing": StochasticClimbingGame,
    "penalty": PenaltyGame,
    "traffic": TrafficWorld,
}


def get_world_class(kind: str) -> type[ArrayWorld]:
    """The class whose hooks describe `kind`. A custom world's file is not loaded."""
    return WORLDS.get(kind, CustomWorldAdapter)


def get_reference_labels() -> dict[str, str]:
    """The label of each reference reward besides the optimum, by its key in the summary."""
    return {key: label for cls in WORLDS.values() for key, label in cls.reference_labels.items()}
