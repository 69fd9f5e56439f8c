"""JIT code is named through perf maps and jitdumps, with its callers."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from chance import sampled
from harness import EVERY_SAMPLER, OPTIMIZED, WORKLOADS, Result, time_under

LONGEST_TICK = 0.01
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")


def collect_and_remove_map(kelvin, *program):
    """The map is gone before any report, which must then need only the result."""
    result = kelvin.collect(*program)
    Path(f"/tmp/perf-{result.truth['count']['pid']:.0f}.map").unlink(missing_ok=True)
    return result


def assert_times_are_true(result, chains, stretches=1, lag=0):
    stacks, truth = result.stacks(), result.truth["cpu"]
    for chain in chains:
        expected = sampled(result, truth[chain[-1]], stretches).widened(lag)
        assert time_under(stacks, *chain) == expected, chain


def time_under_parts(stacks, *parts):
    """As time_under, for names that a runtime decorates."""
    shortened = {}
    for stack, seconds in stacks.items():
        key = tuple(next((part for part in parts if part in name), name) for name in stack)
        shortened[key] = shortened.get(key, 0) + seconds
    return time_under(shortened, *parts)


def test_a_perf_map_names_code_in_anonymous_memory(each_kelvin, build):
    result = collect_and_remove_map(each_kelvin, build("jit"), 0.4)
    assert_times_are_true(result, [("main", "run_jit", "jit_loop"), ("main", "native_work")])
    hottest = result.rows("hotspots")[0]
    assert (hottest["Function"], hottest["Module"]) == ("jit_loop", "[Dynamic code]")


@x86_only
@pytest.mark.parametrize("flags", ["", "-DJITDUMP"], ids=["perf map", "jitdump"])
def test_a_reused_address_is_resolved_by_time(each_kelvin, build, flags):
    result = collect_and_remove_map(each_kelvin, build("jit_reuse", f"{OPTIMIZED} {flags}"))
    chains = [("main", "run_jit", "first"), ("main", "run_jit", "second")]
    # A perf map is dated by its file's time, which may be a tick early where the name changes.
    assert_times_are_true(result, chains, stretches=2, lag=0 if flags else 2 * LONGEST_TICK)


@x86_only
def test_a_map_written_at_exit_in_a_container_is_found(kelvin, build, tool):
    container = [tool("unshare"), "--pid", "--fork", "--mount"]
    if kelvin.run_program(*container, "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    shutil.copy(build("jit_reuse", f"{OPTIMIZED} -DAT_EXIT"), kelvin.folder)
    result = kelvin.collect(*container, "sh", "-c", "mount -t tmpfs own /tmp && exec ./jit_reuse")
    assert result.truth["count"]["pid"] == 1
    assert_times_are_true(result, [("first",)])
    assert "not 'START SIZE NAME', such as 'rubbish'" in result.run.stderr


def assert_called_by_run_jit(result, names):
    stacks = result.stacks()
    for name in names:
        whole = time_under(stacks, "_start", "main", "run_jit", name)
        assert whole == sampled(result, result.truth["cpu"][name], stretches=6), name
        assert time_under(stacks, "decoy", name) == 0


@x86_only
@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_code_without_a_frame_pointer_has_its_callers(ordinary_kelvin, build, sampler):
    result = ordinary_kelvin.collect(build("jit_frames"), options=["-knob", f"sampler={sampler}"])
    assert_called_by_run_jit(result, ["small", "large", "successor", "wrapped", "lengthy"])


@x86_only
@pytest.mark.slow
def test_the_agent_reads_a_jitdumps_rules(kelvin, build):
    agent = kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
    run = kelvin.run_program(agent, "collect", "-r", "r", "--", build("jit_frames"))
    result = Result(kelvin, kelvin.folder / "r", run)
    assert_called_by_run_jit(result, ["small", "large", "successor"])


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof --perf-prof-unwinding-info"])
def test_node(ordinary_kelvin, tool, flag):
    script = shutil.copy(WORKLOADS / "jit_node.js", ordinary_kelvin.folder)
    flags = [*flag.split(), "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    stacks = collect_and_remove_map(ordinary_kelvin, tool("node"), *flags, script).stacks()
    hot = time_under_parts(stacks, "node::Start", "hotCaller", "hotLeaf")
    assert hot > sum(stacks.values()) / 2


@x86_only
@pytest.mark.slow
@pytest.mark.parametrize("mode", ["perf", "perf_jit"])
def test_cpython(kelvin, mode):
    python = Path(os.environ.get("PYTHON_PREFIX", "/usr")) / "bin" / "python3.13"
    if not python.exists():
        pytest.skip("PYTHON_PREFIX does not name an installation of CPython 3.13")
    result = collect_and_remove_map(kelvin, python, "-X", mode, WORKLOADS / "jit_python.py")
    Path(f"/tmp/jit-{result.truth['count']['pid']:.0f}.dump").unlink(missing_ok=True)
    stacks = result.stacks()
    whole = time_under_parts(stacks, "Py_RunMain", "py::hot_caller", "py::hot_leaf")
    assert whole > sum(stacks.values()) / 2


@pytest.mark.slow
def test_java(kelvin, tool):
    kelvin.run_program(tool("javac"), "-d", ".", WORKLOADS / "JitJava.java")
    flags = ["+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit", "+PreserveFramePointer", "-Inline"]
    java = [tool("java"), *(f"-XX:{flag}" for flag in flags), "JitJava"]
    stacks = collect_and_remove_map(kelvin, *java).stacks()
    assert time_under_parts(stacks, "JavaMain", "hotCaller", "hotLeaf") > sum(stacks.values()) / 2
