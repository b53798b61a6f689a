"""Environments for third-party algorithms: PettingZoo for the motes, Gymnasium for the corridor."""

try:
    import gymnasium
    import pettingzoo  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"motehelm.envs needs {error.name}; in a clone, install it with: pip install '.[ecosystem]'",
        name=error.name,
    ) from None

import actors  # noqa: F401  (it must key the kernel cache before any kernel is defined)
from motehelm.envs.control import ControlEnv
from motehelm.envs.motes import MoteEnv
from motehelm.envs.vector import MoteVectorEnv

__all__ = ["ControlEnv", "MoteEnv", "MoteVectorEnv", "parallel_env", "vector_env"]

parallel_env = MoteEnv  # PettingZoo's conventional name
vector_env = MoteVectorEnv

gymnasium.register("motehelm/Corridor-v0", "motehelm.envs:ControlEnv")
