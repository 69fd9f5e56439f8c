"""Figures with a 95 % confidence interval, from rounds that each measure every alternative."""

import math
import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import fmean, geometric_mean
from typing import TypeVar

CONFIDENCE = 0.95
SEED = 1

Key = TypeVar("Key")


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # the interval reaches this far to each side

    def __sub__(self, number: float) -> "Estimate":
        return Estimate(self.value - number, self.margin)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.margin * abs(factor))

    def __add__(self, independent: "Estimate") -> "Estimate":
        return Estimate(self.value + independent.value, math.hypot(self.margin, independent.margin))

    def __str__(self) -> str:
        digits = 3 if self.margin < 0.02 else 2
        return f"{self.value:.{digits}f} ± {self.margin:.{digits}f}"

    def is_at_most(self, limit: float) -> bool | None:
        """None if the interval has values on both sides."""
        if self.value + self.margin <= limit:
            return True
        return False if self.value - self.margin > limit else None


@cache
def student_t(freedom: int) -> float:
    """The standard errors that the interval reaches to each side."""
    # With t = sqrt(freedom) tan(angle), the density is a power of the angle's cosine.
    steps = 20_000
    step = math.pi / 2 / steps
    areas = list(accumulate(math.cos((i + 0.5) * step) ** (freedom - 1) for i in range(steps)))
    return math.sqrt(freedom) * math.tan((bisect(areas, CONFIDENCE * areas[-1]) + 0.5) * step)


def ratio(above: Sequence[float], below: Sequence[float], fitted: int = 0) -> Estimate:
    """Of the sums, so that a rare cost counts in full. What slows both values of a round cancels.
    `fitted` is the degrees of freedom that a correction of the values has used up."""
    value, freedom = sum(above) / sum(below), len(below) - 1 - fitted
    if freedom < 1:
        return Estimate(value, math.inf)
    variance = sum((a - value * b) ** 2 for a, b in zip(above, below, strict=True)) / freedom
    return Estimate(value, student_t(freedom) * math.sqrt(variance / len(below)) / fmean(below))


def differences(minuends: Sequence[float], subtrahends: Sequence[float]) -> list[float]:
    return [a - b for a, b in zip(minuends, subtrahends, strict=True)]


def in_random_order(
    measures: Mapping[Key, Callable[[], float]], rounds: int
) -> dict[Key, list[float]]:
    """Takes each measure once in each round."""
    seeded = random.Random(SEED)
    values: dict[Key, list[float]] = {key: [] for key in measures}
    for _ in range(rounds):
        for key in seeded.sample(list(measures), len(measures)):
            values[key].append(measures[key]())
    return values


def latin_square(size: int, seeded: random.Random) -> list[list[int]]:
    """For each of `size` rounds, the instance of each alternative. Each has each instance once."""
    shifts, firsts, names = (seeded.sample(range(size), size) for _ in range(3))
    return [[names[(first + shift) % size] for first in firsts] for shift in shifts]


def without_instances(
    costs: Sequence[Sequence[float]], instances: Sequence[Sequence[int]]
) -> list[list[float]]:
    """Takes out how much dearer each instance is than its twins, as from where its memory lies.
    Both arguments have a row for each round of whole Latin squares. Uses one degree of freedom."""
    seen = defaultdict(list)
    for row, used in zip(costs, instances, strict=True):
        for cost, instance in zip(row, used, strict=True):
            seen[instance].append(cost / geometric_mean(row))
    factors = {instance: geometric_mean(shares) for instance, shares in seen.items()}
    return [
        [cost / factors[instance] for cost, instance in zip(row, used)]
        for row, used in zip(costs, instances)
    ]
