"""Attaching to PostgreSQL under pgbench: delays, and memory over time."""

import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.contenders import await_collection
from bench.memory import process_peak_mb
from bench.postgres import Server, private_server
from bench.session import BenchError, Command, Session, medians

FIRST_SAMPLE_STEPS_MS = [1, 2, 3, 5, 10, 20, 50, 100, 200]


@dataclass(frozen=True)
class Collector:
    pid: int
    startup_ms: float


@dataclass(frozen=True)
class Bench:
    session: Session
    server: Server

    @property
    def result(self) -> Path:
        return self.session.folder / "result"

    @contextmanager
    def kelvin(self) -> Iterator[Collector]:
        """Enters once it samples, and stops it as Ctrl-C does."""
        shutil.rmtree(self.result, ignore_errors=True)
        attach = ["-collect", "hotspots", "-no-summary", "-target-process", self.server.name]
        command: Command = [self.session.kelvin, *attach, "-r", self.result]
        started = time.monotonic()
        with self.session.started(command, subprocess.DEVNULL, subprocess.PIPE) as process:
            await_collection(process)
            yield Collector(process.pid, 1000 * (time.monotonic() - started))
            process.send_signal(signal.SIGINT)
            process.communicate()

    def command_ms(self, *words: str) -> float:
        run = self.session.run([self.session.kelvin, "-r", self.result, "-command", *words])
        return 1000 * run.seconds

    def first_sample_ms(self) -> float:
        """An upper bound: the result's clock starts before Kelvin says that it is sampling."""
        with self.kelvin() as collector:
            time.sleep(FIRST_SAMPLE_STEPS_MS[-1] / 1000)
        for step in FIRST_SAMPLE_STEPS_MS:
            if self.session.metric(self.result, "Sample Count", f"-time-filter=:{step / 1000}"):
                return collector.startup_ms + step
        raise BenchError("Kelvin took no sample of the busy server")

    def measure_delays(self) -> None:
        repeats = 2 if self.session.quick else 11
        attach_ms = median(self.first_sample_ms() for _ in range(repeats))
        self.session.figure("Attach to first sample", attach_ms, "ms", at_most=100)
        commands = [["pause"], ["resume"], ["mark", "-label", "next"], ["status"]]
        with self.kelvin():
            rounds = [[self.command_ms(*words) for words in commands] for _ in range(repeats)]
        for words, time_ms in zip(commands, medians(rounds)):
            self.session.figure(f"Round trip of {words[0]}", time_ms, "ms", at_most=10)

    def measure_memory(self) -> None:
        seconds = 0.3 if self.session.quick else 3
        with self.kelvin() as collector:
            time.sleep(seconds)
            early_mb = process_peak_mb(collector.pid)
            time.sleep(9 * seconds)
            late_mb = process_peak_mb(collector.pid)
        self.session.figure(f"Collector memory after {seconds:g} s", early_mb, "MB")
        self.session.figure(f"  after {10 * seconds:g} s", late_mb, "MB", at_most=1.1 * early_mb)


def run(session: Session) -> None:
    with private_server() as server:
        server.fill_for_pgbench()
        bench = Bench(session, server)
        load = server.client("pgbench", "-n", "--select-only", "-T3600")
        with session.started(load, subprocess.DEVNULL, subprocess.DEVNULL):
            bench.measure_delays()
            bench.measure_memory()
