"""A target that ruins the memory it shares with the collector, which is root if the tests are."""

import os
import platform
import shutil
from pathlib import Path

import pytest
from counts import collect_counts, counts_of, reasons_of
from harness import NOBODY, ROOT, time_under
from traces import query, resolve, symbols

SYNC_FILE = 13
RESULT_FILES = {"trace.kelvin", "result.db", "collection.log"}
counts_calls = pytest.mark.skipif(platform.machine() != "x86_64", reason="calls are not counted")


@pytest.fixture(scope="module")
def vandal(build):
    return build("vandal", more=("-I", ROOT / "src"))


def assert_survived(result):
    assert "truth total" in result.run.stdout, result.run.stderr
    assert time_under(result.stacks(), "survivor") > 0
    assert "Partial Result" not in result.summary()
    assert {path.name for path in result.path.iterdir()} == RESULT_FILES


def collect_threading(kelvin, *program):
    run = kelvin.run("-collect", "threading", "-r", "r", "--", *program)
    result = kelvin.result("r")
    result.run = run
    return result


@pytest.mark.parametrize("memory", ["itt", "waits", "board"])
def test_ruined_records_are_survived_and_reported(kelvin, vandal, memory):
    result = collect_threading(kelvin, vandal, memory)
    assert_survived(result)
    assert "was overwritten" in result.run.stderr
    assert "was overwritten" in result.summary()["Runtime Limits"]
    assert list(kelvin.folder.iterdir()) == [result.path]


@counts_calls
@pytest.mark.parametrize("deed", ["scribble", "truncate", "grow", "pipe", "file"])
def test_ruined_counters_give_a_reason_and_no_number(kelvin, vandal, deed):
    bystander = kelvin.folder / "bystander"
    bystander.write_text("untouched")
    bystander.chmod(0o666)
    result = collect_counts(kelvin, vandal, deed, bystander)
    assert_survived(result)
    assert counts_of(result)["survivor"] is None
    assert "overwritten" in reasons_of(result)["survivor"]
    assert "overwrote their counters" in result.summary()["Call Count Limits"]
    assert bystander.read_text() == "untouched"
    assert set(kelvin.folder.iterdir()) == {result.path, bystander}


@counts_calls
def test_counters_that_are_left_alone_are_believed(kelvin, vandal):
    result = collect_counts(kelvin, vandal, "honest")
    assert counts_of(result)["survivor"] == 1 and "overwr" not in result.run.stderr


def test_a_forged_thread_id_does_not_reach_the_files_of_another_process(kelvin, vandal):
    result = collect_threading(kelvin, vandal, "pry")
    assert_survived(result)
    files = query(result, f"SELECT name FROM sync_objects WHERE type = {SYNC_FILE}")
    assert ("claimed",) in files and not any("trace.kelvin" in name for name, in files)


@pytest.mark.parametrize("flags", ["-O2 -g -gz", "-O2 -g -gsplit-dwarf"])
def test_root_resolves_its_copy_of_a_writable_binary_like_any_other(kelvin, build, flags):
    if not kelvin.user.is_root:
        pytest.skip("the tests do not run as root")
    program = build("inlined", flags)
    writable = Path(shutil.copy(program, kelvin.folder))
    os.chown(writable, NOBODY, NOBODY)
    addresses = [address for code in symbols(program).values() for address in code]
    expected = resolve(kelvin, program, addresses, "mapped")
    assert any(len(chain) > 1 for chain in expected.values())
    assert resolve(kelvin, writable, addresses, "copied") == expected
