"""Each export, as its own consumer reads it, against Kelvin's reports."""

import json
import os
import pty
import re
from collections import Counter
from decimal import Decimal

import pytest
from harness import ROOT
from traces import DYNAMIC, START, Trace
from viewing import write_events

slow = pytest.mark.slow
AWKWARD_NAME = 'say "é"\\\nfn=x'
FILTERS = [
    (),
    ("-filter", "task=outer", "-filter", "function!=clock_gettime"),
    ("-time-filter", "0.03:", "-inline-mode", "off", "-call-stack-mode", "user-only"),
]


@pytest.fixture(scope="module")
def result(shared_kelvin, build, itt_client):
    program = build("itt_api", "-O2 -g -rdynamic", more=itt_client)
    path = shared_kelvin.folder / "result"
    shared_kelvin.run("-collect", "threading", "-r", path, "--", program)
    return shared_kelvin.result(path)


@pytest.fixture(scope="module")
def recursion(shared_kelvin):
    """7 ms in leaf under three levels of a function that has 2 ms of its own."""
    trace = Trace()
    code = trace.module(DYNAMIC)
    for start, name in enumerate(["root", AWKWARD_NAME, "leaf"], 1):
        trace.add("symbol", code, start, 1, START, name)
    trace.sample(trace.stack(code, 1, 2, 2, 2, 3), 7)
    trace.sample(trace.stack(code, 1, 2), 2)
    return trace.write(shared_kelvin, "recursion")


def export(result, name, *options):
    path = result.kelvin.folder / f"export.{name}"
    result.kelvin.run("-export", name, "-r", result.path, "-report-output", path, *options)
    return path


class Reported:
    """Equal to seconds by function that agree with the report's, which are whole microseconds: a
    function with less than that may be missing from either."""

    def __init__(self, result, column, *options):
        self.seconds = Counter()
        for row in result.rows("hotspots", "-column", column, *options):
            self.seconds[row["Function"]] += float(row[column.removesuffix(":Self")])

    def __eq__(self, other):
        names = {*self.seconds, *other}
        return all(abs(self.seconds[name] - other.get(name, 0)) <= 5e-6 for name in names)

    def __repr__(self):
        return repr(dict(+self.seconds))


@pytest.fixture(scope="session")
def pprof(tool):
    def run(result, *arguments, options=()):
        path = export(result, "pprof", *options)
        variables = {"GOTOOLCHAIN": "local", "GOPROXY": "off"}
        run = result.kelvin.run_program(go, "tool", "pprof", *arguments, path, env=variables)
        assert not run.stderr
        return run.stdout

    go = tool("go")
    return run


def pprof_times(text):
    own, total = Counter(), Counter()
    row = r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)"
    for flat, cumulative, name in re.findall(row, text, re.M):
        own[name] += int(flat) / 1e9
        total[name] += int(cumulative) / 1e9
    return dict(+own), dict(+total)


TOP = ["-top", "-nodefraction=0", "-nodecount=100000", "-unit=ns"]


@slow
@pytest.mark.parametrize("options", FILTERS)
def test_pprof_has_the_times_of_the_report(result, pprof, options):
    own, total = pprof_times(pprof(result, *TOP, options=options))
    assert own and own == Reported(result, "CPU Time:Self", *options)
    assert total == Reported(result, "CPU Time:Total", *options)


@slow
def test_pprof_has_lines_waits_and_labels(result, pprof):
    hottest = result.rows("hotspots", "-group-by", "source-line")[0]
    lines, _ = pprof_times(pprof(result, *TOP, "-lines"))
    assert max(lines, key=lines.get).endswith(f"/itt_api.c:{hottest['Source Line']}")
    waits, _ = pprof_times(pprof(result, *TOP, "-sample_index=wait"))
    assert waits and waits == Reported(result, "Wait Time:Self")
    tagged = pprof(result, *TOP, "-tagfocus=task=^outer$", options=["-group-by", "task"])
    assert pprof_times(tagged)[0] == Reported(result, "CPU Time:Self", "-filter", "task=outer")


def annotate(result, tool, *arguments, options=()):
    path = export(result, "callgrind", *options)
    program = [tool("callgrind_annotate"), "--threshold=100", "--show-percs=no", "--show=CPU_ns"]
    run = result.kelvin.run_program(*program, *arguments, path)
    assert not run.stderr
    return run.stdout


def callgrind_times(result, tool, *arguments, options=()):
    text = annotate(result, tool, "--auto=no", *arguments, options=options)
    seconds = Counter()
    row = r"^ *([\d,]+) +[^:\n]+:(.*?)(?: \[(?:\S+|\[Dynamic code\])\])?$"
    for ns, name in re.findall(row, text, re.M):
        seconds[re.sub(r"^(func@\w+) in .*", r"\1", name)] += int(ns.replace(",", "")) / 1e9
    total = re.search(r"([\d,]+) +PROGRAM TOTALS", text)[1]
    return dict(+seconds), int(total.replace(",", "")) / 1e9


@pytest.mark.parametrize("options", FILTERS)
def test_callgrind_has_the_times_of_the_report(result, tool, options):
    own, total = callgrind_times(result, tool, options=options)
    assert own and own == Reported(result, "CPU Time:Self", *options)
    assert total == pytest.approx(result.summary(*options)["CPU Time"], abs=1e-6)


def test_callgrind_has_calls_and_lines(result, tool):
    totals, _ = callgrind_times(result, tool, "--inclusive=yes")
    for row in result.rows("hotspots", "-column", "CPU Time:Total"):
        if row["Function"] in ("main", "nested", "work"):
            assert totals[row["Function"]] == pytest.approx(float(row["CPU Time:Total"]), abs=1e-6)
    burning = re.search(r"^ *([\d,]+) .*BURN\(100000\)", annotate(result, tool), re.M)[1]
    hottest = float(result.rows("hotspots", "-group-by", "source-line")[0]["CPU Time"])
    assert int(burning.replace(",", "")) / 1e9 == pytest.approx(hottest, abs=1e-6)


def test_callgrind_of_a_function_whose_time_is_all_in_another_file(kelvin, tool):
    sources = {
        "main.c": "void outer(void);\nint main(void) { outer(); }\n",
        "outer.c": 'void outer(void)\n{\n#include "body.h"\n}\n',
        "body.h": "for (volatile int i = 0; i < 100000000; i++);\n",
    }
    for name, text in sources.items():
        (kelvin.folder / name).write_text(text)
    kelvin.run_program("gcc", "-g", "main.c", "outer.c")
    result = kelvin.collect("./a.out")
    text = annotate(result, tool, options=["-filter", "source-file=body.h"])
    assert re.search(r"^ *[\d,]{7,} +for \(volatile", text, re.M)


def test_callgrind_counts_recursion_once_and_keeps_names_on_their_line(recursion, tool):
    options = ["-group-by", "process"]
    totals, _ = callgrind_times(recursion, tool, "--inclusive=yes", options=options)
    awkward = AWKWARD_NAME.replace("\n", "\\x0a")
    assert totals == {"program": 0.009, "root": 0.009, awkward: 0.009, "leaf": 0.007}


def timeline(result, *options):
    return json.loads(export(result, "perfetto", *options).read_text(), parse_float=Decimal)[
        "traceEvents"
    ]


def own_times(events):
    """The seconds of each sampled function. Slices must nest, and their tracks have names."""
    named = {(each["pid"], each["tid"]) for each in events if each["name"] == "thread_name"}
    open_slices, seconds = {}, Counter()
    for each in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        assert (each["pid"], each["tid"]) in named
        around = open_slices.setdefault((each["pid"], each["tid"]), [])
        while around and around[-1]["ts"] + around[-1]["dur"] <= each["ts"]:
            around.pop()
        assert not around or each["ts"] + each["dur"] <= around[-1]["ts"] + around[-1]["dur"]
        if each["cat"] == "sample":
            seconds[each["name"]] += each["dur"]
            if around:
                seconds[around[-1]["name"]] -= each["dur"]
        around.append(each)
    return {name: us / 1e6 for name, us in (+seconds).items()}


def assert_times_are_reported(own, result, *options):
    expected = result.times(*options)
    # The ends of slices are rounded to microseconds.
    for name in {*own, *expected}:
        assert own.get(name, 0) == pytest.approx(expected.get(name, 0), rel=2e-3, abs=2e-5), name


@pytest.mark.parametrize("options", FILTERS)
def test_the_timeline_has_the_times_of_the_report(result, options):
    own = own_times(timeline(result, *options))
    assert own["work"] > 0.02
    assert_times_are_reported(own, result, *options)


@pytest.mark.parametrize("options", [(), ("-filter", "thread!=itt_api"), ("-time-filter", "0.03:")])
def test_the_timeline_has_each_task_and_frame(result, options):
    events = timeline(result, *options)
    for kind, key in [("Task", "Task Type"), ("Frame", "Frame Domain")]:
        counts, lengths = Counter(), Counter()
        for each in events:
            if each["cat"] == kind.lower():
                counts[each["name"]] += each["ph"] != "e"
                us = {"b": -each["ts"], "e": each["ts"]}.get(each["ph"], each.get("dur"))
                lengths[each["name"]] += float(us) / 1e6
        # A frame that another thread began has CPU time here, but no count.
        rows = [row for row in result.rows(f"{kind.lower()}s", *options) if row[f"{kind} Count"]]
        assert counts == {row[key]: int(row[f"{kind} Count"]) for row in rows}
        expected = {row[key]: float(row[f"{kind} Time"]) for row in rows}
        assert lengths == pytest.approx(expected, abs=1e-6)


def test_the_timeline_has_threads_waits_markers_and_counters(result):
    events = timeline(result)
    tracks = {each["args"]["name"] for each in events if each["name"] == "thread_name"}
    assert {"itt_api", "itt_api tasks", "itt_api waits", "a worker with a long name"} <= tracks
    waited = sum(each["dur"] for each in events if each["cat"] == "wait")
    assert float(waited) / 1e6 == pytest.approx(result.summary()["Wait Time"], abs=1e-6)
    assert [each["name"] for each in events if each["ph"] == "i"] == ["milestone"]
    assert [each["args"]["value"] for each in events if each["name"] == "degrees"] == [-2.5]


def test_the_timeline_keeps_any_name(recursion):
    assert own_times(timeline(recursion)) == {
        "leaf": 0.007,
        AWKWARD_NAME.replace("\n", "\\x0a"): 0.002,
    }


@slow
def test_chrome_s_trace_engine_reads_the_timeline(result, tool):
    if not (ROOT / "viewer/node_modules/@paulirish/trace_engine").exists():
        pytest.skip("the trace engine is not installed; 'make viewer/node_modules' installs it")
    reader = [tool("node"), ROOT / "tests/read_timeline.mjs", export(result, "perfetto")]
    own, tasks = Counter(), set()
    for each in json.loads(result.kelvin.run_program(*reader).stdout):
        if each["thread"].endswith(" tasks"):
            tasks.add(tuple(each["path"]))
        elif not each["thread"].endswith(" waits"):
            own[each["path"][-1]] += each["self"] / 1e6
    assert ("outer", 'inner, "é"') in tasks
    assert_times_are_reported(own, result)


def test_what_cannot_be_exported_is_refused_with_a_cure(recursion):
    def refusal(*arguments, **options):
        return recursion.kelvin.run("-r", recursion.path, *arguments, status=1, **options).stderr

    assert "-filter task=" in refusal("-export", "perfetto", "-group-by", "task")
    master, terminal = pty.openpty()
    assert "-report-output" in refusal("-export", "pprof", stdout=terminal)
    os.close(master)
    os.close(terminal)


@slow
def test_an_event_result_exports_its_counts(kelvin, tool, pprof):
    events = write_events(kelvin)
    text = kelvin.run_program(tool("callgrind_annotate"), export(events, "callgrind")).stdout
    assert "Events recorded:  cycles" in text and re.search(r"60,000 .*:compute", text)
    top = pprof(events, "-top", options=["-event", "misses"])
    assert "Type: misses" in top and re.search(r"^ *400 .* load$", top, re.M)
    refusal = kelvin.run("-export", "perfetto", "-r", events.path, status=1).stderr
    assert "-export pprof" in refusal
