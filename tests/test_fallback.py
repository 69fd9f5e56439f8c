"""Where perf_event is forbidden: the ptrace sampler, and -self-check."""

import shutil
import signal
import subprocess

import pytest
from chance import sampled
from harness import Result, finish, read_truth, time_under, wait_until
from serving import Collection, Server


def collect_without_perf(kelvin, build, *program):
    run = kelvin.run_program(build("no_perf"), kelvin.binary, "-r", "r", "--", *program)
    return Result(kelvin, kelvin.folder / "r", run)


@pytest.mark.parametrize(
    "name, flags, stretches, chains",
    [
        ("split", "-O2 -static", 10, [["heavy"], ["light"], ["caller_major"]]),
        ("deep", "-O2", 1, [["entry_200"], ["entry_5000"]]),
        ("signal", "-O2", 10, [["victim_altstack", "handler_altstack"], ["victim_plain"]]),
        ("plugins", "-O2", 2, [["plugin_a_work"], ["plugin_b_work"]]),
    ],
)
def test_ptrace_gives_times_and_whole_stacks(
    ordinary_kelvin, build, name, flags, stretches, chains
):
    result = collect_without_perf(ordinary_kelvin, build, build(name, flags), 0.5)
    summary, stacks, total = result.summary(), result.stacks(), result.truth["total"]["cpu"]
    assert summary["CPU Time"] == pytest.approx(total, rel=0.03)
    assert summary["Complete Stacks (%)"] >= 99
    for chain in chains:
        expected = sampled(result, result.truth["cpu"][chain[-1]], stretches)
        assert time_under(stacks, "main", *chain) == expected, chain
    mean_weight = (summary["CPU Time"] - summary["Not Sampled Time"]) / summary["Sample Count"]
    assert mean_weight < min(summary["Heaviest Sample"], 5 * summary["Sampling Interval"])
    assert summary["Collector Type"] == "ptrace"
    assert "kernel" in summary["Collector Limits"] and "seccomp" in summary["Collector Limits"]
    assert "ptrace" in result.run.stderr


def test_ptrace_attaches_where_perf_event_is_forbidden(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, wrapper=[build("no_perf")])
    server.work("worker", 100)
    result = collection.stop()
    assert time_under(result.stacks(), "worker_main", "worker_work") == sampled(result, 0.1)


def test_ptrace_finds_callers_in_a_library_that_was_just_loaded(kelvin, build):
    library = build("late_callers", "-O2 -shared -fPIC -DLIBRARY")
    copies = [shutil.copy(library, kelvin.folder / f"{number}.so") for number in range(50)]
    stacks = collect_without_perf(kelvin, build, build("late_callers"), *copies).stacks()
    assert time_under(stacks, "main", "relay", "work") == time_under(stacks, "work") > 0


def test_ptrace_sees_a_library_replaced_in_each_of_several_processes(kelvin, build):
    script = "for n in 1 2 3 4; do $0 0.1 >out$n & done; wait"
    result = collect_without_perf(kelvin, build, "sh", "-c", script, build("plugins"))
    truths = [read_truth(out.read_text())["cpu"] for out in kelvin.folder.glob("out?")]
    for name in "plugin_a_work", "plugin_b_work":
        # A sample or two in each process can come before the next look at its mappings.
        expected = sampled(result, sum(truth[name] for truth in truths), stretches=2 * 4)
        assert time_under(result.stacks(), name) == expected, name


def test_time_that_ptrace_cannot_see_is_shown(kelvin, build):
    result = collect_without_perf(kelvin, build, build("churn"), 0.3)
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    assert result.times()["[Short threads, not sampled]"] > result.truth["cpu"]["thread_work"] / 3


def test_ptrace_counts_the_time_of_seldom_caught_threads_once(kelvin, build):
    options = ["-knob", "sampler=ptrace", "-knob", "sampling-interval=10"]
    for _ in range(3):  # It is chance how much time is unread when the process's clock is checked.
        result = kelvin.collect(build("eintr"), 0.4, options=options)
        assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.02)


def test_insisting_on_perf_event_fails_with_the_cure(kelvin, build):
    command = [build("no_perf"), kelvin.binary, "-knob", "sampler=perf", "--", "touch", "ran"]
    run = kelvin.run_program(*command, status=2)
    assert "perf_event_open" in run.stderr and "seccomp" in run.stderr
    assert not list(kelvin.folder.iterdir())


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_no_blocking_call_is_interrupted(each_kelvin, build, sampler):
    result = each_kelvin.collect(build("eintr"), 0.6, options=["-knob", f"sampler={sampler}"])
    assert result.truth["count"]["eintr"] == 0
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    assert time_under(result.stacks(), "worker", "burst") > 0.8 * result.truth["cpu"]["burst"]


def test_ptrace_loses_no_signal_and_no_exit(kelvin, build):
    result = collect_without_perf(kelvin, build, build("storm"))
    assert result.truth["count"] == {"missing": 0, "misplaced": 0, "wrong_exits": 0}
    assert result.summary()["Sample Count"] > 100


def test_ptrace_leaves_job_control_working(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, "-knob", "sampler=ptrace")
    server.ask("alpha", 300)
    for _ in range(20):
        server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "T" in subprocess.getoutput(f"cut -d' ' -f3 /proc/{server.pid}/stat"))
        server.process.send_signal(signal.SIGCONT)
    server.wait_for("alpha")
    server.assert_unharmed()
    finish(collection.process)


def verdicts(output):
    return {line[:20].strip(): line[20:26].strip() for line in output.splitlines()}


def test_self_check_agrees_with_what_a_collection_gets(each_kelvin):
    output = each_kelvin.run("-self-check").stdout
    found = verdicts(output)
    assert found["perf_event sampler"] == found["ptrace sampler"] == "ok"
    sees_kernel = "kernel" in each_kelvin.collect("true").summary()["Collector Type"]
    assert (found["Kernel sampling"] == "ok") == sees_kernel
    assert sees_kernel or "sysctl kernel.perf_event_paranoid=1" in output
    assert output.count(" no    ") == output.count(" cure  ")


def test_self_check_tries_rather_than_assumes(kelvin, ordinary_kelvin, build):
    output = kelvin.run_program(build("no_perf"), kelvin.binary, "-self-check").stdout
    assert verdicts(output)["perf_event sampler"] == "no" and "seccomp" in output
    assert "with the ptrace sampler" in output
    limited = f"ulimit -n 200; ulimit -l 0; {kelvin.binary} -self-check"
    found = verdicts(ordinary_kelvin.run_program("sh", "-c", limited).stdout)
    assert found["File descriptors"] == found["Locked memory"] == "no"
