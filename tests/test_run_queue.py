"""A wait ends when its thread is woken. From then until the thread runs is Preempted Time."""

import subprocess

import pytest
from chance import LONGEST_STALL
from harness import CURRENT_USER, finish, read_truth, read_until
from serving import Collection
from traces import START
from wait_traces import CONTINUES, ENDS_RUNNING, MEMBER, MIGRATED, REGION, RUN, SLEEP, WORK
from wait_traces import WaitTrace, ns
from waits import collect_waits, findings, near, seconds_under


def assert_starved(result, truth):
    (napper,) = result.rows("hotspots", "-group-by", "thread", "-filter", "thread=napper")
    assert truth["blocked"]["nap"] < 0.7 * truth["wait"]["nap"]
    assert seconds_under(result, "Wait Time")["nap"] == near(truth["blocked"]["nap"])
    assert float(napper["Preempted Time"]) == near(truth["queued"]["napper"])
    assert findings(result)[0] == "CPU Starvation"


def test_a_starved_program(each_kelvin, build):
    result = collect_waits(each_kelvin, build("starved"))
    assert_starved(result, result.truth)


def test_attaching_to_a_starved_program(each_kelvin, build):
    target = each_kelvin.start_program(build("starved"), stdin=subprocess.PIPE)
    read_until(target.stdout, "ready")
    collection = Collection(each_kelvin, "-target-pid", target.pid, analysis="threading")
    truth = read_truth(finish(target).stdout)
    finish(collection.process)
    result = collection.result
    (napper,) = result.rows("hotspots", "-group-by", "thread", "-filter", "thread=napper")
    assert float(napper["Preempted Time"]) == near(truth["queued"]["napper"])
    assert findings(result)[0] == "CPU Starvation"


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["signal", "ptrace"])
def test_without_switch_records_the_run_queue_is_not_counted_twice(kelvin, build, sampler):
    result = collect_waits(kelvin, build("starved"), 4, options=["-knob", f"sampler={sampler}"])
    preempted = result.summary("-filter", "thread=napper")["Preempted Time"]
    assert preempted == near(result.truth["queued"]["napper"])
    # The last turn on the queue may be read only after the naps.
    napped = seconds_under(result, "Wait Time")["nap"]
    assert napped < result.truth["blocked"]["nap"] + LONGEST_STALL


@pytest.mark.skipif(not CURRENT_USER.is_root, reason="the tests do not run as root")
def test_a_kernel_without_the_account(kelvin, build):
    hide = 'mount --bind /dev/null /proc/$$/task/$$/schedstat && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", hide, "sh"]
    if kelvin.run_program(*command, "true", status=None).returncode:
        pytest.skip("no mount namespace can be made here")
    kelvin.run_program(*command, kelvin.binary, "-c", "threading", "-r", "r", "--", "sleep", 0.05)
    summary = kelvin.result("r").summary()
    assert "CONFIG_SCHED_INFO" in summary["Wait Limits"] and summary["Wait Time"] >= 0.05


def waits_of(result):
    """Milliseconds of waiting by function, of preemption, and of that which was estimated."""
    summary = result.summary()
    under = seconds_under(result, "Wait Time")
    waits = {name: round(1000 * under[name], 3) for name in under.keys() - {"Total", "[Preempted]"}}
    others = (1000 * summary.get(name, 0) for name in ("Preempted Time", "Estimated Part"))
    return waits, *(round(milliseconds, 3) for milliseconds in others)


@pytest.fixture
def trace():
    trace = WaitTrace(threads=2)
    trace.sleep = trace.object(SLEEP)
    return trace


def test_preemptions_are_not_taken_off_waits(kelvin, trace):
    trace.preempt(1, 0, 5)
    trace.wait(1, 10, 30, trace.sleep, "first")
    trace.read(1, 31, queued=5 + 8, turns=2)
    trace.wait(1, 40, 50, trace.sleep, "second")
    trace.read(1, 51, queued=0, turns=1)
    result = trace.end(kelvin, 60)
    assert waits_of(result) == ({"first": 12, "second": 10}, 13, 0)
    assert result.summary("-time-filter", "0.022:0.03")["Wait Time"] == 0


def test_what_is_shared_among_waits_is_marked_as_estimated(kelvin, trace):
    trace.wait(1, 0, 100, trace.sleep, "long")
    trace.wait(1, 101, 103, trace.sleep, "short")
    trace.read(1, 104, queued=6, turns=2)
    assert waits_of(trace.end(kelvin, 110)) == ({"long": 95.5, "short": 0.5}, 6, 6)


def test_a_wait_in_pieces_loses_its_end_but_never_its_count(kelvin, trace):
    trace.wait(1, 0, 300, trace.sleep, "pieces", flags=0)
    trace.wait(1, 300, 310, trace.sleep, "pieces", flags=CONTINUES | ENDS_RUNNING)
    trace.read(1, 311, queued=50, turns=1)
    trace.wait(1, 320, 330, trace.sleep, "woken_at_once")
    trace.read(1, 331, queued=11, turns=1)
    result = trace.end(kelvin, 340)
    assert waits_of(result) == ({"pieces": 260, "woken_at_once": 0}, 60, 0)
    assert result.summary()["Wait Count"] == 2


@pytest.mark.parametrize("counted", [0, 1])
def test_a_turn_during_a_reading_goes_by_the_count_of_turns(kelvin, trace, counted):
    trace.wait(1, 0, 10, trace.sleep, "before")
    trace.read(1, 11, queued=2, turns=1)
    trace.wait(1, 12, 30, trace.sleep, "during")
    trace.read(1, 25, queued=7 * counted, turns=counted, length=10)
    trace.read(1, 40, queued=7 * (1 - counted), turns=1 - counted)
    assert waits_of(trace.end(kelvin, 50)) == ({"before": 8, "during": 11}, 9, 0)


def test_what_a_migration_adds_early_is_not_taken_off_a_wait(kelvin, trace):
    trace.wait(1, 0, 10, trace.sleep, "nap")
    trace.preempt(1, 11, 30, MIGRATED)
    trace.read(1, 20, queued=1 + 6, turns=1)
    trace.read(1, 31, queued=19 - 6, turns=1)
    assert waits_of(trace.end(kelvin, 40)) == ({"nap": 9}, 20, 0)


def test_what_came_before_an_attach_is_left_out_and_last_waits_are_like_the_others(kelvin, trace):
    trace.wait(1, 0, 10, trace.sleep, "unaccounted")
    trace.read(1, 11, queued=5000, turns=900)
    trace.wait(1, 20, 30, trace.sleep, "measured")
    trace.read(1, 31, queued=3, turns=1)
    trace.wait(2, 40, 50, trace.sleep, "gone")
    trace.wait(1, 40, 60, trace.sleep, "unended", flags=0)
    waits = {"unaccounted": 7, "measured": 7, "gone": 7, "unended": 20}
    result = trace.end(kelvin, 60)
    assert waits_of(result) == (waits, 9, 6)
    assert result.summary()["Waits With an Estimated End"] == 2


def test_a_woken_thread_counts_as_ready(kelvin, trace):
    trace.run(1, 0, 101)
    trace.wait(2, 0, 100, trace.sleep, "nap")
    trace.read(2, 100.5, queued=70, turns=1)
    for window in (0, 50), (50, 100):
        trace.add("concurrency", *(START + ns(edge) for edge in window), 1, ns(50))
    summary = trace.end(kelvin, 101).summary()
    assert (summary["Serial Time"], summary["Average Concurrency"]) == (0.03, 1.7)


@pytest.mark.parametrize(
    "works, preempted, imbalance",
    [
        ([(40, 100)], {2: (10, 70)}, 0),
        ([(40, 100)], {2: (10, 30)}, 20),
        ([(100, 100)], {2: (10, 70)}, 30),  # It hid the imbalance.
        ([(40, 100)], {1: (50, 100)}, 30),  # At the barrier it changes nothing.
        ([(40, 100), (100, 40)], {2: (10, 70), 1: (110, 150)}, 10),
    ],
)
def test_imbalance_is_that_of_the_work_alone(kelvin, trace, works, preempted, imbalance):
    region = trace.object(REGION, frame=trace.define("frame", trace.code, 99))
    by_the_clock = ns(sum(max(phase) - sum(phase) / 2 for phase in works))
    trace.episode(RUN, 1, 0, 100 * len(works), on=region, more=(by_the_clock, by_the_clock))
    trace.episode(MEMBER, 2, 0, 0, on=region)
    for phase, lengths in enumerate(works):
        for thread, length in enumerate(lengths, 1):
            trace.episode(WORK, thread, 100 * phase, 100 * phase + length, more=(phase, 0))
    for thread, stretch in preempted.items():
        trace.preempt(thread, *stretch)
    result = trace.end(kelvin, 200)
    assert float(result.rows("regions")[0]["Imbalance"]) == imbalance / 1000
    assert ("Imbalanced Region" in findings(result)) == (imbalance > 0)
