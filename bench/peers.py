"""Kelvin beside perf in three modes and uftrace, on a server, a build, xz and deep stacks."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

from bench import perf
from bench.session import Command, Session, number
from bench.timing import size_mb, timed
from bench.workloads import WORKLOADS, Workload

ROUNDS, RUN_SECONDS, REPORT_CAP_SECONDS = 3, 6, 20
SMALLER_BY = 500
# It records every call: a whole build would take minutes and ten gigabytes.
UFTRACE_SHARE = 0.1
MEASURES = {
    "cpu": "Collector CPU (%)",
    "memory": "Its memory (MB)",
    "wait": "To the report (s)",
    "size": "Result (MB)",
    "complete": "Whole stacks (%)",
}


@dataclass(frozen=True)
class Profiler:
    record: Command
    report: Command
    complete_percent: Callable[[], float] | None


@dataclass
class Figures:
    """Of one profiler on one workload, with a value for each round."""

    values: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    report_capped: bool = False

    def __getitem__(self, measure: str) -> float:
        return median(self.values[measure])

    def spelled(self, measure: str) -> str:
        values = self.values[measure]
        if not values:
            return "-"
        middle = number(self[measure], measure == "wait" and self.report_capped, digits=3)
        low, high = (number(value, digits=3) for value in (min(values), max(values)))
        return middle if low == high else f"{middle} ({low}-{high})"


def profilers(session: Session, output: Path) -> dict[str, Profiler]:
    def perf_mode(*options: str, stacks: str = "dwarf") -> Profiler:
        return Profiler(
            perf.record(output, *options, "--", stacks=stacks),
            perf.report(output),
            lambda: perf.complete_percent(session.run(perf.stack_list(output), 60).output),
        )

    return {
        "Kelvin": Profiler(
            [session.kelvin, "-c", "hotspots", "-no-summary", "-r", output, "--"],
            [session.kelvin, "-report", "hotspots", "-r", output],
            lambda: session.metric(output, "Complete Stacks (%)"),
        ),
        "perf dwarf": perf_mode(),
        "perf dwarf -z": perf_mode("-z"),
        "perf fp": perf_mode(stacks="fp"),
        "uftrace": Profiler(
            ["uftrace", "record", "--force", "-P", ".", "-d", output],
            ["uftrace", "report", "-d", output],
            None,
        ),
    }


def full_size(session: Session, workload: Workload) -> float:
    """At which the workload lasts RUN_SECONDS on this machine."""
    if session.quick:
        return 0.3
    trial = [*workload.switch_user, *workload.command(2)]
    return 2 * RUN_SECONDS / min(timed(session, [], trial).seconds for _ in range(2))


@dataclass
class Comparison:
    session: Session
    workload: Workload
    figures: dict[str, Figures] = field(default_factory=lambda: defaultdict(Figures))

    def run_under(self, name: str, size: float, is_first_round: bool) -> None:
        session, output = self.session, self.session.folder / "output"
        profiler, figures = profilers(session, output)[name], self.figures[name]
        switch, command = self.workload.switch_user, self.workload.command(size)
        # uftrace's target writes to files that only uftrace's own user may open.
        if name == "uftrace":
            timing = timed(session, [*switch, *profiler.record], command)
        else:
            timing = timed(session, profiler.record, [*switch, *command])
        report = session.run(profiler.report, 3 if session.quick else REPORT_CAP_SECONDS)
        figures.report_capped |= report.capped
        measured = {
            "cpu": timing.cpu_percent,
            "memory": timing.collector_mb,
            "wait": report.ended - timing.ended,
            "size": size_mb(output),
        }
        if profiler.complete_percent and (is_first_round or name == "Kelvin"):
            measured["complete"] = profiler.complete_percent()
        for measure, value in measured.items():
            figures.values[measure].append(value)
        shutil.rmtree(output) if output.is_dir() else output.unlink()

    def measure(self) -> None:
        size = full_size(self.session, self.workload)
        samplers = ["Kelvin", "perf dwarf", "perf dwarf -z", "perf fp"]
        for turn in range(1 if self.session.quick else ROUNDS):
            for name in samplers[turn:] + samplers[:turn]:
                self.run_under(name, size, turn == 0)
            self.run_under("uftrace", UFTRACE_SHARE * size, turn == 0)

    def print_table(self, title: str) -> None:
        print(f"  {title}")
        print(f"  {'':<19}" + "".join(f"{name:>23}" for name in self.figures))
        for measure, label in MEASURES.items():
            cells = (figures.spelled(measure) for figures in self.figures.values())
            print(f"  {label:<19}" + "".join(f"{cell:>23}" for cell in cells))
        print(flush=True)


def print_goals(session: Session, comparisons: list[Comparison]) -> None:
    def advantage(measure: str) -> float:
        return geometric_mean(
            each.figures["perf dwarf"][measure] / each.figures["Kelvin"][measure]
            for each in comparisons
        )

    capped = any(each.figures["perf dwarf"].report_capped for each in comparisons)
    session.figure("To the report, faster by", advantage("wait"), "x", 30, lower_bound=capped)
    session.figure("Result, smaller by", advantage("size"), "x", at_least=SMALLER_BY)


def run(session: Session) -> None:
    comparisons = []
    for title, prepare in WORKLOADS.items():
        with prepare(session) as workload:
            comparisons.append(Comparison(session, workload))
            comparisons[-1].measure()
        comparisons[-1].print_table(title)
    print_goals(session, comparisons)
