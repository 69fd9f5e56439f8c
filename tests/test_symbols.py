"""Names, lines and inlined calls, from each compiler and each packaging of debug information."""

import random
import re
import shutil

import pytest
from harness import WORKLOADS
from traces import (
    COMPLETE,
    NO_LINES,
    STRIPPED,
    Trace,
    chains,
    code_segment,
    finalize,
    module_of,
    output_of,
    query,
    resolve,
    symbols,
    system_library,
)


def line_of(source, comment):
    lines = (WORKLOADS / source).read_text().splitlines()
    ending = re.compile(rf"(/\*|//|!) {comment}( \*/)?$")
    return next(number for number, line in enumerate(lines, 1) if ending.search(line))


def label(program, name):
    return int(re.search(rf"(\w+) . {name}$", output_of("nm", program), re.M)[1], 16)


def brief(chain):
    return [(place.name, place.file, place.line) for place in chain]


INLINED = [(name, "inlined.c", line_of("inlined.c", name)) for name in ("inner", "middle", "outer")]


def assert_inlined_chain(kelvin, program, original=None):
    address = label(original or program, "mark_inner")
    assert brief(resolve(kelvin, program, [address])[address]) == INLINED


@pytest.fixture
def program(build, kelvin):
    """A copy to change."""
    return kelvin.folder / shutil.copy(build("inlined"), kelvin.folder)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -g",
        "-O2 -gdwarf-4 -no-pie",
        "-O2 -gdwarf-5 -gz",
        "-O2 -gdwarf-4 -gsplit-dwarf",
        "-O2 -gdwarf-5 -gsplit-dwarf",
        "-O2 -g -flto -fuse-ld=gold",
        "-O2 -g -fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
    ],
)
def test_inlined_calls_have_their_lines(kelvin, build, compiler, flags):
    assert_inlined_chain(kelvin, build("inlined", flags, compiler))


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_other_compressed_sections(kelvin, program, method):
    output_of("objcopy", f"--compress-debug-sections={method}", program)
    assert_inlined_chain(kelvin, program)


def test_dwz_with_and_without_its_shared_file(kelvin, program, tool):
    twin = shutil.copy(program, kelvin.folder / "twin")
    output_of(tool("dwz"), "-m", "common.debug", "-r", program, twin, cwd=kelvin.folder)
    assert_inlined_chain(kelvin, program)

    (kelvin.folder / "common.debug").unlink()
    result = Trace().sample_file(program, [label(program, "mark_inner")]).write(kelvin, "second")
    assert "needs common.debug" in finalize(result).stderr
    assert result.times() == {"outer": 0.001}


def test_a_missing_dwo_file_is_named(kelvin):
    output_of("gcc", "-O2", "-g", "-gsplit-dwarf", WORKLOADS / "inlined.c", cwd=kelvin.folder)
    (split,) = kelvin.folder.glob("*.dwo")
    split.unlink()
    program = kelvin.folder / "a.out"
    result = Trace().sample_file(program, [label(program, "mark_inner")]).write(kelvin)
    assert str(split) in finalize(result).stderr
    assert result.times() == {"outer": 0.001}


@pytest.mark.parametrize("flags, state", [("-O2", NO_LINES), ("-O2 -g", COMPLETE)])
def test_cold_parts_and_copies_belong_to_their_function(kelvin, build, flags, state):
    program = build("inlined", flags)
    known = symbols(program)
    (copy,) = (addresses for name, addresses in known.items() if name.startswith("scaled."))
    addresses = [known["outer.cold"][0], known["outer"][-1], copy[0]]
    result = Trace().sample_file(program, addresses).write(kelvin)
    rows = result.rows("hotspots", "-inline-mode", "off")
    assert [(row["Function"], row["CPU Time"]) for row in rows] == [
        ("outer", "0.002000"),
        ("scaled", "0.001000"),
    ]
    assert int(rows[0]["Start Address"], 16) == known["outer"].start
    assert module_of(result) == (state, "")


def test_stripped_functions_never_take_a_neighbours_name(kelvin, build):
    exports = "-Wl,--export-dynamic-symbol=complain,--export-dynamic-symbol=main"
    whole = build("inlined", f"-O2 {exports}")
    stripped = kelvin.folder / "stripped"
    output_of("strip", "-o", stripped, whole)
    expected = {
        address: name if name in ("complain", "main") else f"func@{addresses.start:#x}"
        for name, addresses in symbols(whole).items()
        for address in addresses
    }
    found = resolve(kelvin, stripped, expected)
    assert {address: chain[0].name for address, chain in found.items()} == expected
    assert module_of(kelvin.result("result")) == (STRIPPED, "")


@pytest.mark.parametrize(
    "flags", ["", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=gold"]
)
def test_plt_stubs_are_named_as_objdump_names_them(kelvin, build, flags):
    program = build("inlined", "-O2 " + flags)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", output_of("objdump", "-d", program), re.M)
    expected = {int(address, 16) + 5: name for address, name in stubs}
    assert "puts@plt" in expected.values()
    found = resolve(kelvin, program, expected)
    assert {address: chain[0].name for address, chain in found.items()} == expected


def test_mini_debug_info(kelvin, program, tool):
    address = symbols(program)["outer"].start
    output_of("objcopy", "--only-keep-debug", program, "mini", cwd=kelvin.folder)
    output_of("strip", "--strip-debug", "mini", cwd=kelvin.folder)
    output_of(tool("xz"), "mini", cwd=kelvin.folder)
    output_of("objcopy", "-S", "--add-section=.gnu_debugdata=mini.xz", program, cwd=kelvin.folder)
    assert resolve(kelvin, program, [address])[address][0].name == "outer"


def test_the_best_alias_is_the_one_that_programmers_write(kelvin):
    libc = system_library("libc.so.6")
    exported = symbols(libc, "-D", "--without-symbol-versions")
    expected = {exported[name].start: name for name in ("malloc", "free", "read", "puts", "qsort")}
    found = resolve(kelvin, libc.resolve(), expected)
    assert {address: chain[-1].name for address, chain in found.items()} == expected


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names(kelvin, build, compiler):
    program = build("templates.cpp", "-O2 -g", compiler)
    total, hidden = symbols(program)["_ZNK8geometry4GridIdE5totalEi"], label(program, "mark_hidden")
    found = resolve(kelvin, program, [total.start, hidden])
    assert found[total.start][-1][:2] == (
        "geometry::Grid<double>::total",
        "geometry::Grid<double>::total(int) const",
    )
    assert [place.name for place in found[hidden]] == ["(anonymous namespace)::hidden", "main"]


def test_long_and_explosive_mangled_names(kelvin):
    long_name = "_ZN" + "5outer" * 400 + "1fEv"
    # Each parameter is a pair of the one before, so the text doubles 34 times.
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:34])
    source = "".join(
        f'void f{index}(void) __asm__("{name}"); void f{index}(void) {{}}\n'
        for index, name in enumerate([long_name, bomb])
    )
    output_of("gcc", "-shared", "-xc", "-", input=source, cwd=kelvin.folder)
    known = symbols(kelvin.folder / "a.out")
    found = resolve(kelvin, kelvin.folder / "a.out", [known[long_name][0], known[bomb][0]])
    assert found[known[long_name][0]][0].name == "outer::" * 400 + "f"
    assert found[known[bomb][0]][0].name == bomb


def chains_in(kelvin, program, word):
    (addresses,) = (addresses for name, addresses in symbols(program).items() if word in name)
    return [brief(chain) for chain in resolve(kelvin, program, addresses).values()]


def test_fortran(kelvin, build):
    source = "inlined.f90"
    expected = [
        ("weight", source, line_of(source, "inner")),
        ("relax", source, line_of(source, "outer")),
    ]
    assert expected in chains_in(kelvin, build(source, "-O2 -g", "gfortran"), "relax")


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-O -g", "-O -g -Csymbol-mangling-version=v0"])
def test_rust(kelvin, build, flags):
    source = "inlined.rs"
    found = chains_in(kelvin, build(source, flags, "rustc"), "simulate")
    inner, outer = next(chain for chain in found if len(chain) == 2)
    assert re.fullmatch("<?inlined::physics::Body>?::step", inner[0])
    assert inner[2] == line_of(source, "inner")
    assert outer == ("inlined::physics::simulate", source, line_of(source, "outer"))


def test_only_sampled_functions_keep_their_code(kelvin, program):
    known = symbols(program)
    trace = Trace().sample_file(program, [])
    trace.sample(trace.stack(trace.last_id, known["main"][4], known["outer"][0]))
    result = trace.write(kelvin)
    finalize(result)
    assert query(result, "SELECT start, size FROM code_ranges") == [
        (known[name].start, len(known[name])) for name in ("outer", "outer.cold")
    ]


def test_fast_mode_gives_names_alone(kelvin, program):
    address = label(program, "mark_inner")
    result = Trace().sample_file(program, [address]).write(kelvin)
    finalize(result, "-finalization-mode", "fast")
    assert brief(chains(result)[address]) == [("outer", "", 0)]
    finalize(result)
    assert brief(chains(result)[address]) == INLINED


@pytest.mark.parametrize("seed", range(4))
def test_damaged_binaries_do_no_harm(kelvin, build, seed):
    whole = build("templates.cpp", "-O2 -g", ["g++", "clang++"][seed % 2])
    seeded, trace = random.Random(seed), Trace().sample_file(whole, [])
    addresses = code_segment(whole)[0][::97]
    for copy in range(12):
        path = kelvin.folder / f"copy{copy}"
        data = bytearray(whole.read_bytes())
        shutil.copy(whole, path)
        trace.sample_file(path, addresses)
        # The build-id stays, so that the file is used. Section headers are at the end.
        places = range(0x1000, len(data)) if copy % 3 else range(len(data) - 2500, len(data))
        for place in seeded.sample(places, len(places) // 300):
            data[place] = seeded.randrange(256)
        path.write_bytes(data)
    result = trace.write(kelvin)
    assert sum(result.times().values()) == pytest.approx(12 * len(addresses) / 1000)
