"""A result keeps the machine code of its hot functions. Reports read the rest from the file."""

import os
import shutil

import pytest
from traces import FILE, Trace, build_id, code_segment, finalize, output_of, query, symbols

COLD_FUNCTIONS = 200
# About 0.7 KB each, and 150 KB for `huge`.
SOURCE = r"""
#define FILL(count) __asm__ volatile(".fill " #count ", 1, 0x90" /* nop */)
volatile long sink;
__attribute__((noipa)) void helper(void) { sink++; }
static inline __attribute__((always_inline)) void inlined(void) { sink += 3; }
#define FUNCTION(name, count) \
    __attribute__((noipa)) void name(void) { inlined(); FILL(count); helper(); sink++; }
FUNCTION(hot, 700)
void spins(void) { __asm__ volatile("pause"); FILL(70000); }
FUNCTION(huge, 150000)
int main(void) { hot(); return 0; }
"""
COLDEST = f"cold{COLD_FUNCTIONS - 1}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    cold = "".join(f"FUNCTION(cold{i}, 700)\n" for i in range(COLD_FUNCTIONS))
    (folder / "large.c").write_text(SOURCE + cold)
    output_of("gcc", "-O1", "-g", "-Wl,--build-id", "-o", "large", "large.c", cwd=folder)
    return folder / "large"


def record(kelvin, program, live_path="", **more):
    """2 % in the middle of `huge`, under 0.1 % in each cold function, and the rest in `hot`."""
    trace, code, (_, shift) = Trace(), symbols(program), code_segment(program)
    identity = bytes.fromhex(build_id(program)), program.stat().st_size, program.stat().st_mtime_ns
    module = trace.define("module", FILE, program, live_path, "", *identity, b"")
    main = trace.stack(module, code["main"].start - shift)
    times = {f"cold{i}": 2 for i in range(COLD_FUNCTIONS)} | {COLDEST: 1, "hot": 3000, "huge": 70}
    for name, milliseconds in (times | more).items():
        place = code[name][len(code[name]) // 2 if name == "huge" else 6]  # in `inlined`
        trace.sample(trace.stack(module, place - shift, parent=main), milliseconds)
    return trace.write(kelvin)


@pytest.fixture
def program(kelvin, built):
    return kelvin.folder / shutil.copy(built, kelvin.folder)


def assembly(result, function, *options):
    """Its instructions with their lines, and the warnings."""
    wanted = ["-source-object", f"function={function}", "-group-by", "address", *options]
    run = result.kelvin.run("-R", "hotspots", "-r", result.path, "-format", "csv", *wanted)
    return run.stdout, run.stderr


def kept_bytes(result):
    return query(result, "SELECT sum(size) FROM code_ranges")[0][0]


def test_the_rest_comes_from_the_file_as_if_it_had_been_kept(kelvin, program):
    result = record(kelvin, program)
    finalize(result)
    assert kept_bytes(result) < 70_000
    from_file = {name: assembly(result, name) for name in (COLDEST, "inlined")}
    assert "<helper>" in from_file[COLDEST][0] and "<hot>" in assembly(result, "main")[0]

    finalize(result, "-finalization-mode", "archive")
    finalize(result)
    assert kept_bytes(result) > 290_000
    program.unlink()
    assert {name: assembly(result, name) for name in from_file} == from_file


def test_without_the_file_hot_code_stays_and_the_rest_names_the_cure(kelvin, program):
    result = record(kelvin, program)
    finalize(result)
    before = {name: assembly(result, name) for name in ("hot", "cold0", COLDEST)}
    moved = kelvin.folder / "moved"
    moved.mkdir()
    program.rename(moved / "large")
    finalize(result)
    for name in "hot", "cold0":
        assert assembly(result, name) == before[name]
    listed, warning = assembly(result, COLDEST)
    assert "<helper>" not in listed
    assert f"{program} cannot be read any more; add '-search-dir DIR'" in warning
    listed, warning = assembly(result, "huge")
    assert listed.count("nop") == 97 and "only near the samples of huge" in warning
    assert assembly(result, COLDEST, "-search-dir", moved) == before[COLDEST]


@pytest.mark.parametrize("has_build_id", [True, False])
def test_another_build_is_never_shown(kelvin, program, has_build_id):
    if not has_build_id:
        output_of("objcopy", "--remove-section=.note.gnu.build-id", program)
    result = record(kelvin, program)
    finalize(result)
    assert "<helper>" in assembly(result, COLDEST)[0]
    shutil.copy(shutil.which("true"), program)
    listed, warning = assembly(result, COLDEST)
    assert len(listed.splitlines()) == 2 and f"{program} is another build" in warning


def test_files_are_looked_for_where_finalization_found_them(kelvin, program):
    result = record(kelvin, program)
    finalize(result)
    before = assembly(result, COLDEST)
    (result.path / "result.db").unlink()
    for folder, option in ("code", "--strip-all"), ("symbols", "--only-keep-debug"):
        (kelvin.folder / folder).mkdir()
        output_of("objcopy", option, program, kelvin.folder / folder / "copy")
    program.unlink()
    finalize(result, "-search-dir", "code", "-search-dir", "symbols")
    assert kept_bytes(result) < 70_000
    assert assembly(result, COLDEST) == before


def test_all_sampled_code_is_kept_of_a_file_that_only_a_process_holds(kelvin, program):
    with open(program, "rb") as held:
        result = record(kelvin, program, live_path=f"/proc/{os.getpid()}/fd/{held.fileno()}")
        program.unlink()
        finalize(result)
    listed, warning = assembly(result, COLDEST)
    assert "<helper>" in listed and not warning


def test_the_code_that_tells_spinning_is_kept_however_cold(kelvin, program):
    result = record(kelvin, program.rename(kelvin.folder / "libgomp.so.1"), spins=3)
    assert result.summary()["Spin Time"] == 0.003
