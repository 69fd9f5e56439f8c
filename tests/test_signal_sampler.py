"""What is particular to the sampler that runs on timers inside the program."""

import subprocess

import pytest
from chance import assert_most_samples_are_in, sampled, share_among
from harness import OPTIMIZED, read_truth, time_under
from other_libcs import LIBCS, build_for
from serving import Collection, Server
from waits import collect_waits, findings

SIGNAL = ["-knob", "sampler=signal"]
NO_TIMER = "[No timer, not sampled]"
PART_SECONDS = 0.05


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_nothing_that_the_program_does_has_another_result(each_kelvin, build, compiler):
    program = build("undisturbed", OPTIMIZED, compiler)
    result = each_kelvin.collect(program, options=SIGNAL)
    assert len(result.truth["count"]) == 11 and set(result.truth["count"].values()) == {0}
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    stacks = result.stacks()
    parts = {"with_all_blocked": 1, "with_all_handled": 2, "with_own_profiler": 1}
    parts |= {"in_c11_thread": 1, "in_forked_child": 1, "with_libcs_signals": 1}
    for part, count in parts.items():
        # work() can run over by one step of half a millisecond.
        expected = sampled(result, count * PART_SECONDS, count).widened(count * 0.001)
        assert time_under(stacks, part) == expected, part
    assert time_under(stacks, "with_tiny_signal_stack") < PART_SECONDS / 2


@pytest.mark.parametrize(
    "call",
    ["strict", "rt_sigreturn", "clock_gettime", "timer_create", "sigaltstack", "getcpu", "socket"],
)
def test_no_seccomp_filter_is_set_off(kelvin, build, call):
    result = kelvin.collect(build("confined"), call, options=[*SIGNAL, "-return-app-exitcode"])
    assert time_under(result.stacks(), "main", "work") > 0


@pytest.mark.parametrize("libc", LIBCS)
def test_threads_are_sampled_under_other_libcs(kelvin, site, build, libc):
    result = kelvin.collect(build_for(libc, site, build, "eintr"), 0.2, options=SIGNAL)
    assert result.truth["count"]["eintr"] == 0
    assert_most_samples_are_in(result, "burst")
    stacks = result.stacks()
    assert time_under(stacks, "worker", "burst") == time_under(stacks, "burst") > 0


def test_pauses_and_marks_divide_the_time(kelvin, build):
    options = [*SIGNAL, "-start-paused", build("server")]
    collection = Collection(kelvin, *options, stdin=subprocess.PIPE)
    server = Server(collection.process)
    server.work("gamma", 50)
    collection.command("resume")
    server.work("alpha", 100)
    collection.command("mark", "-label", "second")
    server.work("beta", 100)
    collection.command("pause")
    server.work("gamma", 50)
    result = collection.stop()
    assert result.summary()["CPU Time"] == pytest.approx(0.2, rel=0.03)
    assert time_under(result.stacks(), "gamma_work") == 0
    assert time_under(result.stacks(), "alpha_work") == sampled(result, 0.1)
    assert time_under(result.stacks("-filter", "mark=second"), "beta_work") == sampled(result, 0.1)


def test_a_short_run_gets_no_advice_that_cannot_help(kelvin):
    stderr = kelvin.collect("true", options=SIGNAL).run.stderr
    assert ("too short" in stderr or "too few" in stderr) and "sampling-interval" not in stderr


def test_every_thread_is_counted_however_brief(kelvin, build):
    program = build("brief_threads")
    assert kelvin.collect(program, options=SIGNAL).summary()["Total Thread Count"] == 501


def test_a_handler_that_has_yet_to_begin_gets_no_time(kelvin, build):
    result = kelvin.collect(build("signalled_rivals"), options=SIGNAL)
    stacks = result.stacks()
    assert result.truth["count"]["handled"] > 10
    samples = result.summary()["Sample Count"]
    assert time_under(stacks, "on_signal") / time_under(stacks, "rival") <= share_among(
        0.01, samples
    ).high


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["signal", "ptrace"])
def test_threads_that_never_wait_have_their_time_on_the_run_queue(kelvin, build, sampler):
    options = ["-knob", f"sampler={sampler}"]
    result = collect_waits(kelvin, build("signalled_rivals"), options=options)
    rows = result.rows("hotspots", "-group-by", "process")
    # Each thread's last turn comes after the last look at it.
    queued = result.truth["wait"]["queued"]
    assert float(rows[0]["Preempted Time"]) == pytest.approx(queued, rel=0.2)
    assert findings(result)[0] == "CPU Starvation"


@pytest.mark.slow
def test_a_program_under_valgrind_is_left_alone(kelvin, build, tool):
    line = 'exec "$@" 2>&1', "sh", tool("valgrind"), "-q", "echo", "word"
    assert kelvin.collect("sh", "-c", *line, options=SIGNAL).run.stdout == "word\n"


def test_threads_have_no_frame_of_kelvins(kelvin, build):
    result = kelvin.collect(build("eintr"), 0.2, options=SIGNAL)
    (callers,) = {stack[:-1] for stack in result.stacks() if stack[-1] == "burst"}
    assert callers[1:] == ("start_thread", "worker")


@pytest.mark.parametrize(
    "name, chains",
    [
        ("fiber", [["fiber_a", "work_a"], ["main", "work_main"]]),
        ("deep", [["main", "entry_200"], ["main", "entry_5000"]]),
    ],
)
def test_stacks_that_are_not_near_a_threads_top(ordinary_kelvin, build, name, chains):
    result = ordinary_kelvin.collect(build(name), 0.5, options=SIGNAL)
    stacks, truth = result.stacks(), result.truth["cpu"]
    # With one CPU, the deepest stack is sometimes gone before the collector's turn comes.
    cut = time_under(stacks, "[Truncated stack]", "recurse")
    assert cut < 0.2 * result.summary()["CPU Time"]
    for chain in chains:
        expected = sampled(result, truth[chain[-1]], stretches=10)
        assert time_under(stacks, *chain) == expected.widened(cut), chain


def test_it_is_the_cure_for_kernel_time_that_an_ordinary_user_cannot_sample(ordinary_kelvin, build):
    summary = ordinary_kelvin.collect(build("long_calls")).summary()
    if "user code only" not in summary["Collector Type"]:
        pytest.skip("an ordinary user may sample the kernel here")
    assert " ".join(SIGNAL) in summary["Collector Limits"]
    result = ordinary_kelvin.collect(build("long_calls"), options=SIGNAL)
    expected = sampled(result, result.truth["cpu"]["populate"])
    assert time_under(result.stacks(), "main", "populate") == expected


def test_a_process_without_timers_is_counted_and_the_cure_is_named(kelvin, build):
    programs = build("split", "-O2 -static"), build("split")
    result = kelvin.collect("sh", "-c", "$0 0.2 >static; $1 0.2", *programs, options=SIGNAL)
    static = read_truth((kelvin.folder / "static").read_text())["total"]["cpu"]
    times = result.times()
    # Its last moments are known only from its parent's account.
    assert times[NO_TIMER] + times.get("[Short threads, not sampled]", 0) > 0.97 * static
    assert static / 2 < times[NO_TIMER] == result.summary()[NO_TIMER]
    assert result.summary()["CPU Time"] == pytest.approx(
        static + result.truth["total"]["cpu"], rel=0.03
    )
    assert "-knob sampler=ptrace" in result.run.stderr


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers_find_nothing(kelvin, build, compiler, sanitizer):
    program = build("eintr", f"-O1 -g -fsanitize={sanitizer}", compiler)
    # LeakSanitizer traces the program at its end, which failed one time in eight under ptrace.
    script = "for n in $(seq 60); do $0 0.02 >out || exit; done"
    options = [*SIGNAL, "-return-app-exitcode"]
    result = kelvin.collect("sh", "-c", script, program, options=options)
    assert time_under(result.stacks(), "worker", "burst") > 0
