"""Workloads that print their own right answer, as root and as an ordinary user."""

import functools
import os
import statistics

import pytest
from chance import LONGEST_STALL, sample_count, sampled, share_among
from harness import Result, time_under

KERNEL = "[Kernel, not sampled]"
TRUNCATED = "[Truncated stack]"
# On a quiet machine, each scale brings the workload's bounds to within 3 % of its CPU time.
SCALES = {
    "split": 0.5,
    "deep": 1,
    "bigframe": 1,
    "signal": 0.5,
    "plugins": 0.3,
    "churn": 1,
    "periodic": 1.8,
    "vdso": 0.5,
    "fiber": 0.5,
}


class Profile:
    def __init__(self, result):
        self.result = result
        self.truth = result.truth
        self.summary = result.summary()
        self.stacks = result.stacks("-inline-mode", "off")
        self.total = sum(self.stacks.values())

    def under(self, *chain):
        return time_under(self.stacks, *chain)

    def true_time(self, name, stretches=1, **allowances):
        return sampled(self.result, self.truth["cpu"][name], stretches, **allowances)

    def assert_chain(self, *chain, stretches=1, **allowances):
        assert self.under(*chain) == self.true_time(chain[-1], stretches, **allowances), chain

    def assert_phases(self, *callers):
        # Samples sweep a millisecond's phases in 12 to 50 steps. A shared CPU breaks the sweep into
        # slices whose samples see one phase, at worst five at a time.
        shared = min(max(self.summary["Elapsed Time"] / self.total - 1, 0), 1)
        for period in "1ms", "10ms":
            names = f"short_{period}", f"long_{period}"
            short, long = (self.under(*callers, name) for name in names)
            true_short, true_long = (self.truth["cpu"][name] for name in names)
            assert short + long == sampled(self.result, true_short + true_long, outside=0.005)
            samples = sample_count(self.result, short + long) / (1 + 4 * shared)
            expected = share_among(true_short / (true_short + true_long), samples)
            assert short / (short + long) == expected, period


@pytest.fixture(scope="module")
def profile(shared_each_kelvin, build):
    @functools.cache
    def profile_of(name):
        return Profile(shared_each_kelvin.collect(build(name), SCALES.get(name, 1)))

    return profile_of


@pytest.mark.parametrize("name", SCALES)
def test_cpu_time_is_the_kernels_and_stacks_are_complete(profile, name):
    p = profile(name)
    assert p.summary["CPU Time"] == pytest.approx(p.truth["total"]["cpu"], rel=0.03)
    assert p.total == pytest.approx(p.summary["CPU Time"], abs=1e-3)
    assert p.summary["Complete Stacks (%)"] >= 99
    assert p.summary["Lost Samples"] == 0


def test_nearly_all_time_is_sampled(profile):
    """A stall of the host can strike any run, but not most of them."""
    sees_kernel = profile("split").result.sees_kernel
    runs = [profile(name) for name in SCALES if name != "churn" and (sees_kernel or name != "vdso")]
    # Other users also lack the kernel's switches and interrupts, which grow with the load.
    if sees_kernel:
        assert statistics.median(p.summary["Not Sampled Time"] / p.total for p in runs) < 0.02
    assert all(p.summary["Not Sampled Time"] < 0.02 * p.total + LONGEST_STALL for p in runs)


def test_a_shared_callee_is_divided_by_time(profile):
    p = profile("split")
    for name in p.truth["cpu"]:
        p.assert_chain("_start", "main", name, stretches=10)
    for caller in "caller_major", "caller_minor":
        assert p.under(caller, "shared_leaf") == p.true_time(caller, 10)


def test_deep_recursion_has_every_frame(profile):
    p = profile("deep")
    for entry in "entry_200", "entry_5000":
        whole_or_cut = p.true_time(entry).widened(p.under(TRUNCATED))
        assert p.under("main", entry, "bottom") == whole_or_cut
        depths = {s.count("recurse") for s in p.stacks if entry in s and "bottom" in s}
        assert depths == {p.truth["depth"][entry]}
    assert p.summary["Stitched Stacks"] > 0.4 * p.summary["Sample Count"]


def test_large_and_odd_frames_keep_their_callers(profile):
    p = profile("bigframe")
    shapes = "32k", "256k", "alloca", "vla", "aligned", "aligned_vla"
    chains = [(f"frame_{shape}", f"leaf_{shape}") for shape in shapes]
    for chain in *chains, ("frame_busy", "relay_1", "relay_2", "relay_3", "leaf_busy"):
        whole_or_cut = p.true_time(chain[-1]).widened(p.under(TRUNCATED, chain[-1]))
        assert p.under("main", *chain) == whole_or_cut, chain


def test_a_handler_is_under_what_it_interrupted(profile):
    p = profile("signal")
    for kind, other in ("plain", "altstack"), ("altstack", "plain"):
        p.assert_chain("main", f"victim_{kind}", stretches=10)
        whole_or_cut = p.true_time(f"handler_{kind}", 10).widened(p.under(TRUNCATED))
        assert p.under("main", f"victim_{kind}", f"handler_{kind}") == whole_or_cut
        assert p.under(f"victim_{other}", f"handler_{kind}") == 0


def test_two_libraries_at_one_address_are_told_apart(profile):
    p = profile("plugins")
    assert p.truth["count"]["same_address"] == 1
    modules = {row["Function"]: row["Module"] for row in p.result.rows("hotspots")}
    for plugin in "plugin_a", "plugin_b":
        p.assert_chain("main", "run_plugin", f"{plugin}_work")
        assert modules[f"{plugin}_work"] == f"{plugin}.so"


def test_short_threads_and_processes_are_found(profile):
    """Their timers start with them, so these are limits of a bias and not of chance."""
    p = profile("churn")
    truth, counts = p.truth["cpu"], p.truth["count"]
    assert p.under("thread_main", "thread_work") >= 0.8 * truth["thread_work"]
    assert p.under("thread_work") <= 1.2 * truth["thread_work"]
    for chain in ("run_child", "child_main", "fork_work"), ("child_main", "exec_work"):
        assert p.under(*chain) == pytest.approx(truth[chain[-1]], abs=0.03 * p.total)
    assert p.summary["Total Thread Count"] == 1 + counts["threads_created"] + counts["children"]


def test_a_periodic_program_does_not_alias(profile):
    profile("periodic").assert_phases("main", "alternate")


@pytest.mark.slow
def test_a_periodic_program_does_not_alias_on_a_shared_cpu(ordinary_kelvin, build):
    kelvin, one_cpu = ordinary_kelvin, ["taskset", "-c", min(os.sched_getaffinity(0))]
    kelvin.start_program(*one_cpu, "sh", "-c", "while :; do :; done")
    run = kelvin.run_program(*one_cpu, kelvin.binary, "-r", "r", "--", build("periodic"), 8)
    Profile(Result(kelvin, kelvin.folder / "r", run)).assert_phases()


def test_a_round_interval_does_not_alias_either(kelvin, build):
    p = Profile(kelvin.collect(build("periodic"), 0.9, options=["-knob", "sampling-interval=0.5"]))
    interval = p.summary["Sampling Interval"]
    assert interval == pytest.approx(0.0005, rel=0.081)
    assert p.summary["Sample Count"] * interval == sampled(p.result, p.truth["total"]["cpu"])
    p.assert_phases()


def test_time_outside_the_program_has_its_callers(profile):
    p = profile("vdso")
    unseen = 0 if p.result.sees_kernel else p.truth["cpu"]["call_kernel"] - p.under("call_kernel")
    for name in "call_clock", "call_memcpy", "call_strlen", "call_qsort":
        p.assert_chain("main", name, unseen=unseen)
    assert p.under("call_qsort", "compare_ints") > 0
    modules = p.result.times("-group-by", "module")
    assert modules["[vdso]"] > p.under("call_clock") / 2
    if p.result.sees_kernel:
        p.assert_chain("main", "call_kernel")
        in_call = p.under("call_kernel", "do_syscall_64")
        assert in_call == p.true_time("call_kernel", outside=0.03)
        # The kernel also starts the program and serves its faults. Its interrupts do the work of
        # whatever else is running.
        interrupts = sum(
            seconds
            for stack, seconds in p.result.stacks().items()
            if "do_syscall_64" not in stack
            and any(name.startswith(("asm_sysvec_", "asm_common_interrupt")) for name in stack)
        )
        assert modules["vmlinux"] - interrupts == pytest.approx(in_call, abs=0.03 * p.total)
    else:
        least = p.true_time("call_kernel", unseen=p.summary["Not Sampled Time"]).low
        assert least <= p.under(KERNEL) + p.under("call_kernel")
        assert p.under("call_kernel") < p.under(KERNEL) / 2
        assert p.under(KERNEL) < unseen + 0.02 * p.total + LONGEST_STALL
        assert "perf_event_paranoid" in p.summary["Collector Limits"]


def test_a_fiber_ends_at_its_own_entry(profile):
    p = profile("fiber")
    for chain in ("fiber_a", "work_a"), ("fiber_b", "work_b"), ("main", "work_main"):
        p.assert_chain(*chain, stretches=15)
    assert p.under("main", "fiber_a") == 0


def test_callers_that_change_too_fast_are_cut_rather_than_guessed(profile):
    """A caller that has one call in 20 is noticed within 400 readings, in all but one run of two
    million. Its frame has enough samples for those until then to stay under the limit."""
    p = profile("flicker")
    for frame in "even_frame", "skewed_frame", "recursive_frame":
        wrong = p.under("caller_a", frame, "leaf_b") + p.under("caller_b", frame, "leaf_a")
        assert p.under(frame) > 0.05 * p.total
        assert wrong < 0.01 * p.under(frame), frame
    cut = p.under(TRUNCATED) / (p.total - p.summary["Not Sampled Time"])
    assert p.summary["Complete Stacks (%)"] == pytest.approx(100 * (1 - cut), abs=2)


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O0"),
        ("gcc", "-O2 -static"),
        ("gcc", "-O2 -no-pie -fuse-ld=gold"),
        ("gcc", "-O2 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer"),
        ("clang", "-O2 -fuse-ld=lld"),
    ],
)
def test_other_ways_to_build_give_whole_stacks(kelvin, build, tool, compiler, flags):
    if "lld" in flags:
        tool("ld.lld")
    p = Profile(kelvin.collect(build("split", flags, compiler), 0.3))
    assert p.summary["Complete Stacks (%)"] >= 99
    for caller in "caller_major", "caller_minor":
        assert p.under("main", caller, "shared_leaf") == p.true_time(caller, 10)
