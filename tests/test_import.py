"""-import of what perf really records, here and on machines with hardware counters."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from bench import perf
from bench.programs import PROGRAMS
from harness import CURRENT_USER, ROOT, finish, read_csv, read_truth, time_under, wait_until
from importing import counts, import_file, totals

DWARF = "--call-graph", "dwarf"
CLOCK_NAME = "cpu-clock" if CURRENT_USER.is_root else "cpu-clock:u"
CLOCK = "-e", CLOCK_NAME, "-F", 997
FUNCTIONS = "heavy", "medium", "light", "shared_leaf"
SHORT = 0.1
SLOW = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def perf_works(tool):
    trial = [tool("perf"), "record", "--no-bpf-event", *CLOCK, *DWARF, "-o", "-", "true"]
    if subprocess.run(list(map(str, trial)), capture_output=True).returncode:
        pytest.skip("perf may not record here")


def record(kelvin, *arguments, name="perf.data", as_pipe=False):
    """Gives the recording, and all that the program printed."""
    data = kelvin.folder / name
    line = "perf", "record", "--no-bpf-event", "-N", "-o", "-" if as_pipe else data, *arguments
    if as_pipe:
        with data.open("wb") as out:
            run = kelvin.run_program(*line, stdout=out)
    else:
        run = kelvin.run_program(*line)
    return data, (run.stdout or "") + run.stderr


def perf_samples(kelvin, data):
    """The event, period and function of each sample, as perf reads them."""
    fields = "-F", "event,period,ip,sym"
    script = kelvin.run_program("perf", "script", "-f", "-G", *fields, "-i", data)
    rows = (line.split(maxsplit=3) for line in script.stdout.splitlines())
    return [(event.removesuffix(":"), int(period), name) for period, event, _, name in rows]


def perf_totals(samples):
    found = {}
    for event, period, _ in samples:
        count, total = found.get(event, (0, 0))
        found[event] = count + 1, total + period
    return found


def assert_agrees_with_perf(kelvin, data, result, functions=FUNCTIONS):
    samples = perf_samples(kelvin, data)
    assert {name: pair for name, pair in totals(result).items() if pair[0]} == perf_totals(samples)
    for event in perf_totals(samples):
        theirs = Counter()
        for name, period, function in samples:
            theirs[function] += period * (name == event)
        ours = counts(result, event)
        assert [ours[name] for name in functions] == [theirs[name] for name in functions]


def assert_stacks_are_whole(result):
    stacks = result.stacks()
    for function in "heavy", "shared_leaf":
        assert time_under(stacks, "_start", "main", function) == time_under(stacks, function) > 0
    assert time_under(stacks, "main", "caller_major", "shared_leaf") > 0


@pytest.fixture(scope="module")
def plain(shared_kelvin, build):
    return record(shared_kelvin, *CLOCK, *DWARF, build("split"), SHORT)[0]


@pytest.fixture(scope="module")
def piped(shared_kelvin, build):
    arguments = *CLOCK, *DWARF, build("split"), SHORT
    return record(shared_kelvin, *arguments, name="piped.data", as_pipe=True)[0]


@pytest.fixture(scope="module")
def packed(shared_kelvin, build):
    return record(shared_kelvin, "-z", *CLOCK, *DWARF, build("split"), SHORT, name="z.data")[0]


def public_recordings():
    folder = Path(os.environ.get("KELVIN_PERF_DATA", ROOT.parent / "shared" / "perf-data"))
    if not (folder / "EXPECTED.tsv").exists():
        reason = "set KELVIN_PERF_DATA to a folder of recordings with an EXPECTED.tsv"
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=reason))]
    expected = {}
    for row in read_csv((folder / "EXPECTED.tsv").read_text(), "\t"):
        if not row["event"].startswith("dummy"):  # It only carries mappings.
            pair = int(row["samples"]), int(row["period_total"])
            expected.setdefault(row["file"], {})[row["event"]] = pair
    return [pytest.param(folder / name, events, id=name) for name, events in expected.items()]


@pytest.mark.parametrize("data, expected", public_recordings())
def test_recordings_of_hardware_counters_have_perfs_totals(kelvin, data, expected):
    result = import_file(kelvin, data)
    assert totals(result) == expected
    assert "partial" not in result.run.stderr
    # None of their files is here, though some of their paths are.
    for row in result.rows("hw-events"):
        assert row["Function"].startswith("[") or row["Module"] == "bpf"
    for report in "top-down", "callstacks", "gprof-cc":
        assert result.text(report)


@pytest.mark.parametrize("form", ["plain", "piped", "packed"])
def test_each_form_gives_perfs_functions_with_whole_stacks(kelvin, request, form):
    data = request.getfixturevalue(form)
    result = import_file(kelvin, data)
    assert_agrees_with_perf(kelvin, data, result)
    assert_stacks_are_whole(result)
    summary = result.summary()
    ((sample_count, period_total),) = totals(result).values()
    assert summary["CPU Time"] == pytest.approx(period_total / 1e9, abs=1e-5)
    assert summary["Sample Count"] == sample_count
    assert summary["Computer Name"] == os.uname().nodename
    assert "Top Hotspots" in result.run.stdout


@pytest.mark.parametrize("form", ["plain", "packed"])
def test_a_file_may_come_through_a_pipe(kelvin, request, form):
    data = request.getfixturevalue(form)
    kelvin.run_program("sh", "-c", 'cat "$1" | "$0" -import - -r in', kelvin.binary, data)
    assert kelvin.result("in").stacks() == import_file(kelvin, data).stacks()
    assert "import.tmp" not in os.listdir(kelvin.folder / "in")


@pytest.mark.slow
def test_perf_can_be_piped_into_kelvin_and_interrupted(kelvin, build):
    recording = 'perf record -z -e cpu-clock:u -F 997 --call-graph dwarf -o - "$1" 1000'
    line = recording + ' | "$0" -import - -r live'
    shell = kelvin.start_program("bash", "-c", line, kelvin.binary, build("split"))
    trace = kelvin.folder / "live" / "trace.kelvin"

    def has_run_a_while():
        used = subprocess.run(["ps", "-s", str(shell.pid), "-o", "times=,comm="], stdout=-1).stdout
        return shell.poll() is not None or trace.exists() and re.search(rb"[1-9]\d* split", used)

    wait_until(has_run_a_while)
    os.killpg(shell.pid, signal.SIGINT)
    assert "Top Hotspots" in finish(shell, None).stdout
    result = kelvin.result("live")
    assert "Partial Result" not in result.summary()
    assert time_under(result.stacks(), "_start", "main", "heavy") > 0


@pytest.mark.slow
def test_a_folder_of_perfs_threads(kelvin, build):
    data, _ = record(kelvin, "--threads", "-z", *CLOCK, *DWARF, build("split"), SHORT)
    result = import_file(kelvin, data)
    assert_agrees_with_perf(kelvin, data, result)
    assert_stacks_are_whole(result)
    assert "the folder that holds it" in kelvin.run("-import", data / "data", status=2).stderr


def test_importing_needs_no_privileges(ordinary_kelvin, plain):
    data = Path(shutil.copy(plain, ordinary_kelvin.folder))
    data.chmod(0)
    assert "the user who recorded" in ordinary_kelvin.run("-import", data, status=2).stderr
    data.chmod(0o444)
    assert_stacks_are_whole(import_file(ordinary_kelvin, data))


def test_several_events_without_a_clock(kelvin, build):
    events = "-e", "page-faults/period=1/u,minor-faults/period=10/u"
    data, output = record(kelvin, *events,  build("faults"), SHORT)
    result = import_file(kelvin, data)
    assert_agrees_with_perf(kelvin, data, result, ["touch_many", "touch_few"])
    faults = counts(result, next(iter(totals(result))))
    assert faults["touch_many"] == pytest.approx(read_truth(output)["faults"]["touch_many"], 0.02)
    assert not result.summary().get("CPU Time")
    assert result.rows("hotspots")[0]["Function"] == "touch_many"


def test_a_group_read_with_its_leader(kelvin, build):
    data, _ = record(kelvin, "-e", "{cpu-clock,page-faults}:Su", build("faults"), SHORT)
    assert_agrees_with_perf(kelvin, data, import_file(kelvin, data), ["touch_many", "no_faults"])


def test_call_chains(kelvin, build):
    program = build("split", "-O0 -g -fno-omit-frame-pointer")
    data, _ = record(kelvin, *CLOCK, "-g", program, SHORT)
    result = import_file(kelvin, data)
    assert_agrees_with_perf(kelvin, data, result)
    listed = kelvin.run_program("perf", "script", "-f", "-F", "period,ip,sym", "-i", data).stdout
    samples = [sample.split() for sample in listed.split("\n\n")]
    for caller in "caller_major", "caller_minor":
        periods = sum(int(words[0]) for words in samples if caller in words)
        found = time_under(result.stacks(), "main", caller)
        assert periods and found == pytest.approx(periods / 1e9, abs=1e-5)
    assert "frame pointers" in result.summary()["Collector Limits"]


@pytest.mark.slow
def test_children_and_libraries_that_share_an_address(kelvin, build):
    data, _ = record(kelvin, *CLOCK, *DWARF, "sh", "-c", f"{build('plugins')} {SHORT}; true")
    result = import_file(kelvin, data)
    assert_agrees_with_perf(kelvin, data, result, ["plugin_a_work", "plugin_b_work"])
    assert time_under(result.stacks(), "main", "run_plugin", "plugin_b_work") > 0
    assert next(iter(result.times("-group-by", "process"))) == "plugins"


@pytest.mark.slow
def test_the_running_kernel_and_the_vdso_are_named(kelvin, build):
    data, _ = record(kelvin, *CLOCK, *DWARF, build("vdso"), 0.2)
    result = import_file(kelvin, data)
    stacks = result.stacks()
    assert time_under(stacks, "_start", "main") > 0.9 * sum(stacks.values())
    rows = result.rows("hotspots", "-inline-mode", "off")
    assert "[vdso]" in {row["Module"] for row in rows}
    kernel = [row["Function"] for row in rows if row["Module"] == "vmlinux"]
    if not kelvin.user.is_root:
        pytest.skip("only root may sample the kernel and read its names")
    assert kernel[0] in {name for _, _, name in perf_samples(kelvin, data)}
    assert time_under(stacks, "main", "call_kernel", kernel[0]) > 0


@pytest.mark.slow
def test_jit_code_is_named_by_its_perf_map(kelvin, build):
    data, _ = record(kelvin, *CLOCK, *DWARF, build("jit"), SHORT)
    result = import_file(kelvin, data)
    (pid,) = result.times("-group-by", "process-id")
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert time_under(result.stacks(), "main", "run_jit", "jit_loop") > 0


@pytest.mark.parametrize("options", [(), ("-z",), pytest.param(("--buildid-mmap",), marks=SLOW)])
def test_another_build_is_never_used(kelvin, build, options):
    program = Path(shutil.copy(build("split"), kelvin.folder))
    # A time near the recording's would suggest a rebuild during it, and void perf's build-id.
    yesterday = (time.time() - 24 * 3600,) * 2
    os.utime(program, yesterday)
    data, _ = record(kelvin, *options, *CLOCK, *DWARF, program, 0.03)
    # The inode stays the same, and so does the time of modification.
    shutil.copy(build("split", "-O0 -g -fno-omit-frame-pointer"), program)
    os.utime(program, yesterday)
    stacks = import_file(kelvin, data).stacks()
    assert time_under(stacks, "[split]") > 0.5 * sum(stacks.values())
    outermost = {stack[:2] for stack in stacks if "[split]" in stack}
    assert outermost == {("[Truncated stack]", "[split]")}

    found = import_file(kelvin, data, "-search-dir", build("split").parent)
    assert time_under(found.stacks(), "main", "heavy") > 0
    assert ("--buildid-mmap" in found.run.stderr) == (options == ("-z",))


def test_a_given_file_without_a_build_id_must_fit_the_recording(kelvin, build):
    program = Path(shutil.copy(build("split"), kelvin.folder))
    data, _ = record(kelvin, "-z", *CLOCK, *DWARF, program, 0.03)
    program.unlink()
    bare = import_file(kelvin, data)
    assert "that build as -search-dir" in bare.run.stderr

    # The first has as many pages of code as the right one, and the second has more.
    wrong = build("split", "-O0 -g -fno-omit-frame-pointer"), build("split", "-O2 -g -static")
    for other in wrong:
        result = import_file(kelvin, data, "-search-dir", other)
        assert f"ignoring {other}" in result.run.stderr
        names = {name for stack in result.stacks() for name in stack}
        assert "[split]" in names and not names & {"main", "heavy"}

    given = shutil.copy(build("split"), kelvin.site.new_folder())
    result = import_file(kelvin, data, "-search-dir", wrong[1], "-search-dir", given)
    assert f"using {given}" in result.run.stderr
    assert "No build-id proves" in result.summary()["Collector Limits"]
    assert time_under(result.stacks(), "_start", "main", "heavy") > 0
    assert f"using {given}" in kelvin.run("-finalize", "-r", bare.path, "-search-dir", given).stderr
    assert "heavy" in bare.times()


@pytest.mark.slow
def test_a_file_that_was_replaced_during_the_recording_is_not_used(kelvin, build):
    shutil.copy(build("split"), kelvin.folder)
    other = build("split", "-O0 -g -fno-omit-frame-pointer")
    data, _ = record(kelvin, *CLOCK, "sh", "-c", f"./split 0.03; cp {other} new; mv new split")
    assert next(iter(import_file(kelvin, data).times())) == "[split]"


def test_a_cut_file_keeps_its_whole_samples(kelvin, plain):
    whole = plain.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    ends, offset = [], start
    while offset < start + size:
        kind, _, length = struct.unpack_from("<IHH", whole, offset)
        offset += length
        ends += [offset] * (kind == 9)
    killed = whole[:48] + bytes(8) + whole[56 : ends[-1]]
    cases = [(whole[: ends[20] - 1], 20), (whole[: ends[20]], 21), (killed, len(ends))]
    for data, kept in [*cases, (whole[: start + size + 20], len(ends))]:
        (kelvin.folder / "cut").write_bytes(data)
        result = import_file(kelvin, "cut")
        assert result.summary()["Sample Count"] == kept
        assert re.search("is partial: .*(cut short|killed)", result.run.stderr)
    assert_stacks_are_whole(result)


@pytest.mark.parametrize("rounds", [4, pytest.param(40, marks=SLOW)])
@pytest.mark.parametrize("form", ["plain", "piped", "packed"])
def test_damage_never_crashes(kelvin, request, form, rounds):
    whole = request.getfixturevalue(form).read_bytes()
    seeded = random.Random(rounds)
    for turn in range(rounds):
        data = bytearray(whole)
        # Most of a recording is stack memory, and its structure is near the ends.
        low, high = seeded.choice([(0, 600), (0, 9000), (0, len(data)), (-9000, 0)])
        for _ in range(seeded.choice([1, 10, 100])):
            data[seeded.randrange(low, high) % len(data)] = seeded.choice([0, 1, 0x7F, 0x80, 0xFF])
        if seeded.random() < 0.3:
            del data[seeded.randrange(len(data)) :]
        (kelvin.folder / "damaged").write_bytes(data)
        run = kelvin.run("-import", "damaged", "-r", turn, "-finalization-mode=fast", status=None)
        assert run.returncode in (0, 2), run.stderr
        assert (kelvin.folder / str(turn)).exists() == (run.returncode == 0), run.stderr


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_real_program_has_perfs_top_functions(kelvin, tool, program):
    tool(program.name)
    data, _ = record(kelvin, *CLOCK, *DWARF, "--", *program.prepare(kelvin.folder, 1))
    result = import_file(kelvin, data)
    ours = perf.read_kelvin_hotspots(result.rows("hotspots", "-inline-mode", "off"))
    flat = kelvin.run_program(*perf.flat_report(data)).stdout
    theirs = perf.read_flat_report(flat, program.processes)
    assert perf.largest_gap(theirs.modules, theirs.modules, ours.modules) < 0.002
    assert perf.largest_gap(perf.top_functions(theirs), theirs.functions, ours.functions) < 0.002


def test_the_files_of_perfs_archive_serve_elsewhere(kelvin, build):
    program = shutil.copy(build("split"), kelvin.folder)
    line = "perf", "record", "--no-bpf-event", "-o", "perf.data"
    kelvin.run_program(*line, *CLOCK, *DWARF, program, 0.03)
    kelvin.run_program("mv", ".debug", "files")
    os.unlink(program)
    assert "heavy" not in import_file(kelvin, "perf.data").times()
    found = import_file(kelvin, "perf.data", "-search-dir", "files")
    assert time_under(found.stacks(), "_start", "main", "heavy") > 0
