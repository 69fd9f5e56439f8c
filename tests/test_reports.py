"""The five reports and the export, with their options, on programs whose answers are known."""

import json
import re
import shutil

import pytest

from chance import sampled
from harness import finish, read_csv, read_folded, read_until, time_under, wait_until

REPORTS = ["summary", "hotspots", "top-down", "callstacks", "gprof-cc"]
PARTS = ["CPU Time", "CPU Time:Effective Time", "CPU Time:Spin Time", "CPU Time:Overhead Time"]
DETAILS = ["Module", "Function (Full)", "Source File", "Start Address"]
# Figures are rounded to a microsecond each.
ROUNDING = 1e-4


@pytest.fixture(scope="module")
def split(shared_kelvin, build):
    return shared_kelvin.collect(build("split"), "0.5")


@pytest.fixture(scope="module")
def deep(shared_kelvin, build):
    return shared_kelvin.collect(build("deep"), "0.2")


@pytest.fixture(scope="module")
def loops(shared_kelvin, build):
    return shared_kelvin.collect(build("loops"), "0.3")


def header(result, report, *options):
    return result.text(report, "-format", "csv", *options).splitlines()[0].split(",")


def total(result, *options):
    return sum(result.times(*options).values())


def refusal(result, *arguments, status=1):
    run = result.kelvin.run(*arguments, "-r", result.path, status=status)
    assert not run.stdout
    return run.stderr


def test_csv_headers_are_those_that_scripts_expect(split):
    assert header(split, "hotspots") == ["Function", *PARTS, *DETAILS]
    assert header(split, "callstacks") == ["Function", "Function Stack", "CPU Time", *DETAILS]
    assert header(split, "summary") == ["Hierarchy Level", "Metric Name", "Metric Value"]
    both = [f"{name}:{side}" for side in ("Total", "Self") for name in PARTS]
    assert header(split, "top-down") == ["Function Stack", *both, *DETAILS]


def test_hotspots_come_hottest_first_with_their_true_shares(split):
    rows = split.rows("hotspots")
    assert [row["Function"] for row in rows[:4]] == ["heavy", "shared_leaf", "medium", "light"]
    for row in rows[:4]:
        seconds = split.truth["cpu"][row["Function"]]
        assert float(row["CPU Time"]) == sampled(split, seconds, stretches=10, outside=0.005)
        assert re.fullmatch(r"\d+\.\d{6}", row["CPU Time"])
        assert row["CPU Time:Effective Time"] == row["CPU Time"]
        assert (row["Module"], row["Source File"]) == ("split", "split.c")


def test_start_addresses_are_those_of_the_symbol_table(split, build, tool):
    symbols = split.kelvin.run_program(tool("nm"), build("split")).stdout
    heavy = int(re.search(r"(\w+) T heavy", symbols)[1], 16)
    assert split.rows("hotspots")[0]["Start Address"] == hex(heavy)


@pytest.mark.parametrize("report", REPORTS)
def test_json_holds_what_csv_does(split, report):
    objects = json.loads(split.text(report, "-format", "json"))
    rows = split.rows(report)
    assert len(objects) == len(rows) >= 4
    for found, row in zip(objects, rows):
        for name, text in row.items():
            if isinstance(found[name], (int, float)):
                assert found[name] == pytest.approx(float(text), abs=2e-6)
            else:
                assert " " * found.get("Depth", 0) * (name == "Function Stack") + (
                    found[name] or ""
                ) == text


GROUPINGS = {
    "function": "Function",
    "module": "Module",
    "source-file": "Source File",
    "source-line": "Source Line",
    "address": "Code Location",
    "basic-block": "Basic Block",
    "process": "Process",
    "process-id": "PID",
    "thread": "Thread",
    "thread-id": "TID",
    "cpuid": "Logical Core",
    "mark": "Mark",
}


@pytest.mark.parametrize("key", GROUPINGS)
def test_every_key_groups_and_filters_without_losing_time(split, key):
    whole = pytest.approx(split.summary()["CPU Time"], abs=ROUNDING)
    times = split.times("-group-by", key)
    assert header(split, "hotspots", "-group-by", key)[:2] == [GROUPINGS[key], "CPU Time"]
    assert sum(times.values()) == whole
    for report, column in [("top-down", "CPU Time:Self"), ("gprof-cc", "CPU Time:Self")]:
        rows = split.rows(report, "-group-by", key)
        assert sum(float(r[column]) for r in rows if r.get("Relation", "self") == "self") == whole
    rows = split.rows("callstacks", "-group-by", key)
    assert sum(float(row["CPU Time"]) for row in rows if not row["Function Stack"]) == whole

    hottest = next(iter(times))
    kept = total(split, "-filter", f"{key}={hottest}")
    assert kept == pytest.approx(times[hottest], abs=ROUNDING)
    assert kept + total(split, "-filter", f"{key}!={hottest}") == whole


def test_keys_and_columns_are_taken_as_users_type_them(split):
    clean = split.text("hotspots", "-group-by", "module,source-line", "-column", "CPU Time:Self")
    assert clean == split.text(
        "HOTSPOTS", "-group-by=Module, SOURCE_LINE", "-group-by", "module", "-column=cpu time:self"
    )
    assert split.times("-filter", " Function = heavy ") == split.times("-filter=function=heavy")


def test_filters_on_one_key_are_alternatives_and_on_several_must_all_hold(split):
    either = ["-filter", "function=heavy", "-filter", "function=light"]
    assert list(split.times(*either)) == ["heavy", "light"]
    assert list(split.times(*either, "-filter", "module=split")) == ["heavy", "light"]
    assert not split.times(*either, "-filter", "module!=split")
    neither = split.times("-filter", "function!=heavy", "-filter", "function!=light")
    assert set(split.times()) - set(neither) == {"heavy", "light"}


def test_time_filters_divide_the_run(deep):
    middle = deep.summary()["Elapsed Time"] / 2
    halves = total(deep, "-time-filter", f":{middle}"), total(deep, "-time-filter", f"{middle}:")
    assert min(halves) > 0 and sum(halves) == pytest.approx(total(deep), abs=ROUNDING)
    assert time_under(deep.stacks("-time-filter", f"0:{middle / 5}"), "entry_5000") == 0
    assert time_under(deep.stacks("-time-filter", f"{middle * 1.8}:"), "entry_200") == 0


def test_columns_keep_the_order_of_the_report(split):
    assert header(split, "hotspots", "-column", "Module,spin,CPU Time:Self") == [
        "Function",
        "CPU Time",
        "CPU Time:Spin Time",
        "Module",
    ]
    listed = split.kelvin.run("-R", "hotspots", "-group-by", "thread", "-column=?").stdout
    assert {"Thread", "CPU Time:Self", "CPU Time:Total", "TID"} <= set(listed.splitlines())


def test_sorting_and_limits(split):
    names = list(split.times())
    assert list(split.times("-limit", "2")) == names[:2]
    assert list(split.times("-sort-asc", "function")) == sorted(names)
    assert list(split.times("-S", "Function", "-limit", "1")) == [max(names)]
    rising = [float(row["CPU Time"]) for row in split.rows("hotspots", "-s", "CPU Time:Self")]
    assert rising == sorted(rising)
    rows = split.rows("hotspots", "-sort-desc", "Module", "-sort-asc", "Function")
    assert [r["Function"] for r in rows if r["Module"] == "split"] == sorted(
        r["Function"] for r in rows if r["Module"] == "split"
    )
    assert [r["Module"] for r in rows] == sorted((r["Module"] for r in rows), reverse=True)


def test_top_down_is_a_tree_whose_totals_add_up(split):
    rows = split.rows("top-down")
    assert (rows[0]["Function Stack"], rows[0]["CPU Time:Total"]) == ("Total", "100.000000")
    path, stacks, shares = [], {}, {}
    for row in rows[1:]:
        name = row["Function Stack"].lstrip(" ")
        depth = len(row["Function Stack"]) - len(name)
        assert 1 <= depth <= len(path) + 1
        path[depth - 1 :] = [name]
        stacks[tuple(path)] = float(row["CPU Time:Self"])
        shares[name] = float(row["CPU Time:Total"])
    for caller in "caller_major", "caller_minor":
        chain = "main", caller, "shared_leaf"
        exported = time_under(split.stacks(), *chain)
        assert time_under(stacks, *chain) == pytest.approx(exported, abs=ROUNDING)
        assert shares[caller] == pytest.approx(100 * exported / total(split), abs=0.5)


def test_a_limited_tree_keeps_its_hottest_rows(split):
    depth = [row["Function Stack"].strip() for row in split.rows("top-down")].index("main")
    limited = split.rows("top-down", "-limit", str(depth + 4))
    names = [row["Function Stack"].strip() for row in limited[depth:]]
    assert names[:2] == ["main", "heavy"] and len(names) == 4 and "light" not in names


def test_the_flame_graph_command_line_gives_the_header_that_its_tools_need(split):
    options = ["-call-stack-mode", "all", "-column=CPU Time:Self,Module", "-format", "csv"]
    options += ["-report-out", "flame.csv", "-filter", "Function Stack", "-csv-delimiter", "comma"]
    assert split.text("top-down", *options) == ""
    lines = (split.kelvin.folder / "flame.csv").read_text().splitlines()
    assert lines[:2] == ["Function Stack,CPU Time:Self,Module", "Total,0.000000,"]


def test_callstacks_give_each_stack_with_its_time_on_the_nearest_caller(split):
    rows = split.rows("callstacks", "-filter", "function=shared_leaf")
    assert [row["Function"] for row in rows] == ["shared_leaf"] + [""] * (len(rows) - 1)
    callers = [row["Function Stack"] for row in rows[1:]]
    timed = {row["Function Stack"]: float(row["CPU Time"]) for row in rows[1:]}
    assert callers[:2] == ["caller_major", "main"] and callers.count("main") == 2
    for caller in "caller_major", "caller_minor":
        seconds = split.truth["cpu"][caller]
        assert timed[caller] == sampled(split, seconds, stretches=10, outside=0.005)
    assert sum(timed.values()) == pytest.approx(float(rows[0]["CPU Time"]), abs=ROUNDING)


def test_recursion_counts_once_in_total(deep):
    rows = deep.rows("hotspots", "-column", "CPU Time:Total")
    totals = {row["Function"]: float(row["CPU Time:Total"]) for row in rows}
    under = pytest.approx(time_under(deep.stacks(), "recurse"), abs=ROUNDING)
    assert totals["recurse"] == under
    graph = [row for row in deep.rows("gprof-cc") if row["Name"] == "recurse"]
    assert max(float(row["% CPU Time:Total"]) for row in graph) <= 100
    entry = next(row for row in graph if row["Relation"] == "self")
    assert float(entry["CPU Time:Self"]) + float(entry["CPU Time:Children"]) == under


def test_text_shows_a_recursion_as_one_row_and_csv_every_frame(deep):
    for report in "top-down", "callstacks":
        text = deep.text(report, "-filter", "function=bottom")
        assert "recurse (200 deep)" in text and "recurse (5000 deep)" in text
        assert len(text.splitlines()) < 30
    frames = deep.rows("top-down", "-filter", "function=bottom", "-column", "CPU Time:Self")
    assert sum(row["Function Stack"].strip() == "recurse" for row in frames) >= 5200


def test_gprof_text_has_the_fixed_layout(split):
    text = split.text("gprof-cc")
    entries, index = text.split("\n\nIndex by function name\n\n")
    lines = entries.splitlines()
    columns = "Index  % CPU Time:Total  CPU Time:Self  CPU Time:Children  Name +Index"
    assert re.fullmatch(columns, lines[0]) and re.fullmatch("(-+  ){5}-+", lines[1])
    assert len(set(map(len, lines))) == 1 and lines[-1].isspace()
    assert lines[2].split() == ["<spontaneous>"]
    major = re.search(r"^\[(\d+)\] +\d+\.\d+ +\d+\.\d+ +(\d+\.\d+) +caller_major ", text, re.M)
    assert float(major[2]) == pytest.approx(time_under(split.stacks(), "caller_major"), abs=0.003)
    assert re.search(rf"^\[{major[1]}\] +caller_major *$", index, re.M)


@pytest.mark.parametrize("options", [[], ["-limit", "9"], ["-group-by", "thread,function"]])
def test_gprof2dot_draws_the_call_graph(split, tool, options):
    split.text("gprof-cc", "-report-output", "graph.txt", *options)
    drawn = split.kelvin.run_program(tool("gprof2dot"), "-f", "axe", "graph.txt")
    assert "unrecognized" not in drawn.stderr and "unexpected" not in drawn.stderr
    nodes = dict(re.findall(r'^\t(\d+) \[.*label="(?:split / )?(\w+)\\n', drawn.stdout, re.M))
    edges = {(nodes.get(a), nodes.get(b)) for a, b in re.findall(r"(\d+) -> (\d+)", drawn.stdout)}
    assert {("main", "heavy"), ("main", "caller_major"), ("caller_major", "shared_leaf")} <= edges


def test_folded_lines_are_distinct_and_add_up_to_the_cpu_time(split):
    text = split.kelvin.run("-export", "folded", "-r", split.path).stdout
    assert len(read_folded(text)) == len(text.splitlines())
    assert sum(read_folded(text).values()) == pytest.approx(split.summary()["CPU Time"], abs=2e-6)
    assert {stack[-1] for stack in split.stacks("-filter", "function=light")} == {"light"}
    light = ["-filter", "function=light"]
    by_thread = split.stacks(*light, "-group-by", "thread")
    assert set(by_thread) == {("split", *stack) for stack in split.stacks(*light)}


def test_the_summary_has_its_metrics_and_ends_with_the_platform(split):
    summary = split.summary()
    assert summary["CPU Time"] == pytest.approx(split.truth["total"]["cpu"], rel=0.05)
    assert summary["Elapsed Time"] >= 0.95 * summary["CPU Time"]
    assert (summary["Paused Time"], summary["Total Thread Count"]) == (0, 1)
    assert summary["Sample Count"] > 100 and summary["Lost Samples"] == 0
    assert summary["Complete Stacks (%)"] > 95
    assert summary["Result Size"] == sum(file.stat().st_size for file in split.path.iterdir())
    assert summary["heavy"] == split.times()["heavy"]
    platform = split.text("summary").split("\nCollection and Platform Info\n")[1]
    for fact in ["Command Line", "Computer Name", "Operating System", "User Name", "Start Time"]:
        assert fact in platform
    for fact in ["Stop Time", "Result Size", "Collector Type", "CPU Name", "CPU Count"]:
        assert fact in platform
    assert re.search(r"Top Hotspots\nFunction.*\n-.*\nheavy ", split.run.stderr)


def test_loops_nest_in_stack_reports_and_take_the_time_of_callees(loops):
    def loop(name, function):
        return f"[Loop at line {int(loops.truth['line'][name])} in {function}]"

    nest = [loop(f"nest_{level}", "nest") for level in ("outer", "middle", "inner")]
    both = loops.stacks("-loop-mode", "loop-and-function")
    assert max(both, key=lambda stack: both[stack] * ("nest" in stack))[-4:] == ("nest", *nest)
    assert time_under(both, "calling", loop("call_loop", "calling"), "callee") > 0

    only = loops.times("-loop-mode", "loop-only")
    assert all(name.startswith("[") for name in only)
    assert only[loop("call_loop", "calling")] >= loops.times()["callee"]
    assert sum(only.values()) == pytest.approx(total(loops), abs=ROUNDING)
    assert "Vectorization" in header(loops, "hotspots", "-loop-mode", "loop-only")
    in_nest = loops.times("-loop-mode", "loop-only", "-filter", "function=nest")
    # Its first and last instructions are in the loop that calls it.
    assert next(iter(in_nest)) == nest[2]
    assert all(name in nest or name.endswith(" in main]") for name in in_nest)
    for report in REPORTS:
        assert nest[2] in loops.text(report, "-loop-mode", "loop-only")


def test_marks_divide_every_report(kelvin, build):
    collector = kelvin.start("-collect", "hotspots", "-r", "res", "--", build("split"), "100")
    read_until(collector.stderr, "Collection started")
    result = kelvin.result("res")
    wait_until(result.times)
    for label in "first query", "=second", "first query":
        kelvin.run("-command", "mark", "-label", label, "-r", "res")
        kelvin.run_program("sleep", "0.15")
    kelvin.run("-command", "stop", "-r", "res")
    finish(collector)

    times = result.times("-group-by", "mark")
    assert set(times) == {"first query", "'=second", "[Outside any mark]"}
    first = pytest.approx(times["first query"], abs=ROUNDING)
    assert result.summary()["first query"] == first
    assert result.summary("-filter", "mark=first query")["CPU Time"] == first
    assert sum(result.stacks("-filter", "mark=first query").values()) == first
    assert total(result, "-filter", "mark==second") == pytest.approx(times["'=second"], abs=1e-4)
    for report in REPORTS:
        assert "=second" in result.text(report, "-group-by", "mark")
        assert "=second" not in result.text(report, "-group-by=mark", "-filter=mark=first query")


def test_a_comparison_matches_by_name_and_marks_noise(split, build):
    rebuilt = shutil.copy(build("split", "-O1 -g -no-pie"), split.kelvin.folder / "split-new")
    other = split.kelvin.collect(rebuilt, "0.15")
    rows = split.rows("hotspots", "-r", other.path)
    assert [row["Function"] for row in rows].count("heavy") == 1
    heavy = rows[0]
    before, after = split.times()["heavy"], other.times()["heavy"]
    assert (float(heavy["Result 1:CPU Time"]), float(heavy["Result 2:CPU Time"])) == (before, after)
    assert float(heavy["Difference:CPU Time"]) == pytest.approx(before - after, abs=2e-6)
    assert heavy["Within Noise"] == "no"
    same = split.rows("hotspots", "-r", split.path)
    assert {(r["Difference:CPU Time"], r["Within Noise"]) for r in same} == {("0.000000", "yes")}


@pytest.mark.parametrize(
    "typed, delimiter", [("TAB", "\t"), ("semicolon", ";"), ("colon", ":"), ("|", "|"), (".", ".")]
)
def test_a_delimiter_implies_csv(split, typed, delimiter):
    text = split.text("hotspots", "-csv-delimiter", typed)
    assert read_csv(text, delimiter) == split.rows("hotspots")


def test_the_delimiter_is_a_tab_under_the_name_of_vtune(split):
    alias = split.kelvin.folder / "vtune"
    alias.symlink_to(split.kelvin.binary)
    run = split.kelvin.run_program(alias, "-R", "hotspots", "-format=csv", "-r", split.path)
    assert read_csv(run.stdout, "\t") == split.rows("hotspots")


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("-R hotspot", "did you mean 'hotspots'"),
        ("-R hw-events", "has no events.*-collect-with runsa"),
        ("-R exec-query", "'exec-query' is not available"),
        ("-export prof", "unknown export format.*pprof"),
        ("-R top-down -filter core=0", "'core' is not available.*cpuid"),
        ("-R hotspots -group-by modul", "did you mean 'module'"),
        ("-R hotspots -sort-desc Modul3", "did you mean 'Module'"),
        ("-R hotspots -filter heavy", "KEY=VALUE"),
        ("-R hotspots -filter function=", "no value"),
        ("-R hotspots -time-filter 2", "BEGIN:END"),
        ("-R hotspots -time-filter 2:1", "does not end after"),
        ("-R hotspots -source-object heavy", "function=main"),
        ("-R top-down -r other", "cannot compare.*-report hotspots"),
        ("-R summary -column Module", "fixed columns"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_nearest_thing(split, arguments, expected):
    assert re.search(expected, refusal(split, *arguments.split()), re.S)


@pytest.mark.parametrize(
    "options, expected",
    [
        ("-filter function=Heavy", "function=Heavy: did you mean 'heavy'"),
        ("-filter module=nothing", "the hottest values are 'split'"),
        ("-filter function=heavy -filter module!=split", "all the filters at once"),
        ("-time-filter 900:", r"the collection lasted \d"),
    ],
)
def test_filters_that_match_nothing_say_why(split, options, expected):
    run = split.kelvin.run("-R", "hotspots", "-format=json", "-r", split.path, *options.split())
    assert json.loads(run.stdout) == [] and re.search(expected, run.stderr)


def test_a_filter_on_a_function_that_only_calls_others_says_so(split):
    caller = min({"main", "caller_major", "caller_minor", "_start"} - set(split.times()))
    run = split.kelvin.run("-R", "hotspots", "-r", split.path, "-filter", f"function={caller}")
    assert re.search("only calls others.*top-down", run.stderr)


def test_a_failed_report_is_an_error_and_spares_the_earlier_one(split):
    assert "No space" in refusal(split, "-R", "hotspots", "-report-output=/dev/full", status=2)
    assert "no/file" in refusal(split, "-export", "folded", "-report-output=no/file", status=2)
    earlier = split.kelvin.folder / "earlier.txt"
    earlier.write_text("kept")
    split.kelvin.run("-R", "hotspots", "-r", "missing", "-report-output", earlier, status=2)
    assert earlier.read_text() == "kept"


def test_a_run_too_short_to_sample_says_so_in_every_report(kelvin):
    result = kelvin.collect("/bin/true", options=["-no-summary"])
    assert not result.run.stdout and "too short to sample" in result.run.stderr
    for report in REPORTS:
        assert "sampling-interval=" in kelvin.run("-R", report, "-r", result.path).stderr
    assert "mostly waited" in kelvin.collect("sleep", "0.3").run.stderr


def test_a_run_that_was_never_resumed_says_so(kelvin, build):
    result = kelvin.collect(build("split"), "0.05", options=["-start-paused"])
    assert "was paused" in result.run.stderr and "-command resume" in result.run.stderr
    assert result.rows("hotspots") == [] and result.summary()["Complete Stacks (%)"] == ""


def test_every_report_of_a_partial_result_warns(split):
    cut = split.kelvin.folder / "cut"
    cut.mkdir()
    trace = (split.path / "trace.kelvin").read_bytes()
    (cut / "trace.kelvin").write_bytes(trace[: len(trace) * 3 // 4])
    for action in [["-R", report] for report in REPORTS] + [["-export", "folded"]]:
        assert "is partial" in split.kelvin.run(*action, "-q", "-r", cut).stderr
    assert split.kelvin.result("cut").summary()["Partial Result"]
    assert "Partial Result" not in split.summary()


def test_one_line_ranks_the_modules_that_lack_symbols_and_gives_their_cures(kelvin, build):
    shutil.copy(build("split", "-O2 -s"), kelvin.folder / "bare")
    shutil.copy(build("split", "-O2"), kelvin.folder / "plain")
    shutil.copy(build("split", "-O1 -g"), kelvin.folder / "gone")
    script = "./plain 0.08; ./bare 0.2; ./gone 0.04"
    result = kelvin.collect("sh", "-c", script, options=["-no-auto-finalize"])
    (kelvin.folder / "gone").unlink()
    report = ["-R", "hotspots", "-r", result.path, "-group-by", "source-line"]
    [line] = [line for line in kelvin.run(*report).stderr.splitlines() if "warning" in line]
    assert re.search(r"bare \(.*: stripped\), plain \(.*without -g\), gone \(.*missing\)", line)
    assert f"kelvin -finalize -r {result.path} -search-dir" in line
    assert "warning" not in kelvin.run(*report, "-report-knob", "show-issues=false").stderr
