"""What the scenario tests share: running Kelvin as a user would, and reading what it prints."""

import csv
import fcntl
import io
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from bench import installing

ROOT = Path(__file__).resolve().parent.parent
BUILT = Path(os.environ.get("KELVIN", ROOT / "build" / "kelvin"))
WORKLOADS = ROOT / "tests" / "workloads"
OPTIMIZED = "-O2 -g -fomit-frame-pointer"
EVERY_SAMPLER = ["perf", "ptrace", pytest.param("signal", marks=pytest.mark.slow)]
NOBODY = 65534
SANITIZER_EXIT_CODE = 97
# Only a hang takes this long.
TIMEOUT = 300


@dataclass(frozen=True)
class User:
    uid: int

    @property
    def is_root(self):
        return self.uid == 0

    @property
    def is_other(self):
        return self.uid != os.getuid()

    def command(self, argv):
        """The command line that runs `argv` as this user, in the same process."""
        switch = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        return (switch if self.is_other else []) + [str(word) for word in argv]


CURRENT_USER = User(os.getuid())
ORDINARY_USER = User(os.getuid() or NOBODY)


@contextmanager
def one_worker_at_a_time():
    """For downloads into the build folder, which the processes that run the tests share."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(prefix, built=BUILT):
    return installing.install(prefix, built)


class Site:
    """A folder that every user can enter, with a copy of Kelvin: the checkout may be private."""

    def __init__(self, path):
        self.path = path
        path.chmod(0o755)
        self.binary = install(self.new_folder())
        self.sanitizer_logs = self.new_folder()
        self.sanitizer_logs.chmod(0o777)
        self._built = {}

    def new_folder(self, user=CURRENT_USER):
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.path))
        folder.chmod(0o755)
        if user.is_other:
            os.chown(folder, user.uid, user.uid)
        return folder

    def take_sanitizer_reports(self):
        logs = sorted(self.sanitizer_logs.iterdir())
        text = "".join(log.read_text(errors="replace") for log in logs)
        for log in logs:
            log.unlink()
        return text

    def build(self, name, flags=OPTIMIZED, compiler="gcc", more=()):
        """Compiles tests/workloads/NAME, or NAME.c, once a run. Copy it before changing it.
        `more` arguments, such as libraries, follow the source."""
        key = (name, flags, compiler, *more)
        if key not in self._built:
            source = WORKLOADS / (name if "." in name else name + ".c")
            program = self.new_folder() / source.stem
            threads = [] if source.suffix == ".rs" else ["-pthread"]
            compile_line = [compiler, *threads, *flags.split(), "-o"]
            subprocess.run([*compile_line, program, source, *more], check=True, cwd=program.parent)
            for letter in "ab" if source.stem == "plugins" else "":
                plugin = program.with_name(f"plugin_{letter}.so")
                shared = ["-fPIC", "-shared", f"-DPLUGIN_WORK=plugin_{letter}_work"]
                subprocess.run([*compile_line, plugin, *shared, WORKLOADS / "plugin.c"], check=True)
            self._built[key] = program
        return self._built[key]


class Kelvin:
    """Runs Kelvin, and other programs, as one user in a fresh folder of that user's."""

    def __init__(self, site, user=CURRENT_USER):
        self.site = site
        self.user = user
        self.binary = site.binary
        self.folder = site.new_folder(user)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            id_reused = process.returncode is not None and Path(f"/proc/{process.pid}").exists()
            with process, suppress(ProcessLookupError):
                if not id_reused:
                    os.killpg(process.pid, signal.SIGKILL)

    def _environment(self, additions):
        sanitizer = f"exitcode={SANITIZER_EXIT_CODE}:log_path={self.site.sanitizer_logs}/report"
        return {
            "PATH": "/usr/local/bin:/usr/bin:/bin" if self.user.is_other else os.environ["PATH"],
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            # Tests may preload a library ahead of the sanitizer's.
            "ASAN_OPTIONS": sanitizer + ":verify_asan_link_order=0",
            "UBSAN_OPTIONS": sanitizer + ":halt_on_error=1:print_stacktrace=1",
            **{name: str(value) for name, value in additions.items()},
        }

    def start_program(self, *argv, env=None, **options):
        """A Popen with text pipes, whose process group is killed when the fixture ends."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            self.user.command(argv),
            env=self._environment(env or {}),
            encoding="utf-8",
            errors="backslashreplace",
            start_new_session=True,
            **{"cwd": self.folder, **pipes, **options},
        )
        self._started.append(process)
        return process

    def run_program(self, *argv, status=0, **options):
        """Runs to the end, and asserts the exit status unless it is None."""
        return finish(self.start_program(*argv, **options), status)

    def start(self, *arguments, **options):
        return self.start_program(self.binary, *arguments, **options)

    def run(self, *arguments, **options):
        return self.run_program(self.binary, *arguments, **options)

    def collect(self, *program, options=(), **run_options):
        """Profiles the program into a new result."""
        path = Path(tempfile.mktemp(prefix="result-", dir=self.folder))
        run = self.run("-collect", "hotspots", "-r", path, *options, "--", *program, **run_options)
        return Result(self, path, run)

    def result(self, path):
        return Result(self, self.folder / path)


def children_of(pid):
    """Those of its main thread, oldest first."""
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def finish(process, status=0):
    """Waits for a started process and gives its CompletedProcess."""
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    account = f"{process.args} exited with {process.returncode}:\n{stderr}"
    assert process.returncode != SANITIZER_EXIT_CODE, account
    assert "Sanitizer" not in (stderr or "") and "runtime error:" not in (stderr or ""), account
    assert status in (None, process.returncode), account
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def read_until(stream, text):
    """Reads a pipe up to the line that holds `text`, and no further. Returns what was read."""
    seen = b""
    while not (seen.endswith(b"\n") and text.encode() in seen):
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the output ended without {text!r}:\n{seen.decode(errors='replace')}"
        seen += byte
    return seen.decode(errors="backslashreplace")


def read_to_end(stream):
    """Reads a pipe until its last writer has closed it."""
    seen = b""
    while select.select([stream], [], [], TIMEOUT)[0]:
        if not (chunk := os.read(stream.fileno(), 4096)):
            return seen.decode(errors="backslashreplace")
        seen += chunk
    raise AssertionError(f"the pipe is still open after {seen}")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


@dataclass
class Result:
    kelvin: Kelvin
    path: Path
    run: subprocess.CompletedProcess = None  # of the collection

    @property
    def truth(self):
        return read_truth(self.run.stdout)

    def text(self, report, *options):
        return self.kelvin.run("-report", report, "-r", self.path, *options).stdout

    def rows(self, report, *options):
        text = self.text(report, "-format", "csv", *options)
        if report == "top-down":  # Its indent is outside the quotes, where csv would keep them.
            text = re.sub(r'^((?:[^",\n]*,)*)( +)"', r'\1"\2', text, flags=re.M)
        return read_csv(text)

    def times(self, *options):
        """CPU seconds by the first column of the hotspots report."""
        times = {}
        for row in self.rows("hotspots", *options):
            name = next(iter(row.values()))
            times[name] = times.get(name, 0) + float(row["CPU Time"])
        return times

    def summary(self, *options):
        """Each metric's value, as a number if it is one. The first of a name counts."""
        rows = reversed(self.rows("summary", *options))
        return {row["Metric Name"].strip(): as_number(row["Metric Value"]) for row in rows}

    @property
    def sees_kernel(self):
        return "kernel" in self.summary()["Collector Type"]

    def stacks(self, *options):
        return read_folded(self.kelvin.run("-export", "folded", "-r", self.path, *options).stdout)


def as_number(text):
    try:
        return float(text)
    except ValueError:
        return text


def read_truth(output):
    """A workload's `truth KIND NAME VALUE` lines, as truth[KIND][NAME]."""
    truth = {}
    for kind, name, value in re.findall(r"^truth (\S+) (\S+) (\S+)\s*?$", output, re.MULTILINE):
        truth.setdefault(kind, {})[name] = float(value)
    return truth


def read_csv(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter, strict=True))


def read_folded(text):
    """CPU seconds by stack, a tuple of names from the root."""
    stacks = {}
    for line in text.splitlines():
        frames, _, microseconds = line.rpartition(" ")
        stack = tuple(frames.split(";"))
        stacks[stack] = stacks.get(stack, 0) + int(microseconds) / 1e6
    return stacks


def time_under(stacks, *chain):
    """The seconds of the stacks that hold these frames, in this order but not always adjacent."""

    def holds_chain(stack):
        frames = iter(stack)
        return all(name in frames for name in chain)

    return sum(seconds for stack, seconds in stacks.items() if holds_chain(stack))


def stolen_seconds():
    """What a hypervisor has taken from all CPUs so far."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")
