"""What a thread's start and a switch take under each profiler, here and on 64 emulated CPUs."""

import random
import re
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import fmean

from bench.contenders import LOCAL_PAIRS, Contender, pairs
from bench.estimates import SEED, differences, ratio
from bench.machine import Machine, fetch_kernel
from bench.session import BenchError, Session

FIGURES = {"thread": "A thread's start", "switch": "A switch"}
# With fewer threads, the median batch would come before Kelvin has chosen its events.
SCALE = 1
# Fewer than usual, which leaves time for more rounds.
ROUND_TRIPS = "ROUND_TRIPS=1500"
MACHINE_CPUS = 64
# There the timers of all CPUs share one clock, and an instruction takes 4 ns of it.
MACHINE_SLOWER = 250
MACHINE_BOOT_SECONDS, MACHINE_ROUND_SECONDS = 40, 17
# A collector on another CPU would advance the program's clock, as it does on no real machine. So it
# is stopped for the second run, once it has chosen its events. That run's records fit its rings.
TWO_RUNS = """ROUND_TRIPS=1 wide 0.1 | sed 's/ns thread/ns shared/; /switch/d'
{stop}; ROUND_TRIPS=700 wide 0.1; {resume}"""
# They only shorten the end, after the program has printed its times.
NO_LAST_WORK = {"Kelvin": ["-no-auto-finalize"], "perf": ["--no-buildid", "--no-bpf-event"]}
# The kernel frees events, and takes their hook out of the scheduler, a second after their end.
CLEAN_UP = "rm -rf output; sleep 2"

Pairs = list[tuple[Contender, Contender]]
Runner = Contender | str
ALONE = "alone", "alone again"
Outputs = dict[Runner, list[str]]


def shuffled_runners(among: Pairs, seeded: random.Random) -> list[Runner]:
    runners: list[Runner] = [*ALONE, *(each for pair in among for each in pair)]
    return seeded.sample(runners, len(runners))


def read_ns(output: str, figure: str) -> float:
    found = re.search(rf"^truth ns {figure} (\S+)", output, re.MULTILINE)
    if not found:
        raise BenchError(f"wide printed no time:\n{output}")
    return float(found[1])


def read_times(outputs: Outputs, figure: str) -> tuple[dict[Runner, list[float]], list[float]]:
    """Those of each runner, and the mean of the two that are alone."""
    times = {who: [read_ns(text, figure) for text in texts] for who, texts in outputs.items()}
    return times, [fmean(both) for both in zip(*(times[name] for name in ALONE))]


def print_figures(session: Session, outputs: Outputs, among: Pairs, root_goal: float) -> None:
    for figure, title in FIGURES.items():
        times, alone = read_times(outputs, figure)
        first, second = (times[name] for name in ALONE)
        session.figure(f"{title} alone, over {len(alone)} rounds", fmean(alone) / 1000, "us")
        session.estimate("  Alone against alone", ratio(second, first), "x")
        for kelvin, perf in among:
            limit, gap_limit = (root_goal, None) if kelvin.is_root else (None, 0)
            gap = ratio(differences(times[kelvin], times[perf]), alone)
            session.estimate(f"  As {kelvin.user}, perf", ratio(times[perf], alone), "x")
            session.estimate("    Kelvin", ratio(times[kelvin], alone), "x", at_most=limit)
            session.estimate("    Kelvin less perf", gap, "x", at_most=gap_limit)


def launch(session: Session, runner: Runner) -> str:
    """No profiler is left afterwards, so a run alone has none of its hooks."""
    profiler = [*runner.command(session), "--"] if isinstance(runner, Contender) else []
    wide = [str(session.helper("wide")), str(0.1 if session.quick else SCALE)]
    command = ["env", ROUND_TRIPS, *profiler, *wide]
    with session.started(command, subprocess.PIPE, subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        return "".join(islice(process.stdout, len(FIGURES))) or str(process.stderr.read())


def run_here(session: Session, seconds: float) -> None:
    seeded, deadline = random.Random(SEED), time.monotonic() + seconds
    outputs: Outputs = defaultdict(list)
    while len(outputs[ALONE[0]]) < 2 or time.monotonic() < deadline:
        for runner in shuffled_runners(LOCAL_PAIRS, seeded):
            outputs[runner].append(launch(session, runner))
    print_figures(session, outputs, LOCAL_PAIRS, root_goal=1.1)


def machine_command(runner: Runner) -> str:
    if not isinstance(runner, Contender):
        return shlex.join(["sh", "-c", TWO_RUNS.format(stop=":", resume=":")])
    wide = ["sh", "-c", TWO_RUNS.format(stop="kill -STOP $PPID", resume="kill -CONT $PPID")]
    record = runner.record(Path("kelvin"), Path("output"), MACHINE_SLOWER)
    command = [*record, *NO_LAST_WORK[runner.tool], "--", *wide]
    return shlex.join(command if runner.is_root else ["su", "user", "-c", shlex.join(command)])


def run_in_machine(session: Session, seconds: float) -> None:
    kernel, perf = fetch_kernel(session.folder), shutil.which("perf")
    if not kernel or not perf:
        raise BenchError("the emulated machine needs perf, and apt to download Debian's kernel")
    seeded, among = random.Random(SEED), pairs(with_root=True)
    rounds = max(round((seconds - MACHINE_BOOT_SECONDS) / MACHINE_ROUND_SECONDS), 2)
    runners = [runner for _ in range(rounds) for runner in shuffled_runners(among, seeded)]
    script = ["echo 2 >/proc/sys/kernel/perf_event_paranoid", "nproc >cpus"]
    for index, runner in enumerate(runners):
        script += [f"{machine_command(runner)} >{index}.out 2>&1", CLEAN_UP]
    machine = Machine(kernel, 4 if session.quick else MACHINE_CPUS)
    files = [perf, str(session.helper("wide"))]
    tmp = machine.run(session.folder, session.kelvin, files, "\n".join(script))
    if int((tmp / "cpus").read_text()) != machine.cpus:
        raise BenchError(f"some emulated CPUs did not start:\n{(tmp / 'log').read_text()}")
    outputs: Outputs = defaultdict(list)
    for index, runner in enumerate(runners):
        outputs[runner].append((tmp / f"{index}.out").read_text())
    print_figures(session, outputs, among, root_goal=1.2)
    times, alone = read_times(outputs, "shared")
    print("  A thread's start, with the collector's instructions on other CPUs")
    for who in (each for pair in among for each in pair):
        session.estimate(f"  As {who.user}, {who.tool}", ratio(times[who], alone), "x")
