"""Stacks through code without good rules, past large frames, and down to the bottoms of fibers."""

import platform
from pathlib import Path

import pytest
from chance import assert_stacks_are_complete, share_among
from harness import OPTIMIZED, time_under

from bench.programs import openssl

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64's")

TRUNCATED = "[Truncated stack]"
NO_TABLES = "-O2 -fno-asynchronous-unwind-tables"


def stacks_of(result):
    return result.stacks("-inline-mode", "off")


def summary_of(result, function):
    return result.summary("-filter", f"function={function}")


def assert_only_under(stacks, *chain):
    """The last function has time, and any stack of it that is not cut has the whole chain."""
    whole = {stack: seconds for stack, seconds in stacks.items() if stack[0] != TRUNCATED}
    assert time_under(whole, *chain) == time_under(whole, chain[-1]) > 0, chain


@pytest.fixture(scope="module")
def assembly(shared_each_kelvin, build):
    return shared_each_kelvin.collect(build("assembly"), 1)


@pytest.mark.parametrize(
    "chain",
    [["pushes"], ["realigns"], ["relay", "callback"], ["wrong_rules"], ["red_zone"],
     ["rules_end"]],
    ids=lambda chain: chain[0],
)
def test_assembly_has_its_callers(assembly, chain):
    assert_only_under(stacks_of(assembly), "_start", "main", f"call_{chain[0]}", *chain)
    assert_stacks_are_complete(summary_of(assembly, chain[-1]))


def test_code_that_cannot_be_unwound_is_cut_and_counted(assembly):
    hidden = summary_of(assembly, "hidden")
    assert hidden["No Unwind Information"] / hidden["Sample Count"] >= (
        share_among(0.995, hidden["Sample Count"]).low
    )
    for stack in stacks_of(assembly):
        if "hidden" in stack:
            assert stack[stack.index("hidden") - 1] in (TRUNCATED, "call_hidden")


def test_a_program_without_tables_or_frame_pointers_has_whole_stacks(kelvin, build):
    result = kelvin.collect(build("bigframe", NO_TABLES), 0.3)
    for shape in "32k", "alloca", "vla", "aligned", "aligned_vla":
        assert_only_under(stacks_of(result), "main", f"frame_{shape}", f"leaf_{shape}")
    for shape in "alloca", "vla", "aligned", "aligned_vla":
        assert_stacks_are_complete(summary_of(result, f"leaf_{shape}"))


@pytest.mark.parametrize("flags", [OPTIMIZED, NO_TABLES + " -static"])
def test_stacks_pass_through_musl(kelvin, build, flags):
    result = kelvin.collect(build("through_libc", flags, "musl-gcc"), 1)
    stacks = stacks_of(result)
    assert_stacks_are_complete(result.summary(), 0.99)
    assert_only_under(stacks, "main", "format")
    assert time_under(stacks, "format", "snprintf") > 0.5 * time_under(stacks, "format")
    assert_only_under(stacks, "sort", "compare")
    assert time_under(stacks, "worker", "compare") > 0 < time_under(stacks, "main", "compare")
    assert_only_under(stacks, "main", "interrupt", "raise", "handler")


def test_stripped_code_without_tables_is_still_divided_into_functions(kelvin, build):
    whole = build("through_libc", NO_TABLES + " -static", "musl-gcc")
    kelvin.run_program("strip", whole, "-o", "stripped")
    result = kelvin.collect("./stripped", 1)
    rows = [line.split() for line in kelvin.run_program("nm", "-S", whole).stdout.splitlines()]
    functions = {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}

    def function_at(address):
        return {name for name, (start, size) in functions.items() if 0 <= address - start < size}

    pieces = {}
    for row in result.rows("hotspots", "-group-by", "function,address"):
        if row["Function"].startswith("func@"):
            start, address = int(row["Function"][5:], 16), int(row["Code Location"], 16)
            assert function_at(start) == function_at(address), row
            pieces.setdefault(min(function_at(address), default=""), set()).add(start)
    for name in "compare", "handler":
        assert pieces[name] == {functions[name][0]}


def test_the_agent_passes_through_musl_too(kelvin, build):
    agent = kelvin.binary.parent.parent / "lib" / "kelvin" / "kelvin-agent"
    program = build("through_libc", OPTIMIZED, "musl-gcc")
    kelvin.run_program(agent, "collect", "-r", "r", "--", program, 0.5)
    kelvin.run("-finalize", "-r", "r")
    assert_stacks_are_complete(kelvin.result(kelvin.folder / "r").summary(), 0.99)


@pytest.mark.parametrize(
    "flags", [OPTIMIZED, pytest.param("-O0", marks=pytest.mark.slow), OPTIMIZED + " -m32"]
)
def test_frame_pointers_lead_past_a_large_array(each_kelvin, build, flags):
    program = build("large_frames", flags + " -fno-omit-frame-pointer")
    stacks = stacks_of(each_kelvin.collect(program, 0.3, "array"))
    # A sample whose outermost frames were never read is cut only above main().
    for letter in "ab":
        chain = "main", "alternate", f"caller_{letter}", "array", f"leaf_{letter}"
        assert time_under(stacks, *chain) == time_under(stacks, chain[-1]) > 0
        # Only 64-bit frames have known sizes, which lead from main() to the live stack.
        assert "-m32" in flags or time_under(stacks, "_start", *chain) > 0


def test_untouched_pages_cut_only_the_first_samples(each_kelvin, build):
    result = each_kelvin.collect(build("large_frames"), 1, "hole")
    late = result.summary("-time-filter", f"{result.summary()['Elapsed Time'] * 0.6}:")
    assert_stacks_are_complete(late)
    assert "Stitched Stacks" not in late or late["Stitched Stacks"] == 0


def test_a_brief_large_leaf_gets_no_caller_that_came_later(each_kelvin, build):
    stacks = stacks_of(each_kelvin.collect(build("large_frames"), 1, "brief"))
    assert time_under(stacks, "brief_leaf") > 0
    for stack in stacks:
        if "brief_leaf" in stack and stack[0] != TRUNCATED:
            assert stack[stack.index("main") :][:4] == ("main", "save", "compress", "brief_leaf")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", OPTIMIZED),
        ("g++", "-O0 -static"),
        pytest.param("clang++", "-Os", marks=pytest.mark.slow),
    ],
)
def test_an_exception_on_its_way_changes_no_callers(kelvin, build, compiler, flags):
    program = build("throwing.cpp", flags, compiler)
    result = kelvin.collect(program, options=["-knob", "sampling-interval=0.1"])
    assert result.summary()["Complete Stacks (%)"] > 90
    calls = ["main", "catcher", "middle", "thrower", "__cxa_throw"]
    throws = 0
    for stack in stacks_of(result):
        names = [name for name in stack if name in ("_Unwind_RaiseException", "_Unwind_Resume")]
        if stack[0] == TRUNCATED or not names:
            continue
        throws += 1
        callers = list(stack[stack.index("main") : stack.index(names[-1])])
        assert callers in ([calls] if "Raise" in names[-1] else [calls[:3], calls[:4]]), stack
    assert throws


def test_other_libraries_fibers_end_at_their_entries(kelvin, build):
    library = Path("/usr/lib/x86_64-linux-gnu/libboost_context.so")
    if not library.exists():
        pytest.skip("libboost-context-dev is not installed")
    result = kelvin.collect(build("fiber_bottoms", more=(library,)), 1)
    stacks = stacks_of(result)
    assert summary_of(result, "work")["Complete Stacks (%)"] == 100
    assert time_under(stacks, "boost_fiber", "work") > 0 < time_under(stacks, "marked_fiber")
    assert time_under(stacks, "main", "work") == 0


@pytest.mark.slow
def test_openssls_assembly_has_whole_stacks(ordinary_kelvin, tool):
    tool("openssl")
    result = ordinary_kelvin.collect(*openssl(ordinary_kelvin.folder, 5))
    assert_stacks_are_complete(result.summary(), 0.999)
