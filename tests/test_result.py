"""Finalizing whole, partial and damaged traces, and reading whole and damaged results."""

import os
import random
import resource
import shutil

import pytest
from harness import NOBODY
from traces import (
    DYNAMIC,
    KERNEL,
    MARKED,
    PAUSED,
    RESUMED,
    Trace,
    finalize,
    query,
)


def kernel_trace():
    """A trace in which `caller` runs for 1 ms and its `callee` for 2 ms."""
    trace = Trace()
    trace.kernel = trace.module(KERNEL, "vmlinux")
    base = trace.base = 0xFFFFFFFF81000000
    trace.add("symbol", trace.kernel, base, 0x100, 0, "caller")
    trace.add("symbol", trace.kernel, base + 0x100, 0x100, 0, "callee")
    trace.sample(trace.stack(trace.kernel, base + 1))
    trace.sample(trace.stack(trace.kernel, base + 1, base + 0x101), 2)
    return trace


TIMES = {"callee": 0.002, "caller": 0.001}


@pytest.fixture
def result(kelvin):
    result = kernel_trace().write(kelvin)
    finalize(result)
    return result


def report(result, **options):
    return result.kelvin.run("-report", "hotspots", "-r", result.path, **options)


def test_finalizing_is_repeatable_and_the_database_stands_alone(result):
    first = (result.path / "result.db").read_bytes()
    finalize(result)
    assert (result.path / "result.db").read_bytes() == first
    assert sorted(os.listdir(result.path)) == ["result.db", "trace.kelvin"]
    assert query(result, "PRAGMA integrity_check") == [("ok",)]
    (result.path / "trace.kelvin").unlink()
    assert result.times() == TIMES
    assert "trace.kelvin" in finalize(result, status=2).stderr


def test_equal_stacks_are_merged_and_unused_ones_dropped(kelvin, result):
    trace = kernel_trace()
    trace.stack(trace.kernel, 0x5000, 0x6000)
    trace.sample(trace.stack(trace.module(KERNEL, "vmlinux"), trace.base + 1, trace.base + 0x101))
    again = trace.write(kelvin, "again")
    assert again.stacks() == {("caller",): 0.001, ("caller", "callee"): 0.003}
    for sizes in ("SELECT sum(rows) FROM stack_chunks", "SELECT count(*) FROM frames"):
        assert query(again, sizes) == query(result, sizes)


def test_a_reused_address_is_named_by_the_time_of_each_sample(kelvin):
    trace = Trace()
    code = trace.module(DYNAMIC)
    stack = trace.stack(code, 0x9000, 0x1010, 0x2000)
    trace.add("symbol", code, 0x2000, 1, 0, "leaf")
    trace.sample(stack, 1)
    for name, milliseconds in [("first", 2), ("second", 4), ("first", 8)]:
        trace.add("symbol", code, 0x1000, 0x20, trace.time, name)
        trace.sample(stack, milliseconds)
    assert trace.write(kelvin).stacks() == {
        ("[Dynamic code]", "first", "leaf"): 0.011,
        ("[Dynamic code]", "second", "leaf"): 0.004,
    }


def test_deep_stacks_and_many_samples(kelvin):
    trace = kernel_trace()
    frame, stack = trace.define("frame", trace.kernel, trace.base), 0
    for _ in range(70_000):
        stack = trace.define("stack", stack, frame)
    for _ in range(70_000):
        trace.sample(stack)
    result = trace.write(kelvin)
    finalize(result)
    assert result.times() == {"caller": 70.001, "callee": 0.002}


def test_pauses_and_marks_become_intervals(kelvin):
    trace = Trace()
    stack = trace.stack(trace.module(KERNEL, "vmlinux"), 0x100)
    changes = [(MARKED, "a"), (MARKED, "b"), (PAUSED,), (PAUSED,), (RESUMED,), (MARKED, "a")]
    for change in changes:
        trace.sample(stack)
        trace.state(*change)
    trace.sample(stack)
    result = trace.write(kelvin)
    marks = {"a": 0.002, "b": 0.001, "[Outside any mark]": 0.002}
    assert result.times("-group-by", "mark") == marks
    assert result.summary()["Paused Time"] == 0.002


@pytest.mark.parametrize(
    "ending, reason",
    [
        ({"ended": None}, "killed"),
        ({"ended": None, "write_errnum": 28}, "disk became full"),
        ({"ended": "the data limit was reached"}, "data limit"),
    ],
)
def test_a_partial_result_says_why(kelvin, ending, reason):
    result = kernel_trace().write(kelvin, **ending)
    assert reason in finalize(result).stderr
    assert reason in result.summary()["Partial Result"]
    assert result.times() == TIMES


def test_what_a_damaged_block_defined_is_unknown(kelvin):
    trace = kernel_trace()
    trace.new_block()
    lost = trace.stack(trace.kernel, trace.base + 2)
    trace.add("thread", 2, 1, 78, 0, "DAMAGE HERE")
    trace.new_block()
    trace.sample(lost, 4, thread=2)
    trace.sample(trace.stack(trace.kernel, trace.base + 0x102, parent=lost), 8)
    trace.add("stack", 2**32 - 1, 2**32 - 1, 2**32 - 2)
    trace.sample(2**32 - 1, 16, thread=2**32 - 1)
    result = trace.write(kelvin)
    path = result.path / "trace.kelvin"
    path.write_bytes(path.read_bytes().replace(b"DAMAGE", b"damage"))
    assert "damaged" in finalize(result).stderr
    assert result.times() == {"[Unknown]": 0.02, "callee": 0.01, "caller": 0.001}
    assert result.summary()["Complete Stacks (%)"] == 40


@pytest.mark.parametrize(
    "edit, part",
    [
        ("UPDATE frames SET scope = 1000", "frames"),
        ("UPDATE scopes SET parent = id", "scopes"),
        ("UPDATE scopes SET type = 1", "scopes"),
        ("UPDATE modules SET state = 9", "modules"),
        ("UPDATE threads SET id = 5", "threads"),
        ("UPDATE stack_chunks SET rows = rows + 1", "stacks"),
        ("UPDATE functions SET name = 'other'", "checksum"),
        ("DROP TABLE info", "info"),
        ("PRAGMA application_id = 1", "header"),
    ],
)
def test_a_damaged_database_is_rebuilt(result, edit, part):
    query(result, edit)
    assert f"cannot read its {part}; rebuilding" in report(result).stderr
    assert "rebuilding" not in report(result).stderr
    assert result.times() == TIMES


def test_a_database_runs_nothing_that_it_defines(result):
    query(result, "DROP TABLE info")
    endless = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    query(result, f"CREATE VIEW info AS SELECT 0 AS rowid, ({endless}) AS key, '' AS value")
    (result.path / "trace.kelvin").unlink()
    assert "no trace to be rebuilt from" in report(result, status=2).stderr


def test_no_damage_to_the_database_changes_a_report(result):
    path, seeded = result.path / "result.db", random.Random(1)
    whole = path.read_bytes()
    # Not the format's number, which would be taken for that of a newer Kelvin.
    used = [place for place, byte in enumerate(whole) if byte and place not in range(60, 64)]
    for attempt in range(40):
        data = bytearray(whole)
        data[seeded.choice(used)] ^= 1 << seeded.randrange(8)
        path.write_bytes(data if attempt % 8 else whole[: seeded.choice(used)])
        assert result.times() == TIMES


def test_a_newer_database_is_refused_and_left_alone(result):
    query(result, "PRAGMA user_version = 3")
    for run in (report, finalize):
        assert "newer Kelvin" in run(result, status=2).stderr
    assert query(result, "PRAGMA user_version") == [(3,)]


def test_links_in_a_result_are_not_followed(kelvin, result):
    victim = kelvin.folder / "victim"
    victim.write_text("untouched")
    (result.path / "result.db").unlink()
    (result.path / "result.db").symlink_to(victim)
    finalize(result)
    assert victim.read_text() == "untouched" and not (result.path / "result.db").is_symlink()

    shutil.move(result.path / "trace.kelvin", victim)
    (result.path / "trace.kelvin").symlink_to(victim)
    assert "follows no links" in finalize(result, status=2).stderr


def test_a_result_that_cannot_be_stored_still_reports(ordinary_kelvin):
    result = kernel_trace().write(ordinary_kelvin)
    result.path.chmod(0o555)
    assert "cannot write" in finalize(result, status=2).stderr
    assert result.times() == TIMES
    result.path.chmod(0o755)


def test_a_failed_write_leaves_the_database_as_it_was(result):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = (result.path / "result.db").read_bytes()
    assert "cannot write" in finalize(result, status=2, preexec_fn=limit_file_size).stderr
    assert (result.path / "result.db").read_bytes() == before
    assert sorted(os.listdir(result.path)) == ["result.db", "trace.kelvin"]


@pytest.mark.skipif(os.getuid() != 0, reason="the tests do not run as root")
def test_what_root_writes_belongs_to_the_folders_owner(result):
    os.chown(result.path, NOBODY, NOBODY)
    finalize(result)
    assert (result.path / "result.db").stat().st_uid == NOBODY


def test_results_are_found_by_a_file_in_them_or_as_the_newest(kelvin):
    for name, age in [("b", 3), ("c", 1), ("a", 2)]:
        os.utime(Trace().write(kelvin, name).path / "trace.kelvin", (age, age))
    for options in ([], ["-r", "b//"], ["-r", "b/trace.kelvin"], ["-r", "b/b.vtune"]):
        assert "Finalized b." in kelvin.run("-finalize", *options).stderr
    assert "-r b" in kelvin.run("-finalize", "-r", "d", status=2).stderr
