"""Which motes a fault selects, and when it is active. Samples are keyed by the fault's name."""

from collections.abc import Sequence

import numpy as np

from actors.faults.settings import FaultSettings, MoteFaultSettings
from motehelm_core.errors import InputError
from motehelm_core.rng import derive_mote_keys, sample_uniforms
from netmodel.topology.layout import Layout


def select_fraction(samples: np.ndarray, fraction: float) -> np.ndarray:
    """A mask of the smallest `fraction` of `samples` along the last axis.

    A larger `fraction` selects a superset.
    """
    return samples.argsort().argsort() < int(fraction * samples.shape[-1] + 0.5)


def find_motes(mote_ids: Sequence[int | str] | None, layout: Layout) -> np.ndarray:
    """A mask of the motes in `mote_ids`. Raises InputError if `layout` lacks one."""
    listed_ids = np.array([str(mote) for mote in mote_ids or ()], str)
    is_listed = np.isin(layout.ids, listed_ids)
    if len(unknown_ids := listed_ids[~np.isin(listed_ids, layout.ids[is_listed])]):
        raise InputError(
            f"there is no mote {unknown_ids[0]}; "
            f"the ids range from {layout.ids[0]} to {layout.ids[-1]}"
        )
    return is_listed


def select_motes(fault: MoteFaultSettings, layout: Layout, seed: int) -> np.ndarray:
    """A mask over one replica's motes. Raises InputError if the fault could have no effect.

    `share = 0` is exempt, because it is the baseline of a sweep over `share`.
    """
    mote_count = len(layout.ids)
    is_excluded = find_motes(fault.exclude, layout)
    is_selected = ~is_excluded
    if fault.motes is not None:
        is_selected &= find_motes(fault.motes, layout)
    elif fault.area_m is not None:
        minimum_m, maximum_m = np.sort(np.reshape(fault.area_m, (2, 2)), axis=0)
        positions_m = layout.positions_m[:, :2]
        is_selected &= ((positions_m >= minimum_m) & (positions_m <= maximum_m)).all(axis=1)
    elif fault.share is not None:
        keys = derive_mote_keys([seed], f"fault/{fault.name}/pick", mote_count)[is_selected]
        is_selected[is_selected.copy()] = select_fraction(sample_uniforms(keys, 0), fault.share)
    if not is_selected.any() and fault.share != 0:
        raise InputError(f"it could never fire: it selects none of the {mote_count} motes")
    if fault.cuts_boundary and (is_selected | is_excluded).all():
        raise InputError(
            f"it could never fire: it selects all {mote_count} motes; "
            "select those on one side of the partition"
        )
    return is_selected


def compute_activity(
    fault: FaultSettings, keys: np.ndarray, time: int | np.ndarray, was_active: np.ndarray
) -> np.ndarray:
    """Where `fault` is active at `time`, given `was_active` at the previous time."""
    is_in_window = (time >= fault.at) & (fault.until is None or time < fault.until)
    if fault.fail_rate is None:
        return np.broadcast_to(is_in_window, was_active.shape)
    samples = sample_uniforms(keys, time)
    stays_active = samples >= (fault.repair_rate or 0.0)
    return is_in_window & np.where(was_active, stays_active, samples < fault.fail_rate)
