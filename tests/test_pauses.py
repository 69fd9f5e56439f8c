"""A pause stores nothing, whoever made it, and loses nothing that lies beside it."""

import signal
import subprocess

import pytest
from chance import sampled
from harness import ROOT, finish, read_until, time_under, wait_until
from test_announcements import say, task_counts
from traces import MS, Trace

slow = pytest.mark.slow
HEADERS = ("-I", ROOT / "include", "-I", ROOT / "src")
# Two commands' own records, each in a block, and the few annotations that are still in force.
FEW_BYTES = 500


@pytest.fixture(scope="module")
def pauser(build):
    return build("pauser", more=HEADERS)


def start(kelvin, program, *options, analysis="hotspots"):
    arguments = ["-collect", analysis, "-r", "r", "-no-summary", *options, "--", program]
    return kelvin.start(*arguments, stdin=subprocess.PIPE, env={"OMP_WAIT_POLICY": "passive"})


def stored_bytes(kelvin):
    """The command has all that is pending written."""
    kelvin.run("-command", "status", "-r", "r")
    return (kelvin.folder / "r" / "trace.kelvin").stat().st_size


def bytes_stored_for(kelvin, collector, words):
    before = stored_bytes(kelvin)
    say(collector, words)
    return stored_bytes(kelvin) - before


@pytest.mark.parametrize(
    "user, analysis, sampler, by_command",
    [
        ("kelvin", "hotspots", "perf", False),
        pytest.param("ordinary_kelvin", "hotspots", "perf", True, marks=slow),
        pytest.param("ordinary_kelvin", "hotspots", "ptrace", False, marks=slow),
        pytest.param("kelvin", "threading", "perf", False, marks=slow),
        pytest.param("ordinary_kelvin", "threading", "signal", True, marks=slow),
    ],
)
def test_a_long_pause_stores_nothing(request, build, pauser, user, analysis, sampler, by_command):
    kelvin = request.getfixturevalue(user)
    if analysis == "threading":
        pauser = build("pauser", more=(*HEADERS, "-fopenmp"))
    collector = start(kelvin, pauser, "-knob", f"sampler={sampler}", analysis=analysis)
    say(collector, "churn=1 measured=40")
    if by_command:
        kelvin.run("-command", "pause", "-r", "r")
    say(collector, "off" if by_command else "pause off")
    assert bytes_stored_for(kelvin, collector, "churn=100 crowd=200") < FEW_BYTES
    say(collector, "resume measured=40")
    finish(collector)
    result = kelvin.result("r")
    assert time_under(result.stacks(), "measured") == sampled(result, 0.08, stretches=2)
    assert sum(task_counts(result).values()) == 100
    assert result.summary()["Total Thread Count"] == (2 if analysis == "threading" else 1)


def test_what_outlasts_a_long_pause_keeps_its_meaning(kelvin, pauser):
    words = "begin pause off end begin end churn=2 begin begin resume measured=40 end pause off"
    result = kelvin.collect(pauser, *words.split(), "begin", "end", "end")
    assert task_counts(result) == {"lasting": 3}
    # The second of two begins in a row is ignored, so the last end finds no frame.
    frames = {row["Frame Domain"]: row["Frame Count"] for row in result.rows("frames")}
    assert frames == {"lasting": "2"}
    assert result.times("-filter", "task=lasting")["measured"] == result.times()["measured"]
    assert "99 at the end, 1000 at most" in result.run.stderr.replace(",000", "000")
    assert not result.summary().get("Begins Without an End")


@pytest.mark.parametrize(
    "sampler, newcomer",
    [
        ("perf", "thread"),
        pytest.param("perf", "child", marks=slow),
        pytest.param("ptrace", "thread", marks=slow),
        pytest.param("signal", "child", marks=slow),
    ],
)
def test_one_that_is_born_in_a_pause_may_end_it(each_kelvin, pauser, sampler, newcomer):
    options = ["-knob", f"sampler={sampler}"]
    result = each_kelvin.collect(pauser, "pause", "off", newcomer, options=options)
    assert task_counts(result) == {"newcomer": 1}
    in_task = result.stacks("-filter", "task=newcomer")
    assert time_under(in_task, "span_a_resume", "measured") == sampled(result, 0.06)
    assert not result.summary().get("Ends Without a Begin")


@slow
@pytest.mark.parametrize("analysis", ["hotspots", "threading"])
def test_a_program_that_is_started_in_a_pause_has_its_names(each_kelvin, pauser, analysis):
    script = f"sleep 0.1; {pauser} ignored=100 >&2; {pauser}; true"
    arguments = ["-collect", analysis, "-r", "r", "-start-paused", "--", "sh", "-c", script]
    collector = each_kelvin.start(*arguments, stdin=subprocess.PIPE)
    say(collector, "ignored=20")
    each_kelvin.run("-command", "resume", "-r", "r")
    say(collector, "measured=60")
    finish(collector)
    result = each_kelvin.result("r")
    stacks = result.stacks("-filter", f"process={pauser.name}")
    assert time_under(stacks, "main", "obey", "measured") == sampled(result, 0.06)
    assert "ignored" not in result.times()
    # With threading, each program that loads the library is stored.
    assert result.summary()["Total Thread Count"] == (4 if analysis == "threading" else 2)


@slow
def test_a_task_that_begins_in_a_pause_outlasts_the_ring_buffer(kelvin, pauser):
    words = "pause off begin churn=900 resume measured=60 end".split()
    result = kelvin.collect(pauser, *words, options=["-ring-buffer", "1"])
    assert task_counts(result) == {"lasting": 1}
    in_task = result.stacks("-filter", "task=lasting")
    assert time_under(in_task, "measured") == sampled(result, 0.06)


@slow
def test_a_region_that_outlasts_a_pause_keeps_its_team(kelvin, build):
    collector = start(kelvin, build("pauser", more=(*HEADERS, "-fopenmp")), analysis="threading")
    say(collector, "pause off churn=3 region")
    finish(collector)
    result = kelvin.result("r")
    [region] = result.rows("regions")
    assert region["Region Count"] == "1"
    in_region = "-filter", f"region={region['OpenMP Region']}"
    assert len(result.rows("hotspots", "-group-by", "thread-id", *in_region)) == 2


@slow
def test_no_resume_is_missed_as_the_sampler_goes_off(each_kelvin, pauser):
    result = each_kelvin.collect(pauser, "brackets=40")
    expected = sampled(result, result.truth["cpu"]["measured"], stretches=40)
    assert time_under(result.stacks(), "measured") == expected
    assert "held up" not in result.run.stderr


def test_a_confined_program_is_sampled_through_pauses_which_are_not_stored(kelvin, pauser):
    collector = start(kelvin, pauser, "-knob", "sampling-interval=0.2")
    say(collector, "resume forbid-futex pause")
    paused = bytes_stored_for(kelvin, collector, "ignored=200")
    # Both have the records that are written by the clock while the sampler is on.
    assert paused < bytes_stored_for(kelvin, collector, "resume measured=200") / 2
    assert "truth total" in finish(collector).stdout
    assert {"measured"} == {"measured", "ignored"} & set(kelvin.result("r").times())


def test_a_resume_does_not_wait_for_a_killed_collector(kelvin, pauser):
    collector = start(kelvin, pauser)
    say(collector, "pause off")
    collector.kill()
    wait_until(lambda: collector.poll())
    say(collector, "forbid-futex resume pause resume")
    assert "truth total" in finish(collector, -signal.SIGKILL).stdout


@slow
def test_a_resume_outwaits_a_suspended_collector_which_then_says_so(kelvin, pauser):
    collector = start(kelvin, pauser)
    say(collector, "pause off")
    collector.send_signal(signal.SIGSTOP)
    say(collector, "resume forbid-futex pause resume")
    collector.send_signal(signal.SIGCONT)
    read_until(collector.stderr, "held up")
    say(collector, "measured=40")
    finish(collector)
    result = kelvin.result("r")
    assert time_under(result.stacks(), "measured") == sampled(result, 0.04)


def test_unsampled_time_is_not_spread_over_when_the_sampler_was_off(kelvin):
    pause, resume, standing_by, not_sampled, stack = 9, 10, 6, 10, 3
    trace = Trace()
    trace.add("sample", trace.time + MS, MS, 1, stack, 0, not_sampled)
    trace.add("annotation", trace.time + 2 * MS, pause, 1, 0, 0, 0)
    trace.time += 1000 * MS
    trace.state(standing_by)
    trace.add("annotation", trace.time, resume, 1, 0, 0, 0)
    trace.time += 20 * MS
    trace.add("sample", trace.time, 10 * MS, 1, stack, 0, not_sampled)
    assert trace.write(kelvin).summary()["CPU Time"] == pytest.approx(0.011)
