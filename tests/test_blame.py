"""Caused Wait: when it arose, and whose it is."""

import pytest
from traces import finalize
from viewing import Viewer
from wait_traces import FUTEX, MUTEX, WaitTrace
from waits import blame, collect_waits


@pytest.fixture(scope="module")
def two_waiters(shared_kelvin):
    """They wait from 1 s and 2 s. The holder lets go at 6 s, and the first of them at 7 s."""
    trace = WaitTrace(threads=3)
    lock = trace.object(MUTEX, "lock")
    trace.lock(2, 1000, 6000, lock, "wait")
    trace.lock(3, 2000, 7000, lock, "wait")
    trace.release(1, 6000, lock, "slow")
    trace.release(2, 7000, lock, "quick")
    return trace.end(shared_kelvin, 8000)


CUTS = {
    ":": {"slow": 9, "quick": 1},
    ":1.5": {"slow": 0.5},
    "1.5:2.5": {"slow": 1.5},
    "4:4.25": {"slow": 0.5},
    "5.5:6.5": {"slow": 1, "quick": 0.5},
    "6.75:": {"quick": 0.25},
}


@pytest.mark.parametrize("cut", list(CUTS)[1:])
def test_a_time_filter_cuts_blame_as_it_cuts_the_wait(two_waiters, cut):
    blamed = blame(two_waiters, "-time-filter", cut)
    assert blamed == {("lock", name): seconds for name, seconds in CUTS[cut].items()}
    assert two_waiters.summary("-time-filter", cut)["Wait Time"] == sum(blamed.values())


def test_the_viewer_cuts_blame_alike(shared_kelvin, two_waiters):
    viewer = Viewer(shared_kelvin, two_waiters)
    for cut, expected in CUTS.items():
        rows = viewer.table("hotspots", **({} if cut == ":" else {"time_filter": cut}))
        caused = {row["cell"]["Function"]: row["cell"]["Caused Wait"] for row in rows}
        assert {name: seconds for name, seconds in caused.items() if seconds} == expected


def test_a_waiter_without_a_cpu_is_not_the_holders_fault(kelvin):
    trace = WaitTrace(threads=2)
    lock = trace.object(MUTEX, "lock")
    trace.lock(2, 0, 100, lock, "wait")
    trace.release(1, 30, lock, "hold")
    trace.read(2, 101, queued=70, turns=1)
    assert blame(trace.end(kelvin, 110)) == {("lock", "hold"): 0.03}


@pytest.mark.parametrize(
    "wrappers",
    [
        ["core::ptr::drop_in_place<T>", "<std::sync::MutexGuard<T> as core::ops::drop::Drop>::drop",
         "std::sys::Mutex::unlock", "std::sys::futex_wake"],
        ["absl::MutexLock::~MutexLock", "absl::Mutex::Unlock", "absl::Mutex::UnlockSlow"],
        ["QMutexLocker<QMutex>::~QMutexLocker", "QBasicMutex::unlockInternal"],
        ["g_mutex_unlock"],
        [],
    ],
)  # fmt: skip
def test_blame_passes_over_wrappers(kelvin, wrappers):
    trace = WaitTrace(threads=2)
    lock = trace.object(FUTEX, "lock")
    trace.lock(2, 0, 30, lock, "wait")
    trace.release(1, 30, lock, "std::thread::run", "Block::~Block", *wrappers)
    assert blame(trace.end(kelvin, 40)) == {("lock", "Block::~Block"): 0.03}


@pytest.mark.parametrize("flags", ["-O2 -g", pytest.param("-O0", marks=pytest.mark.slow)])
def test_the_wrappers_of_cxx_inlined_or_not(kelvin, build, flags):
    program = kelvin.folder / "program"
    program.write_bytes(build("wrapped_locks.cpp", flags, "g++").read_bytes())
    program.chmod(0o755)
    result = collect_waits(kelvin, program)
    blamed = blame(result)
    holders = {function for lock, function in blamed if lock in ("plain", "shared")}
    assert holders == {"hold_guard", "hold_unique", "hold_shared", "hold_own"}
    program.unlink()
    finalize(result)
    assert blame(result) == blamed
