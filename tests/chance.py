"""How far chance can move what samples measure.

Every statistical bound of the tests comes from here. A right Kelvin falls outside one with a
probability of at most RISK, and a run may use MOST_BOUNDS of them, so chance fails less than one
run in 1,000. A bound that is too wide for its purpose calls for more samples, or longer stretches.
"""

import math
from dataclasses import dataclass

SUITE_RISK = 1e-3
MOST_BOUNDS = 2000
RISK = SUITE_RISK / MOST_BOUNDS
# A host may hold a CPU up without telling its guest. No timer fires then, while CPU clocks run on.
LONGEST_STALL = 0.1
# Kelvin lets the samples of a process run this many intervals ahead of its clock, or behind.
LEDGER_SLACK = 3


class Budget:
    used = 0


@dataclass(frozen=True, eq=False)
class Between:
    """Equal to any number from `low` to `high`."""

    low: float
    high: float

    def __eq__(self, number):
        return self.low <= number <= self.high

    def __repr__(self):
        return f"{self.low:.6g} to {self.high:.6g}"

    def widened(self, amount):
        return Between(self.low - amount, self.high + amount)


def _likely_counts(counts, log_probability):
    """All of `counts` but a tail of RISK / 2 at each end."""

    def first_after_tail(ordered):
        tail = 0
        for count in ordered:
            tail += math.exp(log_probability(count))
            if tail > RISK / 2:
                return count

    Budget.used += 1
    return Between(first_after_tail(counts), first_after_tail(reversed(counts)))


def _log_choose(n, k):
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def share_among(share, samples):
    """The share that this many independent samples find, by the binomial distribution. It suits
    code that takes turns faster than the sampler looks."""
    n = round(samples)
    assert n > 0 and 0 < share < 1

    def log_probability(hits):
        return _log_choose(n, hits) + hits * math.log(share) + (n - hits) * math.log1p(-share)

    hits = _likely_counts(range(n + 1), log_probability)
    # Half a sample keeps the rounding of printed figures from deciding.
    return Between(hits.low / n, hits.high / n).widened(0.5 / n)


def hits_beside(hits, samples, other_samples):
    """How many of their `hits` fall to the first of two samplers that watch the same run, by the
    hypergeometric distribution."""

    def log_probability(own):
        ways = _log_choose(samples, own) + _log_choose(other_samples, hits - own)
        return ways - _log_choose(samples + other_samples, hits)

    possible = range(max(0, hits - other_samples), min(hits, samples) + 1)
    return _likely_counts(possible, log_probability)


def rounding_error(roundings):
    """The sum of this many errors of less than one sample, by Hoeffding's inequality."""
    Budget.used += 1
    return min(roundings, math.sqrt(roundings * math.log(2 / RISK) / 2))


def sample_count(result, seconds):
    return seconds / result.summary()["Sampling Interval"]


def heaviest_sample(result):
    """The most seconds that one sample stood for, where they differ."""
    return min(result.summary()["Heaviest Sample"], LONGEST_STALL)


def sampled(result, seconds, stretches=1, *, switches=0, outside=0, unseen=0):
    """The time that samples give to code that used `seconds`, in so many unbroken `stretches`.

    A timer rounds each stretch to whole samples, which is far more exact than independent samples
    would be. A thread has a timer on each CPU, and threads that take turns on one CPU pass it on,
    so each of their `switches` rounds once more. Up to the share `outside` of the seconds may
    belong to other code, such as the caller's or an interrupt's.

    The code may also lack what the result shows as not sampled, beyond the kernel's time that is
    known to be `unseen`, and be off by what was taken back as stolen, or scaled. Neither counts
    past LONGEST_STALL, and neither excuses having no sample at all.
    """
    summary = result.summary()
    interval, unsampled = summary["Sampling Interval"], summary["Not Sampled Time"]
    if "Heaviest Sample" in summary:
        error, stolen = rounding_error(2 * stretches) * heaviest_sample(result), 0
    else:
        timers = len(result.rows("hotspots", "-group-by", "cpuid"))
        # The last rounding is of the time after a thread's last sample. The ledger may be behind
        # when the code starts, and ahead when it ends.
        error = (rounding_error(stretches * timers + switches + 1) + 2 * LEDGER_SLACK) * interval
        taken_back = summary["Sample Count"] * interval + unsampled - summary["CPU Time"]
        # The samples of a CPU's timer are scaled both ways, which cancels out in that sum.
        stolen = max(taken_back, summary.get("Scaled Time", 0))
    missed = min(max(unsampled - unseen, 0) + stolen, LONGEST_STALL)
    elsewhere = share_among(outside, seconds / interval).high * seconds if outside else 0
    least = max(seconds - error - missed - elsewhere, interval / 2)
    return Between(least, seconds + error + min(stolen, LONGEST_STALL))


def assert_stacks_are_complete(summary, share=0.995):
    """At least this share is, as far as this many samples can tell."""
    assert summary["Complete Stacks (%)"] / 100 >= share_among(share, summary["Sample Count"]).low


def assert_most_samples_are_in(result, function, share=0.9):
    """For code that runs in bursts shorter than a tick, under the signal sampler. A thread may then
    meet no tick for long, above all on a busy machine. That time goes to its next sample or to
    none, so a few weights can outweigh the rest, and only the number of samples has a bound."""
    samples = result.summary()["Sample Count"]
    hits = result.summary("-filter", f"function={function}")["Sample Count"]
    assert hits / samples >= share_among(share, samples).low
