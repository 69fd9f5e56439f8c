"""What every benchmark is given: a place to work, the tools, and a way to state a figure."""

import csv
import io
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.estimates import Estimate

Command = Sequence[str | Path]


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    output: str
    started: float  # in seconds of CLOCK_MONOTONIC
    ended: float
    peak_mb: float
    capped: bool  # it was killed at the cap, so its time is a lower bound

    @property
    def seconds(self) -> float:
        return self.ended - self.started


@dataclass(frozen=True)
class Session:
    build: Path
    folder: Path  # empty at first, and removed afterwards
    quick: bool  # only to see that the benchmark works: its figures are not judged
    parts: dict[str, float | None] = field(default_factory=dict)  # with their seconds, if given

    @property
    def kelvin(self) -> Path:
        return self.build / "kelvin"

    def helper(self, name: str) -> Path:
        """A program of bench/meson.build."""
        return self.build / "bench" / name

    @contextmanager
    def started(
        self, command: Command, out: int, err: int, stdin: int = subprocess.DEVNULL
    ) -> Iterator["subprocess.Popen[str]"]:
        """Runs the command during the block, and then kills what is left of it."""
        # Neither tool may read the user's settings, fill their cache or ask their servers.
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C.UTF-8"}
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdin=stdin,
            stdout=out,
            stderr=err,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command: Command, cap_seconds: float | None = None) -> Run:
        """Runs the command in the folder. It must succeed, unless it reaches the cap."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            started = time.monotonic()
            with self.started(command, out.fileno(), err.fileno()) as process:
                capped = not ends_within(process.pid, cap_seconds)
                ended = time.monotonic()
                if capped:
                    os.killpg(process.pid, signal.SIGKILL)
                _, status, usage = os.wait4(process.pid, 0)
            out.seek(0)
            err.seek(0)
            if status and not capped:
                words = " ".join(map(str, command))
                raise BenchError(f"{words} failed:\n{err.read().decode(errors='replace')}")
            output = out.read().decode(errors="replace")
            return Run(output, started, ended, usage.ru_maxrss / 1024, capped)

    def report(self, result: Path, *arguments: str) -> list[dict[str, str]]:
        run = self.run([self.kelvin, "-r", result, "-format", "csv", "-report", *arguments])
        return list(csv.DictReader(io.StringIO(run.output)))

    def metric(self, result: Path, name: str, *options: str) -> float:
        rows = self.report(result, "summary", *options)
        return next(float(row["Metric Value"]) for row in rows if row["Metric Name"] == name)

    def figure(
        self,
        name: str,
        value: float,
        unit: str = "",
        at_least: float | None = None,
        at_most: float | None = None,
        lower_bound: bool = False,
    ) -> None:
        """Prints a figure, and whether it meets its goal if it has one."""
        goal = ""
        if at_least is not None:
            goal = f"goal: at least {number(at_least)}  {self._verdict(value >= at_least)}"
        elif at_most is not None:
            goal = f"goal: at most {number(at_most)}  {self._verdict(value <= at_most)}"
        print_figure(name, number(value, lower_bound), unit, goal)

    def estimate(self, name: str, value: Estimate, unit: str, at_most: float | None = None) -> None:
        """Prints a figure with its interval, all of which must be on one side of its goal."""
        goal = ""
        if at_most is not None:
            goal = f"goal: at most {number(at_most)}  {self._verdict(value.is_at_most(at_most))}"
        print_figure(name, str(value), unit, goal)

    def _verdict(self, met: bool | None) -> str:
        return "" if self.quick else {True: "met", False: "MISSED", None: "undecided"}[met]


def print_figure(name: str, value: str, unit: str, goal: str) -> None:
    print(f"  {name} {value:>{max(72 - len(name), 0)}} {unit:<5} {goal}".rstrip(), flush=True)


def number(value: float, lower_bound: bool = False, digits: int = 4) -> str:
    text = f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.{digits}g}"
    return ">" + text if lower_bound else text


def medians(rounds: Iterable[Iterable[float]]) -> list[float]:
    """Of each measure, when each round gives the same measures in order."""
    return [median(values) for values in zip(*rounds)]


def ends_within(pid: int, seconds: float | None) -> bool:
    """Waits without polling, and leaves the process to be reaped."""
    with open(os.pidfd_open(pid)) as process:
        return bool(select.select([process], [], [], seconds)[0])
