"""Features that meet: waits, events, pauses, frames, call counts and imports in one result."""

import json

import pytest
from chance import LEDGER_SLACK, rounding_error
from events import COUNT, collect_events
from harness import read_truth
from waits import by_object, collect_waits, estimated_part

COUNTS_CALLS = ["-knob", "enable-call-counts=true"]


@pytest.fixture(scope="module")
def threading(shared_kelvin, build):
    return collect_waits(shared_kelvin, build("paused_end"), options=COUNTS_CALLS)


def test_a_snapshot_keeps_the_time_before_a_pause(each_kelvin, build):
    run = each_kelvin.run("-c", "performance-snapshot", "-r", "r", build("paused_end"), 1, 0.7)
    result, truth = each_kelvin.result("r"), read_truth(run.stdout)["total"]["cpu"]
    summary = result.summary()
    # What the main thread has left on its timers, or unbooked, is booked within the pause.
    timers = len(result.rows("hotspots", "-group-by", "cpuid"))
    error = (rounding_error(timers + 1) + LEDGER_SLACK) * summary["Sampling Interval"]
    assert summary["CPU Time"] == pytest.approx(truth, abs=error)


@pytest.mark.parametrize("caller", ["exec", "fork"])
def test_waits_for_the_collector_are_not_the_programs(each_kelvin, build, caller):
    """A collector that is free to run may answer before the program blocks, so it is held up."""
    result = collect_waits(each_kelvin, build("held_up"), caller, options=COUNTS_CALLS)
    objects = by_object(result, "-filter", f"pid={result.truth['child']['pid']:.0f}")
    held = float(objects["[Connecting to Kelvin]"]["Wait Time"])
    # A suspended collector cannot read the run queue, so that time is shared out among the waits.
    truth = result.truth["child"]["held"]
    assert held >= truth - estimated_part(result, truth)
    assert "Poll" not in objects


def test_threads_add_up_to_their_frames(threading):
    (whole,) = threading.rows("frames")
    beginner, helper = threading.rows("frames", "-group-by", "thread")
    assert (beginner["Frame Count"], helper["Frame Count"]) == ("1", "")
    parts = float(beginner["CPU Time"]) + float(helper["CPU Time"])
    assert parts == pytest.approx(float(whole["CPU Time"]), abs=1e-5)


def test_a_column_is_typed_without_its_space(threading):
    spaced = threading.rows("hotspots", "-column", "Wait Time", "-S", "Call Count")
    assert threading.rows("hotspots", "-column", "wait_time", "-S", "call-count") == spaced


def test_events_beside_call_counts_and_compared(kelvin, build):
    few, many = (
        collect_events(kelvin, "page-faults:sa=1", build("paused_end"), pages, options=COUNTS_CALLS)
        for pages in (100, 300)
    )
    assert "Not Counted Because" not in few.rows("hw-events")[0]
    options = ["-r", many.path, "-event", "page-faults", "-filter", "function=touch"]
    difference = f"Difference:{COUNT}page-faults"
    assert few.rows("hotspots", *options)[0][difference] == "-200"
    assert json.loads(few.text("hotspots", *options, "-format", "json"))[0][difference] == -200
    assert " -200 " in few.text("hotspots", *options)


@pytest.mark.parametrize("option", ["-group-by=sync-object", "-filter=region=solve"])
def test_a_key_of_threading_names_that_analysis(kelvin, option):
    run = kelvin.run("-report", "hotspots", "-r", kelvin.collect("true").path, option)
    assert "-collect threading" in run.stderr


@pytest.mark.parametrize(
    "options, warning",
    [
        ("-c threading -k analyze-openmp=false", "analyze-openmp=false has no effect"),
        ("-k enable-call-counts=false -k call-count-modules=m", "call-count-modules has no effect"),
        ("-c uarch-exploration -k sampler=ptrace", "counts no events"),
    ],
)
def test_what_is_overruled_gets_a_warning(kelvin, options, warning):
    assert warning in kelvin.run(*options.split(), "--", "true").stderr


@pytest.mark.parametrize(
    "analysis, nearest",
    [("io", "threading"), ("hpc-performance", "threading"), ("memory-consumption", "page-faults")],
)
def test_a_lacking_analysis_names_the_nearest(kelvin, analysis, nearest):
    assert nearest in kelvin.run("-collect", analysis, "true", status=1).stderr


def test_the_timeline_report_leads_to_the_viewer(threading):
    run = threading.kelvin.run("-report", "timeline", "-r", threading.path, status=1)
    assert "-gui" in run.stderr and "perfetto" in run.stderr


@pytest.mark.parametrize("action", ["-report frames", "-gui -no-browser", "-- true"])
def test_crossed_frame_thresholds_are_refused(kelvin, action):
    thresholds = ["-slow-frames-threshold=33", "-fast-frames-threshold=16"]
    assert "frames a second" in kelvin.run(*thresholds, *action.split(), status=1).stderr
