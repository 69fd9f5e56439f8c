"""Kelvin's own header, and announcements among threads, forks, floods and a lost collector."""

import signal
import subprocess

import pytest
from chance import sample_count, sampled, share_among
from harness import EVERY_SAMPLER, ROOT, finish, read_until
from traces import MS, PAUSED, Trace

HEADER = ("-I", ROOT / "include")


@pytest.fixture(scope="module")
def announcer(build):
    return build("announcer", more=HEADER)


def task_counts(result, *options):
    return {row["Task Type"]: int(row["Task Count"]) for row in result.rows("tasks", *options)}


def work_in(result):
    return {"alpha", "beta", "delta"} & {name for stack in result.stacks() for name in stack}


def start(kelvin, program, *options):
    arguments = ["-collect", "hotspots", "-r", "r", *options, "--", program]
    return kelvin.start(*arguments, stdin=subprocess.PIPE)


def say(collector, words):
    """Returns when the program has obeyed them."""
    for word in words.split():
        collector.stdin.write(word + "\n")
        collector.stdin.flush()
        read_until(collector.stdout, f"done {word}")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-std=c89"),
        ("clang++", "-x c++ -std=c++11"),
        ("gcc", "-DKELVIN_DISABLE"),
    ],
)
def test_the_header_compiles_cleanly_and_does_nothing_without_kelvin(kelvin, tool, compiler, flags):
    source, program = kelvin.folder / "small.c", kelvin.folder / "small"
    calls = 'kelvin_task_begin("task"); kelvin_counter("level", 1); kelvin_task_end();'
    source.write_text(f"#include <kelvin.h>\nint main(void) {{ {calls} return 0; }}\n")
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", *flags.split(), *HEADER]
    kelvin.run_program(tool(compiler), *strict, source, "-o", program)
    kelvin.run_program(program)
    assert task_counts(kelvin.collect(program)) == ({} if "DISABLE" in flags else {"task": 1})


def test_frames_and_counters_show_and_no_descriptor_stays_open(kelvin, announcer):
    result = kelvin.collect(announcer, "counter=9", "counter=4", "frame", "beta", "descriptors")
    assert result.summary()["level"] == 4 and "4 at the end, 9 at most" in result.run.stderr
    assert [row["Frame Count"] for row in result.rows("frames")] == ["1"]
    in_frame = result.times("-filter", "frame-domain=frames")
    assert "alpha" in in_frame and "beta" not in in_frame
    assert "done descriptors" in result.run.stdout


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_threads_keep_their_own_tasks_however_short_they_are(kelvin, announcer, sampler):
    options = ["-knob", f"sampler={sampler}"]
    result = kelvin.collect(announcer, "threads=200", "busy", "alpha", options=options)
    own = {f"worker {number}": 1 for number in range(200)}
    assert task_counts(result) == {"shared": 2000, "busy": 4, **own}
    by_thread = result.rows("tasks", "-group-by", "thread", "-filter", "task=shared")
    assert {row["Thread"]: int(row["Task Count"]) // 10 for row in by_thread} == own
    in_task = result.times("-filter", "task=busy")
    assert in_task["beta"] == result.times()["beta"] and "alpha" not in in_task


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_tasks_outlive_fork_exec_and_a_crash(each_kelvin, announcer, sampler):
    options = ["-knob", f"sampler={sampler}"]
    result = each_kelvin.collect(announcer, "family", "tasks=5", "exec", options=options)
    assert task_counts(result) == {"family": 304, "task": 12}
    by_process = result.rows("tasks", "-group-by", "process-id", "-filter", "task=family")
    assert sorted(int(row["Task Count"]) for row in by_process) == [4, 100, 100, 100]
    assert task_counts(each_kelvin.collect(announcer, "tasks=9", "crash")) == {"task": 9}


def test_the_children_of_a_daemon_are_heard(kelvin, announcer):
    if not kelvin.user.is_root:
        pytest.skip("only root can become another user")
    result = kelvin.collect(announcer, "tasks=1", "clear-environment", "drop-root", "family")
    assert task_counts(result)["family"] == 304


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_samples_of_several_threads_keep_their_times(kelvin, announcer, sampler):
    result = kelvin.collect(announcer, "turns", options=["-knob", f"sampler={sampler}"])
    rows = result.rows("hotspots", "-group-by", "task,function")
    found = {(row["Task Type"], row["Function"]) for row in rows if "_turn" in row["Function"]}
    assert found == {("odd", "odd_turn"), ("even", "even_turn")}


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_a_program_in_a_pid_namespace_is_heard(kelvin, announcer, tool, sampler):
    unshare = [tool("unshare"), "--pid", "--fork"]
    if kelvin.run_program(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make a PID namespace")
    result = kelvin.collect(*unshare, announcer, "busy", options=["-knob", f"sampler={sampler}"])
    assert task_counts(result) == {"busy": 4}
    assert result.times("-filter", "task=busy")["beta"] == result.times()["beta"]


def test_a_program_in_a_network_namespace_is_told_that_it_is_not_heard(kelvin, announcer, tool):
    unshare = [tool("unshare"), "--net"]
    if kelvin.run_program(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make a network namespace")
    result = kelvin.collect(*unshare, announcer, "tasks=1", "busy")
    assert "network namespace" in result.run.stderr and work_in(result) == {"beta"}


@pytest.mark.slow
def test_a_signal_handler_may_announce(kelvin, announcer):
    result = kelvin.collect(announcer, "interrupted")
    summary = result.summary()
    assert task_counts(result) == {"interrupted": 200_000}
    heard = summary.get("in a handler", 0) + summary.get("Dropped Annotations", 0)
    assert heard == result.truth["count"]["handled"] > 0


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_unbalanced_calls_are_counted_and_the_latest_wins(kelvin, announcer, sampler):
    words = "alpha resume beta pause pause pause alpha resume resume delta pause alpha".split()
    options = ["-start-paused", "-knob", f"sampler={sampler}"]
    result = kelvin.collect(announcer, *words, options=options)
    assert work_in(result) == {"beta", "delta"}
    summary = result.summary()
    assert summary["Unbalanced Pauses and Resumes"] == 3
    assert summary["Paused Time"] >= 0.18
    assert summary["CPU Time"] - summary["Not Sampled Time"] == sampled(result, 0.12, stretches=2)


def test_a_thread_s_last_moments_do_not_bring_back_paused_work(kelvin, announcer):
    result = kelvin.collect(announcer, *["last-in-pause"] * 10)
    # One sample may fall in the instant before a pause; a leak would bring half of one each time.
    assert result.times().get("paused_thread", 0) < 0.0025


def test_time_that_was_not_sampled_is_spread_over_tasks(ordinary_kelvin, announcer):
    result = ordinary_kelvin.collect(announcer, "system-calls")
    if result.sees_kernel:
        pytest.skip("an ordinary user may sample the kernel here")
    unsampled = result.times("-group-by", "task", "-filter", "function=[Kernel, not sampled]")
    total = sum(unsampled.values())
    [task] = result.rows("tasks")
    share = float(task["Task Time"]) / result.summary()["Elapsed Time"]
    assert unsampled["system"] / total == share_among(share, sample_count(result, total))


def test_many_threads_may_pause_and_resume_at_once(kelvin, announcer):
    result = kelvin.collect(announcer, "switch", "alpha", "pause", "beta")
    assert work_in(result) == {"alpha"} and not result.summary().get("Dropped Annotations")


def test_the_program_and_commands_share_one_switch(kelvin, announcer):
    collector = start(kelvin, announcer)
    say(collector, "pause alpha")
    assert "paused" in kelvin.run("-command", "status", "-r", "r").stdout.lower()
    kelvin.run("-command", "resume", "-r", "r")
    say(collector, "beta")
    kelvin.run("-command", "pause", "-r", "r")
    say(collector, "alpha tasks=5 resume delta tasks=2")
    finish(collector)
    assert work_in(kelvin.result("r")) == {"beta", "delta"}
    assert task_counts(kelvin.result("r")) == {"task": 2}


@pytest.mark.parametrize("words", ["alpha", "tasks=1 alpha pause"])
def test_a_run_that_never_resumed_says_so(kelvin, announcer, words):
    result = kelvin.collect(announcer, *words.split(), options=["-start-paused"])
    assert "never resumed" in result.run.stderr and "__itt_resume" in result.run.stderr
    assert not work_in(result)


def test_detaching_ends_the_collection_and_the_program_runs_on(kelvin, announcer):
    collector = start(kelvin, announcer, "-no-summary")
    say(collector, "alpha tasks=3 detach")
    read_until(collector.stderr, "detach")
    say(collector, "resume beta tasks=100000 family")
    assert "truth total" in finish(collector).stdout
    assert work_in(kelvin.result("r")) == {"alpha"}
    assert task_counts(kelvin.result("r")) == {"task": 3}


@pytest.mark.parametrize("ends_paused", [False, True])
def test_tasks_that_begin_after_the_end_are_left_out(kelvin, ends_paused):
    """A program that runs on announces them while the collector is reading the last records."""
    trace = Trace()
    for name, begin_ms in ("early", 1), ("late", 11):
        text = trace.define("name", name)
        for is_end in 0, 1:
            trace.add("annotation", trace.time + (begin_ms + is_end) * MS, is_end, 1, 0, text, 0)
    trace.time += 10 * MS
    if ends_paused:
        trace.state(PAUSED)
    assert task_counts(trace.write(kelvin)) == {"early": 1}


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_the_program_outlives_a_killed_collector(kelvin, announcer, sampler):
    collector = start(kelvin, announcer, "-knob", f"sampler={sampler}")
    say(collector, "tasks=1000")
    kelvin.run("-command", "mark", "-r", "r")
    collector.kill()
    say(collector, "tasks=1500000 pause resume threads=8 family")
    assert "truth total" in finish(collector, -signal.SIGKILL).stdout
    assert task_counts(kelvin.result("r")) == {"task": 1000}


@pytest.mark.slow
def test_a_full_buffer_drops_and_counts_and_never_blocks(kelvin, announcer):
    sent = 1_200_000
    collector = start(kelvin, announcer, "-no-summary")
    say(collector, "resume")
    collector.send_signal(signal.SIGSTOP)
    say(collector, f"tasks={sent} pause alpha")
    collector.send_signal(signal.SIGCONT)
    kelvin.run("-command", "mark", "-r", "r")
    say(collector, "resume busy")
    assert "were dropped" in finish(collector).stderr
    result = kelvin.result("r")
    counts, summary = task_counts(result), result.summary()
    kept = 2 * counts["task"] - summary.get("Begins Without an End", 0)
    assert 0 < summary["Dropped Annotations"] == 2 * sent + 1 - kept
    assert counts["busy"] == 4 and work_in(result) == {"beta"}


@pytest.mark.parametrize("seed", range(4))
def test_a_stray_write_to_shared_memory_harms_neither_side(kelvin, announcer, seed):
    words = ["tasks=100", f"scribble={seed}", "tasks=20000", "alpha"]
    result = kelvin.collect(announcer, *words)
    assert "truth total" in result.run.stdout and "alpha" in work_in(result)
    assert seed or "was overwritten" in result.run.stderr
