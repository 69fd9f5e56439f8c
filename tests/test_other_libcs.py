"""Kelvin's libraries work with musl and with old glibc, and stop no program from starting."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from counts import COUNT, collect_counts, counts_of
from harness import OPTIMIZED, ROOT, read_until
from other_libcs import LIBCS, build_for
from waits import blame, by_object, collect_waits, seconds_under, true_wait

BUILD = Path(os.environ.get("KELVIN", ROOT / "build" / "kelvin")).parent
QUIET = ["-no-summary", "-q"]


@pytest.fixture(params=LIBCS)
def built(request, site, build):
    return lambda *arguments: build_for(request.param, site, build, "any_libc", *arguments)


@pytest.fixture(params=LIBCS)
def workload(request, site, build):
    def build_workload(name, flags=OPTIMIZED, more=()):
        return build_for(request.param, site, build, name, flags, (*more, "-ldl"))

    return build_workload


def test_no_library_needs_anything(site):
    libraries = list((site.binary.parent.parent / "lib" / "kelvin").glob("*.so"))
    assert len(libraries) >= 3
    for library in [*libraries, *BUILD.glob("src/agent/aarch64/*.so")]:
        lines = subprocess.check_output(["readelf", "-Wd", "--dyn-syms", library], text=True)
        for tag in "NEEDED", "VERNEED", "RELR", "TEXTREL":
            assert f"({tag})" not in lines, library
        rows = [line.split() for line in lines.splitlines()]
        assert not any(row[-1:] == ["VERSION"] for row in rows), library
        undefined = [row for row in rows if len(row) > 7 and row[6] == "UND"]
        assert undefined and [row[7] for row in undefined if row[4] != "WEAK"] == [], library


def test_waits_have_their_names(each_kelvin, built):
    result = collect_waits(each_kelvin, "sh", "-c", built(), options=QUIET)
    assert (result.run.stdout, result.run.stderr) == ("done\n", "")
    assert by_object(result)["held_lock"]["Sync Object Type"] == "Mutex"
    assert seconds_under(result, "Wait Time")["waiter"] > 0
    assert float(by_object(result)["Sleep"]["Wait Time"]) > 0.05


def test_calls_are_counted(each_kelvin, built):
    result = collect_counts(each_kelvin, built(), options=QUIET)
    assert result.run.stdout == "done\n"
    assert counts_of(result)["tick"] == 1000


def test_a_program_without_threads_has_both(kelvin, built):
    without_libpthread = built(OPTIMIZED + " -DALONE", ("-lc",))
    result = collect_waits(kelvin, without_libpthread, options=QUIET + COUNT)
    assert (result.run.stdout, result.run.stderr) == ("done\n", "")
    assert counts_of(result)["tick"] == 1000
    assert float(by_object(result)["Sleep"]["Wait Time"]) > 0.05


def test_tasks_are_announced(kelvin, built):
    result = kelvin.collect(built(f"{OPTIMIZED} -DANNOUNCE -I{ROOT}/include", ("-ldl",)))
    assert "round" in result.text("summary")


def test_a_program_without_a_libc_runs(kelvin, build):
    program = build("no_libc", "-O2 -nostdlib -fPIE -pie")
    result = collect_waits(kelvin, program, options=QUIET + COUNT)
    assert result.run.stderr == ""


def test_the_signal_sampler_samples_a_thread(kelvin, built):
    program = built(OPTIMIZED + " -DBUSY")
    result = kelvin.collect(program, options=[*QUIET, "-knob", "sampler=signal"])
    assert result.run.stdout == "done\n" and "waiter" in result.times()


@pytest.mark.slow
def test_locks_have_their_waits_stacks_and_holders(each_kelvin, workload):
    result = collect_waits(each_kelvin, workload("locks"), 0.2)
    objects, under, blamed = by_object(result), seconds_under(result, "Wait Time"), blame(result)
    for name, waiter in ("hot_lock", "hot_waiter"), ("ready_cond", "cond_waiter"):
        assert float(objects[name]["Wait Time"]) == true_wait(result, name) == under[waiter]
        assert int(objects[name]["Wait Count"]) == result.truth["blocks"][name] > 0
    assert objects["ready_cond"]["Sync Object Type"] == "Condition Variable"
    assert blamed["hot_lock", "holder_slow"] == true_wait(result, "hot_lock")
    assert ("spin_lock", "spin_holder") in blamed
    assert not under.get("[Truncated stack]")


@pytest.mark.slow
def test_every_kind_of_wait_has_its_stack(ordinary_kelvin, workload):
    result = collect_waits(ordinary_kelvin, workload("wait_kinds"), 0.5)
    under = seconds_under(result, "Wait Time", "-filter", "sync-object!=[No known object]")
    for function in result.truth["wait"]:
        assert under[function] == true_wait(result, function), function
    assert {function for _, function in blame(result)} == {
        "end_rwlock", "end_heap", "hold_and_leave"
    }  # fmt: skip


def test_a_deadlock_has_whole_stacks(kelvin, workload):
    target = kelvin.start_program(workload("deadlock"))
    read_until(target.stdout, "ready")
    kelvin.run("-collect", "threading", "-r", "r", "-target-pid", target.pid, "-duration", 0.2)
    for lock, waiter in ("left_fork", "right_first"), ("right_fork", "left_first"):
        under = seconds_under(kelvin.result("r"), "Wait Time", "-filter", f"sync-object={lock}")
        assert under[waiter] == under["Total"] > 0 and not under.get("[Truncated stack]")
        # musl's jumps to the other.
        assert under.get("pthread_mutex_lock") or under["pthread_mutex_timedlock"]


def test_a_library_that_dlopen_loads_is_counted_from_its_constructor(kelvin, workload):
    shutil.copy(workload("counted_library", "-O2 -shared -fPIC"), kelvin.folder / "libcounted.so.1")
    options = [*QUIET, "-knob", "call-count-modules=counted"]
    steps, env = ["library", "threads", "fork", 3, "parent"], {"LD_LIBRARY_PATH": kelvin.folder}
    result = collect_counts(kelvin, workload("call_lives"), *steps, options=options, env=env)
    assert result.run.stderr == ""
    counts = counts_of(result)
    assert (counts["library_work"], counts["library_start"]) == (51, 1)
    assert counts["work"] == 8 * 2_000_000 + 3


def test_a_needed_library_is_counted_from_its_constructor(kelvin, workload):
    library = workload("counted_library", "-O2 -shared -fPIC")
    program = workload("call_lives", more=("-Wl,--no-as-needed", library))
    options = [*QUIET, "-knob", "call-count-modules=counted_library"]
    result = collect_counts(kelvin, program, options=options)
    assert result.run.stderr == "" and counts_of(result)["library_start"] == 1


def test_libpthread_is_not_taken_for_a_library_whose_constructors_were_missed(kelvin, workload):
    assert collect_counts(kelvin, workload("calls"), 0.01, options=QUIET).run.stderr == ""


def test_a_library_that_starts_first_is_said_to(kelvin, build):
    library = build("counted_library", "-O2 -shared -fPIC -Wl,-z,initfirst")
    program = build("calls", more=("-Wl,--no-as-needed", library))
    assert "asks to start first" in collect_counts(kelvin, program, 0.01, options=QUIET).run.stderr


@pytest.mark.slow
def test_every_count_is_true(kelvin, workload):
    result = collect_counts(kelvin, workload("calls"), 0.01)
    counts, truth = counts_of(result), result.truth["calls"]
    assert {name: counts.get(name, 0) for name in truth} == truth


def test_intels_client_names_a_lock(kelvin, workload, itt_client):
    result = collect_waits(kelvin, workload("itt_sync", more=itt_client))
    assert float(by_object(result)["the <queue>"]["Wait Time"]) == true_wait(result, "queue")


@pytest.mark.slow
def test_intels_client_has_exact_task_counts(ordinary_kelvin, workload, itt_client):
    program = workload("itt", more=itt_client)
    result = ordinary_kelvin.collect(program, 0.1, options=["-start-paused"])
    counts = {row["Task Type"]: int(row["Task Count"]) for row in result.rows("tasks")}
    assert counts["parse"] == counts["solve"] == result.truth["count"]["resume_pause_pairs"] / 2
