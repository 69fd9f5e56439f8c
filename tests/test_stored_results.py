"""Results of every released format open whole, and give the reports that they gave then.

Each folder of tests/results holds results of one format, whose binaries are gone. Never change
one: a new format adds a folder.

`everything` is a collection of workloads/everything.c, and its reports.json holds the options and
rows of reports. The others are one kind of result each. Their reports.txt holds `$ OPTIONS` lines,
each with the CSV that the Kelvin which collected them gave. Where a later release corrected a
report, corrections.txt has the reason, and under `$ OPTIONS` the lines that went and came."""

import json
import re
import shlex
import shutil

import pytest
from harness import ROOT, read_csv

RESULTS = ROOT / "tests" / "results"
EVERYTHING = sorted(RESULTS.glob("*/everything"))
KINDS = sorted(path.parent for path in RESULTS.glob("*/*/reports.txt"))
# What the trace says by itself, without the binaries.
WITHOUT_SYMBOLS = "tasks", "frames"


def name_of(folder):
    return str(folder.relative_to(RESULTS))


def copy_of(kelvin, folder):
    return kelvin.result(shutil.copytree(folder, kelvin.folder / "stored"))


@pytest.fixture(params=EVERYTHING, ids=name_of)
def stored(request, kelvin):
    result = copy_of(kelvin, request.param)
    return result, json.loads((result.path / "reports.json").read_text())


@pytest.fixture(params=KINDS, ids=name_of)
def kind(request, kelvin):
    return copy_of(kelvin, request.param)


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


def texts_by_options(path):
    _, *parts = re.split(r"^\$ (.*)\n", path.read_text() if path.exists() else "", flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


def corrected_reports(result):
    reports = texts_by_options(result.path / "reports.txt")
    for options, change in texts_by_options(result.path / "corrections.txt").items():
        went, came = ("".join(re.findall(rf"^\{sign}(.*\n)", change, re.M)) for sign in "-+")
        assert reports[options].count(went) == 1, options
        reports[options] = reports[options].replace(went, came)
    return reports


def comparable_rows(text):
    # A tree's indent is outside the quotes. The size is that of the folder as it is now.
    rows = read_csv(re.sub(r'^((?:[^",\n]*,)*)( +)"', r'\1"\2', text, flags=re.M))
    return [row for row in rows if row.get("Metric Name") != "Result Size"]


def assert_same_reports(result):
    for options, text in corrected_reports(result).items():
        then = comparable_rows(text)
        now = comparable_rows(result.text(*shlex.split(options), "-format", "csv"))
        # Later releases may add columns, after these.
        kept = [list(row.items())[: len(then[0])] for row in now]
        assert kept == [list(row.items()) for row in then], options


def test_each_kind_gives_the_same_csv_and_reading_takes_nothing_from_it(kind):
    assert_same_reports(kind)
    # All that is left is the database as reading has left it.
    for trace in list(kind.path.rglob("trace.kelvin")):
        trace.unlink()
    assert_same_reports(kind)


def test_the_trace_of_each_kind_gives_the_same_totals(kind):
    before = kind.summary()
    (kind.path / "result.db").unlink()
    after = kind.summary()
    assert before["CPU Time"] > 0
    totals = "Elapsed Time", "CPU Time", "Paused Time", "Wait Time", "Wait Count", "Sample Count"
    for metric in *totals, "Total Thread Count", "page-faults", "Rank Count":
        assert after.get(metric) == before.get(metric), metric


def test_finalizing_again_keeps_the_names_of_the_programs_that_are_gone(kind):
    programs = "loops", "annotated", "locks", "itt", "itt_api", "calls", "faults", "mpi_imbalance"
    options = [word for name in programs for word in ("-filter", f"module={name}")]
    options += ["-group-by", "function,source-line", "-loop-mode", "loop-and-function"]

    def rows():
        # Finalizing works blame out anew, by today's rules.
        return [row | {"Caused Wait": None} for row in kind.rows("hotspots", *options)]

    before = rows()
    kind.kelvin.run("-finalize", "-r", kind.path)
    assert before and rows() == before
