"""A fork can miss a switch of timers. Here the test undoes each switch, which is the same."""

import ctypes
import fcntl
import os
from pathlib import Path

import pytest
from harness import Result, finish, read_until, wait_until

SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE = 0x2400


def is_event(link):
    try:
        return os.readlink(link) == "anon_inode:[perf_event]"
    except FileNotFoundError:  # it was closed meanwhile
        return False


def copies_of_events(pid):
    pidfd = os.pidfd_open(pid)
    numbers = [int(link.name) for link in Path(f"/proc/{pid}/fd").iterdir() if is_event(link)]
    copies = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, number, 0) for number in numbers]
    os.close(pidfd)
    return copies


def test_children_are_counted_once_though_both_timers_run(kelvin, build):
    process = kelvin.start("-collect", "hotspots", "-v", "-r", "r", "--", build("churn"))
    read_until(process.stderr, "while short threads abound")
    events = copies_of_events(process.pid)
    if -1 in events:
        pytest.skip("another process's descriptors cannot be copied here")
    assert events

    def has_ended():
        for event in events:
            fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE, 0)
        return process.poll() is not None

    wait_until(has_ended)
    for event in events:
        os.close(event)
    result = Result(kelvin, kelvin.folder / "r", finish(process))
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
