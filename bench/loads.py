"""Programs that work only in their turn, so that identical instances can take turns.

Each keeps its CPUs busy: what a profiler does on the way to an idle CPU is in no process's time."""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.contenders import cpu_seconds, make_folder
from bench.postgres import as_server_user, private_server
from bench.session import BenchError, Command, Session
from bench.workloads import write_build

CPUS = sorted(os.sched_getaffinity(0))[:4]
WARM_REQUESTS = 10_000
REDIS = "redis-server --port 0 --unixsocket {cpu}.socket --save '' --hz 1 >/dev/null"
BUILD_AT_EACH_LINE = 'while read -r; do "$@" >&2 || exit; times; done'


@dataclass(frozen=True)
class Account:
    cpu_seconds: float
    work: float

    def __sub__(self, earlier: "Account") -> "Account":
        return Account(self.cpu_seconds - earlier.cpu_seconds, self.work - earlier.work)


class Load(Protocol):
    pids: list[int]  # for a profiler to attach to; the first is the others' ancestor

    def begin(self, seconds: float) -> None:
        """Sets a job of about that length, if its length can be chosen."""

    def turn(self, seconds: float) -> bool:
        """Works on the job for at most so long, and says whether any of it is left."""

    def warm_up(self, seconds: float) -> None:
        """Works for so long, if it can do that without a job."""

    def account(self) -> Account:
        """The totals so far, between two jobs."""


Prepare = Callable[[Session], AbstractContextManager[Load]]


@dataclass
class Endless:
    """Processes that never finish. Stopping the `drivers` brings the others to rest."""

    pids: list[int]
    drivers: Sequence[int]
    others: Sequence[int] = ()
    counters: Sequence[Path] = ()
    seconds_left: float = 0

    def begin(self, seconds: float) -> None:
        self.seconds_left = seconds

    def turn(self, seconds: float) -> bool:
        self.warm_up(min(seconds, self.seconds_left))
        self.seconds_left -= seconds
        return self.seconds_left > 1e-9

    def warm_up(self, seconds: float) -> None:
        for pid in self.drivers:
            os.kill(pid, signal.SIGCONT)
        time.sleep(seconds)
        for pid in self.drivers:
            os.kill(pid, signal.SIGSTOP)
        for pid in self.drivers:
            event = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if not event or event.si_code != os.CLD_STOPPED:
                raise BenchError("a program that should keep working has ended")

    def account(self) -> Account:
        seconds = sum(map(cpu_seconds, [*self.drivers, *self.others]))
        return Account(seconds, sum(map(read_counter, self.counters)))


@dataclass
class Build:
    """A shell that runs the same build for each job."""

    shell: "subprocess.Popen[str]"
    pids: list[int]
    total: Account = Account(0, 0)

    def begin(self, seconds: float) -> None:
        os.killpg(self.shell.pid, signal.SIGSTOP)
        print(file=self.shell.stdin, flush=True)

    def turn(self, seconds: float) -> bool:
        assert self.shell.stdout
        os.killpg(self.shell.pid, signal.SIGCONT)
        if not select.select([self.shell.stdout], [], [], seconds)[0]:
            os.killpg(self.shell.pid, signal.SIGSTOP)
            return True
        times = re.findall(r"(\d+)m([\d.]+)s", self.shell.stdout.readline())
        times += re.findall(r"(\d+)m([\d.]+)s", self.shell.stdout.readline())
        if not times:
            raise BenchError("the build failed")
        self.total = Account(sum(60 * int(m) + float(s) for m, s in times), self.total.work + 1)
        return False

    def warm_up(self, seconds: float) -> None:
        pass

    def account(self) -> Account:
        return self.total


def read_counter(counter: Path) -> int:
    return int.from_bytes(counter.read_bytes(), "little")


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"{what} did not start")
        time.sleep(0.01)


def new_folder(session: Session) -> Path:
    folder = Path(tempfile.mkdtemp(dir=session.folder))
    make_folder(folder)
    return folder


def start_clients(
    session: Session, stack: ExitStack, client: Callable[[int], Command]
) -> tuple[list[int], list[Path]]:
    """One on each CPU. Gives their ids and counters, once each has had its first answers."""
    folder, pids, counters = new_folder(session), [], []
    for cpu in CPUS:
        counter = folder / f"{cpu}.sends"
        counter.write_bytes(bytes(8))
        counting = [f"LD_PRELOAD={session.helper('count_sends.so')}", f"SENDS_FILE={counter}"]
        command = ["taskset", "--cpu-list", str(cpu), "env", *counting, *client(cpu)]
        quiet = subprocess.DEVNULL
        pids.append(stack.enter_context(session.started(command, quiet, quiet)).pid)
        counters.append(counter)
    least = 100 if session.quick else WARM_REQUESTS
    wait_until(lambda: min(map(read_counter, counters)) > least, "the load")
    return pids, counters


@contextmanager
def pgbench(session: Session) -> Iterator[Load]:
    """Each client shares a CPU with its backend."""
    with private_server() as server, ExitStack() as stack:
        server.fill_for_pgbench()
        client = server.client("pgbench", "--no-vacuum", "--select-only", "--time=1000000")
        clients, counters = start_clients(session, stack, lambda cpu: [f"PGAPPNAME={cpu}", *client])
        query = "SELECT pid FROM pg_stat_activity WHERE application_name = '{}'"
        backends = [int(server.query(query.format(cpu))) for cpu in CPUS]
        for backend, cpu in zip(backends, CPUS):
            os.sched_setaffinity(backend, {cpu})
        load = Endless([server.pid, *backends], clients, backends, counters)
        load.warm_up(0)
        yield load


@contextmanager
def redis(session: Session) -> Iterator[Load]:
    """A server on each CPU, with its redis-benchmark of 50 connections."""
    folder = new_folder(session)
    lines = [f"taskset --cpu-list {cpu} {REDIS.format(cpu=cpu)} & echo $!" for cpu in CPUS]
    command = [*as_server_user(), "sh", "-c", "\n".join([f"cd {folder}", *lines, "wait"])]

    def client(cpu: int) -> Command:
        load = "-q -t set -r 10000 -n 2000000000".split()
        return ["redis-benchmark", "-s", folder / f"{cpu}.socket", *load]

    with ExitStack() as stack:
        shell = stack.enter_context(session.started(command, subprocess.PIPE, subprocess.DEVNULL))
        assert shell.stdout
        servers = [int(shell.stdout.readline()) for _ in CPUS]
        wait_until(lambda: len(list(folder.glob("*.socket"))) == len(CPUS), "redis-server")
        clients, counters = start_clients(session, stack, client)
        load = Endless([shell.pid, *servers], clients, servers, counters)
        load.warm_up(0)
        yield load


@contextmanager
def parallel_build(session: Session) -> Iterator[Load]:
    """A job compiles one file on each CPU."""
    make = write_build(new_folder(session), len(CPUS), len(CPUS))
    if session.quick:
        make = [*make, "CXXFLAGS=-E"]
    command = [*as_server_user(), "bash", "-c", "echo; " + BUILD_AT_EACH_LINE, "bash", *make]
    with session.started(command, subprocess.PIPE, subprocess.DEVNULL, subprocess.PIPE) as shell:
        assert shell.stdout
        shell.stdout.readline()  # It is the ordinary user's by now.
        yield Build(shell, [shell.pid])


@contextmanager
def one_busy_thread(session: Session, command: Command) -> Iterator[Load]:
    shell = [*as_server_user(), "sh", "-c", 'echo; exec "$@" </dev/urandom >/dev/null', "sh"]
    with session.started([*shell, *command], subprocess.PIPE, subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.read()
        load = Endless([process.pid], [process.pid])
        load.warm_up(0.1)
        yield load
