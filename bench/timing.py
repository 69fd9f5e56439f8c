"""Runs a program under a profiler, and reads the clocks at the moment that the program exits."""

from dataclasses import dataclass
from pathlib import Path

from bench.memory import peak_mb_besides_rings
from bench.session import Command, Session


@dataclass(frozen=True)
class Timing:
    seconds: float
    ended: float
    cpu_seconds: float  # the target's
    cpu_percent: float  # the collector's, of the target's
    collector_mb: float


def timed(session: Session, profiler: Command, program: Command) -> Timing:
    notes = session.folder / "timing"
    session.run([*profiler, session.helper("timed"), notes, *program])
    times, _, memory = notes.read_text().partition("\n")
    notes.unlink()
    started, ended, target_cpu, collector_cpu = map(float, times.split())
    percent = 100 * collector_cpu / target_cpu
    return Timing(ended - started, ended, target_cpu, percent, peak_mb_besides_rings(memory))


def size_mb(output: Path) -> float:
    """Of a file, or of the files in a folder."""
    files = output.iterdir() if output.is_dir() else [output]
    return sum(file.stat().st_size for file in files) / 2**20
