"""No option is dropped in silence: it changes the result, or a warning or a refusal names it."""

import re
import shlex
import shutil

import pytest
from events import event_table
from stage import build_app, collect_everything
from viewing import Viewer

ANALYSES = ["hotspots", "threading", "uarch-exploration", "performance-snapshot", "runsa", "runss"]
REPORTS = "summary hotspots top-down callstacks gprof-cc tasks frames regions hw-events".split()
OUTPUTS = [
    *(f"-report {report} -format {form}" for report in REPORTS for form in ("text", "csv")),
    "-report summary -format html",
    "-report hotspots -format json",
    "-report hotspots -r other",
    "-report hotspots -source-object function=load",
    "-report hotspots -source-object function=load -group-by address",
    *(f"-export {form}" for form in ("folded", "pprof", "perfetto", "callgrind")),
]
# For each option, values of which at least one must change any output.
PROBES = {
    "call-stack-mode": ["user-only"],
    "column": ["module", "count"],
    "csv-delimiter": ["semicolon"],
    "event": ["page-faults"],
    "fast-frames-threshold": ["10000", "0.01"],
    "filter": ["task=load", "task=solve"],
    "group-by": ["thread"],
    "inline-mode": ["off"],
    "limit": ["1"],
    "loop-mode": ["loop-only"],
    "report-width": ["30"],
    "show-as": ["percent"],
    "slow-frames-threshold": ["10000", "0.01"],
    "source-object": ["function=take_turn"],
    "time-filter": ["1000:"],
}
SORTS = "sort-asc", "sort-desc"
# Sorting up and down by one of these must give different outputs.
SORT_KEYS = "Name", "Function", "Source", "Task Type", "Domain", "OpenMP", "Code Location"
# These choose files or messages, and have tests of their own.
ELSEWHERE = "result-dir user-data-dir search-dir source-search-dir report-output".split()
ELSEWHERE += "format quiet verbose report-knob".split()


@pytest.fixture(scope="module")
def app(build):
    return build_app(build)


@pytest.fixture(scope="module")
def everything(shared_kelvin, app):
    result = collect_everything(shared_kelvin, app)
    shutil.copytree(result.path, shared_kelvin.folder / "other")
    return result


def options_in(text):
    return set(re.findall(r"^  (?:-\w, )?-(?:\[no-\]|knob )?([\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("action", ["report", "export"])
def test_each_option_of_an_output_has_a_probe(kelvin, action):
    assert options_in(kelvin.run("-help", action).stdout) <= {*PROBES, *ELSEWHERE, *SORTS}


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUTS)
def test_each_option_changes_each_output_or_says_why_not(everything, output):
    def run(*more, status=None):
        return everything.kelvin.run("-r", everything.path, *output.split(), *more, status=status)

    def has_effect(option, value, unlike):
        probed = run(f"-{option}", value)
        if probed.returncode:
            assert "kelvin: hint: " in probed.stderr
            return "unknown column" not in probed.stderr
        return probed.stdout != unlike or f"warning: -{option}" in probed.stderr

    plain = run(status=0).stdout
    assert run().stdout == plain
    silent = [
        option
        for option, values in PROBES.items()
        if not any(has_effect(option, value, plain) for value in values)
    ]
    # The instructions of a function that was not itself inlined are the same either way.
    assert silent == (["inline-mode"] if "-group-by address" in output else [])
    assert any(has_effect("sort-asc", key, run("-sort-desc", key).stdout) for key in SORT_KEYS)


@pytest.mark.slow
@pytest.mark.parametrize("analysis", ANALYSES)
def test_the_knobs_tune_each_analysis(kelvin, app, analysis):
    knobs = "sampling-interval=2 enable-call-counts=on analyze-openmp=on enable-user-tasks=off"
    knobs += " event-config=minor-faults:sa=7 sampler=perf"
    options = [f"-knob={knob}" for knob in knobs.split()]
    assert "no effect" not in kelvin.run("-c", analysis, "-r", "r", *options, app).stderr
    result = kelvin.result("r")
    assert result.summary()["Sampling Interval"] == pytest.approx(0.002, rel=0.081)
    assert result.rows("hotspots", "-filter", "function=solve")[0]["Call Count"] == "14"
    assert result.rows("regions") and not result.rows("tasks")
    assert "Hardware Event Count:minor-faults" in result.rows("hw-events")[0]


@pytest.mark.parametrize(
    "line, overruled",
    [
        ("-allow-multiple-runs", "-allow-multiple-runs"),
        ("-c threading -allow-multiple-runs", "-allow-multiple-runs"),
        ("-k sampling-interval=2 -target-duration-type long", "-target-duration-type=long"),
        ("-start-paused -resume-after 0", "-start-paused"),
        ("-no-start-paused -resume-after 0.001", "-no-start-paused"),
        ("-user-data-dir data -r=~/result", "-user-data-dir"),
        ("-target-tmp-dir .", "-target-tmp-dir"),
        ("-k sampler=ptrace -k stack-size=4096", "-knob stack-size"),
        ("-k stack-size=1000000", "-knob stack-size"),
        ("-k enable-stack-collection=false", "-knob enable-stack-collection=false"),
        ("-k collection-detail=hotspots-sampling", "-knob collection-detail=hotspots-sampling"),
        (
            "-k collection-detail=stack-and-callcount -k enable-call-counts=no",
            "-knob collection-detail=stack-and-callcount",
        ),
        ("-k enable-user-tasks=off -slow-frames-threshold 9", "-slow-frames-threshold"),
        ("-k sampling-mode=hw -k event-config=page-faults", "-knob sampling-mode=hw"),
        ("-c uarch-exploration -k sampling-mode=sw", "-knob sampling-mode=sw"),
        ("-k enable-characterization-insights=on", "-knob enable-characterization-insights=on"),
        ("-no-auto-finalize -finalization-mode fast", "-finalization-mode=fast"),
        ("-auto-finalize -finalization-mode none", "-auto-finalize"),
        ("-summary -finalization-mode deferred", "-summary"),
        ("-search-dir . -no-auto-finalize", "-search-dir"),
    ],
)
def test_a_collection_names_what_is_overruled(kelvin, line, overruled):
    warnings = kelvin.run("-q", *line.split(), "--", "true").stderr
    assert re.findall("warning: (.*) has no effect", warnings) == [overruled]


@pytest.mark.parametrize(
    "line, overruled",
    [
        ("-finalize -finalization-mode none", ["-finalization-mode=none"]),
        ("-R hotspots -source-search-dir .", ["-source-search-dir"]),
        ("-R hotspots -csv-delimiter tab -report-width 80", ["-report-width"]),
        ("-R hotspots -format csv -report-width 0 -csv-delimiter tab", []),
        ("-R tasks -filter function=solve -inline-mode off", []),
    ],
)
def test_other_actions_name_what_is_overruled(everything, line, overruled):
    warnings = everything.kelvin.run(*line.split(), "-r", "other").stderr
    assert re.findall("warning: (.*) has no effect", warnings) == overruled


def run_agent(kelvin, line, status=0):
    agent = kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
    words = "collect", "-r", "r", *line.split(), "--", "true"
    return kelvin.run_program(agent, *words, status=status)


@pytest.mark.parametrize("line", ["-allow-multiple-runs", "-stack-size 512 -sampler ptrace"])
def test_the_agent_names_what_is_overruled(kelvin, line):
    assert f"{line.split()[0]} has no effect" in run_agent(kelvin, line).stderr


@pytest.mark.parametrize("later", ["-threading", "-event-config minor-faults"])
def test_a_later_option_of_the_agent_keeps_the_events_of_an_earlier(kelvin, later):
    run_agent(kelvin, f"-uarch-exploration {later}")
    assert set(event_table(kelvin.result("r"))) - {"minor-faults"}


@pytest.mark.parametrize(
    "line, analysis",
    [
        ("-sampling-interval=2 -duration 9", "hotspots"),
        ("--threading -event-config minor-faults", "threading"),
        ("-event-config minor-faults", "runsa"),
    ],
)
def test_the_options_of_the_agent_choose_the_type(kelvin, line, analysis):
    run_agent(kelvin, line)
    assert Viewer(kelvin, kelvin.result("r")).ask("results")["results"][0]["analysis"] == analysis


@pytest.mark.parametrize(
    "line, words",
    [
        ("-start-paused", "see 'kelvin-agent -help'"),
        ("-knob sampler=perf", "unknown option -knob"),
        ("-sampler fast", "unknown -sampler value"),
        ("-target-pid 1", "name one target"),
    ],
)
def test_the_agent_refuses_what_it_does_not_take(kelvin, line, words):
    assert words in run_agent(kelvin, line, status=1).stderr


@pytest.mark.parametrize("option", ["-threading", "-sampler=perf"])
def test_the_spellings_of_the_agent_are_not_those_of_kelvin(kelvin, option):
    assert "unknown option" in kelvin.run(option, "--", "true", status=1).stderr


@pytest.mark.parametrize(
    "line, present, absent",
    [
        ("-help collect threading", ["threads wait", "sync-object", "stack-size"], "-openmp"),
        ("-collect locksandwaits -help", ["threads wait", "r000lw"], "-openmp"),
        ("-help hotspots", ["analyze-openmp", "sampling-mode"], "threading  "),
        ("-help collect-with runsa", ["event-config", "hw-events"], "sampling-mode"),
        ("-help=collect uarch-exploration", ["top-down shares"], "sampling-mode"),
        ("-help report frames", ["Slow Frames", "-slow-frames-threshold"], "-source-object"),
        ("-R summary -h", ["Metric Name", "show-issues"], "-sort-asc"),
        ("-help hw-events", ["-column '?'"], "-event NAME"),
        ("-help export pprof", ["-export pprof", "-filter"], "folded"),
        ("-help command detach", ["leave the program running"], "cancel"),
    ],
)
def test_help_describes_the_type_that_is_named(kelvin, line, present, absent):
    text = kelvin.run(*shlex.split(line)).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert all(part in text for part in present) and absent not in text


@pytest.mark.parametrize("analysis", ANALYSES)
def test_the_reports_that_help_suggests_run(everything, analysis):
    text = everything.kelvin.run("-help", "collect", analysis).stdout
    suggested = re.findall("^  kelvin (.*)", text, re.MULTILINE)
    assert suggested
    for line in suggested:
        assert everything.kelvin.run(*line.split(), "-r", everything.path).stdout


def test_a_limit_keeps_the_callers_of_the_call_graphs_entries(everything):
    def callers(*options):
        rows = everything.rows("gprof-cc", "-sort-desc", "CPU Time:Self", *options)
        return [row for row in rows if (row["Index"], row["Relation"]) == ("1", "caller")]

    assert callers("-limit", 1) == callers() != []
    text = everything.text("gprof-cc", "-sort-desc", "CPU Time:Self", "-limit", 1)
    assert "<spontaneous>" not in text and callers()[0]["Name"] in text
    assert len(re.findall(r"^\[\d+\]", text, re.MULTILINE)) == 2  # the entry, and in the index
