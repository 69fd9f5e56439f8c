"""Programs that are linked with Intel's ITT client, as they come from Intel or from Debian."""

import os
import shutil
from pathlib import Path

import pytest
from chance import sample_count, sampled, share_among
from harness import EVERY_SAMPLER, time_under, wait_until

slow = pytest.mark.slow
INNER = 'inner, "é"'


def by_first_column(rows):
    return {next(iter(row.values())): row for row in rows}


def task_counts(result, *options):
    return {row["Task Type"]: int(row["Task Count"]) for row in result.rows("tasks", *options)}


def frame_classes(result, *options):
    [row] = result.rows("frames", *options)
    return [int(row[f"{kind} Frames"]) for kind in ("Slow", "Good", "Fast")]


@pytest.fixture(scope="module")
def pausing(build, itt_client):
    return build("itt", more=itt_client)


@pytest.fixture(scope="module", params=["perf", pytest.param("ptrace", marks=slow)])
def paused_often(request, shared_ordinary_kelvin, pausing):
    options = ["-start-paused", "-knob", f"sampler={request.param}"]
    options += ["-slow-frames-threshold", 25, "-fast-frames-threshold", 100]
    return shared_ordinary_kelvin.collect(pausing, options=options)


def test_task_counts_are_exact_among_100000_pauses(paused_often):
    truth = paused_often.truth["count"]
    assert truth["resume_pause_pairs"] == 100_000
    assert task_counts(paused_often) == {"parse": 50_000, "solve": 50_000, "checkpoint": 20}
    summary = paused_often.summary()
    assert not summary.get("Unbalanced Pauses and Resumes")
    assert not summary.get("Dropped Annotations")
    assert summary["Paused Time"] > paused_often.truth["cpu"]["unmeasured_work"]


def test_paused_work_is_left_out_and_the_rest_has_its_share(paused_often):
    times, truth = paused_often.times(), paused_often.truth["cpu"]
    assert times.get("unmeasured_work", 0) < 0.01 * sum(times.values())
    # The short tasks read their CPU clock in the kernel, which this user may not sample.
    unseen = paused_often.summary("-filter=task=parse", "-filter=task=solve")["Not Sampled Time"]
    for name in "checkpoint", "render_frame":
        expected = sampled(paused_often, truth[name], unseen=unseen)
        assert time_under(paused_often.stacks(), name) == expected, name
    # On a busy machine ptrace finds a thread where it was preempted, which is mostly at one of
    # the system calls that lie microseconds apart here.
    if paused_often.summary()["Collector Type"] != "ptrace":
        whole = paused_often.truth["total"]["cpu"]
        for name in "parse", "solve":
            expected = share_among(truth[name] / whole, sample_count(paused_often, whole))
            assert times[name] / whole == expected, name


def test_each_sample_belongs_to_the_task_and_frame_of_its_moment(paused_often):
    times = paused_often.times()
    for task in "parse", "solve", "checkpoint":
        in_task = paused_often.times("-filter", f"task={task}")
        assert in_task[task] == pytest.approx(times[task], rel=0.02)
    in_frames = paused_often.times("-filter", "frame-domain=render")
    assert in_frames["render_frame"] == times["render_frame"] and "solve" not in in_frames
    frames = paused_often.rows("hotspots", "-group-by", "frame", "-filter", "function=render_frame")
    assert {int(row["Frame"]) for row in frames} >= {4, 10, 16, 22, 28}


@pytest.mark.parametrize("report", ["hotspots", "top-down", "callstacks", "gprof-cc", "summary"])
def test_every_report_filters_by_task(paused_often, report):
    text = paused_often.text(report, "-filter", "task=checkpoint")
    assert "checkpoint" in text and "solve" not in text and "render_frame" not in text


@pytest.mark.parametrize("key", ["task", "frame", "frame-domain"])
@pytest.mark.parametrize("report", ["hotspots", "top-down", "callstacks"])
def test_every_report_groups_by_task_and_frame(paused_often, report, key):
    header = {"task": "Task Type", "frame": "Frame", "frame-domain": "Frame Domain"}[key]
    values = {row[header] for row in paused_often.rows(report, "-group-by", key)}
    assert {"task": "solve", "frame": "4", "frame-domain": "render"}[key] in values


def test_task_lengths_are_in_order(paused_often):
    tasks = by_first_column(paused_often.rows("tasks"))
    row = {name: float(cell) for name, cell in tasks["checkpoint"].items() if "Time" in name}
    assert row["Task Time"] >= paused_often.truth["cpu"]["checkpoint"]
    assert row["Mean Time"] == pytest.approx(row["Task Time"] / 20, abs=1e-6)
    assert 0.003 < row["P50 Time"] <= row["P99 Time"] == row["Max Time"]
    assert tasks["solve"]["Task Domain"] == "tasks"


def test_frames_are_slow_good_or_fast_by_the_thresholds(paused_often):
    truth = paused_often.truth["count"]
    # The program may be preempted between its clock and Kelvin's.
    expected = [truth[f"render.{length}ms"] for length in (50, 15, 2)]
    assert frame_classes(paused_often) == pytest.approx(expected, abs=1)
    assert sum(frame_classes(paused_often)) == 30
    assert frame_classes(paused_often, "-slow-frames-threshold", 1000) == [30, 0, 0]
    assert frame_classes(paused_often, "-fast-frames-threshold", 0.01) == [0, 0, 30]


@pytest.fixture(scope="module")
def whole_api(build, itt_client):
    return build("itt_api", "-O2 -g -rdynamic", more=itt_client)


@pytest.fixture(scope="module", params=EVERY_SAMPLER)
def api(request, shared_kelvin, whole_api):
    return shared_kelvin.collect(whole_api, options=["-knob", f"sampler={request.param}"])


def test_each_kind_of_task_is_counted(api):
    once = ["outer", "exported_function", "first", "second", "region", "instant", "timed"]
    assert task_counts(api) == {**dict.fromkeys(once, 1), INNER: 3, "event": 5}
    assert api.run.stdout.count("truth total cpu") == 1


def test_time_goes_to_the_innermost_task(api):
    tasks = by_first_column(api.rows("tasks"))
    for name, seconds in ("outer", 0.05), (INNER, 0.15):
        in_task = time_under(api.stacks("-filter", f"task={name}"), "work")
        assert in_task == sampled(api, seconds), name
        assert float(tasks[name]["CPU Time"]) >= in_task - 1e-5
    assert float(tasks["outer"]["Task Time"]) >= float(tasks[INNER]["Task Time"]) + 0.05
    assert float(tasks["second"]["Task Time"]) >= 0.05 > float(tasks["second"]["CPU Time"])
    assert tasks["timed"]["Task Time"] == "0.020000"


def test_frames_may_end_on_another_thread_or_be_submitted_afterwards(api):
    frames = by_first_column(api.rows("frames"))
    assert {name: row["Frame Count"] for name, row in frames.items()} == dict.fromkeys(
        ["handed over", "submitted", "legacy"], "1"
    )
    assert float(frames["submitted"]["Frame Time"]) >= 0.03
    assert api.times("-filter", "frame-domain=handed over")["work"] > 0


def test_counters_markers_thread_names_and_unbalanced_calls_show(api):
    summary = api.summary()
    assert (summary["items"], summary["degrees"], summary["milestone"]) == (42, -2.5, 1)
    assert summary["Unbalanced Pauses and Resumes"] == summary["Ends Without a Begin"] == 1
    assert "a worker with a long name" in api.times("-group-by", "thread")


def test_jit_code_has_the_name_that_it_had_at_the_time(api):
    assert api.truth["count"]["jit_active"] == 1
    for name, seconds in api.truth["cpu"].items():
        assert time_under(api.stacks(), "main", name) == sampled(api, seconds), name


def test_tasks_work_with_threading_and_call_counts(kelvin, whole_api):
    kelvin.run("-collect", "threading", "-k", "enable-call-counts=true", "-r", "r", "--", whole_api)
    result = kelvin.result("r")
    assert task_counts(result)[INNER] == 3
    assert by_first_column(result.rows("hotspots"))["work"]["Call Count"] == "6"


def test_without_user_tasks_pauses_still_work(kelvin, pausing):
    options = ["-start-paused", "-knob", "enable-user-tasks=false"]
    result = kelvin.collect(pausing, 0.2, options=options)
    assert "solve" in result.times() and "unmeasured_work" not in result.times()
    run = kelvin.run("-report", "tasks", "-r", result.path, "-format", "csv")
    assert len(run.stdout.splitlines()) == 1 and "has no tasks" in run.stderr


def test_calls_are_counted_only_between_resume_and_pause(kelvin, pausing):
    result = kelvin.collect(pausing, 0.1, options=["-start-paused", "-k", "enable-call-counts=1"])
    rows = by_first_column(result.rows("hotspots"))
    assert rows["parse"]["Call Count"] == rows["solve"]["Call Count"] == "5000"
    assert "unmeasured_work" not in rows


def assert_told(result, run, *words):
    for text in run.stderr, result.summary()["Runtime Limits"]:
        assert "lacks ITT tasks and pauses" in text and all(word in text for word in words)


@slow
def test_a_static_program_is_sampled_and_told_what_it_lacks(kelvin, build, itt_client):
    result = kelvin.collect(build("itt", "-O2 -static -Wl,--no-warnings", more=itt_client), 0.1)
    assert_told(result, result.run, "linked statically", "without -static")
    assert result.truth["count"]["render"] == 30 and result.times()["solve"] > 0


def test_a_setuid_program_runs_and_is_told_what_it_lacks(ordinary_kelvin, pausing):
    kelvin = ordinary_kelvin
    if not kelvin.user.is_other or os.statvfs(kelvin.folder).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a setuid program, and only where the mount allows it")
    program = Path(shutil.copy(pausing, kelvin.folder))
    os.chown(program, kelvin.user.uid - 1, -1)
    program.chmod(0o4755)
    result = kelvin.collect(program, 0.01)
    assert_told(result, result.run, "gains privileges", "setuid")
    assert result.truth["count"]["render"] == 30


def test_an_attach_is_sampled_and_told_what_it_lacks(kelvin, pausing):
    target = kelvin.start_program(pausing, 1000)
    wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(pausing))
    run = kelvin.run("-c", "hotspots", "-r", "r", "-target-pid", target.pid, "-duration", 0.3)
    assert_told(kelvin.result("r"), run, "already running", "kelvin -- PROGRAM")
    assert kelvin.result("r").times()["unmeasured_work"] > 0


def collect_unharmed(kelvin, program, header):
    """`program` builds it, if the library that has this header is installed."""
    if not any(Path("/usr").glob(header)):
        pytest.skip(f"/usr/{header} is not installed")
    alone = kelvin.run_program(program(), env={"OMP_NUM_THREADS": 1})
    result = kelvin.collect(program(), options=["-no-summary"], env={"OMP_NUM_THREADS": 1})
    assert result.run.stdout == alone.stdout
    assert result.summary()["Application Status"] == "exit code 0"
    return result


@slow
def test_onednn_shows_its_primitives_and_generated_kernels(kelvin, build):
    def program():
        return build("itt_onednn.cpp", "-O2", "g++", more=("-ldnnl",))

    result = collect_unharmed(kelvin, program, "include/oneapi/dnnl")
    assert task_counts(result) == {"matmul": 200}
    hottest = result.rows("hotspots", "-filter", "task=matmul")[0]
    assert hottest["Module"] == "[Dynamic code]" and not hottest["Function"].startswith("[")


@slow
def test_onetbb_shows_its_algorithms(kelvin, build):
    def program():
        return build("itt_tbb.cpp", "-O2 -DTBB_USE_PROFILING_TOOLS=1", "g++", more=("-ltbb",))

    result = collect_unharmed(kelvin, program, "include/oneapi/tbb")
    assert task_counts(result)["tbb_parallel_for"] >= 20
    times = result.times("-group-by", "task")
    assert times["tbb_parallel_for"] > 0.8 * sum(times.values())


@slow
def test_libomp_shows_its_regions_as_frames_and_names_its_threads(kelvin, build):
    def program():
        return build("itt_openmp", "-O2 -g -fopenmp", "clang")

    result = collect_unharmed(kelvin, program, "lib/llvm-*/lib/libomp.so")
    [region] = [row for row in result.rows("frames") if "$omp$parallel" in row["Frame Domain"]]
    assert region["Frame Count"] == "25" and "itt_openmp.c:8" in region["Frame Domain"]
    assert any(name.startswith("OMP Worker") for name in result.times("-group-by", "thread"))
