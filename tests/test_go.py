"""Go has no .eh_frame, starts goroutines without a call, and changes stacks for its own work."""

import random
import re
import struct

import pytest
from harness import WORKLOADS, time_under
from i386 import build_32
from traces import Trace, code_segment, output_of, resolve, symbols

pytestmark = pytest.mark.slow

CUT = "[Truncated stack]"
CALLERS = {
    "main.worker": {"main.main.func1", "main.main.gowrap1"},
    "main.callsLeaf": {"main.worker"},
    "main.leaf": {"main.callsLeaf"},
    "main.callsBrief": {"main.worker"},
    "main.brief": {"main.callsBrief"},
    "main.tiny": {"main.brief"},
    "main.tree": {"main.tree", "main.allocates"},
    "main.recovers": {"runtime.gopanic", "runtime.deferCallSave"},
    "main.faultingLeaf": {"main.callsFaultingLeaf"},
    "main.faultsAfterCall": {"main.callsFaultsAfterCall"},
    "main.spins": {"main.isPreempted"},
    "runtime.sigpanic": {"main.faultingLeaf", "main.faultsAfterCall"},
    "time.now": {"time.Now", "runtime.gcMarkTermination", CUT},
    "runtime.asmcgocall": {"runtime.cgocall", "runtime.newm1", "runtime.newm", CUT},
}


@pytest.fixture(scope="module")
def go_build(shared_kelvin, tool):
    def build(name, *arguments, **variables):
        sources = [WORKLOADS / word if word.endswith(".go") else word for word in arguments]
        env = {"CC": "gcc", **variables}
        shared_kelvin.run_program(tool("go"), "build", "-o", name, *sources, env=env)
        return shared_kelvin.folder / name

    return build


def stacks_with_true_callers(result):
    stacks = result.stacks("-inline-mode", "off")
    for stack in stacks:
        for caller, callee in zip(stack, stack[1:]):
            assert caller in CALLERS.get(callee, {caller}), stack
    return stacks


def assert_made_up_calls_are_under_what_they_interrupted(stacks):
    for caller, faulting in (
        ("main.callsFaultingLeaf", "main.faultingLeaf"),
        ("main.callsFaultsAfterCall", "main.faultsAfterCall"),
    ):
        chain = "runtime.goexit", "main.worker", caller, faulting, "runtime.sigpanic"
        assert time_under(stacks, *chain, "main.recovers") > 0.1, faulting
    assert (CUT, "runtime.asyncPreempt") not in stacks


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["whole", "stripped"])
def test_goroutines_have_whole_stacks(each_kelvin, go_build, flags, sampler):
    program = go_build("goroutines", f"-ldflags={flags}", "goroutines.go")
    result = each_kelvin.collect(program, options=["-knob", f"sampler={sampler}"])
    stacks = stacks_with_true_callers(result)
    for work in "main.callsLeaf", "main.callsBrief":
        assert time_under(stacks, "runtime.goexit", "main.worker", work) > 0.1
    assert time_under(stacks, "runtime.systemstack", "runtime.gcDrain") > 0
    # A call on another stack can be over before the collector looks for its callers.
    clock = time_under(stacks, CUT, "time.now")
    assert time_under(stacks, CUT) - clock < 0.03 * sum(stacks.values())
    if sampler == "ptrace":
        assert clock < time_under(stacks, "runtime.goexit", "main.readsClock", "time.now")


def test_a_stripped_32_bit_program(kelvin, go_build, build):
    build_32(build, "says_argument")  # skips where such programs cannot run
    program = go_build("narrow", "-ldflags=-s -w", "goroutines.go", GOARCH="386")
    stacks = stacks_with_true_callers(kelvin.collect(program))
    for work in "main.callsLeaf", "main.callsBrief":
        assert time_under(stacks, "runtime.goexit", "main.worker", work) > 0.05
        assert time_under(stacks, CUT, work) == 0


def test_panics_and_preemptions_have_their_callers(each_kelvin, go_build):
    program = go_build("interrupted", "goroutines.go", "goroutines_interrupted.go")
    result = each_kelvin.collect(program, options=["-knob", "sampling-interval=0.1"])
    assert_made_up_calls_are_under_what_they_interrupted(stacks_with_true_callers(result))


def test_c_code_has_its_go_callers_or_none(kelvin, go_build):
    result = kelvin.collect(go_build("with_c", "goroutines.go", "goroutines_cgo.go"))
    stacks = stacks_with_true_callers(result)
    assert time_under(stacks, "runtime.goexit", "main.callsLeaf", "main.leaf") > 0.1
    in_c = time_under(stacks, "runtime.asmcgocall", "spin")
    assert in_c > 0.1
    whole = time_under(stacks, "runtime.goexit", "main.callsC", "spin")
    assert whole + time_under(stacks, CUT, "spin") == pytest.approx(in_c)


@pytest.mark.parametrize("strip", ["objcopy --strip-all", "llvm-objcopy --strip-sections"])
def test_a_stripped_program_has_the_lines_and_inlined_calls_of_its_dwarf(
    kelvin, go_build, tool, strip
):
    whole, stripped = go_build("whole", "goroutines.go"), kelvin.folder / "stripped"
    output_of(tool(strip.split()[0]), strip.split()[1], whole, stripped)
    wanted = r"^(main\.[a-zA-Z]+|runtime\.(mallocgc|scanobject|schedule|memmove))$"
    listing = kelvin.run_program(tool("go"), "tool", "objdump", "-s", wanted, whole).stdout
    # The linker's DWARF misplaces some padding.
    addresses = [int(at, 16) for at in re.findall(r"\t(0x\w+)\t+\w+\t+(?!NOP)\w", listing)]
    expected = resolve(kelvin, whole, addresses, "with-dwarf")
    assert max(map(len, expected.values())) > 2
    assert resolve(kelvin, stripped, addresses) == expected


def test_a_damaged_table_does_no_harm(kelvin, go_build):
    program = go_build("damaged", "-ldflags=-s -w", "goroutines.go")
    data, seeded = bytearray(program.read_bytes()), random.Random(1)
    sections = kelvin.run_program("readelf", "-SW", program).stdout
    offset, size = (int(word, 16) for word in sections.split(".gopclntab")[1].split()[2:4])
    for place in seeded.sample(range(offset + 128, offset + size), size // 50):
        data[place] = seeded.randrange(256)
    program.write_bytes(data)
    addresses = code_segment(program)[0][::997]
    times = Trace().sample_file(program, addresses).write(kelvin).times()
    assert sum(times.values()) == pytest.approx(len(addresses) / 1000)


def test_inlined_calls_that_nest_too_deeply_are_left_out(kelvin, tool):
    count, program = 1100, kelvin.folder / "deep"
    lines = "package main", f"var sink [{count}]int", "func step(i int) { sink[i] = 7 }"
    calls = "println()", *(f"step({i})" for i in range(count))
    (kelvin.folder / "deep.go").write_text("\n".join([*lines, "func main() {", *calls, "}"]))
    kelvin.run_program(tool("go"), "build", "deep.go")
    code = symbols(program)["main.main"]
    output_of("objcopy", "--strip-all", program)
    found = resolve(kelvin, program, code, "flat").items()
    by_line = {chain[1].line: address for address, chain in found if len(chain) == 2}
    inside = [by_line[line] for line in sorted(by_line)]
    assert len(inside) == count

    # The record of a call has its name, and then a place in its caller.
    data = bytearray(program.read_bytes())
    table = re.search(rb"[\xf0\xf1]\xff\xff\xff\0\0\x01\x08", data).start()
    names = table + struct.unpack_from("<Q", data, table + 32)[0]
    name = re.escape(struct.pack("<I", data.index(b"main.step\0", names) - names))
    tree = re.search(b"(?:%b.{12}){%d}|(?:%b.{16}){%d}" % (name, count, name, count), data, re.S)
    sites = range(tree.start() + 4, tree.end(), len(tree[0]) // count)

    def depth_after_nesting(depth):
        for site, address in zip(sites[1:depth], inside):
            struct.pack_into("<I", data, site, address - code.start)
        program.write_bytes(data)
        [chain] = resolve(kelvin, program, [inside[depth - 1]], str(depth)).values()
        return len(chain) - 1

    assert depth_after_nesting(100) == 100
    assert depth_after_nesting(count) == 0
