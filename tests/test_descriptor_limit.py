"""A program may have more files of code than Kelvin has descriptors."""

import os
import shutil

import pytest

# The sampler itself needs a few for each CPU.
LIMIT = 48 + 8 * os.cpu_count()
COPIES = LIMIT + 16
LIMITED = ["sh", "-c", f'ulimit -n {LIMIT}; exec "$@"', "sh"]


def make_copies(kelvin, build):
    for number in range(COPIES):
        plugin = build("plugins").with_name("plugin_a.so")
        shutil.copy(plugin, kelvin.folder / f"copy-{number}.so")


def collect(kelvin, build, *arguments):
    make_copies(kelvin, build)
    program = [build("many_modules"), COPIES, *arguments]
    result = kelvin.result("r")
    result.run = kelvin.run_program(*LIMITED, kelvin.binary, "-r", "r", "--", *program)
    return result


def stacks_in_copies(result):
    """Those of the plugin's loop, named or not."""
    stacks = result.stacks()
    return [each for each in stacks if each[-1] == "plugin_a_work" or "[copy-" in each[-1]]


def assert_whole_and_named(result):
    assert {stack[-2:] for stack in stacks_in_copies(result)} == {("main", "plugin_a_work")}
    assert {stack[0] for stack in stacks_in_copies(result)} == {"_start"}
    assert sum("copy-" in name for name in result.times("-group-by", "module")) > LIMIT


def test_stacks_and_names_are_whole(each_kelvin, build):
    result = collect(each_kelvin, build)
    assert_whole_and_named(result)
    assert "descriptors" not in result.run.stderr
    each_kelvin.run_program(*LIMITED, each_kelvin.binary, "-finalize", "-r", "r")
    assert_whole_and_named(result)


def test_files_that_are_deleted_meanwhile_keep_their_names(kelvin, build):
    assert_whole_and_named(collect(kelvin, build, COPIES - LIMIT // 2))


@pytest.mark.slow
def test_names_that_are_lost_come_with_the_cure(kelvin, build):
    result = collect(kelvin, build, 0)
    assert "too few descriptors" in result.run.stderr and "ulimit -Hn" in result.run.stderr
    # A copy's start-up code has no unwind tables, and may get a sample too.
    whole = {stack[-1] for stack in stacks_in_copies(result) if stack[0] == "_start"}
    assert whole == {stack[-1] for stack in stacks_in_copies(result)} and len(whole) > 1


@pytest.mark.slow
def test_an_import_is_whole_too(kelvin, build, tool):
    make_copies(kelvin, build)
    record = [tool("perf"), "record", "-No", "perf.data", "-e", "cpu-clock:u", "-F", "1000"]
    kelvin.run_program(*record, "--call-graph", "dwarf", build("many_modules"), COPIES)
    kelvin.run_program(*LIMITED, kelvin.binary, "-import", "perf.data", "-r", "r")
    assert_whole_and_named(kelvin.result("r"))
