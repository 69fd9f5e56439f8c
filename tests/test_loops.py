"""Loops are found in machine code, with the lines of their statements, their nesting and times."""

import os
import platform
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from chance import sample_count, sampled, share_among
from harness import WORKLOADS, time_under

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is decoded")

WITH_LOOPS = "-loop-mode=loop-and-function"
ONLY_LOOPS = "-loop-mode=loop-only"
OFTEN = ["-knob", "sampling-interval=0.3"]
FUNCTIONS = {
    "nest_outer": "nest",
    "nest_middle": "nest",
    "nest_inner": "nest",
    "sibling_first": "siblings",
    "sibling_second": "siblings",
    "call_loop": "calling",
    "switch_loop": "switching",
    "vector_loop": "saxpy",
}


def loop_name(line, function):
    return f"[Loop at line {line:.0f} in {function}]"


def strip(kelvin, program):
    kelvin.run_program("strip", "-o", program.name, program)
    return kelvin.folder / program.name


class Study:
    """One run of a stripped program, seen as it is and again with its debug information."""

    def __init__(self, kelvin, program, scale):
        self.result = kelvin.collect(strip(kelvin, program), scale)
        self.stripped_stacks = self.result.stacks(WITH_LOOPS)
        kelvin.run("-finalize", "-r", self.result.path, "-search-dir", program.parent)
        self.stacks = self.result.stacks(WITH_LOOPS)

    def name(self, loop):
        return loop_name(self.result.truth["line"][loop], FUNCTIONS[loop])


@pytest.fixture(
    scope="module", params=[f"{cc} -O{level}" for cc in ("gcc", "clang") for level in (0, 2, 3)]
)
def study(request, shared_kelvin, build):
    compiler, level = request.param.split()
    study = Study(shared_kelvin, build("loops", f"{level} -g", compiler), 0.5)
    study.is_optimized = level != "-O0"
    return study


def true_time(result, loop):
    return sampled(result, result.truth["cpu"][loop], 3 if "sibling" in loop else 1, outside=0.01)


def test_each_loop_has_its_line_and_time(study):
    for loop, function in FUNCTIONS.items():
        found = time_under(study.stacks, function, study.name(loop))
        assert found == true_time(study.result, loop), loop


def test_loops_nest_as_in_the_source(study):
    nest = tuple(study.name(f"nest_{level}") for level in ("outer", "middle", "inner"))
    chains = [("nest", *nest), ("calling", study.name("call_loop"), "callee")]
    chains += [(FUNCTIONS[loop], study.name(loop)) for loop in ("switch_loop", "vector_loop")]
    for chain in chains:
        inside = [stack for stack in study.stacks if stack[-len(chain):] == chain]
        found = sum(study.stacks[stack] for stack in inside)
        assert found > time_under(study.stacks, chain[0]) / 2, chain


def test_a_callee_without_loops_belongs_to_the_loop_that_called_it(study):
    times = study.result.times(ONLY_LOOPS)
    for loop in ("call_loop", "nest_inner"):
        assert times[study.name(loop)] == true_time(study.result, loop)


def test_stripped_code_has_the_same_loops_by_address(study):
    def times_by_depth(stacks, function):
        """By the number of loops below the function, which is the first one below main's loop."""
        times = {}
        for stack, seconds in stacks.items():
            if function in stack:
                depth = sum(name.endswith(f" in {function}]") for name in stack)
                times[depth] = times.get(depth, 0) + seconds
        return times

    starts = {row["Function"]: row["Start Address"] for row in study.result.rows("hotspots")}
    for function in ("nest", "siblings", "switching", "saxpy"):
        unnamed = f"func@{starts[function]}"
        named = times_by_depth(study.stacks, function)
        assert times_by_depth(study.stripped_stacks, unnamed) == pytest.approx(named, abs=1e-4)
    for row in study.result.rows("hotspots", ONLY_LOOPS):
        if row["Function"] in (study.name("sibling_first"), study.name("sibling_second")):
            name = f"[Loop@{row['Start Address']} in func@{starts['siblings']}]"
            expected = pytest.approx(time_under(study.stacks, row["Function"]), abs=1e-4)
            assert time_under(study.stripped_stacks, name) == expected


def vectorization_by_loop(result):
    return {row["Function"]: row["Vectorization"] for row in result.rows("hotspots", ONLY_LOOPS)}


def test_only_the_vector_loop_is_vectorized(study):
    kinds = vectorization_by_loop(study.result)
    vector = "vector 128-bit" if study.is_optimized else "scalar"
    assert kinds[study.name("vector_loop")] == vector
    for loop in ("nest_inner", "sibling_second", "switch_loop"):
        assert kinds[study.name(loop)] == "scalar"


@pytest.mark.parametrize("feature, bits", [("avx2", 256), ("avx512f", 512)])
def test_wider_vectors(kelvin, build, feature, bits):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {feature}")
    flags = f"-O3 -g -m{feature} -mprefer-vector-width={bits}"
    result = kelvin.collect(build("loops", flags), 0.1)
    name = loop_name(result.truth["line"]["vector_loop"], "saxpy")
    assert vectorization_by_loop(result)[name] == f"vector {bits}-bit"


def marked_loops(source):
    """From comments "FUNCTION DEPTH [in HOLDER]": the frames that should follow each function."""
    chains = {}
    for number, text in enumerate(source.read_text().splitlines(), 1):
        if mark := re.search(r"(?://|!) (\w+) (\d)(?: in (\w+))?$", text):
            function, depth, holder = mark.groups()
            frames = [holder] * bool(holder) + [loop_name(number, holder or function)]
            chains.setdefault(function, {})[depth] = frames
    return {name: sum((chain[key] for key in sorted(chain)), []) for name, chain in chains.items()}


def assert_time_is_in_loops(result, chains):
    """All of each function's time, but for its entry and exit, is under its chain of frames and in
    no other loop of its own."""
    stacks = result.stacks(WITH_LOOPS)
    for function, chain in chains.items():
        found, whole = 0, time_under(stacks, function)
        for stack, seconds in stacks.items():
            if function in stack:
                below = list(stack[stack.index(function) + 1:])
                extra = [name for name in below[len(chain):] if name.endswith(f" in {function}]")]
                found += seconds * (below[:len(chain)] == chain and not extra)
        assert found / whole >= share_among(0.97, sample_count(result, whole)).low, function


@pytest.mark.parametrize(
    "source, compiler, flags",
    [
        ("loop_shapes.c", "gcc", "-O0"),
        ("loop_shapes.c", "gcc", "-O2"),
        ("loop_shapes.c", "gcc", "-O3 -fno-pie -no-pie"),
        ("loop_shapes.c", "clang", "-O0 -fno-pie -no-pie"),
        ("loop_shapes.c", "clang", "-O2 -fuse-ld=lld"),
        ("loop_shapes_cxx.cpp", "g++", "-O0"),
        ("loop_shapes_cxx.cpp", "g++", "-O2"),
        ("loop_shapes_cxx.cpp", "clang++", "-O2"),
        ("loop_shapes_fortran.f90", "gfortran", "-O0"),
        ("loop_shapes_fortran.f90", "gfortran", "-O2 -fno-inline"),
        pytest.param("loop_shapes_rust.rs", "rustc", "-O", marks=pytest.mark.slow),
    ],
)
def test_loops_of_every_shape(kelvin, build, source, compiler, flags):
    chains = marked_loops(WORKLOADS / source)
    assert len(chains) >= 3
    program = build(source, f"{flags} -g", compiler)
    assert_time_is_in_loops(kelvin.collect(program, 0.2, options=OFTEN), chains)


def test_a_cold_part_is_in_its_loop_when_stripped(kelvin, build):
    program = build("loop_shapes.c", "-O2 -g")
    assert "with_cold_part.cold" in kelvin.run_program("nm", program).stdout
    study = Study(kelvin, program, 0.2)
    rows = study.result.rows("top-down", WITH_LOOPS)
    name = marked_loops(WORKLOADS / "loop_shapes.c")["with_cold_part"][0]
    header = next(row["Start Address"] for row in rows if row["Function Stack"].strip() == name)
    stripped = sum(
        seconds
        for stack, seconds in study.stripped_stacks.items()
        if any(frame.startswith(f"[Loop@{header} in func@") for frame in stack)
    )
    assert stripped == pytest.approx(time_under(study.stacks, name), abs=1e-4)


def test_a_call_that_does_not_return_closes_no_loop(kelvin, build):
    program = build("final_calls", "-O2 -Wl,--export-dynamic-symbol=after_*")
    stacks = kelvin.collect(strip(kelvin, program)).stacks(WITH_LOOPS)
    frames = {name for stack in stacks for name in stack}
    callers = {name for name in frames if name.startswith("after_")}
    assert len(callers) == 5
    looping = {name for name in callers if any(f" in {name}]" in frame for frame in frames)}
    assert looping == {"after_getpid"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_source_that_changed_is_not_believed(kelvin, tool, compiler):
    """The line table alone then gives the line of the loop's test."""
    for name in ("loop_shapes.c", "loop_body.h", "truth.h"):
        shutil.copy(WORKLOADS / name, kelvin.folder)
    source = kelvin.folder / "loop_shapes.c"
    kelvin.run_program(tool(compiler), "-O2", "-g", source)
    chains = marked_loops(source)
    source.write_text("for (;;) {\n" + source.read_text().replace("\n}", "\n }") + "}\n")
    os.utime(source, (0, source.stat().st_mtime + 10))
    functions = "while_loop", "continuing", "inlined_loop", "inlined_parts", "macro_loop"
    result = kelvin.collect("./a.out", 0.2, options=OFTEN)
    assert_time_is_in_loops(result, {function: chains[function] for function in functions})


def jump_targets(library):
    listing = subprocess.run(["objdump", "-d", library], capture_output=True, text=True).stdout
    return {int(target, 16) for target in re.findall(r"\tj\w+ +([0-9a-f]+) <", listing)}


def test_tachyon_gives_its_hot_loops(kelvin, tool):
    place = random.Random(1).uniform
    spheres = (f"s {place(-2, 2)} {place(-2, 2)} {place(-2, 2)} 0.08\n" for _ in range(3000))
    (kelvin.folder / "scene.nff").write_text(
        "v\nfrom 0 0 7\nat 0 0 0\nup 0 1 0\nangle 45\nhither 1\nresolution 512 512\n"
        "b 0 0 0.3\nl 4 4 9\nf 1 0.5 0.2 0.5 0.5 3 0 1\n" + "".join(spheres)
    )
    result = kelvin.collect(tool("tachyon-nox"), "scene.nff", "-numthreads", 2, "-o", "image.tga")
    rows = result.rows("hotspots", ONLY_LOOPS)
    total = sum(float(row["CPU Time"]) for row in rows)
    hottest = rows[:3]
    assert sum(float(row["CPU Time"]) for row in hottest) > total / 2
    libraries = kelvin.run_program("ldd", tool("tachyon-nox")).stdout
    headers = jump_targets(re.search(r"/\S*libtachyon\S*", libraries)[0])
    for row in hottest:
        assert row["Module"].startswith("libtachyon")
        assert int(re.fullmatch(r"\[Loop@0x(\w+) in \S+\]", row["Function"])[1], 16) in headers
