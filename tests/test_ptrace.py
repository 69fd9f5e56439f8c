"""What is particular to the ptrace sampler."""

import signal
import subprocess

import pytest
from chance import sampled
from harness import finish, time_under, wait_until
from serving import Collection, Server

PTRACE = ["-knob", "sampler=ptrace"]


def test_it_attaches_where_perf_event_is_forbidden(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, *PTRACE, wrapper=[build("no_perf")])
    server.work("worker", 100)
    result = collection.stop()
    assert time_under(result.stacks(), "worker_main", "worker_work") == sampled(result, 0.1)


def test_the_time_of_seldom_caught_threads_counts_once(kelvin, build):
    options = [*PTRACE, "-knob", "sampling-interval=10"]
    for _ in range(3):  # It is chance how much time is unread when the process's clock is checked.
        result = kelvin.collect(build("eintr"), 0.4, options=options)
        assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.02)


def test_job_control_keeps_working(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, *PTRACE)
    server.ask("alpha", 300)
    for _ in range(20):
        server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "T" in subprocess.getoutput(f"cut -d' ' -f3 /proc/{server.pid}/stat"))
        server.process.send_signal(signal.SIGCONT)
    server.wait_for("alpha")
    server.assert_unharmed()
    finish(collection.process)


@pytest.mark.slow
@pytest.mark.parametrize("shell", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["child", "shell"])
def test_a_thread_can_execute_while_others_are_stopped(kelvin, build, shell):
    options = [*PTRACE, "-knob", "sampling-interval=0.1", "-no-summary"]
    result = kelvin.collect(*shell, build("threaded_exec"), 150, options=options)
    assert result.run.stdout == "done\n"
