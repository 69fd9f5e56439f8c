"""A comparison follows code that a rebuild moved. Both results of a test have the same samples in
the same instructions, so any difference is a row that was not matched."""

import re

import pytest
from harness import OPTIMIZED
from traces import DYNAMIC, Trace, code_segment, finalize, output_of

SOURCE = """// top
#define LOOP(code) for (long i = 0; i < n; i++) asm volatile(code)
extern "C" void work(long n)
{
    LOOP("cmc");
    // inside

    LOOP("stc");


    LOOP("clc");
}
extern "C" void twin_a(long n) { LOOP("cld"); }
extern "C" void twin_b(long n) { LOOP("std"); }
void lambdas(long n)
{
    auto first = [n] { LOOP("lahf"); };
    auto second = [n] { LOOP("sahf"); };
    first(), second();
}
int main() {}
"""
SAMPLES = {"cmc": 30, "stc": 200, "clc": 90, "cld": 50, "std": 150, "lahf": 70, "sahf": 240}
AT_TOP = SOURCE.replace("// top", "// top\nlong added(long x) { return x * x * 3; }\n\n")
INSIDE = SOURCE.replace("// inside", "// inside\n\n\n")
EDITED = SOURCE.replace("// inside", '// inside\nasm volatile(".nops 40");\n\n')
LOOPS = "-loop-mode=loop-only"


def profile(kelvin, name, source, samples=SAMPLES, flags=""):
    program = kelvin.folder / name
    (kelvin.folder / "code.cc").write_text(source)
    kelvin.run_program("g++", *OPTIMIZED.split(), *flags.split(), "-o", program, "code.cc")
    code, trace = output_of("objdump", "-d", "--no-show-raw-insn", program), Trace()
    module, (_, shift) = trace.file(program), code_segment(program)
    for mnemonic, count in samples.items():
        address = re.search(rf"(\w+):\t{mnemonic}\b", code)[1]
        stack = trace.stack(module, int(address, 16) - shift)
        for _ in range(count):
            trace.sample(stack)
    result = trace.write(kelvin, f"of-{name}")
    finalize(result)
    return result


def assert_all_match(before, after, *options):
    """Returns the names of the rows that moved, the new and the old."""
    rows = before.rows("hotspots", "-r", after.path, "-column=CPU,Noise,Name", *options)
    assert {(row["Difference:CPU Time"], row["Within Noise"]) for row in rows} == {
        ("0.000000", "yes")
    }
    moved = {next(iter(row.values())): row["Name in Result 1"] for row in rows}
    return {new: old for new, old in moved.items() if old}


def test_lines_added_at_the_top(kelvin):
    before, after = profile(kelvin, "a", SOURCE), profile(kelvin, "b", AT_TOP)
    moved = assert_all_match(before, after, LOOPS)
    assert len(moved) == len(SAMPLES)
    assert moved["[Loop at line 8 in work]"] == "[Loop at line 5 in work]"
    for key in "source-line", "address", "basic-block", "thread,function,source-line":
        assert assert_all_match(before, after, "-group-by", key)
    assert not assert_all_match(before, after)
    assert "Name in Result 1" in before.text("hotspots", "-r", after.path, LOOPS)


@pytest.mark.parametrize("source", [INSIDE, EDITED], ids=["comments", "code"])
def test_lines_added_inside_a_function(kelvin, source):
    before, after = profile(kelvin, "a", SOURCE), profile(kelvin, "b", source)
    moved = assert_all_match(before, after, LOOPS)
    assert moved["[Loop at line 11 in work]"] == "[Loop at line 8 in work]"
    assert assert_all_match(before, after, "-group-by", "source-line")
    rows = before.rows("hotspots", "-r", after.path, "-group-by", "address")
    assert "no" not in [row["Within Noise"] for row in rows]


@pytest.mark.parametrize("source", [AT_TOP, EDITED], ids=["moved", "edited"])
def test_functions_and_loops_without_symbols(kelvin, source):
    before = profile(kelvin, "a", SOURCE, flags="-s")
    after = profile(kelvin, "b", source, flags="-s")
    assert assert_all_match(before, after) and assert_all_match(before, after, LOOPS)


@pytest.mark.parametrize("cold", [0, 2])
def test_a_real_change_in_moved_code_is_significant(kelvin, cold):
    before = profile(kelvin, "a", SOURCE, {"cmc": 100, "stc": cold})
    after = profile(kelvin, "b", AT_TOP, {"cmc": cold, "stc": 100})
    rows = before.rows("hotspots", "-r", after.path, LOOPS)
    assert sorted(float(row["Difference:CPU Time"]) * 1000 for row in rows) == pytest.approx(
        [cold - 100, 100 - cold]
    )
    assert [row["Within Noise"] for row in rows] == ["no", "no"]


def test_lines_in_the_names_of_jit_code(kelvin):
    def write(name, line):
        trace = Trace()
        module = trace.module(DYNAMIC)
        trace.add("symbol", module, 1, 1, 0, f"JS:*solve app.js:{line}:15")
        for _ in range(50):
            trace.sample(trace.stack(module, 1))
        return trace.write(kelvin, name)

    assert assert_all_match(write("a", 4), write("b", 7))


def test_regions_and_locks(kelvin):
    source = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
int main(void)
{
    pthread_mutex_t *lock = malloc(sizeof(*lock));
    pthread_mutex_init(lock, NULL);
    for (int i = 0; i < 2; i++) {
#pragma omp parallel num_threads(2)
        pthread_mutex_lock(lock), usleep(50000), pthread_mutex_unlock(lock);
#pragma omp parallel num_threads(2)
        usleep(10000);
    }
}
"""
    for name, top in ("a", ""), ("b", "\n\n"):
        (kelvin.folder / "code.c").write_text(top + source)
        kelvin.run_program("gcc", "-g", "-fopenmp", "code.c")
        kelvin.run("-collect", "threading", "-r", name, "--", "./a.out")

    def moved(key):
        rows = kelvin.result("a").rows("hotspots", "-r=b", "-column=Name", "-group-by", key)
        return {tuple(name.split(":")[-1] for name in row.values()) for row in rows}

    assert {("11", "9"), ("13", "11")} <= moved("region")
    assert ("9", "7") in moved("sync-object")
