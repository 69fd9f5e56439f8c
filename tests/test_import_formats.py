"""-import of recordings that are written here, as other machines and versions of perf would."""

import re
import struct
import subprocess
from collections import namedtuple

import pytest
import recordings as r
from importing import counts, import_file, totals

BASE = 0x7F0000000000
TEXT = 0xFFFFFFFF81000000
KERNEL_ID = "ab" * 20
CUT = "[Truncated stack]"
Library = namedtuple("Library", "path build_id symbols")

SOURCES = {
    "gcc": """
        .globl leaf, caller, root
        .type leaf, @function; .type caller, @function; .type root, @function
        1: leaf: .cfi_startproc; nop; ret; .cfi_endproc; .size leaf, . - leaf
        2: caller: .cfi_startproc; call 1b; in_caller: ret; .cfi_endproc; .size caller, . - caller
        root: .cfi_startproc; .cfi_undefined rip; call 2b; in_root: hlt; .cfi_endproc
        .size root, . - root
    """,
    "aarch64-linux-gnu-gcc": """
        .type leaf, %function; .type caller, %function; .type root, %function
        leaf: .cfi_startproc; nop; ret; .cfi_endproc; .size leaf, . - leaf
        caller: .cfi_startproc; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16
        .cfi_offset x29, -16; .cfi_offset x30, -8
        bl leaf; in_caller: ret; .cfi_endproc; .size caller, . - caller
        root: .cfi_startproc; .cfi_undefined x30; bl caller; in_root: ret; .cfi_endproc
        .size root, . - root
    """,
}


def make_library(folder, compiler):
    """Its addresses are also its file offsets."""
    path = folder / "libthere.so"
    options = ["-shared", "-nostdlib", "-Wl,--build-id=0x" + "cd" * 16, "-x", "assembler", "-"]
    subprocess.run([compiler, *options, "-o", path], input=SOURCES[compiler], text=True, check=True)
    listing = subprocess.check_output(["readelf", "-sW", path], text=True)
    found = re.findall(r"\d+: (\w{16}) .* (\w+)$", listing, flags=re.M)
    return Library(path, "cd" * 16, {name: BASE + int(address, 16) for address, name in found})


def mapped(library):
    path = "/elsewhere/libthere.so"
    return r.build_id(path, library.build_id) + r.mapping(path, BASE, 1 << 20)


def run_import(kelvin, *records, options=()):
    (kelvin.folder / "made.data").write_bytes(r.MAGIC + b"".join(records))
    return import_file(kelvin, "made.data", *options)


def test_aarch64_stacks_are_unwound_with_files_from_a_search_folder(kelvin, tool):
    tool("aarch64-linux-gnu-gcc")
    library = make_library(kelvin.folder, "aarch64-linux-gnu-gcc")
    at = library.symbols
    registers = r.words(2, *[0] * 30, at["in_caller"], 0x1000, at["leaf"])
    stack = r.words(16, 0, at["in_root"], 16)
    records = (
        r.event(r.CYCLES, r.REGISTERS | r.STACK, registers=2**33 - 1),
        r.fact(r.MACHINE, "aarch64"),
        mapped(library),
        r.sample(at["leaf"], 1, registers + stack),
    )
    lacking = run_import(kelvin, *records)
    assert list(lacking.stacks()) == [(CUT, "[libthere.so]")]
    assert "-search-dir" in lacking.summary()["Collector Limits"]
    found = run_import(kelvin, *records, options=["-search-dir", "."])
    assert list(found.stacks()) == [("root", "caller", "leaf")]

    kelvin.run("-finalize", "-r", lacking.path, "-search-dir", ".")
    assert list(lacking.stacks()) == [(CUT, "leaf")]


def test_a_cpu_without_an_unwinder_keeps_its_addresses(kelvin):
    result = run_import(
        kelvin,
        r.event(r.CYCLES, r.REGISTERS | r.STACK, registers=3),
        r.fact(r.MACHINE, "riscv64"),
        r.mapping("/bin/there", BASE, 4096),
        r.sample(BASE, 1, r.words(2, BASE, 0, 8, 0, 8)),
    )
    assert list(result.stacks()) == [(CUT, "[there]")]
    assert result.summary()["Other Architecture"] == 1


@pytest.fixture
def library(kelvin):
    if "x86_64" not in subprocess.check_output(["gcc", "-dumpmachine"], text=True):
        pytest.skip("gcc does not compile for x86-64")
    return make_library(kelvin.folder, "gcc")


def test_a_call_chain_ends_where_it_stops_making_sense(kelvin, library):
    at = library.symbols
    chains = {
        ("root", "caller", "leaf"): [at["in_caller"], at["in_root"], at["in_caller"]],
        (CUT, "caller", "leaf"): [at["in_caller"], 0x1234, at["in_root"]],
        (CUT, "leaf"): [at["leaf"] + 1, at["in_root"]],
    }
    samples = [
        r.sample(at["leaf"], 1, r.counted([r.USER_PART, at["leaf"], *chain]))
        for chain in chains.values()
    ]
    head = r.event(r.CYCLES, r.CALLCHAIN), mapped(library)
    assert set(run_import(kelvin, *head, *samples, options=["-search-dir=."]).stacks()) == {*chains}


@pytest.mark.parametrize("has_copy", [True, False])
@pytest.mark.parametrize(
    "precise, later, expected",
    [
        ("leaf", "leaf", ("root", "caller", "leaf")),
        ("leaf", "caller", (CUT, "leaf")),  # it has returned
        ("caller", "leaf", (CUT, "caller")),  # it has made a call
    ],
)
def test_a_precise_address_takes_no_callers_of_another_function(
    kelvin, library, has_copy, precise, later, expected
):
    at = library.symbols
    returns = [at["in_caller"], at["in_root"]][later == "caller" :]
    if has_copy:
        event = r.event(r.CYCLES, r.REGISTERS | r.STACK, registers=3 << 7, precision=2)
        size = 8 * len(returns)
        rest = r.words(2, 0x1000, at[precise], size, *returns, size)
    else:
        event = r.event(r.CYCLES, r.CALLCHAIN, precision=2)
        rest = r.counted([r.USER_PART, at[later] + 1, *returns])
    records = event, r.fact(r.MACHINE, "x86_64"), mapped(library), r.sample(at[precise], 1, rest)
    result = run_import(kelvin, *records, options=["-search-dir=."])
    assert list(result.stacks()) == [expected]
    assert ("precise" in str(result.summary().get("Collector Limits"))) == (CUT in expected)


def test_stacks_from_the_cpus_record_of_calls(kelvin, library):
    at = library.symbols
    calls = r.words(2, 0, at["caller"], at["leaf"], 0, at["root"], at["caller"], 0)
    result = run_import(
        kelvin,
        r.event(r.CYCLES, r.CALLCHAIN | r.BRANCHES, branches=1 << 11 | 1 << 17),
        mapped(library),
        r.sample(at["leaf"], 1, r.counted([r.USER_PART, at["leaf"]]) + calls),
        options=["-search-dir=."],
    )
    assert list(result.stacks()) == [(CUT, "root", "caller", "leaf")]


def test_a_file_of_another_host_is_not_taken_for_the_one_here(kelvin, library):
    here = r.mapping(library.path, BASE, 1 << 20, inode=library.path.stat().st_ino)
    host = r.fact(r.HOST, "there.invalid")
    result = run_import(kelvin, r.event(r.CYCLES), host, here, r.sample(library.symbols["leaf"], 0))
    assert list(result.stacks()) == [(CUT, "[libthere.so]")]


def test_another_kernel_is_named_only_by_its_own_symbols(kelvin):
    with open("/proc/kallsyms") as running:
        here = next(int(line[:16], 16) for line in running if line.endswith(" _stext\n")) or TEXT
    module, program = 0xFFFFFFFFC0000000, 0xFFFFFFFFC1000000
    chain = r.KERNEL_PART, program, module + 9, here + 0x109, here + 0x209
    records = (
        r.event(r.CYCLES, r.CALLCHAIN),
        r.build_id("[kernel.kallsyms]", KERNEL_ID, r.KERNEL),
        r.mapping("[kernel.kallsyms]_stext", here, 1 << 24, here, mode=r.KERNEL),
        r.mapping("/lib/modules/9/snd-pcm.ko.xz", module, 4096, mode=r.KERNEL),
        r.timed(17, struct.pack("<QIHH", program, 64, 1, 0) + r.padded("bpf_prog_x"), 0),
        r.sample(program, 1, r.counted(chain), mode=r.KERNEL),
    )
    (stack,) = run_import(kelvin, *records).stacks()
    assert stack[0] == "[vmlinux]" and stack[-1] == "bpf_prog_x" and "snd_pcm" in stack[-2]

    # As `perf archive` has them, from a boot that put the kernel elsewhere.
    kept = kelvin.folder / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    kept.mkdir(parents=True)
    names = enumerate(["_stext", "inner", "outer", "_etext"])
    lines = [f"{TEXT + 0x3000000 + i * 0x100:x} T {name}\n" for i, name in names]
    (kept / "kallsyms").write_text("".join(lines) + f"{module:x} t moved_since\t[snd_pcm]\n")
    (named,) = run_import(kelvin, *records, options=["-search-dir=."]).stacks()
    assert named == ("outer", "inner", *stack[-2:])


def test_records_count_in_the_order_of_their_times(kelvin):
    result = run_import(
        kelvin,
        r.event(r.CYCLES),
        r.name("parent"),
        r.mapping("/bin/first", BASE, 4096),
        r.sample(BASE, 40, period=4, pid=101),
        r.sample(BASE, 20, period=2, pid=101),
        r.sample(BASE, 60, period=8),
        r.END_OF_ROUND,
        r.fork(101, 10),
        r.name("child", 30, pid=101, is_exec=True),
        r.mapping("/bin/second", BASE, 4096, time=50),
        r.sample(BASE, 45, period=1),
        r.END_OF_ROUND,
    )
    assert counts(result, "cycles", "module") == {"first": 3, "[Unknown]": 4, "second": 8}
    assert counts(result, "cycles", "process") == {"parent": 11, "child": 4}


def test_cpu_time_leaves_out_the_idle_thread(kelvin):
    busy, idle = (r.sample(TEXT, 1, period=10**9, mode=r.KERNEL, pid=pid) for pid in (r.PID, 0))
    result = run_import(kelvin, r.event(r.CPU_CLOCK), busy, idle)
    assert result.summary()["CPU Time"] == 1
    assert totals(result) == {"cpu-clock": (2, 2 * 10**9)}


def test_an_import_has_no_utilization(kelvin):
    result = run_import(kelvin, r.event(r.CPU_CLOCK), r.sample(BASE, 1))
    run = kelvin.run("-report", "hotspots", "-r", result.path, "-column", "Poor", status=1)
    assert "how many threads ran" in run.stderr


def test_each_loss_is_counted_once(kelvin):
    in_buffer, summed_by_perf = r.timed(2, r.words(1, 7), 2), r.timed(13, r.words(7), 0)
    in_hardware, filtered = r.timed(13, r.words(2), 3), r.timed(13, r.words(50), 0, 1 << 15)
    losses = in_buffer, in_hardware, summed_by_perf, filtered
    result = run_import(kelvin, r.event(r.CYCLES), r.sample(BASE, 1), *losses)
    assert result.summary()["Lost Samples"] == 9
    assert "9 samples were lost;" in result.run.stderr and "perf record" in result.run.stderr


def test_newer_compression_and_records_with_a_load(kelvin):
    stream = r.compress(b"".join(r.sample(BASE, time) for time in range(1, 101)))
    pieces = [stream[at : at + 37] for at in range(0, len(stream), 37)]
    packed = [r.record(83, r.words(len(piece)) + r.padded(piece)) for piece in pieces]
    lookalike = r.sample(BASE, 1)
    loads = [r.record(kind, r.words(len(lookalike))) + lookalike for kind in (66, 71)]
    result = run_import(kelvin, r.event(r.CYCLES), *loads, r.record(200), *packed)
    assert totals(result) == {"cycles": (100, 100_000)}
    assert "partial" not in result.run.stderr


def test_events_of_one_name_stay_apart_and_strays_are_counted(kelvin):
    events = r.event(r.CYCLES), r.event(r.CYCLES, number=2)
    result = run_import(kelvin, *events, *(r.sample(BASE, 1, number=n) for n in (1, 2, 2, 3)))
    assert totals(result) == {"cycles": (1, 1000), "cycles#2": (2, 2000)}
    assert result.summary()["Lost Records"] == 1 and "partial" in result.run.stderr


def test_a_recordings_texts_cannot_steer_the_terminal(kelvin):
    text = "\x1b[2J"
    named = r.fact(r.HOST, text), r.name(text), r.mapping("/" + text, BASE, 4096)
    run = run_import(kelvin, r.event(r.CYCLES), *named, r.sample(BASE, 1)).run
    assert "\x1b" not in run.stdout + run.stderr and "\\x1b[2J" in run.stdout


def test_compression_is_bounded(kelvin):
    frame = r.compress(r.record(200, bytes(65520)) * 512)
    result = run_import(kelvin, r.event(r.CYCLES), r.sample(BASE, 1), *[r.record(81, frame)] * 50)
    assert "expands more than" in result.summary()["Partial Result"]


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "it is empty"),
        (b"\x1f\x8b" + bytes(200), "not a perf.data file"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFILE2" + r.words(104), "header is cut short"),
        (r.MAGIC + r.event(r.CYCLES), "no samples"),
        (r.MAGIC + r.event(r.CYCLES) + r.sample(BASE, 1)[:-1], "no whole sample"),
        (r.MAGIC + r.event(r.CYCLES) * 1025, "more than 1024 events"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_imported_leaves_no_result(kelvin, data, cause):
    (kelvin.folder / "bad").write_bytes(data)
    run = kelvin.run("-import", "bad", "-r", "result", status=2)
    assert cause in run.stderr and "hint:" in run.stderr
    assert not (kelvin.folder / "result").exists()


def test_the_command_line(kelvin):
    assert "-search-dir" in kelvin.run("-help", "import").stdout
    assert "-import=FILE" in kelvin.run("-import", status=1).stderr
    assert "No such file" in kelvin.run("-import", "absent", status=2).stderr
    (kelvin.folder / "é f").write_bytes(r.MAGIC + r.event(r.CYCLES) + r.sample(BASE, 1))
    assert not kelvin.run("--import=é f", "-no-summary").stdout
    assert "r000im" in kelvin.run("-report", "summary").stderr
    kelvin.run("-import", "é f", "-r", "later/", "-finalization-mode", "deferred")
    assert not (kelvin.folder / "later" / "result.db").exists()
    assert totals(kelvin.result("later")) == {"cycles": (1, 1000)}
    kelvin.run("-import", "é f", "-r", "later", status=2)
    assert totals(kelvin.result("later")) == {"cycles": (1, 1000)}
