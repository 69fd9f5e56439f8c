"""Attaching to processes that are already running."""

import os
import shutil
import subprocess
import uuid

import pytest
from chance import sampled
from harness import finish, time_under
from serving import Collection, Server, descriptor_count

SAMPLERS = ["perf", "ptrace"]


def under(result, name):
    return time_under(result.stacks(), name)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_old_and_new_threads_and_children_count_once(each_kelvin, build, sampler):
    server = Server.start(each_kelvin, build("server"))
    server.work("beta", 30)
    collection = Collection(each_kelvin, "-target-pid", server.pid, "-knob", f"sampler={sampler}")
    for work in "alpha", "worker", "child", "newcomer":
        server.work(work, 150)
    result = collection.stop()
    stacks = result.stacks()
    for chain in ["main", "alpha"], ["worker_main", "worker"], ["main", "child"], ["newcomer"]:
        chain[-1] += "_work"
        assert time_under(stacks, *chain) == sampled(result, 0.15), chain
    assert time_under(stacks, "beta_work") == 0
    assert result.summary()["CPU Time"] == pytest.approx(0.6, rel=0.04)
    assert result.summary()["Complete Stacks (%)"] >= 99
    server.assert_unharmed()


def test_children_can_be_left_out(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, "-no-follow-child")
    for work in "worker", "child", "newcomer":
        server.work(work, 50)
    result = collection.stop()
    assert under(result, "worker_work") == sampled(result, 0.05)
    assert under(result, "child_work") == under(result, "newcomer_work") == 0


def test_threads_that_come_and_go_during_the_attach_count_once(each_kelvin, build):
    # The idle threads make the attach last for many of the short ones.
    server = Server.start(each_kelvin, build("server"), 30)
    server.ask("relay", 100000)
    collection = Collection(each_kelvin, "-target-pid", server.pid, "-start-paused")
    before = server.cpu_seconds()
    collection.command("resume")
    least_from = server.cpu_seconds()
    while server.cpu_seconds() < least_from + 0.7:
        os.sched_yield()
    least = server.cpu_seconds() - least_from
    collection.command("pause")
    most = server.cpu_seconds() - before
    result = collection.stop()
    assert 0.97 * least < result.summary()["CPU Time"] < 1.03 * most
    assert 0.7 * least < under(result, "relay_work") < most


def test_two_thousand_threads_under_a_low_descriptor_limit(each_kelvin, build):
    server = Server.start(each_kelvin, build("server"), 200)
    limited = ["sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh"]
    collection = Collection(each_kelvin, "-target-pid", server.pid, wrapper=limited)
    before = server.cpu_seconds()
    server.work("crowd", 1500)
    used = server.cpu_seconds() - before
    summary = collection.stop().summary()
    assert summary["CPU Time"] == pytest.approx(used, rel=0.03)
    assert summary["Total Thread Count"] == 2003
    server.assert_unharmed()


def test_a_hard_descriptor_limit_is_explained(ordinary_kelvin, build):
    kelvin = ordinary_kelvin
    server = Server.start(kelvin, build("server"), 30)
    command = f"ulimit -n 256; exec {kelvin.binary} -c hotspots -d 0.2 -target-pid {server.pid}"
    run = kelvin.run_program("sh", "-c", command, status=2)
    assert "descriptors" in run.stderr and "sampler=ptrace" in run.stderr
    kelvin.run_program("sh", "-c", command + " -knob sampler=ptrace")


def test_every_process_of_a_long_name_is_profiled_and_listed(each_kelvin, build):
    name = f"a-long-server-name-{uuid.uuid4().hex}"
    program = shutil.copy(build("server"), each_kelvin.folder / name)
    lookalike = shutil.copy(program, each_kelvin.folder / f"{name}2")
    servers = [Server.start(each_kelvin, path) for path in (program, program, lookalike)]
    collection = Collection(each_kelvin, "-target-process", name)
    for server, work in zip(servers, ["alpha", "beta", "gamma"]):
        server.work(work, 50)
        assert (f"{name} (PID {server.pid})" in collection.opening) == (work != "gamma")
    result = collection.stop()
    assert under(result, "alpha_work") == sampled(result, 0.05) == under(result, "beta_work")
    assert under(result, "gamma_work") == 0


def test_a_missing_target_is_explained(kelvin, build):
    name = f"srv{uuid.uuid4().hex[:10]}"
    Server.start(kelvin, shutil.copy(build("server"), kelvin.folder / name))
    run = kelvin.run("-c", "hotspots", "-target-process", name[:-1] + "x", status=2)
    assert f"did you mean '{name}'" in run.stderr
    assert "no process" in kelvin.run("-c", "hotspots", "-target-pid", 2**31 - 1, status=2).stderr
    assert "more than one" in kelvin.run("-target-pid", os.getpid(), "--", "true", status=1).stderr
    assert "nothing to profile" in kelvin.run("-c", "hotspots", status=1).stderr
    assert os.listdir(kelvin.folder) == [name]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_another_users_process_is_refused_with_the_cure(kelvin, ordinary_kelvin, build, sampler):
    if not kelvin.user.is_root:
        pytest.skip("two users are needed")
    server = Server.start(kelvin, build("server"))
    options = ["-target-pid", server.pid, "-knob", f"sampler={sampler}"]
    run = ordinary_kelvin.run("-c", "hotspots", *options, status=2)
    assert "belongs to root" in run.stderr and "sudo" in run.stderr


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_collection_ends_with_its_target(kelvin, build, sampler):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid, "-knob", f"sampler={sampler}")
    server.work("alpha", 60)
    server.assert_unharmed()
    assert "alpha_work" in finish(collection.process).stdout


def test_a_program_replaced_on_disk_resolves_as_it_runs(each_kelvin, build):
    program = each_kelvin.folder / "server"
    shutil.copy(build("server"), program)
    server = Server.start(each_kelvin, program)
    program.unlink()
    shutil.copy(build("split"), program)
    collection = Collection(each_kelvin, "-target-pid", server.pid)
    server.work("alpha", 100)
    collection.command("pause")
    result = collection.result
    assert time_under(result.stacks(), "main", "alpha_work") == sampled(result, 0.1)
    server.assert_unharmed()
    finish(collection.process)
    assert result.times("-group-by", "module")["server"] == sampled(result, 0.1, outside=0.02)
    assert time_under(result.stacks(), "main", "alpha_work") == sampled(result, 0.1)


def test_a_process_whose_main_thread_has_exited(each_kelvin, build):
    server = Server.start(each_kelvin, build("server"))
    server.work("orphan", 0)
    server.work("beta", 10)
    collection = Collection(each_kelvin, "-target-pid", server.pid)
    server.work("alpha", 100)
    result = collection.stop()
    assert time_under(result.stacks(), "serve", "alpha_work") == sampled(result, 0.1)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_target_in_other_mount_and_pid_namespaces(each_kelvin, build, sampler):
    unshare = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
    unshare += [] if each_kelvin.user.is_root else ["--map-root-user"]
    if each_kelvin.run_program(*unshare, "true", status=None).returncode:
        pytest.skip("this user cannot make namespaces")
    # Outside, the same path holds another program.
    inside = each_kelvin.folder / "inside"
    inside.mkdir()
    shutil.copy(build("split"), inside / "server")
    setup = f"mount -t tmpfs none {inside} && cp {build('server')} {inside} && exec {inside}/server"
    server = Server.start(each_kelvin, *unshare, "sh", "-c", setup)
    collection = Collection(each_kelvin, "-target-pid", server.pid, "-knob", f"sampler={sampler}")
    server.work("newcomer", 100)
    server.assert_unharmed()
    finish(collection.process)
    result = collection.result
    assert time_under(result.stacks(), "main", "newcomer_work") == sampled(result, 0.1)


def test_the_duration_leaves_an_attached_process_as_it_was(kelvin, build):
    server = Server.start(kelvin, build("server"))
    descriptors = descriptor_count(server.pid)
    kelvin.run("-c", "hotspots", "-target-pid", server.pid, "-d", "0.1")
    assert descriptor_count(server.pid) == descriptors
    server.assert_unharmed()


def test_the_whole_machine_is_refused_to_an_ordinary_user_with_the_cure(ordinary_kelvin):
    paranoid = subprocess.getoutput("cat /proc/sys/kernel/perf_event_paranoid")
    if int(paranoid) <= 0:
        pytest.skip("this machine lets everyone profile all of it")
    run = ordinary_kelvin.run("-c", "hotspots", "-analyze-system", "-d", "1", status=2)
    assert "sysctl kernel.perf_event_paranoid=0" in run.stderr
