"""Coverage of the intervals that sweeps and runs report. `pytest -s` prints the measured values."""

import itertools

import numpy as np
import pytest
from scipy import stats

from motehelm.results.intervals import compute_wilson_interval
from motehelm.results.statistics import compare_variants

MIN_COVERAGE = 0.93
SWEEP_COUNT = 1500
SUCCESS_RATE = "control.success_rate"
parametrize_seed_count = pytest.mark.parametrize("seed_count", [2, 3, 5, 20])


def compare_samples(baseline, values, metric="x", episode_count=None):
    """The comparison entry of `values`, with its difference from `baseline`."""
    variants = [
        [
            {"seed": seed, metric: value, "control.eval_episodes": episode_count}
            for seed, value in enumerate(sample)
        ]
        for sample in (baseline, values)
    ]
    return compare_variants(variants, [{}, {}], [metric])[1]


def contains_value(entries, field, value):
    low, high = np.array([entry[field] for entry in entries]).T
    return (low <= value) & (value <= high)


def measure_coverages(samples, mean, difference, **options):
    entries = [compare_samples(*pair, **options) for pair in samples.tolist()]
    coverages = [
        contains_value(entries, field, value).mean().item()
        for field, value in (("interval", mean), ("difference_interval", difference))
    ]
    print(f"coverage of the mean and the difference: {np.round(coverages, 3)}")
    return coverages


@parametrize_seed_count
def test_intervals_cover_normal_means_and_paired_differences(seed_count):
    random = np.random.default_rng(seed_count)
    seed_effects = random.normal(10, 3, (SWEEP_COUNT, 1, seed_count))
    samples = seed_effects + random.normal([[0], [2]], 1, (SWEEP_COUNT, 2, seed_count))
    assert all(MIN_COVERAGE <= coverage <= 0.97 for coverage in measure_coverages(samples, 12, 2))


@parametrize_seed_count
@pytest.mark.parametrize(
    ("episode_count", "concentration"),
    [(3, None), (300, None), (300, 10)],
    ids=["few episodes", "equal policies", "policies vary by seed"],
)
def test_intervals_cover_success_rates(seed_count, episode_count, concentration):
    random = np.random.default_rng(seed_count)
    rates = np.broadcast_to([[0.6], [0.8]], (SWEEP_COUNT, 2, seed_count))
    if concentration:
        rates = random.beta(concentration * rates, concentration * (1 - rates))
    samples = random.binomial(episode_count, rates) / episode_count
    options = {"metric": SUCCESS_RATE, "episode_count": episode_count}
    assert min(measure_coverages(samples, 0.8, 0.2, **options)) >= MIN_COVERAGE


@parametrize_seed_count
def test_intervals_cover_boolean_metrics_at_every_probability(seed_count):
    """Exact: each outcome is a count of pairs that increased, decreased and stayed false."""

    def list_partitions(total):
        pairs = itertools.combinations_with_replacement(range(total + 1), 2)
        return np.array([(first, second - first, total - second) for first, second in pairs])

    outcomes = list_partitions(seed_count)
    pair_values = [[False, True, False], [True, False, False]]
    entries = [
        compare_samples(*np.repeat(pair_values, counts, axis=1).tolist()) for counts in outcomes
    ]
    coverages = []
    for increase, decrease, tie in list_partitions(32) / 32:
        weights = stats.multinomial.pmf(outcomes, seed_count, [increase, decrease, tie])
        fields = (("interval", increase), ("difference_interval", increase - decrease))
        coverages.append([weights @ contains_value(entries, *field) for field in fields])
    print(f"minimum coverage: {np.min(coverages, axis=0).round(3)}")
    assert np.min(coverages) >= 0.95


@pytest.mark.parametrize("episode_count", [3, 20, 300])
def test_wilson_interval_covers_the_success_rate_of_one_run(episode_count):
    """Coverage of a discrete count oscillates with the rate, so this is its mean over rates."""
    counts, rates = np.arange(episode_count + 1), np.linspace(0.01, 0.99, 99)[:, None]
    low, high = np.array(
        [compute_wilson_interval(count, episode_count) for count in counts.tolist()]
    ).T
    weights = stats.binom.pmf(counts, episode_count, rates)
    coverages = (weights * ((low <= rates) & (rates <= high))).sum(axis=1)
    print(f"mean coverage {coverages.mean():.3f}, minimum {coverages.min():.3f}")
    assert MIN_COVERAGE <= coverages.mean() <= 0.97


def test_paired_interval_matches_scipy_t_test():
    baseline, values = [1.0, 20.0, 300.0], [2.0, 20.5, 303.0]
    expected = stats.ttest_rel(values, baseline).confidence_interval()
    assert compare_samples(baseline, values)["difference_interval"] == pytest.approx(expected)


def test_success_rate_interval_uses_the_episodes_when_seeds_agree():
    entry = compare_samples([0.8] * 3, [0.8] * 3, SUCCESS_RATE, 100)
    assert entry["interval"] == pytest.approx(stats.binomtest(240, 300).proportion_ci())
    assert entry["difference_interval"] == pytest.approx([-0.064, 0.064], abs=0.001)


@pytest.mark.parametrize("metric", ["x", SUCCESS_RATE])
def test_one_seed_gives_no_interval(metric):
    entry = compare_samples([0.5], [0.7], metric, 100)
    assert entry["interval"] is entry["difference_interval"] is None


def test_equal_values_give_no_zero_width_interval():
    assert compare_samples([1, 2, 3], [6, 6, 6])["interval"] is None
    assert compare_samples([0.1, 0.7, 5.3], [0.2, 0.8, 5.4])["difference_interval"] is None
    assert compare_samples([0, 0], [1e-20, 2e-20])["interval"] is not None
