"""The jobs on which the profilers are compared. Each does a fixed amount of work, of about `size`
seconds."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench import programs
from bench.postgres import NOBODY, as_server_user, private_server
from bench.session import Command, Session

MAKEFILE = """
CXXFLAGS = -O2
all: {units}
{units}: unit.cpp
\tg++ $(CXXFLAGS) -DUNIT=$@ -c $< -o $@.o
"""

UNIT = """
#include <algorithm>
#include <map>
#include <string>
#include <vector>
std::vector<std::string> commonest(const std::vector<std::string> &words) {
    std::map<std::string, int> counts;
    for (const auto &word : words) counts[word] += UNIT;
    std::vector<std::string> order = words;
    std::stable_sort(order.begin(), order.end(),
                     [&](const auto &a, const auto &b) { return counts[a] > counts[b]; });
    return order;
}
"""

SERVE_AND_LOAD = """
{server} 2>/dev/null &
until {is_ready}; do sleep 0.02; done
{load} || exit
kill -INT $!
wait
"""


@dataclass(frozen=True)
class Workload:
    command: Callable[[float], Command]
    switch_user: list[str] = field(default_factory=list)  # goes before the command


@contextmanager
def pgbench(session: Session) -> Iterator[Workload]:
    """The server is started under the profiler, since uftrace cannot attach."""
    with private_server() as server:
        server.fill_for_pgbench()
        with server.stopped():

            def command(size: float) -> Command:
                load = ["-n", "--select-only", "-c2", f"-t{round(10_000 * size)}"]
                script = SERVE_AND_LOAD.format(
                    server=shlex.join([str(server.tools / "postgres"), f"-D{server.data}"]),
                    is_ready=shlex.join(server.client("pg_isready", "--quiet", "--dbname")),
                    load=shlex.join(server.client("pgbench", *load)),
                )
                return ["/bin/sh", "-c", script]

            if as_server_user():
                os.chown(session.folder, NOBODY, NOBODY)
            yield Workload(command, as_server_user())


def write_build(folder: Path, files: int, jobs: int) -> list[str]:
    """Gives the command line that builds it."""
    units = " ".join(map(str, range(1, 1 + files)))
    (folder / "unit.cpp").write_text(UNIT)
    (folder / "Makefile").write_text(MAKEFILE.format(units=units))
    return ["/usr/bin/make", "-C", str(folder), "--silent", "--always-make", f"--jobs={jobs}"]


@contextmanager
def parallel_build(session: Session) -> Iterator[Workload]:
    cpus = len(os.sched_getaffinity(0))
    yield Workload(lambda size: write_build(session.folder, cpus * max(round(size), 1), cpus))


@contextmanager
def xz(session: Session) -> Iterator[Workload]:
    yield Workload(lambda size: programs.xz(session.folder, size))


@contextmanager
def deep_stacks(session: Session) -> Iterator[Workload]:
    yield Workload(lambda size: [session.helper("recursion"), str(max(round(6 * size), 1))])


WORKLOADS: dict[str, Callable[[Session], AbstractContextManager[Workload]]] = {
    "PostgreSQL under pgbench": pgbench,
    "A parallel C++ build": parallel_build,
    "xz": xz,
    "Deep stacks": deep_stacks,
}
