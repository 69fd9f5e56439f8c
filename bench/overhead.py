"""Slowdown and the collector's cost beside `perf record -g`, as root and as an ordinary user."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import collector_cost, loads, slowdown, wide
from bench.contenders import LOCAL_PAIRS, open_to_all
from bench.session import Command, Session


def busy_cpu(session: Session, seconds: float) -> None:
    programs: list[tuple[str, Command, float]] = [
        ("xz", ["xz", "-6", "--threads=1"], 1),
        ("1,000-frame stacks", [session.helper("recursion"), "1000000000"], 3),
    ]
    for name, command, most_percent in programs:
        with loads.one_busy_thread(session, command) as load:
            costs = collector_cost.measure_all(session, load, seconds / len(programs))
        print(f"  {name}")
        collector_cost.print_table(costs, {})
        for kelvin, _ in LOCAL_PAIRS:
            title = f"Kelvin's share of the CPU, as {kelvin.user}"
            session.estimate(title, costs[kelvin].share * 100, "%", at_most=most_percent)
        collector_cost.print_memory_goals(session, costs)


@dataclass(frozen=True)
class Part:
    title: str
    seconds: float
    run: Callable[[Session, float], None]


PARTS = {
    "pgbench": Part("PostgreSQL under pgbench", 160, partial(slowdown.run, loads.pgbench)),
    "redis": Part("Redis under redis-benchmark", 140, partial(slowdown.run, loads.redis)),
    "build": Part("A parallel C++ build", 140, partial(slowdown.run, loads.parallel_build)),
    "collector": Part("The collector of one busy CPU", 30, busy_cpu),
    "wide": Part("Starting threads and switching", 100, wide.run_here),
    "machine": Part("The same on 64 emulated CPUs", 110, wide.run_in_machine),
}


def run(session: Session) -> None:
    for name in session.parts or PARTS:
        part, started = PARTS[name], time.monotonic()
        print(f"\n  {name}: {part.title}", flush=True)
        with open_to_all(session) as shared:
            part.run(shared, 0 if session.quick else session.parts.get(name) or part.seconds)
        print(f"  ({time.monotonic() - started:.0f} s)", flush=True)
