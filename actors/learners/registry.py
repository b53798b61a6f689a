"""The built-in learners, by the names that scenarios use."""

from actors.learners.base import ArrayLearner
from actors.learners.coverage import CoverageLearner
from actors.learners.distributed_q import (
    DistributedRewardLearner,
    DistributedValueLearner,
    GlobalRewardLearner,
)
from actors.learners.max_plus import MaxPlusLearner
from actors.learners.optdrl import OptDrlLearner
from actors.learners.q_learning import HystereticLearner, IndependentLearner
from actors.learners.robust_coverage import RobustCoverageLearner
from actors.routers.aloha_q import AlohaQRouter
from actors.routers.distance_vector import EtxRouter, MinHopRouter
from actors.routers.energy_aware import EnergyAwareRouter
from actors.routers.q_routing import QRouter

LEARNER_CLASSES: dict[str, type[ArrayLearner]] = {
    "independent": IndependentLearner,
    "hysteretic": HystereticLearner,
    "dvf": DistributedValueLearner,
    "distributed-reward": DistributedRewardLearner,
    "global-reward": GlobalRewardLearner,
    "optdrl": OptDrlLearner,
    "max-plus": MaxPlusLearner,
    "coverage": CoverageLearner,
    "robust-coverage": RobustCoverageLearner,
}
ROUTER_CLASSES: dict[str, type[ArrayLearner]] = {  # these run only in the traffic world
    "min-hop": MinHopRouter,
    "etx": EtxRouter,
    "q-routing": QRouter,
    "energy-aware": EnergyAwareRouter,
    "aloha-q": AlohaQRouter,
}
BUILT_IN_LEARNERS = LEARNER_CLASSES | ROUTER_CLASSES
