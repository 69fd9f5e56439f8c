"""The sampler's timer runs on while a hypervisor has the CPU. That time is not the program's."""

import time

import pytest
from chance import LEDGER_SLACK, LONGEST_STALL, rounding_error
from harness import time_under

LEFT_BY_THIEF = 0.75
CLOCK_MONOTONIC_COARSE = 6
# A running thread's clock may be a tick old, so that much is taken back from later code instead.
KERNEL_TICK = time.clock_getres(CLOCK_MONOTONIC_COARSE)


@pytest.fixture
def thief(build):
    library = build("thief", "-O2 -shared -fPIC")
    return {"LD_PRELOAD": library}


def test_a_run_has_the_time_of_its_clock(each_kelvin, build, thief):
    result = each_kelvin.collect(build("plugins"), 0.5, env=thief)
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
