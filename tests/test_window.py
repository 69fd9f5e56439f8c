"""How finalization cuts the trace of a ring buffer to its window, on made-up traces."""

import pytest
from events import event_table
from traces import ALIVE, DYNAMIC, MARKED, MS, PAUSED, RESUMED, SEGMENT, START, Trace, encode_block

TASK_BEGIN, TASK_END, KEYED_BEGIN, KEYED_END, EVENT_BEGIN = range(5)
BLOCKED, CONTINUES, HAS_COUNT = 0, 1, 1


def at(milliseconds):
    return START + milliseconds * MS


class Ring(Trace):
    """It ends at 1,000 ms and keeps 400, so its window begins at 600."""

    def __init__(self):
        super().__init__()
        self.add("info", "ring_buffer_ns", 400 * MS)
        self.add("info", "start_unix_ns", 86_400 * 1000 * MS)

    def state_at(self, milliseconds, change, text=""):
        self.add("state", at(milliseconds), change, text)

    def function(self, name):
        module = self.module(DYNAMIC)
        self.add("symbol", module, 100, 10, 0, name)
        return self.stack(module, 105)

    def finish(self, kelvin):
        self.time = at(1000)
        return self.write(kelvin, version=2)


def test_times_threads_and_totals_are_those_of_the_window(kelvin):
    ring = Ring()
    old, new = ring.function("old"), ring.function("new")
    # One that ends before the window, one that does so in an exec, and one that ends inside.
    threads = (2, 78, 0, 599), (3, 79, 0, 9), (4, 79, 1, 0), (5, 80, 0, 601)
    for thread, tid, continues, end in threads:
        ring.add("thread", thread, 1, tid, continues, "other")
        if end:
            ring.add("exit", at(end), thread)
    for flush, lost, faults in (550, 7, 100), (1000, 9, 130):
        ring.add("info", "lost_samples", lost)
        ring.add("event", 1, "page-faults", 0, 0, HAS_COUNT, faults, 0, 0)
        ring.state_at(flush, ALIVE)
    for time, stack in (590, old), (604, new), (700, new):
        ring.add("sample", at(time), 10 * MS, 1, stack, 0, 0)
    result = ring.finish(kelvin)
    assert result.times() == {"new": 0.014}
    assert event_table(result)["page-faults"]["count"] == 30
    expected = {
        "Elapsed Time": 0.4,
        "Total Thread Count": 3,
        "Lost Samples": 2,
        "Dropped Time": 0.6,
        "Window Start Time": "1970-01-02 00:00:00.600 UTC",
    }
    assert expected.items() <= result.summary().items()
    assert result.summary()["Counted Time"] >= 0.45
    assert "earlier data was dropped" in result.text("summary")


def test_what_began_before_the_window_is_cut(kelvin):
    ring = Ring()
    ring.add("info", "records_waits", 1)
    ring.add("thread", 2, 1, 78, 0, "gone")
    ring.add("exit", at(300), 2)
    names = {name: ring.define("name", name) for name in ("over", "outer", "handed", "instant")}
    for time, kind, thread, name, key in [
        (100, TASK_BEGIN, 1, "outer", 0),
        (110, TASK_BEGIN, 1, "over", 1),
        (120, KEYED_BEGIN, 2, "handed", 5),
        (130, EVENT_BEGIN, 1, "instant", 6),
        (140, TASK_BEGIN, 2, "over", 0),
        (599, TASK_END, 1, "", 1),
        (700, TASK_END, 1, "", 0),
        (800, KEYED_END, 1, "", 5),
    ]:
        ring.add("annotation", at(time), kind, thread, 0, names.get(name, 0), key)
    ring.state_at(50, MARKED, "ended by the pause")
    ring.state_at(200, PAUSED)
    ring.state_at(250, MARKED, "open")
    ring.state_at(650, RESUMED)
    stack = ring.function("waiting")
    ring.add("episode", at(10), 500 * MS, BLOCKED, 0, 1, stack, 0)
    ring.add("episode", at(510), 400 * MS, BLOCKED, CONTINUES, 1, stack, 0)
    ring.add("sample", at(950), MS, 1, stack, 0, 0)
    result = ring.finish(kelvin)
    tasks = {row["Task Type"]: float(row["Task Time"]) for row in result.rows("tasks")}
    assert tasks == {"outer": 0.1, "handed": 0.2}
    expected = {"Paused Time": 0.05, "Wait Time": 0.26, "Wait Count": 1, "Total Thread Count": 1}
    assert expected.items() <= result.summary().items()
    assert result.times("-group-by", "mark") == {"open": 0.001}


@pytest.mark.parametrize("first", range(3))
def test_a_killed_collector_leaves_segments_that_each_restate_what_came_before(kelvin, first):
    ring = Ring()
    stack, name = ring.function("work"), ring.define("name", "task")
    ring.add("annotation", at(10), KEYED_BEGIN, 1, 0, name, 1)
    restated = list(ring.blocks[0])
    for begin, end in (0, 500), (500, 800), (800, 1000):
        if begin:
            ring.blocks.append([("state", at(begin), SEGMENT, ""), *restated])
            ring.state_at(begin, ALIVE)
        ring.add("sample", at(end - 50), MS, 1, stack, 0, 0)
    ring.add("annotation", at(900), KEYED_END, 1, 0, 0, 1)
    ring.state_at(1000, ALIVE)
    blocks, ring.blocks = ring.blocks, []
    result = ring.write(kelvin, ended=None, version=2)
    header = (result.path / "trace.kelvin").read_bytes()
    for number in range(first, 3):
        segment = result.path / f"trace.kelvin.{number:06}"
        segment.write_bytes(header + encode_block(blocks[number]))
    elapsed, samples = (0.2, 1) if first == 2 else (0.4, 2)
    summary = result.summary()
    assert (summary["Elapsed Time"], summary["Sample Count"]) == (elapsed, samples)
    [task] = result.rows("tasks")
    assert (task["Task Count"], float(task["Task Time"])) == ("1", pytest.approx(elapsed - 0.1))
