"""Programs as Debian ships them, stripped and without frame pointers, with perf as the witness."""

from dataclasses import dataclass

import pytest
from bench import perf
from bench.programs import ORDINARY_COMPILE, PROGRAMS
from chance import assert_stacks_are_complete, hits_beside
from harness import Result

PERF_HERTZ = 997


@dataclass
class Profiles:
    summary: dict
    kelvin: perf.Shares
    perf: perf.Shares

    def assert_agree(self, ours, theirs, names):
        own = round(self.kelvin.total / self.summary["Sampling Interval"])
        other = round(self.perf.total / 1e9 * PERF_HERTZ)
        for name in names:
            hits = round(ours.get(name, 0) * own)
            both = hits + round(theirs.get(name, 0) * other)
            assert hits == hits_beside(both, own, other), name


@pytest.fixture(
    scope="module",
    params=[*PROGRAMS, pytest.param(ORDINARY_COMPILE, marks=pytest.mark.slow)],
    ids=lambda each: each.name,
)
def profiles(request, shared_kelvin, tool):
    """Both tools watch the same run, so a busy machine cannot set them apart."""
    kelvin, program = shared_kelvin, request.param
    command = program.prepare(kelvin.folder, 2)
    tool(command[0])
    data, path = kelvin.folder / "perf.data", kelvin.folder / program.name
    record = [tool("perf"), "record", "-e", "cpu-clock:u", "-F", PERF_HERTZ, "-o", data]
    record += ["--no-buildid", "--no-bpf-event", "--"]
    if kelvin.run_program(*record, "true", status=None).returncode:
        pytest.skip("perf may not record here")
    kelvin.run_program(*record, kelvin.binary, "-r", path, "--", *command)

    result = Result(kelvin, path)
    ours = perf.read_kelvin_hotspots(result.rows("hotspots", "-inline-mode", "off"))
    flat = kelvin.run_program(*perf.flat_report(data)).stdout
    return Profiles(result.summary(), ours, perf.read_flat_report(flat, program.processes))


def test_stacks_are_complete(profiles):
    assert profiles.summary["Sample Count"] > 200
    assert_stacks_are_complete(profiles.summary)


def test_no_sample_is_lost(profiles):
    assert profiles.summary["Lost Samples"] == 0


def test_modules_and_top_functions_agree_with_perf(profiles):
    ours, theirs = profiles.kelvin.modules, profiles.perf.modules
    assert max(ours, key=ours.get) == max(theirs, key=theirs.get)
    profiles.assert_agree(ours, theirs, {*ours, *theirs})
    names = perf.top_functions(profiles.perf)
    profiles.assert_agree(profiles.kelvin.functions, profiles.perf.functions, names)
