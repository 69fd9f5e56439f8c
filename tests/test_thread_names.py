"""Time belongs to the name that a thread had then, and to the process that had the id then."""

import json

import pytest
import recordings
from chance import sampled
from importing import counts, import_file
from traces import MS, Trace
from waits import collect_waits, true_wait


def by_thread(result, *options):
    rows = result.rows("hotspots", "-group-by", "thread", *options)
    assert len({(row["Thread"], row["TID"]) for row in rows}) == len(rows)
    return {row["Thread"]: row for row in rows}


@pytest.fixture(scope="module")
def pool(shared_each_kelvin, build):
    return collect_waits(shared_each_kelvin, build("renamer"))


def test_each_job_has_its_own_time_and_waits(pool):
    times, truth = pool.times("-group-by", "thread"), pool.truth["cpu"]
    for name, seconds in truth.items():
        # What no sample explains is booked once it passes four intervals, at either edge.
        assert times[name] == sampled(pool, seconds, unseen=truth["job-io"]).widened(0.008)
    assert float(by_thread(pool)["job-nap"]["Wait Time"]) == true_wait(pool, "job-nap")


def test_a_renamed_thread_is_still_one_thread(pool):
    rows = pool.rows("hotspots", "-group-by", "thread")
    assert pool.summary()["Total Thread Count"] == 3
    assert len(pool.rows("hotspots", "-group-by", "thread-id")) == 3
    (tid,) = (row["TID"] for row in rows if row["Thread"] == "steady")
    assert [row["Thread"] for row in rows if row["TID"] == tid] == ["steady"]


@pytest.mark.slow
def test_a_sampler_that_looks_for_names_finds_each(kelvin, build):
    result = kelvin.collect(build("renamer"), options=["-knob", "sampler=ptrace"])
    times = result.times("-group-by", "thread")
    for name in "job-a", "job-b":
        assert times[name] == sampled(result, result.truth["cpu"][name])


def test_names_from_itt_hold_from_their_call_on(kelvin, build, itt_client):
    result = kelvin.collect(build("itt_renamer", more=itt_client))
    times = result.times("-group-by", "thread")
    for name, seconds in result.truth["cpu"].items():
        # The first may also have the program's start.
        assert times[name] == sampled(result, seconds).widened(0.011)


@pytest.mark.slow
def test_a_million_names_leave_a_small_result(each_kelvin, build):
    result = each_kelvin.collect(build("renamer"), "flood")
    assert len(by_thread(result)) <= 257
    # All the names would take half a byte each.
    assert (result.path / "trace.kelvin").stat().st_size < 250_000


def made_up(kelvin, *stretches):
    """Thread 77 has each name, or none, for so many samples of a millisecond."""
    trace = Trace()
    trace.new_block()
    for name, samples in stretches:
        if name:
            trace.add("renamed thread", 1, 1, 77, 0, name, trace.time)
        for _ in range(samples):
            trace.sample(2)
    return trace.write(kelvin)


@pytest.mark.parametrize(
    "stretches, expected",
    [
        ([("", 9), ("a", 20)], {"a": 29}),
        ([("", 30), ("a", 20)], {"program": 30, "a": 20}),
        ([("a", 2), ("b", 3), ("c", 0), ("a", 4), ("idle", 0)], {"a": 6, "b": 3}),
        ([("", 30), ("a", 1), ("program", 5)], {"program": 35, "a": 1}),
    ],
)
def test_only_a_brief_first_name_gives_way(kelvin, stretches, expected):
    times = made_up(kelvin, *stretches).times("-group-by", "thread")
    assert times == {name: pytest.approx(ms / 1000) for name, ms in expected.items()}


def test_the_lightest_of_many_names_share_a_row(kelvin):
    result = made_up(kelvin, *((f"job-{job}", 1) for job in range(1000)), ("long", 50))
    times = result.times("-group-by", "thread")
    assert len(times) == 257 and times["long"] == 0.05 and times["[Other names]"] == 0.745


def test_perfetto_has_a_track_for_each_name(kelvin):
    result = made_up(kelvin, ("a", 20), ("b", 30))
    events = json.loads(kelvin.run("-export", "perfetto", "-r", result.path).stdout)["traceEvents"]
    names = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    lengths = {names[each["tid"]]: each["dur"] for each in events if each["ph"] == "X"}
    assert lengths == {"a": pytest.approx(20_000, abs=1000), "b (TID 77)": 30_000}


def import_records(kelvin, *records):
    data = kelvin.folder / "perf.data"
    data.write_bytes(recordings.MAGIC + recordings.event(recordings.CYCLES) + b"".join(records))
    return import_file(kelvin, data)


def samples(first_ms, count, **options):
    return b"".join(recordings.sample(1, (first_ms + i) * MS, **options) for i in range(count))


def test_an_import_follows_renames(kelvin):
    name = recordings.name
    jobs = name("a", 1 * MS), samples(2, 20), name("b", 30 * MS), samples(31, 5)
    result = import_records(kelvin, name("pool"), *jobs, name("idle", 40 * MS))
    assert counts(result, "cycles", "thread") == {"a": 20_000, "b": 5_000}


def test_an_import_keeps_apart_the_holders_of_one_pid(kelvin):
    def run(program, start_ms, count):
        birth = recordings.fork(200, start_ms * MS)
        birth += recordings.name(program, start_ms * MS + 1, 200, is_exec=True)
        return birth + samples(start_ms + 1, count, pid=200)

    result = import_records(kelvin, run("first", 1, 7), run("second", 20, 3))
    assert counts(result, "cycles", "process") == {"first": 7_000, "second": 3_000}


def test_processes_with_one_pid_keep_their_own_time(kelvin, build):
    program = build("namesakes")
    if kelvin.run_program(program, "0.01", status=None).returncode:
        pytest.skip("choosing a pid takes privileges")
    result = kelvin.collect(program)
    assert "privileges" not in result.run.stderr
    times = result.times("-group-by", "thread")
    for name, seconds in result.truth["cpu"].items():
        assert times[name] == sampled(result, seconds)
    assert result.summary()["Total Thread Count"] == 23
