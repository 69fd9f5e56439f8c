"""Every kind of collection on a kernel that lacks what Linux 4.18 and 5.4 do, or more."""

import re

import pytest
from chance import sampled
from containers import docker_defaults
from counts import COUNT, counts_of
from events import counts_of as events_of
from harness import OPTIMIZED, ROOT, Result, finish, read_truth, time_under
from serving import Collection, Server
from waits import blame, by_object

slow = pytest.mark.slow


def assert_fell_back(run):
    assert int(re.search(r"old_kernel refused (\d+)", run.stderr)[1]) > 0


def collect_under(wrapper, kelvin, *arguments, **options):
    run = kelvin.run_program(*wrapper, kelvin.binary, "-r", "r", *arguments, **options)
    return Result(kelvin, kelvin.folder / "r", run)


@pytest.fixture
def old(build):
    return [build("old_kernel")]


@pytest.mark.parametrize("sampler", ["perf", pytest.param("ptrace", marks=slow)])
def test_a_launch_with_every_library(each_kelvin, build, old, sampler):
    program = build("any_libc", f"{OPTIMIZED} -DBUSY -DANNOUNCE -I{ROOT}/include")
    options = ["-collect", "threading", *COUNT, "-knob", f"sampler={sampler}"]
    result = collect_under(old, each_kelvin, *options, "sh", "-c", f"{program}; true")
    assert "warning" not in result.run.stderr
    if sampler == "perf":
        assert_fell_back(result.run)
    assert time_under(result.stacks(), "start_thread", "waiter") > 0.05
    assert counts_of(result)["tick"] == 1000
    assert by_object(result)["held_lock"]["Sync Object Type"] == "Mutex"
    assert list(blame(result)) == [("held_lock", "main")]
    assert [row["Task Type"] for row in result.rows("tasks")] == ["round"]


def test_an_attach_takes_commands_and_leaves_children_out(each_kelvin, build, old):
    server = Server.start(each_kelvin, build("server"))
    options = ["-target-pid", server.pid, "-no-follow-child", "-start-paused"]
    collection = Collection(each_kelvin, *options, wrapper=old)
    for works, command in ("beta", "resume"), ("worker newcomer", "stop"):
        for work in works.split():
            server.work(work, 50)
        each_kelvin.run_program(*old, each_kelvin.binary, "-command", command, "-r", "result")
    assert_fell_back(finish(collection.process))
    result = collection.result
    assert time_under(result.stacks(), "worker_main", "worker_work") == sampled(result, 0.05)
    assert result.summary()["CPU Time"] == pytest.approx(0.05, abs=0.01)


@slow
def test_events_are_sampled(each_kelvin, build, old):
    options = ["-collect-with", "runsa", "-knob", "event-config=page-faults:sa=10"]
    result = collect_under(old, each_kelvin, *options, build("faults"), 0.05)
    assert_fell_back(result.run)
    # Each CPU may be left with less than a period.
    expected = pytest.approx(result.truth["faults"]["touch_many"], abs=50)
    assert events_of(result, "page-faults")["touch_many"] == expected


def test_events_of_children_that_cannot_be_left_out_are_not_called_lost(kelvin, build, old):
    options = ["-collect-with", "runsa", "-knob", "event-config=page-faults:sa=10"]
    script = f"{build('faults')} 0.05; true"
    result = collect_under(old, kelvin, *options, "-no-follow-child", "sh", "-c", script)
    assert "include child processes" in result.run.stderr
    assert "include child processes" in result.summary()["Event Limits"]
    rows = events_of(result, "page-faults")
    assert sum(rows.values()) < result.truth["faults"]["touch_few"]


@slow
def test_the_agent(ordinary_kelvin, build, old):
    kelvin = ordinary_kelvin
    agent = kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
    run = kelvin.run_program(*old, agent, "collect", "-threading", "-r", "r", build("locks"), 0.1)
    assert_fell_back(run)
    result = kelvin.result("r")
    truth = read_truth(run.stdout)
    assert int(by_object(result)["hot_lock"]["Wait Count"]) == truth["blocks"]["hot_lock"]
    assert ("hot_lock", "holder_slow") in blame(result)


def test_without_perf_event_the_cures_are_those_of_such_a_kernel(kelvin, build, old):
    wrapper = [*old, *docker_defaults(kelvin, build)]
    env = {"LD_PRELOAD": build("early_signals", "-shared -fPIC")}
    refusal = collect_under(wrapper, kelvin, build("split"), env=env, status=2).run.stderr
    assert "--cap-add SYS_ADMIN" in refusal and "PERFMON" not in refusal
    assert "before Linux 5.10" in refusal and "-knob sampler=ptrace" in refusal
    result = collect_under(wrapper, kelvin, "-knob", "sampler=ptrace", build("split"), 0.1, env=env)
    expected = sampled(result, result.truth["cpu"]["heavy"], stretches=10)
    assert time_under(result.stacks(), "main", "heavy") == expected


@slow
def test_memory_is_read_without_process_vm_readv(each_kelvin, build):
    wrapper = docker_defaults(each_kelvin, build, refused=["process_vm_readv"])
    options = ["-collect", "threading", "-knob", "sampler=ptrace"]
    result = collect_under(wrapper, each_kelvin, *options, build("locks"), 0.1)
    assert result.summary()["Complete Stacks (%)"] >= 99
    assert ("hot_lock", "holder_slow") in blame(result)
