"""Results of every released format open whole, and give the reports that they gave then.

Each folder of tests/results is a collection of workloads/everything.c. Its reports.json holds the
options and rows of reports. Never change one: a new format adds a folder."""

import json
import shutil

import pytest
from harness import ROOT

FORMATS = sorted((ROOT / "tests" / "results").glob("*/everything"))
# What the trace says by itself, without the binaries.
WITHOUT_SYMBOLS = "tasks", "frames"


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.parent.name)
def stored(request, kelvin):
    result = kelvin.result(shutil.copytree(request.param, kelvin.folder / "stored"))
    return result, json.loads((result.path / "reports.json").read_text())


def assert_report(result, options, rows):
    now = result.rows(*options)
    # Later releases may add columns.
    assert [{name: row[name] for name in rows[0]} for row in now] == rows, options


def test_its_database_gives_the_same_reports(stored):
    result, reports = stored
    (result.path / "trace.kelvin").unlink()
    for options, rows in reports:
        assert_report(result, options, rows)


def test_its_trace_can_be_finalized(stored):
    result, reports = stored
    before = result.summary()
    (result.path / "result.db").unlink()
    after = result.summary()
    for metric in "Elapsed Time", "CPU Time", "Wait Time", "Paused Time", "page-faults":
        assert after[metric] == before[metric] > 0
    for options, rows in reports:
        if options[0] not in WITHOUT_SYMBOLS:
            continue
        # Which task the unsampled time fell in is an estimate, which finalizing makes anew.
        for row, now in zip(rows, result.rows(*options)):
            if row.get("CPU Time"):
                moved = float(now["CPU Time"]) - float(row.pop("CPU Time"))
                assert abs(moved) <= before["Not Sampled Time"], options
        assert_report(result, options, rows)
