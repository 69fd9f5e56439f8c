"""The bounds of the statistical tests, against exact sums and made-up results."""

import math
import random
from fractions import Fraction

import pytest
from chance import LONGEST_STALL, RISK, hits_beside, rounding_error, sampled, share_among


def assert_is_tightest(low, high, probabilities):
    assert sum(probabilities[:low]) <= RISK / 2 < sum(probabilities[: low + 1])
    assert sum(probabilities[high + 1 :]) <= RISK / 2 < sum(probabilities[high:])


@pytest.mark.parametrize("share, n", [("0.5", 30), ("0.1", 400), ("0.995", 300)])
def test_a_share_has_the_tails_of_the_binomial_distribution(share, n):
    p = Fraction(share)
    exact = [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]
    bound = share_among(float(p), n)
    assert_is_tightest(math.ceil(bound.low * n), math.floor(bound.high * n), exact)


@pytest.mark.parametrize("hits, ours, theirs", [(7, 400, 410), (120, 300, 500), (690, 350, 350)])
def test_two_samplers_have_the_tails_of_the_hypergeometric_distribution(hits, ours, theirs):
    ways = [math.comb(ours, k) * math.comb(theirs, hits - k) for k in range(hits + 1)]
    bound = hits_beside(hits, ours, theirs)
    assert_is_tightest(bound.low, bound.high, [Fraction(each, sum(ways)) for each in ways])


@pytest.mark.parametrize("roundings", [1, 10, 100, 1000])
def test_roundings_stay_within_their_bound_where_each_is_half_a_sample(roundings):
    most = math.floor(roundings / 2 + rounding_error(roundings))
    beyond = sum(math.comb(roundings, ups) for ups in range(most + 1, roundings + 1))
    assert Fraction(beyond, 2**roundings) <= RISK / 2


class MadeUpResult:
    def __init__(self, samples, unsampled=0):
        self.metrics = {
            "Collector Type": "perf_event",
            "Sampling Interval": 0.001,
            "Sample Count": samples,
            "Not Sampled Time": unsampled,
            "CPU Time": samples / 1000 + unsampled,
        }

    def summary(self):
        return self.metrics

    def rows(self, *_):
        return ["one CPU"]


def test_a_simulated_timer_is_within_its_bound_and_3_percent_more_is_not():
    seeded = random.Random(1)
    bound = sampled(MadeUpResult(2000), 0.5055, stretches=10)
    for _ in range(1000):
        begins = [seeded.random() for _ in range(10)]
        assert sum(math.floor(begin + 50.55) for begin in begins) / 1000 == bound
    assert 0.5055 * 1.03 != bound != 0.5055 * 0.97


def test_time_that_was_not_sampled_excuses_no_more_than_a_stall():
    assert 0.95 == sampled(MadeUpResult(950, unsampled=0.05), 1) != 1.05
    assert 0.95 != sampled(MadeUpResult(950, unsampled=0.05), 1, unseen=0.05)
    assert 1 - 2 * LONGEST_STALL != sampled(MadeUpResult(500, unsampled=0.5), 1)
    assert 0 != sampled(MadeUpResult(0, unsampled=0.05), 0.05)
