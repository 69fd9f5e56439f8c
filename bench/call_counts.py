"""What a counted call costs beside uftrace, and real programs' counts beside Callgrind."""

import os
import shutil
from functools import partial
from pathlib import Path

from bench import callgrind
from bench.estimates import Estimate, in_random_order, ratio
from bench.programs import sqlite3, xz
from bench.session import BenchError, Command, Session, medians
from bench.timing import timed

OUR_CALLS, THEIR_CALLS = 100_000_000, 2_000_000
LIBRARIES = {xz: "liblzma", sqlite3: "libsqlite3"}


def counting(session: Session, result: Path, modules: str = "") -> Command:
    knob = f"call-count-modules={modules}" if modules else "enable-call-counts=true"
    return [session.kelvin, "-c", "hotspots", "-no-summary", "-knob", knob, "-r", result, "--"]


def added_ns(session: Session, threads: int) -> tuple[float, float]:
    """To each call, by Kelvin and by uftrace."""
    result, data = session.folder / "result", session.folder / "uftrace.data"

    def call_ns(tool: Command, calls: int) -> float:
        arguments = [str(threads), str(calls // threads)]
        return float(session.run([*tool, session.helper("calls"), *arguments]).output)

    alone = call_ns([], OUR_CALLS)
    ours = call_ns(counting(session, result), OUR_CALLS)
    [row] = session.report(result, "hotspots", "-filter", "function=counted")
    if row["Call Count"] != str(OUR_CALLS // threads * threads):
        raise BenchError(f"Kelvin counted {row['Call Count']} calls")
    theirs = call_ns(["uftrace", "record", "-P", ".", "-d", data], THEIR_CALLS)
    if " counted" not in session.run(["uftrace", "report", "-d", data]).output:
        raise BenchError("uftrace did not trace the function")
    for folder in result, data:
        shutil.rmtree(folder)
    return ours - alone, theirs - alone


def measure_one_call(session: Session) -> None:
    rounds, cpus = 1 if session.quick else 3, len(os.sched_getaffinity(0))
    ours_by_threads = {}
    for threads in sorted({1, cpus}):
        ours, theirs = medians(added_ns(session, threads) for _ in range(rounds))
        ours_by_threads[threads] = ours
        session.figure(f"Added to a call on {threads} thread(s), uftrace", theirs, "ns")
        session.figure("  Kelvin", ours, "ns", at_most=theirs / 10)
    growth = ours_by_threads[cpus] / ours_by_threads[1]
    session.figure("A call on all CPUs against one on one", growth, "x", at_most=1.5)


def compare_with_callgrind(session: Session, command: list[str], library: str) -> None:
    result, output = session.folder / "result", session.folder / "callgrind.out"
    session.run([*callgrind.record(output), *command])
    session.run([*counting(session, result, library), *command])
    rows = session.report(result, "hotspots", "-inline-mode", "off")
    modules = session.report(result, "hotspots", "-group-by", "module")
    [module] = [Path(row["Module Path"]) for row in modules if row["Module"].startswith(library)]
    entries = session.run(callgrind.list_unwind_entries(module)).output
    comparison = callgrind.compare(rows, module, output, entries)
    shutil.rmtree(result)
    name = f"Counted, of the {comparison.executed} functions that ran in {library}"
    session.figure(name, 100 * comparison.counted_share, "%", at_least=95)
    session.figure("  Counts that differ from Callgrind's", len(comparison.different), at_most=0)


def slowdown(session: Session, command: list[str], library: str) -> Estimate:
    result = session.folder / "result"

    def cpu_seconds(tool: Command) -> float:
        shutil.rmtree(result, ignore_errors=True)
        return timed(session, tool, command).cpu_seconds

    tools = {"alone": [], "counted": counting(session, result, library)}
    measures = {name: partial(cpu_seconds, tool) for name, tool in tools.items()}
    seconds = in_random_order(measures, 2 if session.quick else 30)
    shutil.rmtree(result, ignore_errors=True)
    return ratio(seconds["counted"], seconds["alone"])


def run(session: Session) -> None:
    measure_one_call(session)
    for prepare, library in LIBRARIES.items():
        compare_with_callgrind(session, prepare(session.folder, 0.1), library)
        times = slowdown(session, prepare(session.folder, 0.1 if session.quick else 0.3), library)
        session.estimate(f"  CPU time of {prepare.__name__}, against running alone", times, "x")
