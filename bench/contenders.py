"""Kelvin and `perf record -g`, each as root and as an ordinary user."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench import perf
from bench.installing import install
from bench.postgres import NOBODY, as_server_user
from bench.session import BenchError, Session

HELPERS = "recursion", "throng", "wide"


@contextmanager
def open_to_all(session: Session) -> Iterator[Session]:
    """With copies of the programs and a folder for an ordinary user: a checkout may be private."""
    # Under /tmp, since a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="kelvin-bench-", dir="/tmp") as path:
        os.umask(0o022)
        Path(path).chmod(0o755)
        build, folder = install(Path(path), session.kelvin).parent, Path(path) / "work"
        copy = replace(session, build=build, folder=folder)
        (build / "bench").mkdir()
        for name in *HELPERS, "count_sends.so":
            shutil.copy(session.helper(name), copy.helper(name))
        make_folder(folder)
        yield copy


def make_folder(folder: Path) -> None:
    """An empty one of the ordinary user's."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if as_server_user():
        os.chown(folder, NOBODY, NOBODY)


def cpu_seconds(pid: int) -> float:
    """Of all threads of a process. Python lacks clock_getcpuclockid, which gives this clock."""
    return time.clock_gettime(~pid << 3 | 2)


def await_collection(kelvin: "subprocess.Popen[str]") -> None:
    said = ""
    for line in kelvin.stderr or ():
        if "Collection started" in line:
            return
        said += line
    raise BenchError(f"Kelvin did not start:\n{said}")


def await_recording(perf: "subprocess.Popen[str]") -> None:
    """With --delay perf would say when it is ready, but it then opens a second event."""
    assert perf.stdout and perf.stderr
    print("ping", file=perf.stdin, flush=True)
    if "ack" not in perf.stdout.readline():
        raise BenchError(f"perf did not start:\n{perf.stderr.read()}")


@dataclass(frozen=True)
class Contender:
    tool: str
    is_root: bool

    @property
    def user(self) -> str:
        return "root" if self.is_root else "an ordinary user"

    @property
    def is_kelvin(self) -> bool:
        return self.tool == "Kelvin"

    def record(self, kelvin: Path, output: Path, slower: int = 1) -> list[str]:
        """The command line up to the target, for sampling so many times `slower` than usual."""
        if self.is_kelvin:
            knob = ["-knob", f"sampling-interval={slower}"] if slower > 1 else []
            return [str(kelvin), "-collect", "hotspots", "-no-summary", "-r", str(output), *knob]
        options = [] if self.is_root else ["--user-callchains"]
        return perf.record(output, *options, hertz=round(997 / slower), stacks="fp")

    def output(self, session: Session) -> Path:
        return session.folder / f"{self.tool}-{'root' if self.is_root else 'user'}" / "output"

    def command(self, session: Session) -> list[str]:
        """As its user, into an empty folder."""
        output = self.output(session)
        make_folder(output.parent)
        switch = [] if self.is_root else as_server_user()
        return [*switch, "env", f"HOME={output.parent}", *self.record(session.kelvin, output)]

    @contextmanager
    def attached(self, session: Session, pids: Sequence[int]) -> Iterator["Collector"]:
        """Enters once it samples, and kills it afterwards. The first of `pids` is the others'
        ancestor."""
        perf_options = ["--control=fd:0,1", "--pid=" + ",".join(map(str, pids))]
        target = ["-target-pid", str(pids[0])] if self.is_kelvin else perf_options
        pipe = subprocess.PIPE
        with session.started(self.command(session) + target, pipe, pipe, pipe) as process:
            (await_collection if self.is_kelvin else await_recording)(process)
            yield Collector(self, session, process)


@dataclass(frozen=True)
class Collector:
    contender: Contender
    session: Session
    process: "subprocess.Popen[str]"

    @property
    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise BenchError(f"{self.contender.tool} ended early:\n{self.process.communicate()[1]}")

    def tell(self, command: str) -> None:
        output = self.contender.output(self.session)
        self.session.run([self.session.kelvin, "-r", output, "-command", command])

    def stop(self) -> float:
        """As Ctrl-C does. Gives the CPU seconds of its whole life."""
        self.check_running()
        self.process.send_signal(signal.SIGINT)
        usage = os.wait4(self.process.pid, 0)[2]
        return float(usage.ru_utime + usage.ru_stime)

    def count_samples(self) -> float:
        """Once it has stopped."""
        output = self.contender.output(self.session)
        if self.contender.is_kelvin:
            return self.session.metric(output, "Sample Count")
        return perf.count_samples(self.session.run(perf.report(output, "--stats", "-f")).output)


def pairs(with_root: bool) -> list[tuple[Contender, Contender]]:
    """Kelvin and perf, for each user."""
    users = [True, False] if with_root else [False]
    return [(Contender("Kelvin", is_root), Contender("perf", is_root)) for is_root in users]


LOCAL_PAIRS = pairs(with_root=os.getuid() == 0)
