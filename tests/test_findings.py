"""A finding is about what held the program up, and true to its numbers."""

import pytest
from harness import WORKLOADS
from wait_traces import CONDITION, FILE, FUTEX, JOIN, MUTEX, POLL, SLEEP, WaitTrace
from waits import collect_waits, findings


@pytest.fixture
def trace():
    """Threads 4 to 6 are an idle pool, and thread 7 wakes every 50 ms to do nothing."""
    trace = WaitTrace(threads=7)
    jobs, timer = trace.object(CONDITION, "jobs"), trace.object(CONDITION, "timer")
    for thread in 4, 5, 6:
        trace.wait(thread, 0, 1000, jobs, "pool", flags=0)
    for tick in range(0, 1000, 50):
        trace.wait(7, tick + 5, tick + 55, timer, "housekeeping")
    trace.jobs = jobs
    return trace


def test_idle_threads_are_no_finding(kelvin, trace):
    trace.run(1, 0, 1000)
    trace.wait(2, 0, 900, trace.object(SLEEP), "monitor")
    trace.wait(3, 0, 900, trace.object(FILE, "/var/log/app"), "flusher")
    assert findings(trace.end(kelvin, 1000)) == []


def test_the_wait_that_stops_the_work_is_found_among_longer_idle_ones(kelvin, trace):
    sleep, join = trace.object(SLEEP), trace.object(JOIN)
    trace.wait(1, 0, 600, sleep, "main", "back_off")
    trace.run(1, 600, 610)
    trace.wait(1, 610, 1000, join, "main")
    # The busiest thread is idle too, until it is given its job.
    trace.wait(2, 0, 605, trace.jobs, "pool")
    trace.run(2, 605, 1000)
    result = trace.end(kelvin, 1000)
    sentence = "No thread could run for {} s while the program waited for Sleep, all of it in {}."
    assert result.summary()["Top Wait"] == sentence.format("0.600", "back_off")
    cut = result.summary("-time-filter", "0.5:0.7")
    assert cut["Top Wait"] == sentence.format("0.100", "back_off")
    assert findings(result, "-time-filter", "0.7:") == []
    assert findings(result, "-filter", "thread=thread 2") == []


def test_a_server_that_waits_for_its_clients(kelvin, trace):
    poll = trace.object(POLL)
    for begin in 0, 500:
        trace.run(1, begin, begin + 100)
        trace.wait(1, begin + 100, begin + 500, poll, "serve")
    assert "for Poll, all of it in serve" in trace.end(kelvin, 1000).summary()["Top Wait"]


def test_workers_that_wait_for_storage_while_another_runs(kelvin, trace):
    trace.run(1, 0, 1000)
    trace.run(2, 0, 300)
    trace.wait(2, 300, 900, trace.object(FILE, "/data/journal"), "commit")
    sentence = "Threads waited 0.600 s for /data/journal, all of it in commit."
    assert trace.end(kelvin, 1000).summary()["Top Wait"] == sentence


def test_each_function_comes_with_its_own_time(kelvin, trace):
    lock = trace.object(MUTEX, "lock")
    trace.run(1, 0, 1000)
    trace.lock(2, 0, 300, lock, "often")
    trace.release(1, 300, lock, "slow")
    trace.lock(2, 400, 500, lock, "seldom")
    trace.release(1, 500, lock, "quick")
    assert trace.end(kelvin, 1000).summary()["Top Lock"] == (
        "Threads waited 0.400 s for lock, 0.300 s of it in often. "
        "It was held by slow for 0.300 s of that."
    )


def test_a_function_with_a_sliver_of_the_time_is_not_named(kelvin, trace):
    lock = trace.object(MUTEX, "lock")
    trace.run(1, 0, 1000)
    trace.lock(2, 0, 10, lock, "main", "std::mutex::lock")
    trace.lock(3, 0, 900, lock, "std::mutex::lock")
    assert trace.end(kelvin, 1000).summary()["Top Lock"] == "Threads waited 0.910 s for lock."


def test_a_futex_is_a_lock_where_a_lock_waits_for_it(kelvin, trace):
    trace.run(1, 0, 1000)
    trace.wait(2, 0, 300, trace.object(FUTEX, "lock"), "update", "pthread_mutex_lock")
    trace.wait(3, 0, 900, trace.object(FUTEX, "queue"), "pool", "pthread_cond_wait")
    result = trace.end(kelvin, 1000)
    assert findings(result) == ["Top Lock"]
    assert result.summary()["Top Lock"].startswith("Threads waited 0.300 s for lock")


def test_a_pool_that_waits_for_work_behind_a_lock(kelvin, trace):
    receiver = trace.object(MUTEX, "receiver")
    trace.run(1, 0, 1000)
    trace.wait(2, 1, 900, trace.jobs, "pool")
    trace.lock(3, 0, 901, receiver, "pool")
    trace.release(2, 901, receiver, "pool")
    assert findings(trace.end(kelvin, 1000)) == []


def test_no_wait_is_named_while_more_is_unknown(kelvin):
    trace = WaitTrace(threads=2)
    trace.run(1, 0, 20)
    trace.wait(1, 20, 990)
    trace.lock(2, 0, 30, trace.object(MUTEX, "lock"), "update")
    result = trace.end(kelvin, 1000)
    assert findings(result) == ["Unknown Waits"]
    assert "0.970 s of waiting has no known object" in result.summary()["Unknown Waits"]


@pytest.mark.parametrize("ready, first", [(100, "Top Lock"), (600, "CPU Starvation")])
def test_starvation_comes_before_a_longer_wait(kelvin, trace, ready, first):
    trace.run(1, 0, 400)
    trace.preempt(1, 400, 400 + ready)
    trace.lock(2, 0, 1000, trace.object(MUTEX, "lock"), "update")
    assert findings(trace.end(kelvin, 1000))[0] == first


def test_a_python_pool_beside_a_sleep(kelvin):
    script = """import time, concurrent.futures as futures
with futures.ThreadPoolExecutor(6) as pool:
    list(pool.map(time.sleep, [0.01] * 6))
    time.sleep(0.3)"""
    result = collect_waits(kelvin, "/usr/bin/python3", "-c", script)
    assert "for Sleep" in result.summary()["Top Wait"]


@pytest.mark.slow
def test_a_jvm(kelvin, tool):
    kelvin.run_program(tool("javac"), "-d", ".", WORKLOADS / "IdlePool.java")
    sleeps = collect_waits(kelvin, tool("java"), "IdlePool", "sleep").summary()
    assert "sleep" in sleeps["Top Wait"].rpartition(" in ")[2].lower()
    contends = collect_waits(kelvin, tool("java"), "IdlePool", "contend").summary()
    assert "ObjectMonitor" in contends["Top Lock"]
