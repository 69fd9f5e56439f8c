"""What -collect threading costs a free lock, and a program that switches 50,000 times a second."""

import os
import shutil
from pathlib import Path
from statistics import fmean

from bench.estimates import differences, in_random_order, ratio
from bench.session import Session

SWITCHES_PER_SECOND = 50_000
PROBE_STEPS = 20_000


def collect(session: Session, result: Path, target: list[str]) -> str:
    shutil.rmtree(result, ignore_errors=True)
    options = ["-collect", "threading", "-no-summary", "-r", str(result)]
    return session.run([session.kelvin, *options, "--", *target]).output


def free_locks(session: Session, rounds: int, mode: str, name: str) -> None:
    target, result = [str(session.helper("locking")), mode], session.folder / "result"
    measures = {
        "alone": lambda: float(session.run(target).output),
        "Kelvin": lambda: float(collect(session, result, target)),
    }
    times = in_random_order(measures, rounds)
    session.figure(f"Lock and unlock in a program with {name}", fmean(times["alone"]), "ns")
    session.estimate("  under Kelvin", ratio(times["Kelvin"], times["alone"]), "x", at_most=2)


def switching_target(session: Session, seconds: float) -> list[str]:
    """With as much work in a turn as leaves the rate at its goal."""
    command, turns = [str(session.helper("locking")), "switch"], 10_000
    bare, busy = (
        min(float(session.run([*command, str(turns), str(steps)]).output.split()[0]) for _ in "123")
        for steps in (0, PROBE_STEPS)
    )
    steps = PROBE_STEPS * (turns / SWITCHES_PER_SECOND - bare) / (busy - bare)
    return [*command, str(int(seconds * SWITCHES_PER_SECOND)), str(max(int(steps), 0))]


def perf_seconds(session: Session, target: list[str]) -> float:
    data = session.folder / "perf.data"
    record = ["perf", "record", "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"]
    output = session.run([*record, "--no-buildid", "-o", str(data), "--", *target]).output
    data.unlink()
    return float(output.split()[0])


def slowdown(session: Session, rounds: int, seconds: float) -> None:
    target, result = switching_target(session, seconds), session.folder / "result"
    measures = {
        "alone": lambda: float(session.run(target).output.split()[0]),
        "Kelvin": lambda: float(collect(session, result, target).split()[0]),
    }
    # Only root may have perf sample switches.
    if os.getuid() == 0:
        measures["perf"] = lambda: perf_seconds(session, target)
    times = in_random_order(measures, rounds)
    alone = times.pop("alone")
    session.figure("Switches a second, alone", seconds * SWITCHES_PER_SECOND / fmean(alone))
    for name, profiled in times.items():
        session.estimate(f"CPU time added by {name}", (ratio(profiled, alone) - 1) * 100, "%")
    if "perf" in times:
        gap = ratio(differences(times["Kelvin"], times["perf"]), alone)
        session.estimate("  Kelvin less perf", gap * 100, "pts", at_most=0)


def completeness(session: Session, rounds: int, seconds: float) -> None:
    target, result = switching_target(session, seconds), session.folder / "result"
    lost, missed, unseen = 0.0, 0.0, 0.0
    for _ in range(rounds):
        waits = float(collect(session, result, target).split()[2])
        summary = {
            row["Metric Name"]: row["Metric Value"] for row in session.report(result, "summary")
        }
        lost += float(summary["Lost Samples"]) + float(summary.get("Lost Records", 0))
        missed = max(missed, 100 * abs(1 - float(summary["Wait Count"]) / waits))
        unseen = max(unseen, 100 * float(summary["Without a Stack"]) / float(summary["Wait Time"]))
    session.figure("Samples and records lost", lost, at_most=0)
    session.figure("Wait Count against the kernel's, worst gap", missed, "%")
    session.figure("Wait Time without a stack, at worst", unseen, "%")
    size = sum(file.stat().st_size for file in result.iterdir())
    session.figure("Result size for each switch", size / (seconds * SWITCHES_PER_SECOND), "bytes")


def run(session: Session) -> None:
    for mode, name in ("alone", "one thread"), ("threaded", "threads"):
        free_locks(session, 2 if session.quick else 20, mode, name)
    slowdown(session, 2 if session.quick else 30, 0.2)
    completeness(session, *((1, 0.3) if session.quick else (5, 1.5)))
