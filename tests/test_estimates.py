"""The benchmarks' statistics, on seeded data whose truth is known."""

import random

import pytest
from bench.collector_cost import CollectorCost
from bench.estimates import CONFIDENCE, Estimate, in_random_order, latin_square, ratio
from bench.estimates import student_t, without_instances
from bench.slowdown import CONTENDERS, INSTANCES, Slowdowns
from chance import share_among


def covers(estimate, truth):
    return abs(estimate.value - truth) <= estimate.margin


@pytest.mark.parametrize("freedom, tabled", [(1, 12.706), (2, 4.303), (10, 2.228), (120, 1.980)])
def test_students_t_is_the_tables(freedom, tabled):
    assert student_t(freedom) == pytest.approx(tabled, rel=1e-3)


@pytest.mark.parametrize("rounds, truth", [(3, 1), (6, 2.7), (30, 1.01)])
def test_an_interval_covers_the_truth_as_often_as_it_claims(rounds, truth):
    seeded, trials = random.Random(1), 2000

    def trial():
        speeds = [seeded.lognormvariate(0, 0.2) for _ in range(rounds)]
        above, below = ([speed * seeded.gauss(1, 0.03) for speed in speeds] for _ in range(2))
        return covers(ratio([truth * value for value in above], below), truth)

    assert sum(trial() for _ in range(trials)) / trials == share_among(CONFIDENCE, trials)


def simulated(seeded, factors, squares, share):
    """The machine's speed varies by 30 %, the instances differ by 5 %, and each job by 1 %."""
    biases = [seeded.gauss(1, 0.05) for _ in factors]
    instances = [used for _ in range(squares) for used in latin_square(len(factors), seeded)]
    costs = []
    for used in instances:
        speed = seeded.lognormvariate(0, 0.3)
        costs.append([speed * f * biases[i] * seeded.gauss(1, 0.01) for f, i in zip(factors, used)])

    def collector():
        shares = [seeded.gauss(share, 0.002) for _ in range(10)]
        return CollectorCost(ratio(shares, [1] * len(shares)), *[0] * 6)

    return Slowdowns(without_instances(costs, instances), {who: collector() for who in CONTENDERS})


def test_turns_tell_one_percent_despite_the_machine_and_unequal_instances():
    seeded, trials, share = random.Random(1), 300, 0.01
    kelvin, perf = CONTENDERS[:2]
    factors = [1.01, 1.06] + [1] * (INSTANCES - 2)
    runs = [simulated(seeded, factors, 4, share) for _ in range(trials)]
    ours, theirs = (factor * (1 + share) - 1 for factor in factors[:2])
    for estimates, truth in [
        ([run.of_nothing() for run in runs], 0),
        ([run.of_target(kelvin) for run in runs], 0.01),
        ([run.together({kelvin: 1, perf: -0.5}) for run in runs], ours - theirs / 2),
    ]:
        covered = sum(covers(estimate, truth) for estimate in estimates)
        assert covered / trials == share_among(CONFIDENCE, trials)
        assert sorted(estimate.margin for estimate in estimates)[trials // 2] < 0.01


def test_a_goal_is_decided_only_by_the_whole_interval():
    verdicts = [Estimate(1, 0.5).is_at_most(limit) for limit in (0.4, 0.6, 1.4, 1.6)]
    assert verdicts == [False, None, None, True]
    assert ratio([2], [1]).is_at_most(100) is None


def test_a_drift_favours_neither_side_of_a_pair():
    clock = iter(range(1000, 2000))
    values = in_random_order({"a": lambda: next(clock), "b": lambda: next(clock)}, 100)
    a_first = sum(a < b for a, b in zip(values["a"], values["b"]))
    assert a_first / 100 == share_among(0.5, 100)
    assert all(abs(a - b) == 1 for a, b in zip(values["a"], values["b"]))
