"""Reject a network that has no links only because the user did not set a range."""

import numpy as np
from scipy.spatial import cKDTree

from motehelm.scenario.loader import RawScenario
from motehelm.scenario.mote_resolution import RANGE_KEYS
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.errors import InputError
from netmodel.settings import NetworkSettings


def check_connectivity(raw_scenario: RawScenario, resolved: ResolvedScenario) -> None:
    """A range that the user or a Cooja file set is accepted, even if it gives no link."""
    range_m = resolved.scenario.network.range_m
    base_network = raw_scenario.base_settings.get("network", {})
    user_network = raw_scenario.user_settings.get("network", {})
    if (
        resolved.motes is None
        or any(user_network.get(key) is not None for key in RANGE_KEYS)
        or range_m != base_network.get("range_m", NetworkSettings().range_m)
    ):
        return
    job = resolved.build_mote_job([resolved.scenario.seed])
    positions_m = job.sites[0].layout.positions_m
    if job.mote_count == 1 or not job.learner_class.get_exchange_count(job.motes):
        return
    # Consecutive motes are usually neighbours, so a large network rarely needs the k-d tree.
    if np.linalg.norm(np.diff(positions_m, axis=0), axis=1).min() <= range_m:
        return
    nearest_m = cKDTree(positions_m).query(positions_m, k=2)[0][:, 1].min()
    if nearest_m > range_m and job.build_network().count_links() == 0:
        raise InputError(
            f"network.range_m: the default of {range_m:g} m gives no links, because the "
            f"nearest neighbours are {nearest_m:g} m apart; set network.range_m"
        )
