"""A file without section headers reads as the same file does when it is merely stripped."""

import shutil
import struct

import pytest
from counts import collect_counts
from harness import time_under
from test_symbols import INLINED, brief, label
from traces import Trace, chains, code_segment, finalize, output_of, query, resolve, symbols

slow = pytest.mark.slow
ARM = "aarch64-linux-gnu-gcc"


@pytest.fixture
def strip(kelvin, tool):
    def make(program, option="--strip-sections"):
        copy = kelvin.site.new_folder() / program.name
        output_of(tool("llvm-objcopy"), option, program, copy)
        return copy

    return make


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-shared -fPIC"),
        ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
        ("gcc", "-rdynamic -fuse-ld=lld -Wl,--hash-style=sysv"),
        ("gcc", "-rdynamic -no-pie -fuse-ld=gold"),
        ("gcc", "-fno-plt"),
        pytest.param("gcc", "-rdynamic -m32", marks=slow),
        pytest.param(ARM, "-rdynamic", marks=slow),
        pytest.param(ARM, "-rdynamic -mbranch-protection=standard -Wl,-z,force-bti", marks=slow),
    ],
)
def test_every_address_has_the_same_name_and_loops(kelvin, build, strip, compiler, flags):
    whole = build("inlined", f"-O2 {flags}", compiler)
    rows = output_of("llvm-objdump", "-h", whole).splitlines()
    code = [(int(row.split()[3], 16), int(row.split()[2], 16)) for row in rows if "TEXT" in row]
    addresses = [start + offset for start, size in code for offset in range(size)]
    places = "SELECT f.offset, f.address, f.block, s.type FROM frames f JOIN scopes s ON s.id=scope"
    expected = resolve(kelvin, strip(whole, "--strip-all"), addresses, "stripped")
    assert resolve(kelvin, strip(whole), addresses, "bare") == expected
    assert query(kelvin.result("bare"), places) == query(kelvin.result("stripped"), places)
    names = {chain[0].name for chain in expected.values()}
    assert ("puts@plt" in names) == ("-fno-plt" not in flags)
    assert ("outer" in names) == ("-rdynamic" in flags or "-shared" in flags)


def test_headers_that_were_cut_off_and_a_debug_file(kelvin, build):
    whole = build("inlined", "-O2 -g -rdynamic")
    program = kelvin.folder / shutil.copy(whole, kelvin.folder / "cut")
    address = label(whole, "mark_inner")
    trace = Trace().sample_file(program, [address])
    data = program.read_bytes()
    program.write_bytes(data[: data.index(b"GCC: (")])
    result = trace.write(kelvin)
    assert result.times() == {"outer": 0.001}
    finalize(result, "-search-dir", whole)
    assert brief(chains(result, code_segment(whole)[1])[address]) == INLINED


def test_code_at_the_highest_addresses_does_no_harm(kelvin, build, strip):
    whole = build("inlined", "-O2 -g -rdynamic")
    program = strip(whole)
    trace = Trace().sample_file(program, [label(whole, "mark_inner")])
    data = bytearray(program.read_bytes())
    header = data.index(struct.pack("<II", 1, 5), 64)  # It is loaded, readable and executable.
    (size,) = struct.unpack_from("<Q", data, header + 32)
    struct.pack_into("<Q", data, header + 16, 2**64 - 1 - size)
    (offset,) = struct.unpack_from("<Q", data, header + 8)
    data[offset : offset + size] = bytes(size)  # No stub ends the search for stubs.
    program.write_bytes(data)
    assert sum(trace.write(kelvin).times().values()) == 0.001


def test_a_static_program_without_an_index_has_whole_stacks(kelvin, build):
    whole = build("split", "-O2 -g -static")
    assert "GNU_EH_FRAME" not in output_of("readelf", "-lW", whole)
    name = {symbol: f"func@{at.start:#x}" for symbol, at in symbols(whole).items()}
    program = kelvin.folder / shutil.copy(whole, kelvin.folder)
    data = bytearray(program.read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)  # Where the headers are, and how many.
    program.write_bytes(data)
    stacks = kelvin.collect(program, 0.03).stacks()
    in_heavy = time_under(stacks, name["heavy"])
    assert 0 < in_heavy == time_under(stacks, name["_start"], name["main"], name["heavy"])


@pytest.mark.parametrize(
    "flags", ["-O2", pytest.param("-O2 -no-pie -fno-pie -fuse-ld=gold", marks=slow)]
)
def test_calls_are_counted(kelvin, build, strip, flags):
    def count(program):
        rows = collect_counts(kelvin, program).rows("hotspots", "-filter", f"module={whole.name}")
        return {row["Function"]: row["Call Count"] for row in rows if row["Call Count"]}

    whole = build("call_shapes", flags)
    expected = count(strip(whole, "--strip-all"))
    assert len(expected) > 10 and count(strip(whole)) == expected
