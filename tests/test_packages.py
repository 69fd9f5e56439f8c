"""Split debug information in .dwp packages gives what its .dwo files gave."""

import os
import random
import shutil

import pytest
from harness import WORKLOADS
from test_symbols import INLINED, assert_inlined_chain, brief, label
from traces import Trace, chains, code_segment, finalize, output_of, resolve, symbols

slow = pytest.mark.slow


def build_split(folder, compiler="gcc", flags="-gdwarf-4"):
    """Of three units, so that two have their shares in the middle of each section."""
    for name, more in ("loop_shapes", "-Dmain=first"), ("inlined", ""), ("loops", "-Dmain=last"):
        words = f"{compiler} -O2 {flags} -gsplit-dwarf -c {more}".split()
        output_of(*words, WORKLOADS / f"{name}.c", cwd=folder)
    objects = "loop_shapes.o", "inlined.o", "loops.o"
    output_of(compiler, *flags.split(), "-o", "app", *objects, "-lm", "-Wl,-z,muldefs", cwd=folder)
    return folder / "app"


def pack(program, packer="dwp"):
    files = sorted(program.parent.glob("*.dwo"))
    package = program.with_name(program.name + ".dwp")
    output_of(packer, "-o", package, *files)
    for file in files:
        file.unlink()
    return package


@pytest.fixture(scope="module")
def packed(site, tool):
    program = build_split(site.new_folder())
    return program, pack(program, tool("dwp"))


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("gcc", "-gdwarf-4 -fno-reorder-functions -fno-reorder-blocks-and-partition", "dwp"),
        ("clang", "-gdwarf-5", "llvm-dwp"),
        pytest.param("gcc", "-gdwarf-4 -gz", "dwp", marks=slow),
        pytest.param("clang", "-gdwarf-4", "llvm-dwp", marks=slow),
        pytest.param("clang", "-gdwarf-5 -ffunction-sections", "llvm-dwp", marks=slow),
    ],
)
def test_every_address_reads_as_from_the_dwo_files(kelvin, tool, compiler, flags, packer):
    program = build_split(kelvin.folder, tool(compiler), flags)
    addresses = [address for function in symbols(program).values() for address in function]
    expected = resolve(kelvin, program, addresses, "apart")
    assert brief(expected[label(program, "mark_inner")]) == INLINED
    pack(program, tool(packer))
    assert resolve(kelvin, program, addresses, "packed") == expected


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-5"),
        pytest.param("gcc", "-gdwarf-4 -gz", marks=slow),
        pytest.param("clang", "-gdwarf-4", marks=slow),
        pytest.param("clang", "-gdwarf-5 -ffunction-sections", marks=slow),
    ],
)
def test_dwo_files_in_a_search_folder_read_as_where_they_were_built(kelvin, tool, compiler, flags):
    program, given = build_split(kelvin.folder, tool(compiler), flags), kelvin.site.new_folder()
    addresses = [address for function in symbols(program).values() for address in function]
    expected = resolve(kelvin, program, addresses, "in place")
    for file in kelvin.folder.glob("*.dwo"):
        shutil.move(file, given)
    other = kelvin.site.new_folder()
    shutil.copy(given / "loops.dwo", other / "inlined.dwo")
    result = Trace().sample_file(program, addresses).write(kelvin)
    assert "needs" in finalize(result, "-search-dir", other).stderr
    assert "needs" not in finalize(result, "-search-dir", other, "-search-dir", given).stderr
    assert chains(result, code_segment(program)[1]) == expected


def test_a_compressed_package_beside_the_debug_file(kelvin, packed):
    program, hidden = kelvin.folder / "app", kelvin.folder / ".debug"
    hidden.mkdir()
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", packed[0], hidden / "d")
    output_of("objcopy", "-S", f"--add-gnu-debuglink={hidden}/d", packed[0], program)
    output_of("objcopy", "--compress-debug-sections", packed[1], hidden / "d.dwp")
    assert_inlined_chain(kelvin, program, packed[0])


def test_another_builds_package_is_passed_over(kelvin, packed):
    program = kelvin.folder / shutil.copy(packed[0], kelvin.folder)
    other, given = kelvin.site.new_folder(), kelvin.site.new_folder()
    output_of("gcc", "-O1", "-gdwarf-4", "-gsplit-dwarf", WORKLOADS / "inlined.c", cwd=other)
    shutil.copy(pack(other / "a.out"), kelvin.folder / "app.dwp")
    address = label(program, "mark_inner")
    result = Trace().sample_file(program, [address]).write(kelvin)
    assert "or app.dwp of the same build" in finalize(result).stderr
    assert result.times() == {"outer": 0.001}

    (kelvin.folder / "app.dwp").unlink()
    os.mkfifo(kelvin.folder / "app.dwp")
    finalize(result)
    shutil.copy(packed[1], given / "renamed.dwp")
    assert "app.dwp" not in finalize(result, "-search-dir", given).stderr
    assert brief(chains(result, code_segment(program)[1])[address]) == INLINED


@slow
def test_rusts_packed_debug_information(kelvin, build):
    program = build("inlined.rs", "-O -g -Csplit-debuginfo=packed", "rustc")
    assert program.with_name("inlined.dwp").exists() and not list(program.parent.glob("*.dwo"))
    (addresses,) = (found for name, found in symbols(program).items() if "simulate" in name)
    inlined = {chain[0].name for chain in resolve(kelvin, program, addresses).values()}
    assert any(name.endswith("::step") for name in inlined)


def test_damaged_packages_do_no_harm(kelvin, packed):
    seeded, trace = random.Random(1), Trace()
    addresses = [function.start for function in symbols(packed[0]).values()]
    for copy in range(16):
        program = kelvin.folder / f"copy{copy}"
        shutil.copy(packed[0], program)
        data = bytearray(packed[1].read_bytes())
        # The index and the section headers are at the end.
        places = range(64, len(data)) if copy % 2 else range(len(data) - 1500, len(data))
        for place in seeded.sample(places, len(places) // 100):
            data[place] = seeded.randrange(256)
        program.with_suffix(".dwp").write_bytes(data)
        trace.sample_file(program, addresses)
    assert sum(trace.write(kelvin).times().values()) == pytest.approx(16 * len(addresses) / 1000)
