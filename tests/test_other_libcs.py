"""Kelvin's libraries work with musl and with old glibc, and stop no program from starting."""

import os
import subprocess
from pathlib import Path

import pytest
from counts import COUNT, collect_counts, counts_of
from harness import OPTIMIZED, ROOT
from other_libcs import LIBCS, build_for
from waits import by_object, collect_waits, seconds_under

BUILD = Path(os.environ.get("KELVIN", ROOT / "build" / "kelvin")).parent
QUIET = ["-no-summary", "-q"]


@pytest.fixture(params=LIBCS)
def built(request, site, build):
    return lambda *arguments: build_for(request.param, site, build, "any_libc", *arguments)


def test_no_library_needs_anything(site):
    libraries = list((site.binary.parent.parent / "lib" / "kelvin").glob("*.so"))
    assert len(libraries) >= 3
    for library in [*libraries, *BUILD.glob("src/agent/aarch64/*.so")]:
        lines = subprocess.check_output(["readelf", "-Wd", "--dyn-syms", library], text=True)
        for tag in "NEEDED", "VERNEED", "RELR", "TEXTREL":
            assert f"({tag})" not in lines, library
        rows = [line.split() for line in lines.splitlines()]
        assert not any(row[-1:] == ["VERSION"] for row in rows), library
        undefined = [row for row in rows if len(row) > 7 and row[6] == "UND"]
        assert undefined and [row[7] for row in undefined if row[4] != "WEAK"] == [], library


def test_waits_have_their_names(each_kelvin, built):
    result = collect_waits(each_kelvin, "sh", "-c", built(), options=QUIET)
    assert (result.run.stdout, result.run.stderr) == ("done\n", "")
    assert by_object(result)["held_lock"]["Sync Object Type"] == "Mutex"
    assert seconds_under(result, "Wait Time")["waiter"] > 0
    assert float(by_object(result)["Sleep"]["Wait Time"]) > 0.05


def test_calls_are_counted(each_kelvin, built):
    result = collect_counts(each_kelvin, built(), options=QUIET)
    assert result.run.stdout == "done\n"
    assert counts_of(result)["tick"] == 1000


def test_a_program_without_threads_has_both(kelvin, built):
    without_libpthread = built(OPTIMIZED + " -DALONE", ("-lc",))
    result = collect_waits(kelvin, without_libpthread, options=QUIET + COUNT)
    assert (result.run.stdout, result.run.stderr) == ("done\n", "")
    assert counts_of(result)["tick"] == 1000
    assert float(by_object(result)["Sleep"]["Wait Time"]) > 0.05


def test_tasks_are_announced(kelvin, built):
    result = kelvin.collect(built(f"{OPTIMIZED} -DANNOUNCE -I{ROOT}/include", ("-ldl",)))
    assert "round" in result.text("summary")


def test_a_program_without_a_libc_runs(kelvin, build):
    program = build("no_libc", "-O2 -nostdlib -fPIE -pie")
    result = collect_waits(kelvin, program, options=QUIET + COUNT)
    assert result.run.stderr == ""


def test_the_signal_sampler_samples_a_thread(kelvin, built):
    program = built(OPTIMIZED + " -DBUSY")
    result = kelvin.collect(program, options=[*QUIET, "-knob", "sampler=signal"])
    assert result.run.stdout == "done\n" and "waiter" in result.times()
