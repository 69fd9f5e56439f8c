"""What -limit keeps under a sort key, and the units of -show-as."""

import json

import pytest
from stage import build_app, collect_everything
from traces import DYNAMIC, MS, Trace
from viewing import write_events


@pytest.fixture(scope="module")
def result(shared_kelvin):
    """In milliseconds of CPU time and of waits: main;busy;io has 60 and 1, main;idle;io has 10 and
    20, and main;calm has 30 and none."""
    trace = Trace()
    trace.add("info", "records_waits", 1)
    module = trace.module(DYNAMIC)
    names = ["main", "busy", "idle", "io", "calm"]
    for start, name in enumerate(names, 1):
        trace.add("symbol", module, start, 1, 0, name)
    for path, cpu, wait in ("main busy io", 60, 1), ("main idle io", 10, 20), ("main calm", 30, 0):
        stack = trace.stack(module, *(names.index(name) + 1 for name in path.split()))
        trace.sample(stack, cpu)
        if wait:
            trace.add("episode", trace.time, wait * MS, 0, 0, 1, stack, 0)
            trace.time += wait * MS
    return trace.write(shared_kelvin)


def column(rows, name):
    return [row[name] for row in rows]


def figures(rows, name):
    return [float(cell) for cell in column(rows, name)]


@pytest.mark.parametrize(
    "order, key, limit, kept",
    [
        ("-sort-desc", "Wait Time:Total", 4, ["Total", " main", "  idle", "   io"]),
        ("-sort-desc", "Wait Time:Self", 1, ["Total", " main", "  idle", "   io"]),
        ("-sort-desc", "CPU Time:Total", 5, ["Total", " main", "  busy", "   io", "  calm"]),
        ("-sort-asc", "CPU Time:Total", 1, ["Total", " main", "  idle"]),
    ],
)
def test_a_tree_keeps_the_first_rows_and_their_callers(result, order, key, limit, kept):
    assert column(result.rows("top-down", order, key, "-limit", limit), "Function Stack") == kept


@pytest.mark.parametrize(
    "order, key, caller",
    [("-S", "Wait Time", "idle"), ("-S", "CPU Time", "busy"), ("-s", "CPU Time", "idle")],
)
def test_a_function_keeps_its_first_stacks(result, order, key, caller):
    rows = result.rows("callstacks", order, key, "-limit", 1, "-filter", "function=io")
    assert column(rows, "Function Stack") == ["", caller, "main"]


@pytest.mark.slow
def test_a_flat_report_keeps_its_first_rows(kelvin, build):
    result = collect_everything(kelvin, build_app(build))
    for report, *options in (
        ["hotspots"],
        ["hotspots", "-r", result.path],
        ["hotspots", "-source-object", "function=solve"],
        ["tasks"],
        ["frames", "-group-by", "frame"],
        ["regions", "-group-by", "thread"],
        ["hw-events"],
    ):
        for key in result.rows(report, *options)[0]:
            for order in "-sort-asc", "-sort-desc":
                whole = result.rows(report, *options, order, key)
                assert result.rows(report, *options, order, key, "-limit", 2) == whole[:2]


def test_the_totals_of_a_tree_as_values(result):
    assert figures(result.rows("top-down"), "CPU Time:Total")[:3] == [100, 100, 60]
    rows = result.rows("top-down", "-show-as=values")
    assert figures(rows, "CPU Time:Total")[:3] == [0.1, 0.1, 0.06]
    assert figures(rows, "Wait Time:Total")[:3] == [0.021, 0.021, 0.001]
    data = json.loads(result.text("top-down", "-show-as=values", "-format=json"))
    assert data[0]["CPU Time:Total"] == 0.1
    assert "%" not in result.text("top-down", "-show-as=values")


def test_times_and_counts_in_per_cent(result):
    rows = result.rows("hotspots", "-show-as=percent")
    assert (figures(rows, "CPU Time"), figures(rows, "Wait Count")) == ([70, 30], [100, 0])
    assert figures(result.rows("callstacks", "-show-as=percent"), "CPU Time")[:3] == [70, 60, 0]
    assert result.text("hotspots", "-show-as=percent").count("70.0%") == 1


def test_a_difference_is_a_share_of_the_first_result(kelvin):
    def write(name, milliseconds):
        trace = Trace()
        trace.sample(trace.stack(trace.module(DYNAMIC), 1), milliseconds)
        return trace.write(kelvin, name)

    (row,) = write("a", 40).rows("hotspots", "-r", write("b", 10).path, "-show-as=percent")
    sides = "Result 1", "Result 2", "Difference"
    assert [float(row[f"{side}:CPU Time"]) for side in sides] == [100, 100, 75]


def test_shares_of_tasks_are_of_all_rows_whatever_the_limit(kelvin):
    trace = Trace()
    for name, milliseconds in ("long", 30), ("short", 10):
        text = trace.define("name", name)
        trace.add("annotation", trace.time, 0, 1, 0, text, 0)
        trace.time += milliseconds * MS
        trace.add("annotation", trace.time, 1, 1, 0, text, 0)
    (row,) = trace.write(kelvin).rows("tasks", "-show-as=percent", "-limit", 1)
    assert [float(row[name]) for name in ("Task Time", "Task Count", "Max Time")] == [75, 50, 0.03]


def test_events_in_each_unit(kelvin):
    result = write_events(kelvin)
    for units, cycles in ("events", [60000, 20000]), ("samples", [60, 20]), ("percent", [75, 25]):
        rows = result.rows("hw-events", "-show-as", units)
        assert figures(rows, "Hardware Event Count:cycles") == cycles


@pytest.mark.parametrize(
    "report, units", [("summary", "percent"), ("gprof-cc", "percent"), ("hotspots", "samples")]
)
def test_a_report_without_those_units_says_so(result, report, units):
    run = result.kelvin.run("-R", report, "-r", result.path, "-show-as", units)
    assert f"-show-as={units} has no effect" in run.stderr
    assert run.stdout == result.text(report)
