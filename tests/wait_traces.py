"""Made-up traces of threads that run, wait and hold locks. Times are in milliseconds."""

from traces import DYNAMIC, MS, START, Trace

MUTEX, CONDITION, FUTEX, JOIN, SLEEP, POLL, FILE, REGION = 1, 4, 7, 8, 10, 11, 13, 19
BLOCKED, PREEMPTED, CALL, RELEASE, RUN, MEMBER, WORK, READING = range(8)
CONTINUES, ENDS_RUNNING, MIGRATED = 1, 8, 16


def ns(milliseconds):
    return round(milliseconds * MS)


class WaitTrace(Trace):
    """Its threads are numbered from 1. A thread's calls must come in the order of their times."""

    def __init__(self, threads, cpus=4):
        super().__init__()
        self.add("info", "records_waits", 1)
        self.add("info", "usable_cpus", cpus)
        for thread in range(2, threads + 1):
            self.add("thread", thread, 1, 76 + thread, 0, f"thread {thread}")
        self.code, self.offsets, self.samples = self.module(DYNAMIC), {}, []

    def under(self, *functions):
        """The stack of these, from the outermost."""
        for name in functions:
            if name not in self.offsets:
                self.offsets[name] = len(self.offsets) + 1
                self.add("symbol", self.code, self.offsets[name], 1, 0, name)
        return self.stack(self.code, *map(self.offsets.get, functions))

    def object(self, kind, name="", frame=0):
        return self.define("object", 1, kind, 0, 0, 0, frame, name)

    def episode(self, kind, thread, begin, end, stack=0, on=0, flags=0, more=(0, 0)):
        times = START + ns(begin), ns(end) - ns(begin)
        self.add("long episode", *times, kind, flags, thread, stack, on, *more)

    def run(self, thread, begin, end):
        stack = self.under("work")
        self.samples += [(START + ns(time), MS, thread, stack) for time in range(begin, end)]

    def wait(self, thread, begin, end, on=0, *functions, flags=ENDS_RUNNING):
        self.episode(BLOCKED, thread, begin, end, self.under(*functions), on, flags)

    def preempt(self, thread, begin, end, flags=0):
        self.episode(PREEMPTED, thread, begin, end, flags=ENDS_RUNNING | flags)

    def read(self, thread, time, queued, turns, length=0.005):
        self.episode(READING, thread, time, time + length, more=(ns(queued), turns))

    def lock(self, thread, begin, end, on, *functions):
        self.wait(thread, begin, end, on, *functions)
        self.episode(CALL, thread, begin, end, 0, on)

    def release(self, thread, time, on, *functions):
        self.episode(RELEASE, thread, time, time, self.under(*functions), on)

    def end(self, kelvin, time):
        for sample in sorted(self.samples):
            self.add("sample", *sample, 0, 0)
        self.time = START + ns(time)
        return self.write(kelvin)
