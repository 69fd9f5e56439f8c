"""A trace from a newer Kelvin loses only what this one does not know, and the user is told."""

import pytest
from traces import KERNEL, MS, START, Trace

BASE = 0xFFFFFFFF81000000
NEW = 99

NEWER_RECORDS = {
    "next kind": lambda stack: ("next kind", START, "text"),
    "kind of an analysis": lambda stack: ("kind of an analysis", b"\xff\x00", 7),
    "distant kind": lambda stack: ("distant kind", *["x"] * 200),
    "sample kind": lambda stack: ("sample", START, 50 * MS, 2, stack, 0, NEW),
    "sample kind past 32 bits": lambda stack: ("sample", START, 50 * MS, 2, stack, 0, 2**32),
    "episode type": lambda stack: ("episode", START, MS, NEW, 0, 2, stack, 0),
    "annotation type": lambda stack: ("annotation", START, NEW, 2, 0, 0, 0),
    "sync type": lambda stack: ("object", 1, 1, NEW, 0x1000, 0, 0, 0, "new"),
    "state": lambda stack: ("state", START + 900 * MS, NEW, "new"),
    "module type": lambda stack: ("module", 7, NEW, "new", "", "", b"", 0, 0, b""),
}


def trace_with(add_samples):
    trace = Trace()
    kernel = trace.module(KERNEL, "vmlinux")
    trace.add("symbol", kernel, BASE, 0x100, 0, "work")
    add_samples(trace, trace.stack(kernel, BASE + 1))
    return trace


def plain_samples(trace, stack):
    for _ in range(3):
        trace.sample(stack, 10)


def lines_of(report):
    return [line for line in report.splitlines() if "Result Size" not in line]


def assert_only_a_warning_differs(kelvin, add_samples):
    plain = trace_with(plain_samples).write(kelvin, "plain")
    newer = trace_with(add_samples).write(kelvin, "newer")
    assert newer.times() == {"work": 0.03}
    for report in ("summary", "hotspots"):
        expected, got = (
            kelvin.run("-report", report, "-format", "csv", "-r", result.path)
            for result in (plain, newer)
        )
        assert lines_of(got.stdout) == lines_of(expected.stdout)
        assert "newer Kelvin" not in expected.stderr
        assert got.stderr.count("3 records come from a newer Kelvin") == 1
        assert "damaged" not in got.stderr


@pytest.mark.parametrize("what", NEWER_RECORDS)
def test_an_unknown_record_is_skipped_and_its_neighbours_kept(kelvin, what):
    def add_samples(trace, stack):
        for _ in range(3):
            trace.add(*NEWER_RECORDS[what](stack))
            trace.sample(stack, 10)

    assert_only_a_warning_differs(kelvin, add_samples)


def test_unknown_columns_are_skipped_and_their_records_kept(kelvin):
    def add_samples(trace, stack):
        for _ in range(3):
            known = (trace.time, 10 * MS, 1, stack, 0, 0, 0, 0)
            trace.add("wider sample", *known, 5, "text", b"\x80", 1, 2, 3)
            trace.time += 10 * MS

    assert_only_a_warning_differs(kelvin, add_samples)
