"""The sampler's timer runs on while a hypervisor has the CPU. That time is not the program's."""

import subprocess
import time

import pytest
from chance import LEDGER_SLACK, LONGEST_STALL, rounding_error
from harness import time_under
from serving import Collection, Server

LEFT_BY_THIEF = 0.75
CLOCK_MONOTONIC_COARSE = 6
# A running thread's clock may be a tick old, so that much is taken back from later code instead.
KERNEL_TICK = time.clock_getres(CLOCK_MONOTONIC_COARSE)


@pytest.fixture
def thief(build):
    library = build("thief", "-O2 -shared -fPIC")
    return {"LD_PRELOAD": library}


@pytest.mark.parametrize("scale", [0.05, 0.5])
def test_a_run_of_any_length_has_the_time_of_its_clock(each_kelvin, build, thief, scale):
    result = each_kelvin.collect(build("plugins"), scale, env=thief)
    summary, stacks = result.summary(), result.stacks()
    total, interval = result.truth["total"]["cpu"], summary["Sampling Interval"]
    assert summary["CPU Time"] == pytest.approx(total, abs=(LEDGER_SLACK + 1) * interval)

    # A real host adds to the samples by stealing, or takes from them by a stall.
    disturbed = abs(summary["Sample Count"] * interval - total / LEFT_BY_THIEF)
    assert disturbed < LONGEST_STALL
    timers = len(result.rows("hotspots", "-group-by", "cpuid"))
    error = (rounding_error(timers + 1) + LEDGER_SLACK) * interval + KERNEL_TICK + disturbed
    for name, seconds in result.truth["cpu"].items():
        assert time_under(stacks, name) == pytest.approx(seconds, abs=error), name


def test_each_mark_gives_back_its_own(kelvin, build, thief):
    collection = Collection(kelvin, build("server"), stdin=subprocess.PIPE, env=thief)
    server = Server(collection.process)
    marks = {"alpha": 0.04, "beta": 0.3, "gamma": 0.04}
    for work, seconds in marks.items():
        collection.command("mark", "-label", work)
        server.work(work, 1000 * seconds)
    times = collection.stop().times("-group-by", "mark")
    assert {mark: times[mark] for mark in marks} == pytest.approx(marks, abs=0.005)
