"""Where perf_event is forbidden: which sampler Kelvin takes, and what the other two both give."""

import shutil

import pytest
from chance import assert_most_samples_are_in, sampled
from harness import Result, read_truth, time_under

SAMPLERS = ["auto", "ptrace"]
TYPES = {"auto": "signal timer", "ptrace": "ptrace"}
HANDLERS = [["victim_altstack", "handler_altstack"], ["victim_plain"]]


def run_without_perf(kelvin, build, *arguments, **options):
    return kelvin.run_program(build("no_perf"), kelvin.binary, "-r", "r", *arguments, **options)


def collect_without_perf(kelvin, build, sampler, *program):
    run = run_without_perf(kelvin, build, "-knob", f"sampler={sampler}", "--", *program)
    return Result(kelvin, kelvin.folder / "r", run)


@pytest.mark.parametrize(
    "sampler, name, flags, stretches, chains",
    [
        ("auto", "split", "-O2", 10, [["heavy"], ["light"], ["caller_major"]]),
        ("auto", "plugins", "-O2", 2, [["plugin_a_work"], ["plugin_b_work"]]),
        ("ptrace", "split", "-O2 -static", 10, [["heavy"], ["light"], ["caller_major"]]),
        ("ptrace", "deep", "-O2", 1, [["entry_200"], ["entry_5000"]]),
        ("ptrace", "signal", "-O2", 10, HANDLERS),
        ("ptrace", "plugins", "-O2", 2, [["plugin_a_work"], ["plugin_b_work"]]),
    ],
)
def test_times_and_whole_stacks(ordinary_kelvin, build, sampler, name, flags, stretches, chains):
    result = collect_without_perf(ordinary_kelvin, build, sampler, build(name, flags), 0.5)
    summary, stacks, total = result.summary(), result.stacks(), result.truth["total"]["cpu"]
    assert summary["CPU Time"] == pytest.approx(total, rel=0.03)
    assert summary["Complete Stacks (%)"] >= 99
    for chain in chains:
        expected = sampled(result, result.truth["cpu"][chain[-1]], stretches)
        assert time_under(stacks, "main", *chain) == expected, chain
    mean_weight = (summary["CPU Time"] - summary["Not Sampled Time"]) / summary["Sample Count"]
    assert mean_weight < min(summary["Heaviest Sample"], 5 * summary["Sampling Interval"])
    assert summary["Collector Type"] == TYPES[sampler]
    assert "kernel" in summary["Collector Limits"] and "seccomp" in summary["Collector Limits"]
    assert ("samples with a timer's signal" in result.run.stderr) == (sampler == "auto")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_callers_are_found_in_a_library_that_was_just_loaded(kelvin, build, sampler):
    library = build("late_callers", "-O2 -shared -fPIC -DLIBRARY")
    copies = [shutil.copy(library, kelvin.folder / f"{number}.so") for number in range(50)]
    stacks = collect_without_perf(kelvin, build, sampler, build("late_callers"), *copies).stacks()
    assert time_under(stacks, "main", "relay", "work") == time_under(stacks, "work") > 0


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_library_is_seen_replaced_in_each_of_several_processes(kelvin, build, sampler):
    script = "for n in 1 2 3 4; do $0 0.1 >out$n & done; wait"
    result = collect_without_perf(kelvin, build, sampler, "sh", "-c", script, build("plugins"))
    truths = [read_truth(out.read_text())["cpu"] for out in kelvin.folder.glob("out?")]
    for name in "plugin_a_work", "plugin_b_work":
        # A sample or two in each process can come before the next look at its mappings.
        expected = sampled(result, sum(truth[name] for truth in truths), stretches=2 * 4)
        assert time_under(result.stacks(), name) == expected, name


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_time_that_cannot_be_seen_is_shown(kelvin, build, sampler):
    result = collect_without_perf(kelvin, build, sampler, build("churn"), 0.3)
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    assert result.times()["[Short threads, not sampled]"] > result.truth["cpu"]["thread_work"] / 3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_long_call_keeps_its_time_on_a_shared_cpu(kelvin, build, sampler):
    result = collect_without_perf(kelvin, build, sampler, build("long_calls"))
    expected = sampled(result, result.truth["cpu"]["populate"])
    assert time_under(result.stacks(), "main", "populate") == expected
    # Not a share of samples: each call is sampled as it returns, and madvise takes the longest.
    assert time_under(result.stacks(), "populate", "madvise") > 0.5 * expected.low


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_no_signal_and_no_exit_is_lost(kelvin, build, sampler):
    result = collect_without_perf(kelvin, build, sampler, build("storm"))
    assert result.truth["count"] == {"missing": 0, "misplaced": 0, "wrong_exits": 0}
    assert result.summary()["Sample Count"] > 0.1 / result.summary()["Sampling Interval"]


@pytest.mark.parametrize("sampler", ["perf", "signal", "ptrace"])
def test_no_blocking_call_is_interrupted(each_kelvin, build, sampler):
    result = each_kelvin.collect(build("eintr"), 0.6, options=["-knob", f"sampler={sampler}"])
    assert result.truth["count"]["eintr"] == 0
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    stacks = result.stacks()
    if sampler == "signal":
        assert_most_samples_are_in(result, "burst")
        assert time_under(stacks, "worker", "burst") == time_under(stacks, "burst") > 0
    else:
        assert time_under(stacks, "worker", "burst") > 0.8 * result.truth["cpu"]["burst"]


def test_insisting_on_perf_event_fails_with_the_cure(kelvin, build):
    run = run_without_perf(kelvin, build, "-knob", "sampler=perf", "--", "touch", "ran", status=2)
    assert "perf_event_open" in run.stderr and "seccomp" in run.stderr
    assert not list(kelvin.folder.iterdir())


@pytest.mark.parametrize("sampler", ["auto", "signal"])
@pytest.mark.parametrize("cause", ["cannot attach", "linked statically", "interrupt system calls"])
def test_ptrace_is_named_but_never_chosen(kelvin, build, sampler, cause):
    target, env = ["--", build("split")], {}
    if cause == "cannot attach":
        target = ["-target-pid", kelvin.start_program("sleep", "300").pid]
    elif cause == "linked statically":
        target = ["--", build("split", "-O2 -static")]
    else:
        env = {"LD_PRELOAD": build("early_signals", "-shared -fPIC")}
    run = run_without_perf(kelvin, build, "-knob", f"sampler={sampler}", *target, env=env, status=2)
    assert cause in run.stderr and "-knob sampler=ptrace" in run.stderr
    assert ("seccomp" in run.stderr) == (sampler == "auto")
    assert not run.stdout and not list(kelvin.folder.iterdir())
