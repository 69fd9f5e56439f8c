"""Commands from another process, and collections that end badly."""

import os
import signal
import subprocess
import time

import pytest
from chance import sampled
from harness import EVERY_SAMPLER
from harness import Kelvin, User, finish, read_until, stolen_seconds, time_under, wait_until
from serving import Collection, Server, is_running


def works(result, *options):
    stacks = result.stacks(*options)
    times = {work: time_under(stacks, f"{work}_work") for work in ("alpha", "beta", "gamma")}
    return {work: seconds for work, seconds in times.items() if seconds}


def about(result, stretches=1, **seconds):
    return {work: sampled(result, each, stretches) for work, each in seconds.items()}


@pytest.fixture
def server(kelvin, build):
    return Server.start(kelvin, build("server"))


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_pauses_and_marks_take_effect_before_the_command_returns(each_kelvin, build, sampler):
    server = Server.start(each_kelvin, build("server"))
    options = ["-target-pid", server.pid, "-start-paused", "-knob", f"sampler={sampler}"]
    collection = Collection(each_kelvin, *options)
    server.work("gamma", 50)
    assert "is paused" in collection.command("status").stdout
    assert "kelvin: Collection has resumed." in collection.command("resume").stderr
    collection.command("mark", "-label", "first é, query")
    # A mark has all that the process used, which a stall of the host can make more than its work.
    clock = [server.cpu_seconds()]
    server.work("alpha", 100)
    clock.append(server.cpu_seconds())
    collection.command("mark", "-label", "second")
    server.work("beta", 200)
    clock.append(server.cpu_seconds())
    assert "kelvin: Collection has paused." in collection.command("pause").stderr
    assert works(collection.result, "-filter", "mark=second") == about(collection.result, beta=0.2)
    server.work("gamma", 50)
    collection.command("resume")
    assert "is running" in collection.command("status").stdout
    clock.append(server.cpu_seconds())
    server.work("alpha", 100)
    clock.append(server.cpu_seconds())
    assert "kelvin: Collection has stopped." in collection.command("stop").stderr

    result = collection.result
    assert (result.path / "result.db").exists()
    assert works(result) == about(result, 2, alpha=0.2, beta=0.2)
    assert works(result, "-filter", "mark=first é, query") == about(result, alpha=0.1)
    first, second, _, last = (end - start for start, end in zip(clock, clock[1:]))
    marks = {"first é, query": first, "second": second, "[Outside any mark]": last}
    assert result.times("-group-by", "mark") == about(result, 2, **marks)
    summary = result.summary()
    assert summary["CPU Time"] == pytest.approx(sum(marks.values()), rel=0.03)
    assert 0.1 <= summary["Paused Time"] <= summary["Elapsed Time"] - 0.4
    finish(collection.process)
    server.assert_unharmed()


def test_resume_after(kelvin, build):
    options = ["-resume-after", "0.25", "-duration", "0.5"]
    summary = kelvin.collect(build("split"), 100, options=options).summary()
    assert summary["Paused Time"] >= 0.25
    assert 0 < summary["CPU Time"] <= summary["Elapsed Time"] - summary["Paused Time"] + 0.01


def test_a_command_waits_for_a_collector_that_has_not_started(kelvin, server):
    path = kelvin.folder.joinpath(*["a-long-folder-name" * 5] * 8, "é result")
    command = kelvin.start("-command", "mark", "-label", "early", "-r", f"{path}/")
    time.sleep(0.2)
    collector = kelvin.start("-c", "hotspots", "-target-pid", server.pid, "-r", path)
    finish(command)
    server.work("alpha", 100)
    kelvin.run("-C", "STOP", "-r", path)
    result = kelvin.result(path)
    assert works(result, "-filter", "mark=early") == about(result, alpha=0.1)
    finish(collector)


def test_commands_with_nothing_to_control(kelvin):
    result = kelvin.collect("true")
    run = kelvin.run("-command", "stop", "-r", result.path, status=2)
    assert "no collection is running" in run.stderr and "-report" in run.stderr
    assert "mark" in kelvin.run("-command", "stop", "-label", "x", status=1).stderr


@pytest.mark.parametrize("verb", ["stop", "detach", "cancel"])
def test_how_each_ending_leaves_a_launched_program(kelvin, verb):
    collection = Collection(kelvin, "sh", "-c", "echo $$; exec sleep 200 >&- 2>&-")
    pid = int(read_until(collection.process.stdout, ""))
    (collection.result.path / "notes.txt").write_text("the user's")
    collection.command(verb)
    assert is_running(pid) == (verb == "detach")
    files = {"notes.txt", "result.db", "trace.kelvin", "collection.log"}
    assert set(os.listdir(collection.result.path)) == ({"notes.txt"} if verb == "cancel" else files)
    finish(collection.process)


def test_who_may_control_a_collection(site, kelvin, server):
    if not kelvin.user.is_root:
        pytest.skip("several users are needed")
    home, sudoer, stranger = (Kelvin(site, User(uid)) for uid in (60001, 60002, 60003))
    with home, sudoer, stranger:
        path = home.folder / "result"
        behind_sudo = {"SUDO_UID": sudoer.user.uid}
        collection = Collection(kelvin, "-target-pid", server.pid, path=path, env=behind_sudo)
        for verb in "status", "pause", "stop", "cancel":
            assert "permission denied" in stranger.run("-C", verb, "-r", path, status=2).stderr
        assert "is running" in sudoer.run("-C", "status", "-r", path).stdout
        server.work("alpha", 100)
        home.run("-C", "stop", "-r", path)
        assert works(sudoer.result(path)) == about(sudoer.result(path), alpha=0.1)
        assert "result's owner" in home.run("-R", "summary", "-r", path, status=2).stderr
        finish(collection.process)


def test_root_may_control_a_users_collection(kelvin, ordinary_kelvin, build):
    server = Server.start(ordinary_kelvin, build("server"))
    collection = Collection(ordinary_kelvin, "-target-pid", server.pid)
    kelvin.run("-C", "detach", "-r", collection.result.path)
    assert "Collection has detached." in finish(collection.process).stderr


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_a_killed_collector_leaves_the_program_and_all_but_a_second(each_kelvin, build, sampler):
    options = ["-knob", f"sampler={sampler}", build("server")]
    collection = Collection(each_kelvin, *options, stdin=subprocess.PIPE)
    server = Server(collection.process)
    server.work("alpha", 200)
    server.ask("beta", 1200)
    time.sleep(1)
    collection.process.kill()
    server.wait_for("beta")
    server.work("gamma", 1)
    assert "truth total" in finish(collection.process, -signal.SIGKILL).stdout

    result = collection.result
    assert works(result)["alpha"] == sampled(result, 0.2)
    assert "killed" in result.summary()["Partial Result"]
    assert "partial" in each_kelvin.run("-R", "hotspots", "-r", result.path).stderr
    before = result.text("hotspots", "-format", "csv")
    each_kelvin.run("-finalize", "-r", result.path)
    assert result.text("hotspots", "-format", "csv") == before


def test_a_report_on_a_running_collection_shows_the_data_so_far(kelvin, server):
    collection = Collection(kelvin, "-target-pid", server.pid)
    server.work("alpha", 100)
    wait_until(lambda: collection.result.summary()["CPU Time"] > 0.09)
    assert set(works(collection.result)) == {"alpha"}
    assert "running" in collection.result.summary()["Partial Result"]
    server.work("beta", 100)
    result = collection.stop()
    assert works(result) == about(result, alpha=0.1, beta=0.1)
    assert "Partial Result" not in result.summary()


def test_the_data_limit_ends_the_collection_and_not_the_program(kelvin, build):
    result = kelvin.collect(build("split"), 0.7, options=["-data-limit", "0.001"])
    summary = result.summary()
    assert "data limit" in summary["Partial Result"] and "data limit" in result.run.stderr
    assert 0 < summary["CPU Time"] < result.truth["total"]["cpu"]


def test_a_full_disk_ends_the_collection_and_not_the_program(kelvin, build):
    if kelvin.run_program("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mounting a small disk needs root")
    collect = f"{kelvin.binary} -r disk/r -knob sampling-interval=0.2 -- {build('vdso')}"
    report = f"{kelvin.binary} -R hotspots -r disk/r -format csv >hotspots.csv; cp -r disk/r copy"
    script = f"mkdir disk && mount -t tmpfs -o size=20k none disk && {collect} && {report}"
    run = kelvin.run_program("unshare", "-m", "sh", "-c", script)
    assert "truth total" in run.stdout and "No space left" in run.stderr
    assert "CPU Time" in (kelvin.folder / "hotspots.csv").read_text()
    summary = kelvin.result("copy").summary()
    assert "No space left" in summary["Partial Result"] or "full" in summary["Partial Result"]
    assert summary["Sample Count"] > 500


def test_samples_lost_to_a_stalled_collector_are_counted(each_kelvin, build):
    server = Server.start(each_kelvin, build("server"))
    collection = Collection(each_kelvin, "-target-pid", server.pid)
    stolen_before = stolen_seconds()
    collection.process.send_signal(signal.SIGSTOP)
    server.work("alpha", 700)
    collection.process.send_signal(signal.SIGCONT)
    wait_until(lambda: collection.result.summary()["Sample Count"])
    server.work("beta", 50)
    result = collection.stop()
    summary = result.summary()
    assert summary["Lost Samples"] > 300 and "lost" in result.run.stderr
    # The timer also expires in stolen time.
    most = 0.82 + stolen_seconds() - stolen_before
    expirations = summary["Lost Samples"] + summary["Sample Count"]
    assert 0.68 <= expirations * summary["Sampling Interval"] <= most
    assert summary["CPU Time"] == pytest.approx(0.75, rel=0.03)
    assert result.times()["[Lost samples, not sampled]"] == pytest.approx(
        0.7 - works(result)["alpha"], rel=0.1
    )


def test_the_log_is_kept_and_shown_on_request(kelvin):
    result = kelvin.collect("true", options=["-v"])
    assert "of stack in each sample" in result.run.stderr
    assert "of stack in each sample" in (result.path / "collection.log").read_text()
    assert "of stack in each sample" not in kelvin.collect("true").run.stderr


def test_a_report_after_status_sees_everything_up_to_it(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid)
    server.work("alpha", 60)
    collection.command("status")
    assert collection.result.summary()["CPU Time"] > 0.05
