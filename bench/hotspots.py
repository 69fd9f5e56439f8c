"""Real programs under Kelvin and under perf: the wait, the size, and the stacks' quality."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import geometric_mean

from bench import perf
from bench.programs import GENERATED_COMPILE, ORDINARY_COMPILE, PROGRAMS, Program
from bench.session import Command, Session, number
from bench.timing import Timing, size_mb, timed

RUN_SECONDS = 10
REPORT_CAP_SECONDS = 15


@dataclass
class Trial:
    """One program's runs, and what they measured."""

    session: Session
    program: Program
    command: list[str]
    values: dict[str, float] = field(default_factory=dict)
    report_capped: bool = False
    shares: dict[str, perf.Shares] = field(default_factory=dict)

    def __getitem__(self, measure: str) -> float:
        return self.values[measure]

    def note(self, **measures: float) -> None:
        self.values.update(measures)

    def timed(self, profiler: Command) -> Timing:
        return timed(self.session, profiler, self.command)

    def run_alone(self) -> None:
        self.note(alone=self.timed([]).seconds)

    def run_kelvin(self) -> None:
        session, result = self.session, self.session.folder / "result"
        timing = self.timed([session.kelvin, "-c", "hotspots", "-no-summary", "-r", result, "--"])
        report = session.run([session.kelvin, "-report", "hotspots", "-r", result])
        self.note(
            kelvin_wait=report.ended - timing.ended,
            kelvin_mb=size_mb(result),
            kelvin_cpu=timing.cpu_percent,
            kelvin_memory=timing.collector_mb,
            complete=session.metric(result, "Complete Stacks (%)"),
            lost=session.metric(result, "Lost Samples"),
        )
        rows = session.report(result, "hotspots", "-inline-mode", "off")
        self.shares["kelvin"] = perf.read_kelvin_hotspots(rows)
        shutil.rmtree(result)

    def run_perf(self) -> None:
        session, data = self.session, self.session.folder / "perf.data"
        timing = self.timed(perf.record(data, "--"))
        report = session.run(perf.report(data), 3 if session.quick else REPORT_CAP_SECONDS)
        self.report_capped = report.capped
        self.note(
            perf_wait=report.ended - timing.ended,
            perf_report=report.seconds,
            perf_mb=size_mb(data),
            perf_cpu=timing.cpu_percent,
            perf_memory=timing.collector_mb,
        )
        flat = session.run(perf.flat_report(data)).output
        self.shares["perf"] = perf.read_flat_report(flat, self.program.processes)
        data.unlink()

    def run_perf_compressed(self) -> None:
        data = self.session.folder / "perf.data"
        self.timed(perf.record(data, "-z", "--"))
        self.note(compressed_mb=size_mb(data))
        data.unlink()

    def note_agreement(self) -> None:
        ours, theirs = self.shares["kelvin"], self.shares["perf"]
        modules = perf.largest_gap(theirs.modules, ours.modules, theirs.modules)
        functions = perf.largest_gap(perf.top_functions(theirs), ours.functions, theirs.functions)
        self.note(module_gap=100 * modules, function_gap=100 * functions)


def sized_command(session: Session, program: Program) -> list[str]:
    """Sized by a short run, with a margin for noise, to last RUN_SECONDS on this machine."""
    if session.quick:
        return program.prepare(session.folder, 0.5)
    size = 2
    seconds = session.run(program.prepare(session.folder, size)).seconds
    return program.prepare(session.folder, size * 1.3 * RUN_SECONDS / seconds)


def measure(session: Session, program: Program) -> Trial:
    trial = Trial(session, program, sized_command(session, program))
    # First, so that the caches of the system and of perf are warm for the timed runs.
    trial.run_perf_compressed()
    trial.run_alone()
    trial.run_kelvin()
    trial.run_perf()
    trial.note_agreement()
    return trial


TABLE = {
    "alone": "Run alone (s)",
    "kelvin_wait": "Exit to hotspots, Kelvin (s)",
    "perf_wait": "  perf",
    "perf_report": "  of which perf report",
    "kelvin_mb": "Result, Kelvin (MB)",
    "perf_mb": "  perf",
    "compressed_mb": "  perf -z",
    "kelvin_cpu": "Collector CPU, Kelvin (%)",
    "perf_cpu": "  perf",
    "kelvin_memory": "Collector memory, Kelvin (MB)",
    "perf_memory": "  perf",
    "complete": "Complete stacks, Kelvin (%)",
    "lost": "Lost samples, Kelvin",
    "module_gap": "Gap to perf, modules (points)",
    "function_gap": "  top functions",
}


def print_table(trials: list[Trial]) -> None:
    print(f"  {'':<32}" + "".join(f"{trial.program.name:>11}" for trial in trials))
    for key, title in TABLE.items():
        cappable = key in ("perf_wait", "perf_report")
        cells = (number(trial[key], cappable and trial.report_capped) for trial in trials)
        print(f"  {title:<32}" + "".join(f"{cell:>11}" for cell in cells))
    print()


def print_figures(session: Session, trials: list[Trial]) -> None:
    def ratio(above: str, below: str, among: list[Trial] = trials) -> float:
        return geometric_mean(trial[above] / trial[below] for trial in among)

    def worst(pick: Callable[[list[float]], float], *measures: str) -> float:
        return pick([each[key] for each in trials for key in measures])

    figure = session.figure
    figure("Shortest run", worst(min, "alone"), "s", at_least=RUN_SECONDS)
    no_compile = [trial for trial in trials if trial.program.name != "gcc"]
    for name, among in ("Exit to hotspots, faster by", trials), ("  without gcc", no_compile):
        capped = any(trial.report_capped for trial in among)
        speedup = ratio("perf_wait", "kelvin_wait", among)
        figure(name, speedup, "x", at_least=10, lower_bound=capped)
    figure("Result, smaller than perf's by", ratio("perf_mb", "kelvin_mb"), "x", at_least=100)
    figure("  than that of perf -z", ratio("compressed_mb", "kelvin_mb"), "x", at_least=1)
    cpu = geometric_mean(trial["kelvin_cpu"] for trial in trials)
    figure("Collector CPU, of the target's", cpu, "%", at_most=3)
    figure("Collector memory besides rings, most", worst(max, "kelvin_memory"), "MB", at_most=64)
    figure("Lost samples, most", worst(max, "lost"), at_most=0)
    figure("Gap to perf, largest", worst(max, "module_gap", "function_gap"), "pts", at_most=3)


def print_complete_stacks(session: Session, trials: list[Trial]) -> None:
    ordinary = Trial(session, ORDINARY_COMPILE, ORDINARY_COMPILE.prepare(session.folder, 1))
    ordinary.run_kelvin()
    *others, generated = (trial["complete"] for trial in trials)
    session.figure("Complete stacks, fewest but for gcc", min(others), "%", at_least=99.5)
    session.figure("  gcc on the generated file", generated, "%", at_least=99.5)
    session.figure("  g++ on <regex>", ordinary["complete"], "%", at_least=99.5)


def run(session: Session) -> None:
    trials = [measure(session, program) for program in [*PROGRAMS, GENERATED_COMPILE]]
    print_table(trials)
    print_figures(session, trials)
    print_complete_stacks(session, trials)
