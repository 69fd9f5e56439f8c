"""Exact call counts, against workloads that count their own calls."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from bench import callgrind
from bench.programs import sqlite3, xz
from chance import sample_count, share_among
from counts import COUNT, collect_counts, counts_of, reasons_of
from harness import (
    EVERY_SAMPLER,
    children_of,
    finish,
    read_truth,
    read_until,
    time_under,
    wait_until,
)

slow = pytest.mark.slow


def assert_counts_are_true(result):
    counts = counts_of(result)
    expected = result.truth["calls"]
    assert {name: counts.get(name, 0) for name in expected} == {
        name: None if name.startswith("refused") else count for name, count in expected.items()
    }


@pytest.fixture(scope="module")
def lives(build):
    """The program, with a library in a folder that only its RUNPATH names."""
    program = build("call_lives", "-O2 -g -Wl,--enable-new-dtags,-rpath,$ORIGIN/private")
    private = program.parent / "private"
    private.mkdir()
    shutil.copy(build("counted_library", "-O2 -g -shared -fPIC"), private / "libcounted.so.1.2")
    (private / "libcounted.so.1").symlink_to("libcounted.so.1.2")
    return program


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -g",
        pytest.param("-O0", marks=slow),
        pytest.param("-O3", marks=slow),
        pytest.param("-Os", marks=slow),
        pytest.param("-O2 -fcf-protection -fno-pie -no-pie", marks=slow),
    ],
)
def test_every_count_is_true(kelvin, build, compiler, flags):
    result = collect_counts(kelvin, build("calls", flags, compiler), 0.01)
    assert_counts_are_true(result)
    assert counts_of(result)["main"] == 1


def test_equal_counts_go_with_unequal_times(kelvin, build):
    result = collect_counts(kelvin, build("calls"), 0.6)
    assert_counts_are_true(result)
    pair = ["long_call", "short_call"]
    rows = {row["Function"]: row for row in result.rows("hotspots")}
    long, short = (float(rows[name]["CPU Time"]) for name in pair)
    assert short / (short + long) == share_among(1 / 11, sample_count(result, short + long))
    assert float(rows["long_call"]["Time per Call (ns)"]) == pytest.approx(long * 1e6, rel=1e-3)
    tree = [row for row in result.rows("top-down") if row["Function Stack"].strip() in pair]
    assert [row["Call Count (Function Total)"] for row in tree] == ["1000", "1000"]
    assert {stack[-2] for stack in result.stacks() if stack[-1] in pair} == {"main"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", [pytest.param("-O0", marks=slow), "-O2"])
def test_exceptions_pass_through(kelvin, build, compiler, level):
    assert_counts_are_true(collect_counts(kelvin, build("calls_throw.cpp", level, compiler)))


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-pie -no-pie"])
def test_awkward_entries_are_counted_or_refused_with_a_reason(kelvin, build, flags):
    result = collect_counts(kelvin, build("call_shapes", flags))
    assert_counts_are_true(result)
    reasons = reasons_of(result)
    assert "shorter than a jump" in reasons["refused_short"]
    assert "cannot be redirected" in reasons["refused_table_inside"]
    assert "the loader runs it" in reasons["refused_indirect"]


@slow
def test_a_refused_function_can_be_counted_after_the_documented_rebuild(kelvin, build):
    refused = collect_counts(kelvin, build("call_cures", "-Os"))
    assert "shorter than a jump" in reasons_of(refused)["tiny"]
    assert refused.summary()["Functions Not Counted"] >= 1
    for cure in "-O2 -falign-functions=16", "-Os -fpatchable-function-entry=5":
        assert counts_of(collect_counts(kelvin, build("call_cures", cure)))["tiny"] == 100


def test_time_per_call_leaves_out_inlined_copies(kelvin, build):
    result = collect_counts(kelvin, build("call_cures"), "inline")
    only = ["-filter", "function=also_inlined"]
    [with_copies] = result.rows("hotspots", *only)
    [alone] = result.rows("hotspots", *only, "-inline-mode", "off")
    assert with_copies["Call Count"] == alone["Call Count"] == "1"
    assert not with_copies["Time per Call (ns)"]
    assert float(alone["Time per Call (ns)"]) < 0.8e9 * float(with_copies["CPU Time"])


@pytest.mark.parametrize(
    "knobs, count",
    [
        ("collection-detail=stack-and-callcount", 5),
        ("call-count-modules=libc", 5),
        ("collection-detail=stack-sampling", None),
        ("collection-detail=stack-and-callcount enable-call-counts=false", None),
    ],
)
def test_knobs_turn_counting_on_and_off(kelvin, lives, knobs, count):
    options = [word for knob in knobs.split() for word in ("-knob", knob)]
    rows = kelvin.collect(lives, 5, options=options).rows("hotspots", "-filter", "function=work")
    counts = [int(row["Call Count"]) for row in rows if "Call Count" in row]
    assert counts == ([count] if count else [])


def test_counts_are_unknown_under_a_grouping_or_filter_that_would_split_them(kelvin, build):
    result = collect_counts(kelvin, build("calls"), 0.05)
    for options in ["-group-by", "thread,function"], ["-time-filter", "0.001:"]:
        rows = result.rows("hotspots", *options)
        assert rows and not any(row["Call Count"] for row in rows)
    first = result.rows("hotspots", "-sort-desc", "Call Count")[0]
    assert (first["Function"], first["Call Count"]) == ("one_instruction", "1000000")


@slow
@pytest.mark.parametrize("prepare, library", [(xz, "liblzma"), (sqlite3, "libsqlite3")])
def test_real_programs_have_the_counts_that_callgrind_finds(kelvin, tool, prepare, library):
    command, witness = prepare(kelvin.folder, 0.1), kelvin.folder / "callgrind.out"
    tool(command[0]), tool("valgrind")

    def output_of(run):
        return run.stdout, [path.read_bytes() for path in kelvin.folder.glob("*.xz")]

    # xz takes another path once its output exists.
    kelvin.run_program(*command)
    expected = output_of(kelvin.run_program(*callgrind.record(witness), *command))
    options = ["-no-summary", "-knob", f"call-count-modules={library}"]
    result = kelvin.collect(*command, options=options)
    assert output_of(result.run) == expected and any(expected)

    rows = result.rows("hotspots", "-inline-mode", "off")
    paths = [Path(row["Module Path"]) for row in result.rows("hotspots", "-group-by", "module")]
    counted = [path for path in paths if path.name.startswith((library, prepare.__name__))]
    assert len(counted) == 2
    for module in counted:
        entries = kelvin.run_program(*callgrind.list_unwind_entries(module)).stdout
        comparison = callgrind.compare(rows, module, witness, entries)
        assert comparison.executed > 15 and not comparison.different
        assert comparison.counted_share >= 0.95, comparison.not_counted


def test_a_stripped_program_is_counted_by_its_unwind_tables(kelvin, build, tool):
    program = build("calls")
    stripped = kelvin.folder / "stripped"
    subprocess.run([tool("strip"), "-o", stripped, program], check=True)
    symbols = [line.split() for line in kelvin.run_program("nm", program).stdout.splitlines()]
    addresses = {fields[2]: int(fields[0], 16) for fields in symbols if len(fields) == 3}
    result = collect_counts(kelvin, stripped, 0.01)
    counts = counts_of(result)
    for name, count in result.truth["calls"].items():
        assert counts.get(f"func@{addresses[name]:#x}", 0) == count, name


@pytest.mark.parametrize("tunables", ["", "glibc.pthread.rseq=0"])
def test_threads_lose_no_call(kelvin, lives, tunables):
    result = collect_counts(kelvin, lives, "threads", env={"GLIBC_TUNABLES": tunables})
    assert counts_of(result)["work"] == 8 * 2_000_000


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_stacks_are_whole_through_trampolines(kelvin, lives, sampler):
    result = collect_counts(kelvin, lives, 30_000_000, options=["-k", f"sampler={sampler}"])
    assert counts_of(result)["work"] == 30_000_000
    stacks = result.stacks()
    counting = [stack for stack in stacks if stack[-1] == "kelvin_count_call"]
    assert ("main", "repeat", "calls_work", "work") in {stack[-5:-1] for stack in counting}
    assert {stack[0] for stack in counting} == {"_start"}
    assert time_under(stacks, "work") == time_under(stacks, "main", "repeat", "calls_work", "work")
    names = " ".join(name for stack in stacks for name in stack)
    assert "trampoline" not in names and "Dynamic" not in names
    summary = result.summary()
    assert summary["Complete Stacks (%)"] > 99
    assert summary["Overhead Time"] >= result.times()["kelvin_count_call"]


def test_the_program_unwinds_itself_from_every_instruction_of_a_trampoline(kelvin, build):
    program = build("call_shapes", "-O2")
    alone = read_truth(kelvin.run_program(program, "step").stdout)["steps"]
    result = collect_counts(kelvin, program, "step")
    steps = result.truth["steps"]
    assert steps["whole"] == steps["all"] > alone["all"]
    assert counts_of(result)["after_step"] == steps["all"]


@pytest.mark.parametrize(
    "steps, by_process",
    [
        ("5 _exit", [5]),
        ("5 kill", [5]),
        ("5 exec 20", [25]),
        ("5 fork 20 parent 100", [20, 105]),
        ("5 fork 20 kill parent fork 40 exec 1 parent 100", [20, 41, 105]),
        # Without libc's fork, the child goes on with its parent's counters.
        ("5 raw-fork 20 parent 1", [26]),
    ],
)
def test_counts_outlive_their_process(ordinary_kelvin, lives, steps, by_process):
    result = collect_counts(ordinary_kelvin, lives, *steps.split())
    rows = result.rows("hotspots", "-group-by", "process-id,function", "-filter", "function=work")
    assert sorted(int(row["Call Count"]) for row in rows) == by_process
    assert counts_of(result)["work"] == sum(by_process)


def test_many_short_children_are_all_counted(kelvin, lives):
    result = collect_counts(kelvin, lives, *"fork 1 parent".split() * 300)
    assert counts_of(result)["work"] == 300


def start_waiting(kelvin, program, steps, *options):
    arguments = ["-c", "hotspots", "-r", "r", *COUNT, *options, "--", program, *steps.split()]
    collector = kelvin.start(*arguments, stdin=subprocess.PIPE)
    read_until(collector.stdout, "waiting")
    return collector


def go_on(collector):
    collector.stdin.write("\n")
    collector.stdin.flush()


def test_children_that_ended_while_the_collector_stood_still_are_counted(each_kelvin, lives):
    children = min(600, int(Path("/proc/sys/net/core/somaxconn").read_text()))
    collector = start_waiting(each_kelvin, lives, "wait " + "fork 1 parent " * children)
    child = children_of(collector.pid)[0]
    collector.send_signal(signal.SIGSTOP)
    go_on(collector)
    wait_until(lambda: "zombie" in Path(f"/proc/{child}/status").read_text())
    collector.send_signal(signal.SIGCONT)
    finish(collector)
    assert counts_of(each_kelvin.result("r"))["work"] == children


def test_calls_during_a_pause_are_left_out(each_kelvin, lives):
    steps = "1 wait 20 wait 300 wait 4000 wait"
    collector = start_waiting(each_kelvin, lives, steps, "-start-paused")
    for command in ["resume", "pause", "resume"]:
        each_kelvin.run("-command", command, "-r", "r")
        go_on(collector)
        read_until(collector.stdout, "waiting")
    go_on(collector)
    finish(collector)
    assert counts_of(each_kelvin.result("r"))["work"] == 4020


@slow
def test_a_killed_collector_keeps_its_counts_and_the_program_runs_on(kelvin, lives):
    steps = "5 sleep wait 1 library fork 1 parent exec 1"
    collector = start_waiting(kelvin, lives, steps, "-k", "call-count-modules=counted")
    trace = next((kelvin.folder / "r").glob("*trace*"))
    size = trace.stat().st_size
    wait_until(lambda: trace.stat().st_size > size)
    collector.kill()
    go_on(collector)
    assert finish(collector, -signal.SIGKILL).stdout == "done\n"
    assert counts_of(kelvin.result("r"))["work"] == 5


def test_a_program_that_waits_for_a_killed_collector_runs_on(kelvin, lives):
    collector = start_waiting(kelvin, lives, "wait library", "-k", "call-count-modules=counted")
    child = children_of(collector.pid)[0]
    collector.send_signal(signal.SIGSTOP)
    go_on(collector)
    wait_until(lambda: "libcounted" in Path(f"/proc/{child}/maps").read_text())
    collector.kill()
    assert finish(collector, -signal.SIGKILL).stdout == "done\n"


@pytest.mark.parametrize("name", ["counted", "LibCounted.so", "libcounted.so.1.2", "*ted*", "PATH"])
def test_a_library_is_counted_from_its_constructor_each_time_it_is_loaded(kelvin, lives, name):
    name = name.replace("PATH", str(lives.parent / "private" / "libcounted.so.1"))
    options = ["-knob", f"call-count-modules={name}"]
    result = collect_counts(kelvin, lives, "library", 3, "library", options=options)
    counts = counts_of(result)
    assert (counts["library_work"], counts["library_start"], counts["work"]) == (102, 2, 3)
    assert "warning" not in result.run.stderr.lower()


def test_other_modules_have_no_count_and_a_wrong_name_is_said(kelvin, lives):
    options = ["-knob", "call-count-modules=libcuonted"]
    result = collect_counts(kelvin, lives, "library", 3, options=options)
    assert counts_of(result).get("library_work") is None
    for text in result.run.stderr, result.text("summary"):
        assert "'libcuonted', but no such library" in " ".join(text.split())


def test_counting_libc_leaves_out_the_calls_of_kelvin_itself(each_kelvin, lives):
    options = ["-knob", "call-count-modules=libc,counted"]
    steps = ["library", "library", "fork", 1, "parent"]
    counts = counts_of(collect_counts(each_kelvin, lives, *steps, options=options))
    assert (counts["dlopen"], counts["puts"], counts["library_work"]) == (2, 1, 102)
    assert not counts.get("dl_iterate_phdr") and not counts.get("syscall")


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@slow
def test_a_sanitized_program_is_counted(kelvin, build, sanitizer):
    program = build("call_lives", f"-O1 -fsanitize={sanitizer}")
    if kelvin.run_program(program, status=None).returncode:
        pytest.skip("this sanitizer does not work on this kernel")
    assert counts_of(collect_counts(kelvin, program, 5, "fork", 2, "parent"))["work"] == 7


def test_a_module_that_cannot_be_patched_is_named_and_still_sampled(kelvin, build):
    program = build("call_lives", "-O2 -fno-pic -mcmodel=large -pie -Wl,-z,notext")
    result = collect_counts(kelvin, program, 100_000_000)
    assert "calls in call_lives are not counted: the loader changes" in result.run.stderr
    assert time_under(result.stacks(), "main", "repeat") > 0
    assert not any(row.get("Call Count") for row in result.rows("hotspots"))


def test_a_program_without_memory_files_runs_on_with_no_count(kelvin, lives):
    result = collect_counts(kelvin, "sh", "-c", f"ulimit -f 0; exec {lives} 5")
    assert result.run.stdout.startswith("done\n") and "ulimit -f" in result.run.stderr
    assert counts_of(result)["work"] is None


def test_a_static_program_is_sampled_and_told_why_it_has_no_counts(kelvin, build):
    result = collect_counts(kelvin, build("calls", "-O2 -static"), 0.05)
    assert "static" in result.run.stderr and "call counts" in result.run.stderr
    assert result.times()["long_call"] > 0
    assert not any(row.get("Call Count") for row in result.rows("hotspots"))


def test_an_attach_is_sampled_and_told_why_it_has_no_counts(kelvin, lives):
    target = kelvin.start_program(lives, 10**12)
    wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(lives))
    run = kelvin.run("-c", "hotspots", "-r", "r", *COUNT, "-target-pid", target.pid, "-d", 0.2)
    assert "call counts" in run.stderr
    rows = kelvin.result("r").rows("hotspots")
    assert rows and not any(row.get("Call Count") for row in rows)
