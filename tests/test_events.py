"""Sampling events, with the software ones that every machine has."""

import os
import shutil
import subprocess

import pytest
from chance import sample_count, sampled, share_among
from events import COUNT, collect_events, counts_of, event_table
from harness import WORKLOADS, finish, read_folded, read_until, time_under

# Counts that do not depend on time are as good with a short run.
SCALE = 0.3
EVENTS = "page-faults,minor-faults:sa=101,Task-Clock:sa=2000000"


def has_counters(kelvin):
    config = ["-collect-with", "runsa", "-knob", "event-config=cycles", "-r", "probe"]
    return kelvin.run(*config, "true", status=None).returncode == 0


@pytest.fixture(scope="module")
def faults(shared_each_kelvin, build):
    return collect_events(shared_each_kelvin, EVENTS, build("faults"), SCALE)


def test_page_faults_by_function(faults):
    counts, truth = counts_of(faults, "page-faults"), faults.truth
    # Each call is counted in whole samples, so it can be off by up to one.
    calls, period = 20 * SCALE, int(event_table(faults)["page-faults"]["Events Per Sample"])
    for function in "touch_many", "touch_few":
        assert counts[function] == pytest.approx(truth["faults"][function], abs=calls * period)
    assert counts["no_faults"] == 0
    assert next(iter(counts)) == "touch_many"
    assert max(counts_of(faults, "Task-Clock").items(), key=lambda row: row[1])[0] == "no_faults"


def test_page_faults_are_within_2_percent_at_a_fine_period(each_kelvin, build):
    # One sample of 7 is under 2 % of the 500 faults of the smaller call.
    result = collect_events(each_kelvin, "page-faults:sa=7", build("faults"), SCALE)
    counts, truth = counts_of(result, "page-faults"), result.truth["faults"]
    for function in "touch_many", "touch_few":
        assert counts[function] == pytest.approx(truth[function], rel=0.02)


def test_cpu_time_is_measured_beside_the_events(faults):
    assert faults.summary()["CPU Time"] == pytest.approx(faults.truth["total"]["cpu"], rel=0.03)
    assert next(iter(faults.times())) == "no_faults"


def test_the_table_of_events(faults):
    table, total = event_table(faults), sum(faults.truth["faults"].values())
    assert list(table) == ["page-faults", "minor-faults", "Task-Clock"]
    minor = table["minor-faults"]
    assert total < minor["count"] < total + 1000
    assert minor["Events Per Sample"] == "101"
    # Each CPU may be left with less than a period.
    assert minor["count"] - 101 * 64 < 101 * int(minor["Hardware Event Sample Count"])
    assert float(minor["Coverage (%)"]) == 100
    assert minor["Counted In"] == ("all code" if faults.kelvin.user.is_root else "user code")
    filtered = event_table(faults, "-filter", "function=touch_few")["minor-faults"]
    assert filtered["count"] == 101 * int(filtered["Hardware Event Sample Count"]) > 0


def test_events_have_stacks_loops_and_lines(faults):
    many = counts_of(faults, "page-faults")["touch_many"]
    tree = {row["Function Stack"].strip(): row for row in faults.rows("top-down")}
    assert int(tree["touch_many"][COUNT + "page-faults:Self"]) == many
    assert float(tree["main"][COUNT + "page-faults:Total"]) > 95
    folded = read_folded(faults.kelvin.run("-export", "folded", "-r", faults.path).stdout)
    assert round(time_under(folded, "main", "touch_many") * 1e6) == many
    loops = counts_of(faults, "page-faults", "-loop-mode", "loop-only")
    assert next(iter(loops)).endswith(" in touch_many]") and max(loops.values()) == many
    # This user may be unable to read the checkout.
    copy = shutil.copy(WORKLOADS / "faults.c", faults.kelvin.site.new_folder())
    search = ["-source-search-dir", os.path.dirname(copy)]
    source = faults.rows("hotspots", "-source-object", "function=touch_many", *search)
    (line,) = [row for row in source if int(row[COUNT + "page-faults"] or 0)]
    assert "memory[i * page] = 1" in line["Source"]


def test_choosing_what_a_report_adds_up(faults):
    expected = counts_of(faults, "minor-faults")["touch_many"]
    for choice in ["-event", "MINOR_FAULTS"], ["-column", COUNT + "minor-faults"]:
        first = faults.rows("hotspots", *choice)[0]
        assert (first["Function"], int(first[COUNT + "minor-faults"])) == ("touch_many", expected)
    for choice in ["-event", "cpu-time"], ["-column", "CPU Time:Self"]:
        assert "CPU Time:Self" in faults.rows("top-down", *choice)[0]
    both = ["-r", faults.path, "-event", "page-faults"]
    assert float(faults.rows("hotspots", *both)[0][f"Difference:{COUNT}page-faults"]) == 0
    assert "touch_many" in faults.text("gprof-cc", "-event", "page-faults")
    refusal = faults.kelvin.run("-R", "hotspots", "-r", faults.path, "-event", "cycles", status=1)
    assert "cpu-time, page-faults, minor-faults" in refusal.stderr


def test_events_are_the_same_after_finalizing_again(faults):
    before = faults.rows("hw-events")
    faults.kelvin.run("-finalize", "-r", faults.path)
    assert faults.rows("hw-events") == before


def test_events_belong_to_tasks_and_respect_pauses(kelvin, build, itt_client):
    result = collect_events(kelvin, "cpu-clock:sa=1000000", build("itt", more=itt_client))
    truth = result.truth["cpu"]

    def seconds_by(key, *options):
        counts = counts_of(result, "cpu-clock", "-group-by", key, *options)
        return {name: count / 1e9 for name, count in counts.items() if count}

    functions, tasks = seconds_by("function"), seconds_by("task")
    assert "unmeasured_work" not in functions
    for task in "parse", "solve", "checkpoint":
        assert seconds_by("task", "-filter", f"function={task}") == {task: functions[task]}
    assert tasks["checkpoint"] == sampled(result, truth["checkpoint"])
    turns, true_turns = (each["parse"] + each["solve"] for each in (functions, truth))
    expected = share_among(truth["parse"] / true_turns, sample_count(result, turns))
    assert functions["parse"] / turns == expected

    # Outside pauses, the event and the timer are two samplers of the same time.
    total, summary = event_table(result)["cpu-clock"]["count"] / 1e9, result.summary()
    assert total == pytest.approx(sum(tasks.values()), abs=1e-9)
    whole = result.truth["total"]["cpu"]
    active = share_among(summary["CPU Time"] / whole, sample_count(result, whole) / 2)
    assert total / whole == active


def test_attaching_and_pausing(each_kelvin, build):
    script = "echo ready; for turn in 1 2; do read go; $0 0.05; echo done; done; read go"
    target = each_kelvin.start_program("sh", "-c", script, build("faults"), stdin=subprocess.PIPE)
    read_until(target.stdout, "ready")
    action = ["-collect-with=runsa", "-k", "event-config=faults", "-target-pid", target.pid]
    collector = each_kelvin.start(*action, "-start-paused")
    read_until(collector.stderr, "Collection started")
    for verb in "resume", "stop":
        target.stdin.write("\n")
        target.stdin.flush()
        read_until(target.stdout, "done")
        each_kelvin.run("-command", verb, "-r", "r000runsa")
    finish(collector)
    result = each_kelvin.result("r000runsa")
    assert counts_of(result, "faults")["touch_many"] == pytest.approx(1500, rel=0.05)
    assert 2000 < event_table(result)["faults"]["count"] < 3000


def test_what_no_sample_explains_is_shown(kelvin):
    script = "for i in 1 2 3 4 5 6 7 8 9 10; do /bin/true; /bin/true; /bin/true; done"
    result = collect_events(kelvin, "page-faults:sa=211:u", "sh", "-c", script)
    counts = counts_of(result, "page-faults:u")
    assert counts["[Short threads, not sampled]"] > 0.5 * sum(counts.values())
    assert sum(counts.values()) == event_table(result)["page-faults:u"]["count"]


def test_an_event_that_cannot_be_counted_fails_before_the_program_starts(ordinary_kelvin):
    kelvin = ordinary_kelvin
    cases = {"page-faultz": "page-faults"}
    if not has_counters(kelvin):
        cases["CPU_CLK_UNHALTED.THREAD"] = "counters"
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 1:
        cases["context-switches"] = "perf_event_paranoid"
    for event, cause in cases.items():
        config = ["-collect-with", "runsa", "-knob", f"event-config={event}", "-r", "result"]
        run = kelvin.run(*config, "touch", "started", status=None)
        assert run.returncode and cause in run.stderr, run.stderr
        assert not {"started", "result"} & {path.name for path in kelvin.folder.iterdir()}


@pytest.mark.parametrize(
    "action, name",
    [
        ("-collect advanced-hotspots", "r000ah"),
        ("-collect hotspots -knob sampling-mode=hw", "r000hs"),
        ("-collect general-exploration", "r000ge"),
        ("-collect performance-snapshot", "r000ps"),
    ],
)
def test_analyses_work_with_counters_and_without(each_kelvin, build, action, name):
    run = each_kelvin.run(*action.split(), "--", build("faults"), 0.05)
    result = each_kelvin.result(name)
    assert result.summary()["CPU Time"] > 0.05
    lines = [line for line in run.stderr.splitlines() if "kelvin:" in line and "counters" in line]
    assert len(lines) == (0 if has_counters(each_kelvin) else 1), run.stderr
    if "hotspots" not in action:
        assert any(2000 < (event["count"] or 0) for event in event_table(result).values())


def test_runss_is_the_timer_alone(kelvin):
    kelvin.run("-collect-with", "RUNSS", "--", shutil.which("true"))
    refusal = kelvin.run("-report", "hw-events", "-r", "r000runss", status=1).stderr
    assert "has no events" in refusal and "runsa" in refusal
    assert "runsa" in kelvin.run("-collect-with", "runsx", "true", status=1).stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n\n"])
def test_events_may_be_listed_one_a_line(kelvin, line_end):
    config = line_end.join(["page-faults:sa=10", "minor-faults", "major-faults", ""])
    result = collect_events(kelvin, config, "true")
    assert list(event_table(result)) == ["page-faults", "minor-faults", "major-faults"]
