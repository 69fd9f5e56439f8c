"""The CPU time that a profiler adds to each unit of a load's work, from instances in turns."""

import random
import time
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import fmean

from bench import collector_cost
from bench.collector_cost import CollectorCost
from bench.contenders import LOCAL_PAIRS, Collector, Contender
from bench.estimates import SEED, Estimate, latin_square, ratio, without_instances
from bench.loads import Load, Prepare
from bench.session import Session

TURN_SECONDS = 0.04
JOB_SECONDS = 0.6
# Long enough for Kelvin to have chosen its events.
WARM_UP_SECONDS = 0.2
COLLECTORS_SHARE = 0.1  # of the time

CONTENDERS = [each for pair in LOCAL_PAIRS for each in pair]
# The instances after the contenders' have no profiler.
INSTANCES = len(CONTENDERS) + 2


def take_turns(loads: list[Load], paused: dict[int, Collector], seeded: random.Random) -> None:
    """Until all jobs are done. The collectors in `paused` sample only in their own load's turn."""
    unfinished = list(range(len(loads)))
    while unfinished:
        for index in seeded.sample(unfinished, len(unfinished)):
            if index in paused:
                paused[index].tell("resume")
            if not loads[index].turn(TURN_SECONDS):
                unfinished.remove(index)
            if index in paused:
                paused[index].tell("pause")


def run_round(session: Session, loads: list[Load], seeded: random.Random) -> list[float]:
    """Attaches each contender to its load, and gives each load's CPU seconds for a unit of work."""
    with ExitStack() as stack:
        collectors, paused = [], {}
        for index, (contender, load) in enumerate(zip(CONTENDERS, loads)):
            collectors.append(stack.enter_context(contender.attached(session, load.pids)))
            if contender.is_kelvin and not session.quick:
                load.warm_up(WARM_UP_SECONDS)
            # Its timers belong to the CPUs, and would interrupt the other instances.
            if contender.is_kelvin and contender.is_root:
                paused[index] = collectors[-1]
                paused[index].tell("pause")
        # An instance that has rested for longer has less of its memory in the caches.
        for load in seeded.sample(loads, len(loads)):
            load.warm_up(TURN_SECONDS / 2)
        before = [load.account() for load in loads]
        for load in loads:
            load.begin(TURN_SECONDS if session.quick else JOB_SECONDS)
        take_turns(loads, paused, seeded)
        spent = [load.account() - earlier for load, earlier in zip(loads, before)]
        for collector in collectors:
            collector.check_running()
            collector.process.kill()
    return [account.cpu_seconds / account.work for account in spent]


def run_rounds(session: Session, loads: list[Load], deadline: float) -> list[list[float]]:
    """As many Latin squares as end nearest to the deadline. Gives the costs of each round."""
    seeded, started = random.Random(SEED), time.monotonic()
    costs, instances = [], []
    while True:
        for used in latin_square(INSTANCES, seeded):
            costs.append(run_round(session, [loads[index] for index in used], seeded))
            instances.append(used)
        now = time.monotonic()
        if now + (now - started) * INSTANCES / len(costs) / 2 > deadline:
            return without_instances(costs, instances)


@dataclass(frozen=True)
class Slowdowns:
    rounds: list[list[float]]
    collectors: dict[Contender, CollectorCost]

    @property
    def alone(self) -> list[float]:
        return [fmean(costs[-2:]) for costs in self.rounds]

    def column(self, index: int) -> list[float]:
        return [costs[index] for costs in self.rounds]

    def of_nothing(self) -> Estimate:
        return ratio(self.column(-1), self.column(-2), fitted=1) - 1

    def of_target(self, contender: Contender) -> Estimate:
        return ratio(self.column(CONTENDERS.index(contender)), self.alone, fitted=1) - 1

    def together(self, weights: dict[Contender, float]) -> Estimate:
        """A weighted sum of slowdowns, each of the target and its collector together."""
        terms = [(CONTENDERS.index(who), weight) for who, weight in weights.items()]
        added = [
            sum(weight * (costs[index] - alone) for index, weight in terms)
            for costs, alone in zip(self.rounds, self.alone)
        ]
        total = ratio(added, self.alone, fitted=1)
        for who, weight in weights.items():
            total += self.collectors[who].share * (weight * (1 + self.of_target(who).value))
        return total


def print_figures(session: Session, slowdowns: Slowdowns) -> None:
    more = {
        "Added to the target (%)": [slowdowns.of_target(each) for each in CONTENDERS],
        "Slowdown, together (%)": [slowdowns.together({each: 1}) for each in CONTENDERS],
    }
    collector_cost.print_table(slowdowns.collectors, more)
    alone = slowdowns.alone
    session.figure(f"A unit of work alone, over {len(alone)} rounds", 1e6 * fmean(alone), "us")
    session.estimate("Alone against alone", slowdowns.of_nothing() * 100, "%")
    for kelvin, perf in LOCAL_PAIRS:
        gap = slowdowns.together({kelvin: 1, perf: -1}) * 100
        name = f"Kelvin's slowdown less perf's, as {kelvin.user}"
        session.estimate(name, gap, "pts", at_most=None if kelvin.is_root else 0)
        if kelvin.is_root:
            gap = slowdowns.together({kelvin: 1, perf: -0.5}) * 100
            session.estimate("  less half of perf's", gap, "pts", at_most=0)
    collector_cost.print_memory_goals(session, slowdowns.collectors)


def run(prepare: Prepare, session: Session, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        loads = [stack.enter_context(prepare(session)) for _ in range(INSTANCES)]
        collectors = collector_cost.measure_all(session, loads[0], COLLECTORS_SHARE * seconds)
        print_figures(session, Slowdowns(run_rounds(session, loads, deadline), collectors))
