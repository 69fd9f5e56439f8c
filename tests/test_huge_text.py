"""Code that a program moves onto other memory, as for huge pages, keeps its names and callers."""

import platform
import subprocess

import pytest

from chance import sampled
from harness import EVERY_SAMPLER, OPTIMIZED, TIMEOUT, finish, read_truth, time_under
from importing import import_file
from serving import Collection, Server

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is for x86-64")
CHAIN = "main", "outer", "leaf"
RECORD = "record --no-bpf-event -N -o perf.data -e cpu-clock:u -F 997 --call-graph dwarf".split()


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def command(build):
    """The workload with these words, of which `library` stands for its library."""

    def with_words(words, flags=""):
        library = f"{OPTIMIZED} {flags} -DLIBRARY -shared -fPIC -Wl,-Bsymbolic"
        given = [build("huge_text", library) if w == "library" else w for w in words.split()]
        return build("huge_text", f"{OPTIMIZED} {flags}"), *given

    return with_words


def assert_named(result, truth):
    assert time_under(result.stacks(), *CHAIN) == sampled(result, truth["cpu"]["leaf"])


@pytest.mark.parametrize("sampler, words", [
    ("perf", "mremap fork"), ("perf", "writable all library"), ("ptrace", "mmap"),
    slow("perf", "memfd library"), slow("perf", "shared"), slow("ptrace", "memfd all fork"),
    slow("signal", "mremap all"), slow("signal", "mmap fork library"),
])
def test_a_launch(ordinary_kelvin, command, sampler, words):
    result = ordinary_kelvin.collect(*command(words), options=["-knob", f"sampler={sampler}"])
    assert_named(result, result.truth)


@pytest.mark.parametrize("words, flags", [
    ("mremap all", ""), slow("mmap library", ""), slow("mmap fork", "-no-pie"),
    slow("memfd all", "-Wl,-z,noseparate-code"), slow("mremap all", "-Wl,-z,max-page-size=2097152"),
])
def test_an_attach_after_the_move(each_kelvin, command, words, flags):
    target = Server.start(each_kelvin, *command(f"wait {words}", flags))
    collection = Collection(each_kelvin, "-target-pid", target.pid)
    truth = read_truth(finish(target.process).stdout)
    finish(collection.process)
    assert_named(collection.result, truth)


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
@pytest.mark.parametrize("words", ["mmap other", "mmap unload library"])
def test_other_code_at_a_files_addresses_is_dynamic(kelvin, command, sampler, words):
    result = kelvin.collect(*command(words), options=["-knob", f"sampler={sampler}"])
    assert time_under(result.stacks(), "leaf") == 0
    dynamic = result.times("-group-by", "module")["[Dynamic code]"]
    assert dynamic == sampled(result, result.truth["cpu"]["leaf"])


@pytest.mark.parametrize("words, is_named", [("mremap", True), slow("mmap unload library", False)])
def test_an_import(kelvin, command, tool, words, is_named):
    kelvin.run_program(tool("perf"), *RECORD, *command(words))
    stacks = import_file(kelvin, "perf.data").stacks()
    named = time_under(stacks, *CHAIN if is_named else ["leaf"])
    assert named > sum(stacks.values()) / 2 if is_named else named == 0


@pytest.mark.slow
def test_an_import_of_an_attach(kelvin, command, tool):
    target = Server.start(kelvin, *command("wait mmap library"))
    control = "--control", "fd:0,1", "--delay", -1
    perf = kelvin.start_program(tool("perf"), *RECORD, *control, "-p", target.pid,
                                stdin=subprocess.PIPE)
    print("enable", file=perf.stdin, flush=True)
    assert perf.stdout.readline() == "ack\n"
    finish(target.process)
    perf.wait(TIMEOUT)  # it fails if its control pipe is closed first
    finish(perf)
    stacks = import_file(kelvin, "perf.data").stacks()
    assert time_under(stacks, *CHAIN) > sum(stacks.values()) / 2
