"""What a profiler's own process takes while its target works without a break."""

import time
from dataclasses import dataclass

from bench.contenders import LOCAL_PAIRS, Contender
from bench.estimates import Estimate, ratio
from bench.loads import Load
from bench.memory import process_peak_mb, process_rings_mb
from bench.session import BenchError, Session

# What the profiler does in the first job counts as its start.
FIRST_JOB_SECONDS = 1
# A multiple of a collector's tick, so that each job has as many.
JOB_SECONDS = 0.5
FOREVER = 3600
# Of the time in which the target works, at least this share has samples, whoever takes them.
LEAST_SAMPLED = 0.02


@dataclass(frozen=True)
class CollectorCost:
    share: Estimate  # of the target's CPU time
    memory_mb: float
    rings_mb: float
    ready_ms: float
    start_cpu_ms: float
    end_ms: float
    end_cpu_ms: float


def work(load: Load, seconds: float) -> float:
    """Does one job without a break, and gives its CPU seconds."""
    before = load.account()
    load.begin(seconds)
    load.turn(FOREVER)
    return (load.account() - before).cpu_seconds


def measure(session: Session, contender: Contender, load: Load, seconds: float) -> CollectorCost:
    scale = 0.2 if session.quick else 1
    started = time.monotonic()
    with contender.attached(session, load.pids) as collector:
        ready = time.monotonic()
        first_job = work(load, scale * FIRST_JOB_SECONDS)
        first_cpu = last_cpu = collector.cpu_seconds
        ours: list[float] = []
        targets: list[float] = []
        while len(targets) < 3 or time.monotonic() < started + seconds:
            targets.append(work(load, scale * JOB_SECONDS))
            earlier_cpu, last_cpu = last_cpu, collector.cpu_seconds
            ours.append(last_cpu - earlier_cpu)
        pid = collector.process.pid
        memory_mb, rings_mb = process_peak_mb(pid), process_rings_mb(pid)
        stopping = time.monotonic()
        all_cpu = collector.stop()
        end_ms = 1000 * (time.monotonic() - stopping)
    if collector.count_samples() < LEAST_SAMPLED * 1000 * sum(targets):
        raise BenchError(f"{contender.tool} took too few samples as {contender.user}")
    share = ratio(ours, targets)
    return CollectorCost(
        share,
        memory_mb,
        rings_mb,
        ready_ms=1000 * (ready - started),
        start_cpu_ms=1000 * (first_cpu - share.value * first_job),
        end_ms=end_ms,
        end_cpu_ms=1000 * (all_cpu - last_cpu),
    )


def measure_all(session: Session, load: Load, seconds: float) -> dict[Contender, CollectorCost]:
    contenders = [each for pair in LOCAL_PAIRS for each in pair]
    # perf's share is too small to matter, so most of the time goes to Kelvin's.
    shares = {each: 3 if each.is_kelvin else 2 for each in contenders}
    each_share = seconds / sum(shares.values())
    return {each: measure(session, each, load, each_share * shares[each]) for each in contenders}


def print_table(costs: dict[Contender, CollectorCost], more: dict[str, list[Estimate]]) -> None:
    """With `more` rows, in percent, after the collector's CPU time."""
    each = costs.values()
    rows = {
        "": [f"{who.tool}, {'root' if who.is_root else 'user'}" for who in costs],
        "Collector's CPU time (%)": [str(cost.share * 100) for cost in each],
        **{title: [str(cell * 100) for cell in cells] for title, cells in more.items()},
        "Its memory; rings (MB)": [f"{cost.memory_mb:.1f}; {cost.rings_mb:.1f}" for cost in each],
        "Its start: wall; CPU (ms)": [f"{c.ready_ms:.0f}; {c.start_cpu_ms:.0f}" for c in each],
        "Its end: wall; CPU (ms)": [f"{cost.end_ms:.0f}; {cost.end_cpu_ms:.0f}" for cost in each],
    }
    for title, cells in rows.items():
        print(f"  {title:<28}" + "".join(f"{cell:>16}" for cell in cells))


def print_memory_goals(session: Session, costs: dict[Contender, CollectorCost]) -> None:
    for kelvin, perf in LOCAL_PAIRS:
        name = f"Kelvin's memory besides rings, as {kelvin.user}"
        session.figure(name, costs[kelvin].memory_mb, "MB", at_most=costs[perf].memory_mb)
