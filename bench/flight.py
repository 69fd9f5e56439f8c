"""The memory and disk of a ring buffer after one minute and after ten."""

import os
import re
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import mean

from bench.memory import rings_mb
from bench.session import BenchError, Command, Session

ANALYSES = "hotspots", "threading"
WINDOW_SECONDS = 20
# Each figure is a mean over this time, since the disk gains and loses a segment at a time.
LOOKING_SECONDS = 5


def usage(pid: int, result: Path) -> tuple[float, float, float]:
    """Resident MB less the perf_event rings, the KB of the result's files, and descriptors."""
    status, smaps = (Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps"))
    resident = re.search(r"^VmRSS:\s+(\d+)", status, re.MULTILINE)
    if not resident:
        raise BenchError(f"the collector of {result.name} has ended")
    size = 0
    for file in result.iterdir():
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    memory = int(resident[1]) / 1024 - rings_mb(smaps, "Rss")
    return memory, size / 1024, len(os.listdir(f"/proc/{pid}/fd"))


def look_until(end: float, pids: dict[Path, int]) -> dict[Path, list[float]]:
    time.sleep(max(end - LOOKING_SECONDS - time.monotonic(), 0))
    looks: list[dict[Path, tuple[float, float, float]]] = []
    while not looks or time.monotonic() < end:
        looks.append({result: usage(pid, result) for result, pid in pids.items()})
        time.sleep(0.1)
    return {
        result: [mean(values) for values in zip(*(look[result] for look in looks))]
        for result in pids
    }


def run(session: Session) -> None:
    first, last = (6, 12) if session.quick else (60, 600)
    window = 1 if session.quick else WINDOW_SECONDS
    with ExitStack() as stack:
        pids = {}
        for analysis in ANALYSES:
            result, place = session.folder / analysis, session.folder / f"{analysis}-copies"
            place.mkdir()
            options = ["-collect", analysis, "-ring-buffer", str(window), "-app-working-dir"]
            program = session.helper("comings")
            command: Command = [session.kelvin, *options, place, "-r", result, "--", program]
            quiet = subprocess.DEVNULL
            pids[result] = stack.enter_context(session.started(command, quiet, quiet)).pid
        started = time.monotonic()
        early, late = (look_until(started + seconds, pids) for seconds in (first, last))
        for result in pids:
            measures = ("memory", "MB"), ("disk", "KB"), ("descriptors", "")
            for (name, unit), before, after in zip(measures, early[result], late[result]):
                session.figure(f"{result.name}: {name} after {first} s", before, unit)
                session.figure(f"{result.name}: {name} after {last} s", after, unit)
                change = 100 * (after / before - 1)
                session.figure(f"{result.name}: growth of {name}", change, "%", at_most=10)
            taken = session.run([session.kelvin, "-command", "snapshot", "-r", result])
            session.figure(f"{result.name}: a snapshot, finalized", taken.seconds, "s")
