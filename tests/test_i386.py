"""32-bit x86 programs on a 64-bit kernel."""

import re
import shutil

import pytest
from chance import assert_stacks_are_complete, sampled
from harness import read_truth, time_under
from i386 import build_32
from importing import import_file
from serving import Collection, Server
from test_symbols import assert_inlined_chain, label, line_of
from traces import Trace, finalize, output_of, resolve, symbols
from waits import by_object, collect_waits, seconds_under, true_wait

SLOW = pytest.mark.slow
OFTEN = "-knob", "sampling-interval=0.3"
PTRACE = "-knob", "sampler=ptrace"
CHAINS = [
    ("thread_main", "in_thread"),
    ("_start", "main", "signalled", "raise", "handler", "in_handler"),
    ("_start", "main", "signalled", "raise", "informed_handler", "in_informed_handler"),
    ("_start", "main", "in_vdso"),
    ("_start", "main", "in_system_calls"),
    ("_start", "main", "in_memcpy"),
]
BUILDS = {"pie": "-O2 -g", "framed": "-O1 -g -static -fno-omit-frame-pointer"}


def copy_as(kelvin, program, name):
    return shutil.copy(program, kelvin.folder / name)


def assert_crossings(result, names):
    """Of `crossing` programs that executed each other."""
    for name, output in zip(names, result.run.stdout.split("next\n")):
        stacks = result.stacks("-inline-mode", "off", "-filter", f"process={name}")
        for chain in CHAINS:
            if chain[-1] != "in_system_calls" or result.sees_kernel:
                seconds = read_truth(output)["cpu"][chain[-1]]
                assert time_under(stacks, *chain) == sampled(result, seconds), (name, chain)
            assert time_under(stacks, *chain) == time_under(stacks, chain[-1]) > 0, (name, chain)
    assert_stacks_are_complete(result.summary(), 0.999)


@pytest.mark.parametrize("sampler", ["perf", pytest.param("ptrace", marks=SLOW)])
def test_stacks_are_whole_as_programs_of_both_sizes_execute_each_other(each_kelvin, build, sampler):
    programs = {"wide": build("crossing")}
    programs |= {name: build_32(build, "crossing", flags) for name, flags in BUILDS.items()}
    programs["wide_again"] = programs["wide"]
    line = [copy_as(each_kelvin, program, name) for name, program in programs.items()]
    result = each_kelvin.collect(*line, options=[*OFTEN, "-knob", f"sampler={sampler}"])
    assert_crossings(result, programs)
    in_vdso = result.times("-filter", "module=[vdso32]")
    assert any(name.startswith("__vdso_clock_gettime") for name in in_vdso)


@SLOW
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -fno-pie -no-pie",
        "-O2 -static-pie",
        "-O2 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer",
    ],
)
def test_other_builds(kelvin, build, compiler, flags):
    result = kelvin.collect(build_32(build, "crossing", flags, compiler), options=OFTEN)
    assert_crossings(result, ["crossing"])


def test_a_process_that_cannot_be_read_still_has_its_vdso(ordinary_kelvin, build):
    """It runs while Kelvin is stopped, and is gone before Kelvin hears of it."""
    script = 'kill -STOP $PPID; "$0"; kill -CONT $PPID'
    options = ["-knob", "stack-size=8192", "-knob", "sampling-interval=4"]
    program = build_32(build, "crossing")
    result = ordinary_kelvin.collect("sh", "-c", script, program, options=options)
    stacks = result.stacks("-inline-mode", "off")
    for chain in CHAINS[1], CHAINS[3]:
        assert time_under(stacks, *chain) == time_under(stacks, chain[-1]) > 0


@SLOW
def test_large_frames_and_fibers(kelvin, build):
    for name in "bigframe", "fiber":
        program = build_32(build, name, "-O2 -fno-omit-frame-pointer")
        assert_stacks_are_complete(kelvin.collect(program, 0.4).summary(), 0.99)


def test_a_deep_stack_is_stitched(kelvin, build):
    result = kelvin.collect(build_32(build, "deep"), 0.2)
    stacks = result.stacks()
    for entry in "entry_200", "entry_5000":
        depths = {s.count("recurse") for s in stacks if entry in s and "bottom" in s}
        assert depths == {result.truth["depth"][entry]}
    assert result.summary()["Stitched Stacks"] > 0


@pytest.mark.parametrize("sampler", ["perf", pytest.param("ptrace", marks=SLOW)])
def test_attaching(ordinary_kelvin, build, sampler):
    server = Server.start(ordinary_kelvin, build_32(build, "server"))
    options = "-target-pid", server.pid, "-knob", f"sampler={sampler}"
    collection = Collection(ordinary_kelvin, *options)
    for work in "alpha", "worker":
        server.work(work, 80)
    result = collection.stop()
    for chain in ("_start", "main", "alpha_work"), ("worker_main", "worker_work"):
        assert time_under(result.stacks(), *chain) == sampled(result, 0.08), chain
    assert_stacks_are_complete(result.summary())
    server.assert_unharmed()


@SLOW
def test_ptrace_interrupts_no_call(kelvin, build):
    options = [*PTRACE, "-knob", "sampling-interval=0.1"]
    result = kelvin.collect(build_32(build, "eintr"), 2, options=options)
    assert result.truth["count"]["eintr"] == 0


@pytest.mark.parametrize("flags", [BUILDS["pie"], pytest.param(BUILDS["framed"], marks=SLOW)])
def test_waits_have_their_stacks_and_objects(each_kelvin, build, flags):
    result = collect_waits(each_kelvin, build_32(build, "wait_kinds", flags))
    assert "is a 32-bit program" in result.run.stderr
    expected = {
        "rwlock": ("table_lock", "Futex"),
        "member": ("registry+0x100", "Futex"),
        "futex": ("bare_word", "Futex"),
        "file": (str(each_kelvin.folder / "lock file"), "File"),
        "pipe": ("Pipe", "Pipe"),
        "socket": ("Socket", "Socket"),
        "poll": ("Poll", "Poll"),
        "child": ("Child Process", "Child Process"),
        "join": ("Thread Join", "Thread Join"),
    }
    objects = by_object(result)
    for kind, (name, type_name) in expected.items():
        assert objects[name]["Sync Object Type"] == type_name
        under = seconds_under(result, "Wait Time", "-filter", f"sync-object={name}")
        assert under["_start"] == under["wait_" + kind] == true_wait(result, "wait_" + kind), kind
        assert not under.get("__kernel_vsyscall")


def test_an_import_needs_no_copy_of_the_vdso(kelvin, build, tool):
    data = kelvin.folder / "perf.data"
    event = "cpu-clock" if kelvin.user.is_root else "cpu-clock:u"
    line = tool("perf"), "record", "--no-bpf-event", "-N", "-o", data, "-e", event, "-F", 997
    recording = kelvin.run_program(*line, "--call-graph", "dwarf", build_32(build, "crossing"))
    assert "next" in recording.stdout
    result = import_file(kelvin, data)
    stacks = result.stacks("-inline-mode", "off")
    for chain in CHAINS:
        assert time_under(stacks, *chain) == time_under(stacks, chain[-1]) > 0, chain
    assert_stacks_are_complete(result.summary(), 0.999)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_calls_have_their_lines(kelvin, build, compiler):
    assert_inlined_chain(kelvin, build_32(build, "inlined", compiler=compiler))


@pytest.mark.parametrize(
    "flags",
    ["", "-fno-pie -no-pie", "-Wl,-z,now -fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld"],
)
def test_plt_stubs_are_named_as_objdump_names_them(kelvin, build, flags):
    program = build_32(build, "inlined", "-O2 " + flags)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", output_of("objdump", "-d", program), re.M)
    expected = {int(address, 16) + 5: name for address, name in stubs}
    assert "puts@plt" in expected.values()
    found = resolve(kelvin, program, expected)
    assert {address: chain[0].name for address, chain in found.items()} == expected


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O2 -fno-pie -no-pie"])
def test_jump_tables_keep_loops_apart(kelvin, build, compiler, flags):
    program = build_32(build, "two_switches", f"{flags} -g", compiler)
    names = "first", "second"
    addresses = [label(program, f"mark_{name}") for name in names]
    result = Trace().sample_file(program, addresses).write(kelvin)
    loops = {f"[Loop at line {line_of('two_switches.c', name)} in run]" for name in names}
    assert set(result.stacks("-loop-mode", "loop-and-function")) == {("run", n) for n in loops}


def test_each_module_keeps_its_own_instruction_set(kelvin, build):
    programs = {"wide": build("inlined"), "narrow": build_32(build, "inlined")}
    trace, expected = Trace(), {}
    for name, built in programs.items():
        program = copy_as(kelvin, built, name)
        trace.sample_file(program, [symbols(program)["outer"].start])
        dump = output_of("objdump", "-Mintel", "--disassemble=outer", program)
        expected[name] = re.findall(r"^ +(\w+):\t[0-9a-f ]+\t(push|pop) +(\w+)$", dump, re.M)
        assert expected[name]
    result = trace.write(kelvin)
    finalize(result)
    for name in programs:
        (kelvin.folder / name).unlink()
    for _ in "as stored", "finalized again":
        for name, instructions in expected.items():
            options = "-source-object", "function=outer", "-group-by", "address"
            rows = result.rows("hotspots", *options, "-filter", f"module={name}")
            found = {row["Code Location"]: row["Assembly"].split() for row in rows}
            for address, *words in instructions:
                assert found["0x" + address] == words
        finalize(result)
