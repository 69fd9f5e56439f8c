"""How a thread's life divides, and how many CPUs really work."""

import os
from pathlib import Path

import pytest
from chance import sampled
from harness import EVERY_SAMPLER, stolen_seconds, time_under
from waits import collect_waits, near, seconds_under

CPUS = sorted(os.sched_getaffinity(0))
CLASSES = ["Idle", "Poor", "Ok", "Ideal", "Over"]


def classes_of(result, *options):
    columns = ",".join(f"CPU Time:{name}" for name in CLASSES)
    rows = result.rows("hotspots", "-column", columns, *options)
    return {name: sum(float(row[f"CPU Time:{name}"]) for row in rows) for name in CLASSES}


def test_the_parts_of_a_life_add_up(each_kelvin, build):
    program, stolen_before = build("crowd"), stolen_seconds()
    result = collect_waits(each_kelvin, program, 4)
    stolen = stolen_seconds() - stolen_before
    threads = {row["TID"]: row for row in result.rows("hotspots", "-group-by", "thread")}
    shortest, longest = result.truth["shortest"], result.truth["longest"]
    assert len(shortest) == 5
    switches = result.truth["total"]["switches"]
    for tid, cpu in result.truth["cpu"].items():
        off_cpu = float(threads[tid]["Wait Time"]) + float(threads[tid]["Preempted Time"])
        assert 0.98 * shortest[tid] - stolen <= cpu + off_cpu <= 1.02 * longest[tid]
        # Its own part of the switches begins or ends a stretch, and the threads are much alike.
        expected = sampled(result, cpu, switches=2 * switches / len(shortest))
        stacks = result.stacks("-filter", f"thread-id={tid}")
        assert time_under(stacks, "work_and_sleep") == expected


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_more_threads_than_cpus_in_a_hotspots_result(kelvin, build, sampler):
    options = ["-knob", f"sampler={sampler}"]
    result = kelvin.collect("taskset", "-c", CPUS[0], build("crowd"), options=options)
    summary, classes = result.summary(), classes_of(result)
    assert summary["Usable CPU Count"] == 1
    assert 2 < summary["Average Concurrency"] < 6
    assert sum(classes.values()) == pytest.approx(summary["CPU Time"], abs=0.001)
    assert classes["Over"] > 0.7 * summary["CPU Time"]
    assert "Wait Time" not in summary


@pytest.mark.skipif(len(CPUS) < 2, reason="there is only one CPU")
def test_a_serial_program_uses_its_cpus_poorly(each_kelvin, build):
    two_cpus = ",".join(map(str, CPUS[:2]))
    result = collect_waits(each_kelvin, "taskset", "-c", two_cpus, build("split"), 0.2)
    summary = result.summary()
    assert summary["Usable CPU Count"] == 2
    assert summary["Serial Time"] == near(summary["Elapsed Time"] - summary["Wait Time"])
    assert classes_of(result)["Poor"] == pytest.approx(summary["CPU Time"], abs=0.001)
    assert "Only one thread ran" in summary["Serial Share"]


@pytest.fixture
def half_a_cpu(kelvin):
    """The file that moves a process into a cgroup of the test's own, below the test's."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        is_unified = not controllers
        if not is_unified and "cpu" not in controllers.split(","):
            continue
        group = Path(f"/sys/fs/cgroup{'' if is_unified else '/cpu'}{path}/kelvin-{os.getpid()}")
        limit = group / ("cpu.max" if is_unified else "cpu.cfs_quota_us")
        try:
            group.mkdir()
        except OSError:
            continue
        try:
            if limit.exists():
                limit.write_text("50000")
                yield group / "cgroup.procs"
                return
        finally:
            group.rmdir()
    pytest.skip("no cgroup with a CPU quota can be made here")


def test_a_quota_limits_the_usable_cpus(kelvin, build, half_a_cpu):
    result = kelvin.collect("sh", "-c", 'echo $$ >"$0"; exec "$1" 0.3', half_a_cpu, build("crowd"))
    assert result.summary()["Usable CPU Count"] == 1


@pytest.mark.slow
def test_spinning_in_onetbb(each_kelvin, build):
    result = collect_waits(each_kelvin, build("tbb_spin.cpp", compiler="g++", more=("-ltbb",)))
    cpu = seconds_under(result, "CPU Time")
    spin = seconds_under(result, "CPU Time:Spin Time")
    effective = seconds_under(result, "CPU Time:Effective Time")
    assert spin.get("want_lock", 0) == near(cpu.get("want_lock", 0))
    assert effective.get("tbb::detail::d1::spin_mutex::lock", 0) <= 0.002
    assert effective["work"] == pytest.approx(cpu["work"], rel=0.02)
    unseen = cpu.get("[Kernel, not sampled]", 0)
    assert effective["Total"] - unseen == near(cpu["work"])
