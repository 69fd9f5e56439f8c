"""The viewer's server: its API against the command line and a workload's known answers."""

import json
import re
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest
from harness import finish, read_csv, read_until, wait_until
from serving import Collection, Server
from traces import DYNAMIC, Trace
from viewing import MARKUP, Viewer, collect_pipeline, run_shown_command, write_events

# CSV has six decimals.
EXACTLY = {"abs": 1e-6}


@pytest.fixture(scope="module")
def result(shared_kelvin, build):
    return collect_pipeline(shared_kelvin, build)


@pytest.fixture(scope="module")
def viewer(shared_kelvin, result):
    viewer = Viewer(shared_kelvin, result)
    yield viewer
    viewer.process.send_signal(signal.SIGINT)
    finish(viewer.process)


def row_named(rows, label):
    return next(row for row in rows if row["label"] == label)


def test_it_listens_on_loopback_alone(viewer):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", viewer.address)
    tables = [Path(f"/proc/{viewer.process.pid}/net", name) for name in ("tcp", "tcp6")]
    sockets = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()]
    listening = [s[1] for s in sockets if s[3] == "0A" and s[1].endswith(f":{viewer.port:04X}")]
    assert listening == [f"0100007F:{viewer.port:04X}"]


def test_a_request_without_the_token_is_refused(viewer):
    token = viewer.prefix.strip("/")
    wrong = token[:-1] + ("1" if token[-1] == "0" else "0")
    for path in ["/", "/api/results", "/viewer.js", f"/{wrong}/", f"/{token[:-1]}/api/results"]:
        status, _, body = viewer.request(path)
        assert status == 403 and "kelvin -gui" in body and token not in body, path
    assert viewer.request(f"/{token}")[0] == 302


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "example.org"}, 403),
        ({"Host": "localhost.example.org:80"}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),  # a tunnel
    ],
)
def test_only_its_own_page_is_answered(viewer, headers, status):
    assert viewer.request(viewer.prefix + "api/results", **headers)[0] == status


def test_it_serves_the_page_and_no_other_file(viewer):
    for name in ["", "viewer.js", "viewer.css"]:
        status, headers, body = viewer.request(viewer.prefix + name)
        assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]
        assert set(re.findall(r"https?://[^/]+", body)) <= {"http://www.w3.org"}
    for name in ["result.db", "pipeline/result.db", "../program", "%2e%2e/program"]:
        assert viewer.request(viewer.prefix + name)[0] == 404
    for name in ["r", "report-output", "source-search-dir", "search-dir"]:
        assert "parameter" in viewer.ask("report", 400, **{name: "."})["error"]


@pytest.mark.parametrize(
    "route, parameters, words",
    [
        ("report", {"report": "hotsopts"}, "hotspots"),
        ("report", {"filter": "task"}, "KEY=VALUE"),
        ("report", {"filter": "-help"}, "KEY=VALUE"),
        ("report", {"group_by": "?"}, "command line"),
        ("report", {"column": "Module,?"}, "command line"),
        ("report", {"group_by": ","}, "-group-by is empty"),
        ("report", {"loop_mode": "loops"}, "loop-only"),
        ("report", {"inline_mode": "maybe"}, "off, on"),
        ("report", {"limit": "1.5"}, "whole number"),
        ("report", {"time_filter": "2:1"}, "BEGIN:END"),
        ("report", {"rows": "nan"}, "number"),
        ("report", {"result": "2"}, "-r twice"),
        ("flame", {"metric": "Joules"}, "Joules"),
        ("timeline", {"track": "thread999"}, "no track"),
        ("timeline", {"begin": 2, "end": 1}, "after"),
        ("timeline", {"width": 10**9}, "number"),
    ],
)
def test_a_bad_question_gets_its_reason(viewer, route, parameters, words):
    assert words in " ".join(viewer.ask(route, 400, **parameters).values())


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"filter": "task=encode"},
        {"filter": f"thread={MARKUP}"},
        {"filter": ["function!=checksum", "frame=3", "frame=4"]},
        {"time_filter": "0.05:", "group_by": "thread"},
        {"group_by": "task,function", "call_stack_mode": "user-only"},
        {"group_by": "sync-object", "sort_desc": "Wait Count"},
        {"group_by": "cpuid"},
        {"sort_asc": "Module", "sort_desc": "Function", "limit": 4},
        {"sort_desc": "Function", "sort_asc": "Module", "limit": 4},
        {"loop_mode": "loop-and-function", "inline_mode": "off"},
    ],
    ids=str,
)
def test_the_shown_command_gives_the_same_numbers(viewer, shared_kelvin, parameters):
    answer = viewer.ask("report", **parameters)
    printed = read_csv(run_shown_command(shared_kelvin, answer["command"], "-format csv"))
    shown = viewer.table("hotspots", **parameters)
    keys = [column["header"] for column in answer["columns"] if column["key"]]

    def names(row):
        return ["" if row[key] is None else str(row[key]) for key in keys]

    def times(rows, column):
        return [time for _, time in sorted((names(row), float(row[column])) for row in rows)]

    cells = [row["cell"] for row in shown]
    assert cells and sorted(map(names, cells)) == sorted(map(names, printed))
    for column in ["CPU Time", "Wait Time"]:
        assert times(cells, column) == pytest.approx(times(printed, column), **EXACTLY)


def test_the_summary_is_that_of_the_command_line(viewer, result):
    items = [list(row["cell"].values()) for row in viewer.table("summary", filter="task=encode")]
    printed = [list(row.values()) for row in result.rows("summary", "-filter", "task=encode")]
    assert [[str(level), name] for level, name, _ in items] == [row[:2] for row in printed]
    for (_, name, value), row in zip(items, printed):
        if isinstance(value, (int, float)):
            assert value == pytest.approx(float(row[2]), **EXACTLY), name


@pytest.mark.parametrize("grouping", ["function", "task,function"])
def test_a_function_opens_to_its_callers(viewer, result, grouping):
    stacks, found = result.stacks(), Counter()
    for top in viewer.table("hotspots", group_by=grouping, search="CHECKSUM"):
        if top.get("function") != "checksum":
            continue
        rows = viewer.table("hotspots", group_by=grouping, search=top["label"], open=top["id"])
        found.update({row["label"]: row["cell"]["CPU Time"] for row in rows if row["depth"] == 1})
    assert set(found) == {"encode", "decode"}
    for caller, seconds in found.items():
        expected = sum(time for stack, time in stacks.items() if stack[-2:] == (caller, "checksum"))
        assert seconds == pytest.approx(expected, abs=1e-5)


def test_callers_callees_and_the_tree_agree(viewer):
    functions = viewer.table("hotspots", column="CPU Time:Total")
    checksum = row_named(functions, "checksum")
    callers = viewer.table("gprof-cc", callers=checksum["id"])
    callees = viewer.table("gprof-cc", callees=row_named(functions, "encode")["id"])

    def total(row):
        return row["cell"]["CPU Time:Total"]

    assert sum(map(total, callers)) == pytest.approx(total(checksum))
    assert total(row_named(callees, "checksum")) == total(row_named(callers, "encode"))
    found = viewer.table("top-down", search="checksum")
    assert {row["label"] for row in found} >= {"Total", "worker", "encode", "main", "decode"}
    assert MARKUP not in {row["label"] for row in found}
    assert len(viewer.table("top-down", closed=found[0]["id"])) == 1


def test_the_flame_graph_has_the_exported_stacks(viewer, result):
    flame = viewer.ask("flame", width=20000, search="checksum")
    path, drawn = [], {}
    for _, name, depth, _, _, own_ns in flame["boxes"]:
        path[depth:] = [flame["names"][name]["label"]]
        drawn[tuple(path[1:])] = own_ns / 1e9
    stacks = result.stacks()
    ours = {stack: time for stack, time in stacks.items() if stack[-1] in ("encode", "checksum")}
    assert len(ours) == 3
    assert {stack: drawn[stack] for stack in ours} == pytest.approx(ours, **EXACTLY)
    matched = sum(time for stack, time in stacks.items() if any("checksum" in f for f in stack))
    assert flame["matched"] / 1e9 == pytest.approx(matched, abs=1e-4)
    waits = viewer.ask("flame", metric="Wait Time")["whole"] / 1e9
    assert waits == pytest.approx(result.summary()["Wait Time"], **EXACTLY)


def test_the_timeline_has_what_the_program_announced(viewer):
    tracks = {track["name"]: track["id"] for track in viewer.tracks()}
    drawing = viewer.ask("timeline", width=8000, track=list(tracks.values()))

    def bars(name):
        lanes = drawing["tracks"][tracks[name]]["lanes"]
        return [[drawing["names"][bar[2]]["name"] for bar in lane] for lane in lanes]

    assert bars("worker A") == bars("worker B") == [["encode"] * 12]
    assert bars("program") == [["decode"] * 6 + ["halfway"] + ["decode"] * 6, ["verify"] * 12]
    assert bars(MARKUP) == [[MARKUP]]
    assert [bar[4] for bar in drawing["tracks"][tracks["pass"]]["lanes"][0]] == list(range(1, 13))
    assert set(drawing["tracks"][tracks["passes"]]["high"]) == {None, *range(1, 13)}
    waited_for = set(drawing["tracks"][tracks["worker A"]]["objects"]) - {None}
    assert "turn" in {drawing["names"][name]["name"] for name in waited_for}


def test_the_timeline_adds_up_to_the_reported_times(viewer, result):
    worker = next(track for track in viewer.tracks() if track["name"] == "worker A")
    drawing = viewer.ask("timeline", width=50, track=["all0", worker["id"]])

    def seconds(track, *layers):
        thousandths = sum(sum(drawing["tracks"][track].get(layer, [])) for layer in layers)
        return thousandths / 1000 / 50 * drawing["end"]

    rounding = {"abs": drawing["end"] / 1000, "rel": 0.01}
    own = result.summary("-filter", "thread=worker A")
    assert seconds(worker["id"], "cpu", "unsampled") == pytest.approx(own["CPU Time"], **rounding)
    assert seconds(worker["id"], "wait") == pytest.approx(own["Wait Time"], **rounding)
    whole = result.summary()["CPU Time"]
    assert seconds("all0", "cpu", "unsampled") == pytest.approx(whole, **rounding)


def test_the_timeline_is_the_same_from_far_out(kelvin):
    trace = Trace()
    trace.add("thread", 2, 1, 78, 0, "helper")
    stack = trace.stack(trace.module(DYNAMIC), 1)
    for index in range(4000):
        trace.sample(stack, thread=2 if index % 4 else 1)
    viewer = Viewer(kelvin, trace.write(kelvin))
    helper = next(track["id"] for track in viewer.tracks() if track["name"] == "helper")
    for width in [2, 40]:
        drawn = viewer.ask("timeline", width=width, end=3.2, track=["all0", helper])["tracks"]
        assert (drawn["all0"]["cpu"], drawn[helper]["cpu"]) == ([1000] * width, [750] * width)


def test_bars_too_narrow_to_see_are_merged_and_counted(viewer):
    frames = next(track["id"] for track in viewer.tracks() if track["kind"] == "frames")
    (lane,) = viewer.ask("timeline", width=4, track=frames)["tracks"][frames]["lanes"]
    assert len(lane) < 12 and sum(bar[3] for bar in lane) == 12


def test_frame_thresholds_reach_reports_and_the_viewer(kelvin, result):
    for options, column in [
        (["-slow-frames-threshold", "1e6"], "Slow Frames"),
        (["-fast-frames-threshold", "0.001"], "Fast Frames"),
        (["-slow-frames-threshold", "0.001", "-fast-frames-threshold", "1e6"], "Good Frames"),
    ]:
        assert result.rows("frames", *options)[0][column] == "12"
        viewer = Viewer(kelvin, result, options=["-no-browser", *options])
        assert viewer.table("frames")[0]["cell"][column] == 12


def test_two_results_are_compared(kelvin, build, result):
    other = collect_pipeline(kelvin, build, "hotspots")
    viewer = Viewer(kelvin, result, other)
    row = row_named(viewer.table("hotspots", result="both"), "encode")["cell"]
    expected = [result.times()["encode"], other.times()["encode"]]
    assert [row["Result 1"], row["Result 2"]] == pytest.approx(expected, **EXACTLY)
    offered = ["Wait Time" in each["metrics"] for each in viewer.ask("results")["results"]]
    assert offered == [True, False]


def test_a_running_collection_is_followed_and_controlled(each_kelvin, build):
    server = Server.start(each_kelvin, build("server"))
    collection = Collection(each_kelvin, "-target-pid", server.pid)
    viewer = Viewer(each_kelvin, collection.result)

    def state():
        return viewer.ask("results")["results"][0]["state"]

    def send(command, status=200, **label):
        return viewer.ask("command", status, "POST", command=command, **label)

    assert state() == "running"
    viewer.ask("command", 405, command="stop")
    send("cancel", 400)
    send("mark", label=MARKUP)
    server.work("alpha", 50)
    wait_until(lambda: state() and viewer.table("hotspots", search="alpha_work"))
    send("pause")
    assert state() == "paused"
    server.work("beta", 30)
    send("resume")
    server.work("gamma", 30)
    send("stop")
    finish(collection.process)
    wait_until(lambda: state() == "ended")
    names = {row["label"] for row in viewer.table("hotspots")}
    assert names & {"alpha_work", "beta_work", "gamma_work"} == {"alpha_work", "gamma_work"}
    assert viewer.table("hotspots", filter=f"mark={MARKUP}")[0]["label"] == "alpha_work"
    assert any(viewer.ask("timeline")["paused"])
    assert "no collection is running" in send("pause", 400)["error"]


def test_the_browser_gets_an_address_that_works_once(kelvin, result):
    browser, seen = kelvin.folder / "browser", kelvin.folder / "seen"
    browser.write_text(f'#!/bin/sh\necho "$1" >{seen}.new && mv {seen}.new {seen}\n')
    browser.chmod(0o755)
    viewer = Viewer(kelvin, result, options=[], env={"BROWSER": browser})
    wait_until(seen.exists)
    path = "/" + seen.read_text().split("/")[3] + "/"
    assert path != viewer.prefix
    assert viewer.request(path)[1]["Location"] == viewer.prefix
    assert viewer.request(path)[0] == 403


def test_without_a_display_it_suggests_a_tunnel(kelvin, result):
    viewer = Viewer(kelvin, result, options=[])
    assert f"{viewer.port}:127.0.0.1:{viewer.port}" in read_until(viewer.process.stderr, "ssh")


def test_what_stops_it_from_starting_is_named(kelvin, result):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = kelvin.run("-gui", "-r", result.path, "-web-port", port, status=2)
    assert "another -web-port" in run.stderr and not run.stdout
    assert "missing" in kelvin.run("-gui", "-r", "missing", status=2).stderr
    assert "two" in kelvin.run("-gui", *["-r", result.path] * 3, status=1).stderr


def test_events_are_counts_in_every_view(kelvin):
    viewer = Viewer(kelvin, write_events(kelvin))
    assert viewer.ask("results")["results"][0]["measures"] == ["cycles", "misses"]
    events = {row["label"]: row["cell"] for row in viewer.table("hw-events")}
    assert [events["load"]["cycles"], events["load"]["misses"]] == [20_000, 400]
    for event, total in [({}, 80_000), ({"event": "misses"}, 400)]:
        for report in ["summary", "hotspots", "top-down"]:
            assert viewer.ask("report", report=report, **event)["totals"] == [total]
        flame = viewer.ask("flame", **event)
        assert (flame["unit"], flame["whole"]) == ("count", total)
        drawn = viewer.ask("timeline", track="all0", **event)["tracks"]["all0"]
        assert sum(drawn["events"]) == total
    (caller,) = viewer.table("gprof-cc", callers=viewer.table("hotspots")[1]["id"], event="misses")
    assert (caller["label"], caller["cell"]["misses:Total"]) == ("compute", 400)
    assert "cycles, misses" in viewer.ask("report", 400, event="cpu-time")["hint"]


def test_a_result_without_samples_has_every_view(kelvin):
    viewer = Viewer(kelvin, Trace().write(kelvin))
    assert viewer.table("hotspots") == viewer.table("top-down") == []
    assert viewer.table("hotspots", group_by="thread") == []
    assert viewer.ask("flame")["boxes"] == []
    assert viewer.ask("report", report="summary")["warnings"]
    assert not any(viewer.ask("timeline", track="all0")["tracks"]["all0"].values())


@pytest.mark.parametrize("name", ["a, b=c & 'd' \"e\" $HOME", " padded ", "tab\t\x1b[1m", "-é?"])
def test_any_name_leads_to_its_rows(kelvin, name):
    trace = Trace()
    module = trace.module(DYNAMIC)
    trace.add("symbol", module, 100, 10, 0, name)
    trace.sample(trace.stack(module, 105), 7)
    trace.sample(trace.stack(module, 205), 3)
    viewer = Viewer(kelvin, trace.write(kelvin))
    answer = viewer.ask("report", filter=viewer.table("hotspots")[0]["filters"])
    assert answer["totals"] == [{"seconds": 0.007}]
    assert ",0.007000," in run_shown_command(kelvin, answer["command"], "-format csv")


def test_a_tree_too_large_for_memory_is_refused_with_a_cure(kelvin):
    trace = Trace()
    stack = trace.stack(trace.module(DYNAMIC), *range(1, 1101))
    for thread in range(2, 1002):
        trace.add("thread", thread, 1, 100 + thread, 0, "worker")
        trace.sample(stack, thread=thread)
    viewer = Viewer(kelvin, trace.write(kelvin))
    grouping = {"report": "top-down", "group_by": "thread,address"}
    assert "filter" in viewer.ask("report", 400, **grouping)["hint"]
    assert viewer.table(**grouping, filter="thread-id=102")


def test_the_html_summary_is_one_file_with_the_same_numbers(kelvin, result):
    page = result.text("summary", "-format", "html")
    assert MARKUP not in page and not re.search(r"<(link|img)|<script[^>]* src|@import", page)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    cpu_time = result.summary()["CPU Time"]
    assert data["summary"]["totals"] == [{"seconds": pytest.approx(cpu_time, **EXACTLY)}]
    assert MARKUP in {name["label"] for name in data["flame"]["names"]}
    run = kelvin.run("-report", "hotspots", "-format", "html", "-r", result.path, status=1)
    assert "-gui" in run.stderr


def test_percentiles_are_those_of_the_drawn_tasks(viewer):
    workers = [track["id"] for track in viewer.tracks() if track["name"].startswith("worker")]
    drawn = viewer.ask("timeline", width=8000, track=workers)["tracks"].values()
    lengths = sorted(end - begin for track in drawn for begin, end, *_ in track["lanes"][0])
    row = row_named(viewer.table("tasks"), "encode")["cell"]
    expected = [lengths[11], lengths[23], lengths[23]]
    assert [row["P50 Time"], row["P99 Time"], row["Max Time"]] == pytest.approx(expected, abs=1e-9)
