"""A program that stops, under an interactive shell and under a script."""

import os
import pty
import re
import select
import signal
import subprocess
from fcntl import ioctl
from pathlib import Path
from termios import TIOCSCTTY

import pytest
from harness import TIMEOUT, finish, read_until, wait_until
from serving import Collection, is_running

CTRL_Z = "\x1a"


class Terminal:
    """An interactive bash. Its jobs end with it, by the hangup."""

    def __init__(self, kelvin):
        self.binary, self.unread = kelvin.binary, ""
        self.fd, other_end = pty.openpty()
        kelvin.start_program(
            *"bash --norc --noediting -i".split(),
            env={"HISTFILE": os.devnull},
            preexec_fn=lambda: ioctl(0, TIOCSCTTY, 0),
            **dict.fromkeys(["stdin", "stdout", "stderr"], other_end),
        )
        os.close(other_end)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.fd], [], [], TIMEOUT)[0], self.unread
            self.unread += os.read(self.fd, 4096).decode()
        self.unread = self.unread[found.end() :]
        return found

    def profile(self, script, options=""):
        """Gives the PIDs of the shell that runs the script, and of Kelvin."""
        line = f"{self.binary} -return-app-exitcode -no-auto-finalize {options} -- sh -c"
        self.type(f"{line} 'echo pids $$ $PPID; {script}'\n")
        return map(int, self.expect(r"pids (\d+) (\d+)\s").groups())

    def status_of(self, command):
        self.type(f"{command}; echo status $?\n")
        return int(self.expect(r"status (\d+)\s")[1])


@pytest.fixture
def terminal(kelvin):
    terminal = Terminal(kelvin)
    yield terminal
    os.close(terminal.fd)


def is_stopped(pid):
    return ") T " in Path(f"/proc/{pid}/stat").read_text()


@pytest.mark.parametrize("sampler", ["perf", "signal", "ptrace"])
@pytest.mark.parametrize("stop", ["-TSTP $$", "-STOP $$", "-TSTP 0", "-STOP 0"])
def test_a_program_that_stops_itself_gives_the_shell_its_terminal(terminal, stop, sampler):
    terminal.profile(f"kill {stop}; kill {stop}; exit 7", f"-knob sampler={sampler}")
    terminal.expect("Stopped")
    assert terminal.status_of("fg") > 128
    assert terminal.status_of("fg") == 7


def test_a_program_that_is_slow_to_stop_with_its_job_stops_it_once(terminal, build):
    terminal.type(f"LD_PRELOAD={build('slow_stop', '-shared -fPIC -DSHIM')} ")
    terminal.profile(f"exec {build('slow_stop')}")
    terminal.expect("Stopped")
    assert terminal.status_of("fg") == 128 + signal.SIGTSTP
    # If Kelvin went on meanwhile, the shell would think the job running, and not continue it.
    assert terminal.status_of("sleep 0.1; fg") == 7


def test_a_stopped_job_goes_on_in_the_background(terminal):
    terminal.profile("kill -TSTP $$; exit 7")
    terminal.expect("Stopped")
    assert terminal.status_of("bg; wait %1") == 7


def test_ctrl_z_stops_both(terminal):
    pids = list(terminal.profile("echo ready; read line; exit 7"))
    terminal.expect(r"ready\s")
    terminal.type(CTRL_Z)
    terminal.expect("Stopped")
    wait_until(lambda: all(map(is_stopped, pids)))
    terminal.type("fg; echo status $?\nline\n")
    terminal.expect("status 7")


def test_ctrl_z_stops_nothing_if_the_program_declines(terminal, kelvin):
    script = 'trap "echo declined \\$\\$" TSTP; echo ready $$; until read line; do :; done'
    terminal.profile(script, "-r r")
    terminal.expect(r"ready \d")
    kelvin.run("-command", "status", "-r", "r")
    terminal.type(CTRL_Z)
    terminal.expect(r"declined \d")
    assert "is running" in kelvin.run("-command", "status", "-r", "r").stdout


def test_a_shell_under_kelvin_gets_the_terminal_back(terminal):
    terminal.profile("PS1=inner$$ exec bash --norc --noediting -i")
    terminal.expect(r"inner\d")
    terminal.type("suspend\n")
    terminal.expect("Stopped")
    terminal.type("fg; echo status $?\n")
    terminal.expect(r"inner\d")
    terminal.type("exit 7\n")
    terminal.expect("status 7")


@pytest.mark.parametrize(
    "whom, number", [(0, signal.SIGCONT), (0, signal.SIGKILL), (1, signal.SIGCONT)]
)
def test_a_signal_to_one_pid_leaves_neither_stopped(terminal, kelvin, whom, number):
    pids = list(terminal.profile("kill -STOP $$", "-r r"))
    terminal.expect("Stopped")
    os.kill(pids[whom], number)
    wait_until(lambda: not any(map(is_running, pids)))
    assert "Partial Result" not in kelvin.result("r").summary()


def test_a_script_that_stops_the_program_can_still_send_commands(each_kelvin):
    collection = Collection(each_kelvin, "sh", "-c", "echo $$; exec cat", stdin=subprocess.PIPE)
    pid = int(read_until(collection.process.stdout, ""))
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid))
    assert "is running" in collection.command("status").stdout
    os.kill(pid, signal.SIGCONT)
    finish(collection.process)
