"""Hotspots of a program that switches too often for its switches to be recorded."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from chance import rounding_error, sampled
from harness import Result, finish, read_until, time_under, wait_until
from test_utilization import classes_of

KERNEL = "[Kernel, not sampled]"
CPUS = os.sysconf("SC_NPROCESSORS_ONLN")
# What /proc rounds off a parent's account of its children.
CHILDREN_ROUNDING = 0.02


def has_cpu_timers(result):
    return "timers on the CPUs" in (result.path / "collection.log").read_text()


def events_of(process):
    def is_event(link):
        try:
            return os.readlink(link) == "anon_inode:[perf_event]"
        except FileNotFoundError:  # it was closed meanwhile
            return False

    return sum(map(is_event, Path(f"/proc/{process.pid}/fd").iterdir()))


@pytest.fixture(scope="module")
def attached(shared_each_kelvin, build):
    """After an attach, no total from the kernel makes up for what the ledger missed."""
    kelvin = shared_each_kelvin
    target = kelvin.start_program(build("chatter"), stdin=subprocess.PIPE)
    wait_until(lambda: "pipe" in Path(f"/proc/{target.pid}/wchan").read_text())
    collector = kelvin.start("-c", "hotspots", "-r", "attached", "-target-pid", target.pid)
    read_until(collector.stderr, "Collection started")
    run = finish(target)
    finish(collector)
    return Result(kelvin, kelvin.folder / "attached", run)


def test_cpu_time_adds_up_without_switch_records(attached):
    truth, summary = attached.truth, attached.summary()
    assert "record-switches=true" in summary["Estimated"]
    # A CPU's timer rounds the time of each short process to whole samples.
    doubt = rounding_error(750) * summary["Sampling Interval"] if has_cpu_timers(attached) else 0
    expected = truth["total"]["cpu"] - truth["total"]["before"]
    assert summary["CPU Time"] == pytest.approx(
        expected, abs=0.01 * expected + doubt + CHILDREN_ROUNDING
    )
    assert summary["Total Thread Count"] == truth["count"]["threads"]
    assert summary["Lost Samples"] == 0


def test_threads_that_take_turns_keep_their_shares(attached):
    stacks, truth = attached.stacks(), attached.truth["cpu"]
    assert time_under(stacks, "crowd_main", "crowd_work") == sampled(
        attached, truth["crowd_work"], switches=truth["crowd_work"] / 0.001
    )
    assert time_under(stacks, "answer_work") > time_under(stacks, "chat", "ask_work") > 0


def test_kernel_time_stays_with_its_thread(attached):
    seconds = attached.times("-group-by", "thread", "-filter", "thread=zeroes")
    assert sum(seconds.values()) == sampled(attached, attached.truth["cpu"]["zeroes"], switches=300)
    if not attached.sees_kernel:
        assert attached.times("-filter", "thread=zeroes")[KERNEL] > 0.25


def test_short_threads_and_processes_are_still_found(attached):
    """An inherited timer has the same phase in each, so these are limits of a bias, not of chance.
    The first sample also weighs the thread's start, and the tail its end: a period each."""
    stacks, period = attached.stacks(), attached.summary()["Sampling Interval"] / 5
    for name in "thread_work", "child_work":
        truth = attached.truth["cpu"][name]
        assert 0.7 * truth < time_under(stacks, name) < truth + 750 * 2 * period, name


def test_utilization_is_estimated_and_says_so(attached):
    crowd = classes_of(attached, "-filter", "function=crowd_work")
    # The window in which it starts is shared with the phase before, and the last with the next.
    assert crowd["Over"] > sum(crowd.values()) - 0.2
    assert "CPU Time:Over (est.)" in attached.text("hotspots", "-column", "CPU Time:Over")


def test_the_knob_keeps_every_switch(each_kelvin, build):
    result = each_kelvin.collect(build("chatter"), 0.3, options=["-k", "record-switches=true"])
    assert "Estimated" not in result.summary()
    assert "(est.)" not in result.text("hotspots", "-column", "CPU Time:Over")


def test_a_quiet_program_keeps_its_switch_records_and_a_busy_one_loses_them(ordinary_kelvin, build):
    kelvin = ordinary_kelvin
    options = "-c", "hotspots", "-v", "-r", "r"
    collector = kelvin.start(*options, "--", build("chatter"), 0.5, stdin=subprocess.PIPE)
    read_until(collector.stderr, "Collection started")
    # Each CPU's two rings belong to events on the collector.
    assert events_of(collector) == (2 + 2) * CPUS
    collector.stdin.write("\n")
    collector.stdin.flush()
    read_until(collector.stderr, "too many to be recorded")
    assert events_of(collector) == (2 + 1) * CPUS
    finish(collector)
    assert "Estimated" not in kelvin.collect(build("split"), 0.05).summary()


def test_roots_events_do_not_grow_with_the_threads(kelvin, build):
    counts = []
    for threads in 1, 50:
        target = kelvin.start_program(build("server"), threads / 10, stdin=subprocess.PIPE)
        read_until(target.stdout, "ready")
        collector = kelvin.start("-c", "hotspots", "-r", f"r{threads}", "-target-pid", target.pid)
        read_until(collector.stderr, "Collection started")
        counts.append(events_of(collector))
        finish(target)
        finish(collector)
        if not has_cpu_timers(kelvin.result(f"r{threads}")):
            pytest.skip("this user, kernel or build has no filter for the CPUs' timers")
    assert counts[0] == counts[1]


def test_what_began_in_a_pause_is_found_after_it(each_kelvin, build):
    """The shell starts one server and becomes another, while nothing is recorded."""
    kelvin, server = each_kelvin, build("server")
    os.mkfifo(kelvin.folder / "orders", 0o666)
    os.chmod(kelvin.folder / "orders", 0o666)
    script = 'read go; "$0" 0.1 <>orders & echo $!; exec "$0" 0.1'
    arguments = "-c", "hotspots", "-r", "r", "--", "sh", "-c", script, server
    collector = kelvin.start(*arguments, stdin=subprocess.PIPE)
    read_until(collector.stderr, "Collection started")
    kelvin.run("-command", "pause", "-r", "r")

    def order(own, others):
        collector.stdin.write(f"{own} 100\n")
        collector.stdin.flush()
        seen = read_until(collector.stdout, f"cpu {own}")
        (kelvin.folder / "orders").write_text(f"{others} 100\n")
        return seen + read_until(collector.stdout, f"cpu {others}")

    collector.stdin.write("\n")
    order("gamma", "newcomer")
    kelvin.run("-command", "resume", "-r", "r")
    order("alpha", "worker")
    kelvin.run("-command", "stop", "-r", "r")
    finish(collector)
    result = kelvin.result("r")
    stacks = result.stacks("-filter", "process=server")
    assert time_under(stacks, "main", "alpha_work") == sampled(result, 0.1, outside=0.05)
    assert time_under(stacks, "worker_main", "worker_work") == sampled(result, 0.1, outside=0.05)
    assert result.summary()["CPU Time"] == pytest.approx(0.2, abs=0.02)


def test_an_attach_ends_with_its_target_also_in_a_pause(each_kelvin, build):
    target = each_kelvin.start_program(build("server"), 0.1, stdin=subprocess.PIPE)
    read_until(target.stdout, "ready")
    options = "-c", "hotspots", "-r", "r", "-start-paused"
    collector = each_kelvin.start(*options, "-target-pid", target.pid)
    read_until(collector.stderr, "Collection started")
    assert "paused" in each_kelvin.run("-command", "status", "-r", "r").stdout.lower()
    finish(target)
    finish(collector)
    assert each_kelvin.result("r").summary()["CPU Time"] == 0


def test_each_collection_draws_its_own_interval(kelvin):
    intervals = {kelvin.collect("true").summary()["Sampling Interval"] for _ in range(6)}
    assert len(intervals) > 1
    assert all(0.019 < abs(interval / 0.001 - 1) < 0.081 for interval in intervals)


TAKE_SEATS = """
import socket, subprocess, sys
seats = [socket.socket(socket.AF_UNIX) for _ in range(int(sys.argv[1]))]
for number, seat in enumerate(seats):
    seat.bind(f"\\0kelvin-cpu-timers-{number}")
sys.exit(subprocess.call(sys.argv[2:]))
"""


def test_only_four_collections_have_timers_on_the_cpus(kelvin):
    if not kelvin.user.is_root:
        pytest.skip("only root has such timers")
    for taken in 3, 4:
        others = "unshare", "--net", sys.executable, "-c", TAKE_SEATS, taken
        kelvin.run_program(*others, kelvin.binary, "-c", "hotspots", "-r", taken, "--", "true")
    if not has_cpu_timers(kelvin.result("3")):
        pytest.skip("this kernel or build has no filter for the CPUs' timers")
    assert "4 other collections" in (kelvin.folder / "4" / "collection.log").read_text()


@pytest.fixture
def cpuset():
    """A cpuset of the test's own, below the test's, with one CPU."""
    own = Path("/proc/self/cpuset").read_text().strip()
    for root in "/sys/fs/cgroup/cpuset", "/sys/fs/cgroup":
        group = Path(f"{root}{own}/kelvin-{os.getpid()}")
        try:
            group.mkdir()
        except OSError:
            continue
        try:
            if (group / "cpuset.cpus").exists() and CPUS > 1:
                (group / "cpuset.mems").write_text("0")
                (group / "cpuset.cpus").write_text("0")
                yield group
                return
        finally:
            group.rmdir()
    pytest.skip("no cpuset can be made here")


def test_only_the_cpus_of_a_cpuset_are_watched(ordinary_kelvin, build, cpuset):
    kelvin = ordinary_kelvin
    target = kelvin.start_program(build("server"), 0.1, stdin=subprocess.PIPE)
    read_until(target.stdout, "ready")
    (cpuset / "cgroup.procs").write_text(str(target.pid))
    options = "-c", "hotspots", "-r", "r", "-no-follow-child"
    collector = kelvin.start(*options, "-target-pid", target.pid)
    read_until(collector.stderr, "Collection started")
    assert events_of(collector) == 2 + 2 * 3  # two rings, and two events for each thread

    def work(name):
        target.stdin.write(f"{name} 200\n")
        target.stdin.flush()
        read_until(target.stdout, name)

    work("alpha")
    (cpuset / "cpuset.cpus").write_text("1")
    read_until(collector.stderr, "cpuset has changed")
    work("beta")
    kelvin.run("-command", "stop", "-r", "r")
    finish(collector)
    finish(target)
    result = kelvin.result("r")
    assert time_under(result.stacks(), "alpha_work") == sampled(result, 0.2, outside=0.05)
    assert result.times()["[Lost samples, not sampled]"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("spare", [0, 4])
def test_too_few_descriptors_for_the_cpus_timers_are_no_dead_end(kelvin, build, spare):
    """The filter itself fits these limits, but its rings and timers do not."""
    limit = f"--nofile={30 + spare + 3 * CPUS}"
    collect = kelvin.binary, "-c", "hotspots", "-r", "r"
    kelvin.run_program("prlimit", limit, *collect, "--", build("split"), 0.02)
    assert not has_cpu_timers(kelvin.result("r"))
    assert time_under(kelvin.result("r").stacks(), "main") > 0


def test_the_collectors_own_child_is_no_target_after_a_pause(ordinary_kelvin, build):
    """A shell leaves it one for `kelvin ... 2> >(tee log)`."""
    kelvin = ordinary_kelvin
    target = kelvin.start_program(build("server"), 0.1, stdin=subprocess.PIPE)
    read_until(target.stdout, "ready")
    options = "-c", "hotspots", "-r", "r", "-start-paused", "-target-pid", target.pid
    script = 'exec "$@" 2> >(exec cat >&2)'
    collector = kelvin.start_program("bash", "-c", script, "-", kelvin.binary, *options)
    read_until(collector.stderr, "Collection started")
    kelvin.run("-command", "resume", "-r", "r")
    kelvin.run("-command", "stop", "-r", "r")
    finish(collector)
    finish(target)
    assert kelvin.result("r").summary()["Total Thread Count"] == 3 + 1  # with its child


@pytest.mark.parametrize("analysis", ["hotspots", "threading"])
def test_the_end_of_each_child_counts_after_an_attach(ordinary_kelvin, analysis):
    """The kernel takes a process's events before it frees its memory."""
    kelvin = ordinary_kelvin
    script = "echo ready; read go; for i in {1..600}; do /bin/true; done; times; read go"
    shell = kelvin.start_program("bash", "-c", script, stdin=subprocess.PIPE)
    read_until(shell.stdout, "ready")
    collector = kelvin.start("-c", analysis, "-r", "r", "-target-pid", shell.pid)
    read_until(collector.stderr, "Collection started")
    shell.stdin.write("\n")
    shell.stdin.flush()
    lines = [read_until(shell.stdout, "s") for _ in range(2)]
    own, children = (sum(map(float, re.findall(r"m([\d.]+)s", line))) for line in lines)
    kelvin.run("-command", "stop", "-r", "r")
    finish(collector)
    seconds = kelvin.result("r").summary()["CPU Time"]
    assert seconds == pytest.approx(own + children, rel=0.03, abs=2 * CHILDREN_ROUNDING)
