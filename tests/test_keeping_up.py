"""A collector that its target starves, or that is held up, and one that has little memory."""

import ctypes
import os
import re
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from chance import share_among
from harness import CURRENT_USER, NOBODY, Kelvin, User
from harness import finish, read_truth, read_until, time_under, wait_until
from serving import Collection, Server

# On more CPUs, a thousand threads would be no crowd. In a session of their own, the collector and
# the target are in one autogroup, and so compete as they do where there are none.
TWO_CPUS = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
THRONG_THREADS = 1000
# The scheduler's first round and the end of each thread lose about 2 s of CPU time in any run.
THRONG_SECONDS = 30 / min(len(os.sched_getaffinity(0)), 2)
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def thread_names(pid):
    return [path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")]


def scheduling_of(pid):
    lines = Path(f"/proc/{pid}/sched").read_text().splitlines()
    return [line.split() for line in lines if line.startswith(("prio", "policy", "se.slice"))]


def assert_throng_has_stacks(result, truth, log):
    has_cpu_timers = "timers on the CPUs" in log
    summary, stacks = result.summary(), result.stacks()
    total, samples = summary["CPU Time"], summary["Sample Count"]
    with_stack = time_under(stacks, "start_thread", "take_part") / total
    assert with_stack >= share_among(0.9, samples).low
    # Where a timer starts with its thread, the sample that spans both functions is the second's.
    # On average, half of it belongs to the first.
    moved = 0 if has_cpu_timers else THRONG_THREADS * summary["Sampling Interval"] / 2
    for name, gained in ("early", -moved), ("late", moved):
        expected = share_among((truth["self"][name] + gained) / total, samples)
        share = time_under(stacks, "take_part", name) / total
        assert expected.low - (1 - with_stack) <= share <= expected.high


@pytest.mark.slow
def test_a_thousand_runnable_threads_have_their_stacks(each_kelvin, build):
    result = each_kelvin.result("result")
    collect = [each_kelvin.binary, "-v", "-collect", "hotspots", "-r", result.path]
    throng = build("throng"), THRONG_SECONDS
    run = each_kelvin.run_program(*TWO_CPUS, *collect, "--", *throng)
    truth = read_truth(run.stdout)
    assert result.summary()["CPU Time"] == pytest.approx(truth["total"]["cpu"], rel=0.03)
    assert_throng_has_stacks(result, truth, run.stderr)


@pytest.mark.slow
def test_so_do_they_after_an_attach(each_kelvin, build):
    script = """
        mkfifo go ready said
        THRONG_GATE=1 "$1" $2 <go >ready &
        exec 3>go 4<ready; read line <&4
        "$0" -v -collect hotspots -r result -no-summary -target-pid $! 2>said 3>&- &
        exec 5<said; sed '/Collection started/q' <&5 >&2
        echo >&3; cat <&4; cat <&5 >&2; wait $!
    """
    arguments = each_kelvin.binary, build("throng"), THRONG_SECONDS
    run = each_kelvin.run_program(*TWO_CPUS, "sh", "-c", script, *arguments)
    assert_throng_has_stacks(each_kelvin.result("result"), read_truth(run.stdout), run.stderr)


def may_raise_priority(kelvin):
    """Root may lack CAP_SYS_NICE, as in a container."""
    return not kelvin.run_program("nice", "-n", "-1", "true").stderr


def attach_to_sleeping_throng(kelvin, build, *options):
    throng = kelvin.start_program(build("throng"), env={"THRONG_GATE": "1"}, stdin=-1)
    read_until(throng.stdout, "ready")
    return Collection(kelvin, *options, "-target-pid", throng.pid, wrapper=TWO_CPUS)


def nice_of(process):
    return os.getpriority(os.PRIO_PROCESS, process.pid)


def test_the_priority_follows_the_number_of_threads(kelvin, build):
    if not may_raise_priority(kelvin) or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs CAP_SYS_NICE and two CPUs")
    collection = attach_to_sleeping_throng(kelvin, build)
    collection.command("status")
    assert nice_of(collection.process) == max(os.nice(0) - 19, -20)
    collection.stop()


def test_rescuers_are_there_before_a_crowd_wakes(ordinary_kelvin, build):
    kelvin = ordinary_kelvin
    if may_raise_priority(kelvin):
        pytest.skip("a collector that may raise its priority needs none")
    collection = attach_to_sleeping_throng(kelvin, build, "-start-paused")
    wait_until(lambda: thread_names(collection.process.pid).count("kelvin-rescue") == 31)
    collection.stop()


@contextmanager
def first_thread_stopped(process):
    """A signal would stop all its threads."""
    libc = ctypes.CDLL(None, use_errno=True)
    for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
        assert libc.ptrace(request, process.pid, None, None) == 0, ctypes.get_errno()
    os.waitpid(process.pid, 0)
    try:
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, process.pid, None, None)


@pytest.mark.slow
def test_a_collector_that_is_held_up_thins_its_samples_out(kelvin, build):
    server = Server.start(kelvin, build("server"))
    # Rings this short-lived are emptied by further threads.
    knobs = "-knob", "sampling-interval=0.16", "-knob", "stack-size=64000"
    collection = Collection(kelvin, *knobs, "-target-pid", server.pid)
    server.work("gamma", 20)
    wait_until(lambda: "kelvin-rescue" in thread_names(collection.process.pid))
    server.ask("gamma", 100)
    time.sleep(0.05)
    with first_thread_stopped(collection.process):
        server.wait_for("gamma")
        for _ in range(100):
            server.work("alpha", 6)
            server.work("beta", 18)
    result = collection.stop()
    summary, stacks = result.summary(), result.stacks()
    thinned, kept = summary["Thinned Samples"], summary["Sample Count"]
    assert f"left out {thinned:.0f} samples at random" in result.run.stderr
    assert thinned > summary["Lost Samples"]
    alpha, beta = (time_under(stacks, f"{work}_work") for work in ("alpha", "beta"))
    assert alpha + beta > (kept + thinned / 2) * summary["Sampling Interval"]
    # The heaviest samples count as if all were like them.
    assert alpha / (alpha + beta) == share_among(0.25, (kept + thinned) / 64)


def test_a_small_target_and_its_collector_keep_their_priority(each_kelvin):
    script = "echo $$; exec cat"
    alone = each_kelvin.start_program("nice", "-n", "3", "sh", "-c", script, stdin=-1)
    collect = ["nice", "-n", "3", each_kelvin.binary, "-collect", "hotspots", "-no-summary"]
    collector = each_kelvin.start_program(*collect, "--", "sh", "-c", script, stdin=-1)
    pids = [int(read_until(each.stdout, "\n")) for each in (alone, collector)]
    assert scheduling_of(pids[1]) == scheduling_of(pids[0])
    wait_until(lambda: nice_of(collector) == nice_of(alone))
    assert "kelvin-unwind" not in thread_names(collector.pid)
    finish(collector)


@pytest.fixture
def lone_kelvin(site):
    """All of a user's collections share what it may lock, so this user has no others."""
    if not CURRENT_USER.is_root:
        pytest.skip("only root can become a user that no other test uses")
    with Kelvin(site, User(NOBODY - 100)) as kelvin:
        yield kelvin


def test_a_small_ring_is_drained_more_often_and_keeps_a_large_copy(lone_kelvin, build):
    kelvin, script = lone_kelvin, 'ulimit -l 64 && exec "$@"'
    collect = [kelvin.binary, "-v", "-collect", "hotspots", "-r", "result"]
    run = kelvin.run_program("sh", "-c", script, "sh", *collect, "--", build("split"), 0.1)
    ring_kib, copy = map(int, re.search(r"(\d+) KiB for .* (\d+) bytes of st", run.stderr).groups())
    assert ring_kib <= 512 and copy >= min(ring_kib * 1024 / 8, 64000)
    assert time_under(kelvin.result("result").stacks(), "main", "heavy") > 0
