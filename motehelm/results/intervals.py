"""Confidence intervals, from SciPy's distributions.

`scipy.stats` is slow to import, so each function imports it on first use.
"""

import math
from functools import cache

import numpy as np

CONFIDENCE = 0.95
INTERVAL_LABEL = f"{CONFIDENCE:.0%} interval"
_TAIL_PROBABILITY = (1 - CONFIDENCE) / 2
_RELATIVE_ROUNDING_ERROR = 1e-13

type Interval = list[float]  # [low, high]


def compute_wilson_interval(success_count: int, trial_count: int) -> Interval:
    """Wilson's interval of a proportion of independent trials."""
    from scipy import stats

    interval = stats.binomtest(success_count, trial_count).proportion_ci(CONFIDENCE, "wilson")
    return [float(bound) for bound in interval]


def compute_exact_interval(rate: float, trial_count: float) -> Interval:
    """Clopper and Pearson's interval of a proportion. `trial_count` may be fractional."""
    from scipy import stats

    successes, failures = rate * trial_count, (1 - rate) * trial_count
    return [
        float(stats.beta.ppf(_TAIL_PROBABILITY, successes, failures + 1)) if rate > 0 else 0.0,
        float(stats.beta.isf(_TAIL_PROBABILITY, successes + 1, failures)) if rate < 1 else 1.0,
    ]


def compute_t_interval(values: np.ndarray, baseline: np.ndarray | float = 0.0) -> Interval | None:
    """Student's interval of the mean of `values - baseline`.

    None if those are all equal: a sample with no spread does not show that other seeds have none.
    """
    differences = values - baseline
    if np.ptp(differences) <= _RELATIVE_ROUNDING_ERROR * np.abs(values).max():
        return None
    mean, radius = float(differences.mean()), _compute_t_radius(differences)
    return [mean - radius, mean + radius]


def compute_t_radii(
    means: np.ndarray, squared_deviations: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The radius of Student's interval for each of several samples. NaN where there is no spread."""
    deviations = np.sqrt(squared_deviations / np.maximum(counts - 1, 1))
    scores = np.array([get_t_score(count - 1) for count in counts.tolist()])
    has_spread = deviations > _RELATIVE_ROUNDING_ERROR * np.abs(means)
    return np.where(has_spread, scores * deviations / np.sqrt(counts), np.nan)


def compute_boolean_difference_interval(values: np.ndarray, baseline: np.ndarray) -> Interval:
    """The exact interval of the share of pairs that increased, minus that of those that decreased."""
    increased, decreased = (
        compute_exact_interval(float(changed.mean()), len(values))
        for changed in (values > baseline, values < baseline)
    )
    return [increased[0] - decreased[1], increased[1] - decreased[0]]


def compute_clustered_rate_interval(rates: np.ndarray, trial_count: int) -> Interval | None:
    """Korn and Graubard's (1998) interval of a rate whose trials are correlated within a seed.

    `rates` has one value for each seed, and `trial_count` is the total over the seeds. The exact
    interval is taken at the effective sample size: the number of independent trials whose normal
    interval is as wide as Student's over `rates`. None for one seed.
    """
    if len(rates) < 2:
        return None
    rate, effective_count = float(rates.mean()), float(trial_count)
    if radius := _compute_t_radius(rates):
        effective_count = min(trial_count, rate * (1 - rate) * (get_z_score() / radius) ** 2)
    return compute_exact_interval(rate, effective_count)


def compute_clustered_difference_interval(
    rates: np.ndarray, trial_count: int, baseline: np.ndarray, baseline_trial_count: int
) -> Interval | None:
    """Student's interval of `rates - baseline`, paired by seed. None for one seed.

    Rates are discrete, so seeds can tie. The interval is therefore at least as wide as Agresti and
    Caffo's (2000) for the pooled trials.
    """
    if len(rates) < 2:
        return None
    variance = 0.0
    for sample, count in ((rates, trial_count), (baseline, baseline_trial_count)):
        adjusted_rate = (float(sample.mean()) * count + 1) / (count + 2)
        variance += adjusted_rate * (1 - adjusted_rate) / (count + 2)
    differences = rates - baseline
    mean = float(differences.mean())
    radius = max(_compute_t_radius(differences), get_z_score() * math.sqrt(variance))
    return [max(-1.0, mean - radius), min(1.0, mean + radius)]


def _compute_t_radius(values: np.ndarray) -> float:
    standard_error = values.std(ddof=1) / math.sqrt(len(values))
    return float(get_t_score(len(values) - 1) * standard_error)


@cache
def get_t_score(degrees_of_freedom: int) -> float:
    from scipy import stats

    return float(stats.t.isf(_TAIL_PROBABILITY, degrees_of_freedom))


@cache
def get_z_score() -> float:
    from scipy import stats

    return float(stats.norm.isf(_TAIL_PROBABILITY))
