"""Stacks are whole where the rules are only in .debug_frame, in the file or in its debug file."""

import platform
import re
import shutil

import pytest

from harness import OPTIMIZED, Result, time_under
from importing import import_file

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86")
FLAGS = f"{OPTIMIZED} -fno-asynchronous-unwind-tables -fno-unwind-tables"
DROPPING = "-ffunction-sections -Wl,--gc-sections"
NO_ID = "-Wl,--build-id=none"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def has_callers(result):
    """Of all samples in the leaf, or of none."""
    stacks = result.stacks()
    in_leaf = time_under(stacks, "leaf")
    whole = time_under(stacks, "_start", "main", "outer", "leaf")
    assert in_leaf > 0 and whole in (0, in_leaf)
    return whole > 0


@pytest.fixture
def split(kelvin, build, tool):
    """Makes `app`, which keeps its symbols, and a debug file at the given place."""

    def make(place, flags="", compression="none"):
        whole, debug = build("debug_frame", f"{FLAGS} {flags}"), kelvin.folder / place
        debug.parent.mkdir(parents=True, exist_ok=True)
        packing = f"--compress-debug-sections={compression}"
        kelvin.run_program(tool("objcopy"), "--only-keep-debug", packing, whole, debug)
        kelvin.run_program("objcopy", "-g", f"--add-gnu-debuglink={debug}", whole, "app")
        return debug

    return make


@pytest.mark.parametrize("compiler, flags, cie", [
    ("gcc", DROPPING, r" ffffffff CIE\s+Version:\s+1"),
    ("clang", "-gdwarf64", r" f{16} CIE\s+Version:\s+4"),
    slow("gcc", "-Wa,--gdwarf-cie-version=3 -gz", r"Version:\s+3"),
    slow("gcc", "-m32 -gz", r"pc=\w{8}\.\."),
    slow("clang", f"-m32 {DROPPING} -fuse-ld=lld", r"Pointer Size:\s+4"),
])
def test_rules_in_the_file(kelvin, build, tool, compiler, flags, cie):
    program = build("debug_frame", f"{FLAGS} {flags}", compiler)
    frames = kelvin.run_program(tool("readelf"), "--debug-dump=frames", program).stdout
    assert re.search(cie, frames.partition(".debug_frame")[2])
    assert has_callers(kelvin.collect(program))


@pytest.mark.parametrize("place, flags, compression", [
    ("app.debug", NO_ID, "zlib"), slow(".debug/app.debug", "", "zstd"),
    slow("app.debug", "-m32", "zlib-gnu"),
])
def test_rules_in_the_debug_file(kelvin, split, place, flags, compression):
    split(place, flags, compression)
    assert has_callers(kelvin.collect("./app"))


def test_a_search_folder_serves_a_collection(kelvin, split):
    split("symbols/deep/other-name")
    assert has_callers(kelvin.collect("./app", options=["-search-dir", "symbols/**"]))


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", NO_ID])
def test_another_builds_rules_are_not_used(kelvin, build, split, flags):
    debug = split("app.debug", flags)
    shutil.copy(build("debug_frame", f"{FLAGS} {flags} -g3"), debug)
    assert not has_callers(kelvin.collect("./app"))


@pytest.mark.slow
def test_a_debug_file_in_the_targets_own_root(kelvin, split, tool):
    container = tool("unshare"), "--mount"
    if kelvin.run_program(*container, "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    split("hidden/app.debug")
    (kelvin.folder / ".debug").mkdir()
    assert has_callers(kelvin.collect(*container, "sh", "-c", "mount -B hidden .debug && ./app"))


@pytest.mark.slow
def test_an_import(kelvin, split, tool):
    split("symbols/app.debug", compression="zlib")
    record = "record --no-bpf-event -N -o perf.data -e cpu-clock:u --call-graph dwarf".split()
    kelvin.run_program(tool("perf"), *record, "./app")
    assert has_callers(import_file(kelvin, "perf.data", "-search-dir", "symbols"))


@pytest.mark.slow
def test_the_agent_reads_the_plain_section(kelvin, build):
    agent = kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
    kelvin.run_program(agent, "collect", "-r", "r", "--", build("debug_frame", FLAGS))
    assert has_callers(Result(kelvin, kelvin.folder / "r"))
