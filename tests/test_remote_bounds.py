"""What a remote collection holds stays bounded: the agent's backlog, and the cache of files."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import test_remote
from harness import finish, read_until, wait_until

running_server, server = test_remote.running_server, test_remote.server
remote, can_hide = test_remote.remote, test_remote.can_hide

MB = 2**20
# Two processes that hand a byte to and fro, which makes megabytes of waits.
# They end with the agent, also where a test fails.
CHATTER = """echo $PPID; mkfifo there back
(while kill -0 $PPID; do sleep 2; done; kill $$) </dev/null >/dev/null 2>&1 &
(while read line; do echo; done <there >back &)
{ echo; while read line; do echo; done; } >there <back"""


def field_of(pid, file, name):
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"{name}:")[1].split()[0])


def start_chatter(remote, *options, buffer_mb=1):
    """Gives the collector, and the agent's PID."""
    collector = remote.start(
        *("-collect", "threading", "-app-working-dir", remote.kelvin.site.new_folder(), *options),
        *("--", "sh", "-c", CHATTER),
        env={"KELVIN_LINK_BUFFER": buffer_mb},
    )
    read_until(collector.stderr, "Collection started")
    return collector, int(read_until(collector.stdout, "\n"))


@contextmanager
def stalled_link(agent):
    """Stops the process of this test's server that carries the agent's connection."""
    sshd = agent
    while not Path(f"/proc/{sshd}/comm").read_text().startswith("sshd"):
        sshd = field_of(sshd, "status", "PPid")
    os.kill(sshd, signal.SIGSTOP)
    try:
        yield sshd
    finally:
        os.kill(sshd, signal.SIGCONT)


def wait_until_it_stores_nothing(agent):
    start = field_of(agent, "io", "wchar")

    def is_quiet():
        before = field_of(agent, "io", "wchar")
        time.sleep(1.1)  # two flushes
        assert before - start < 20 * MB
        return before - start > MB and field_of(agent, "io", "wchar") - before < 10_000

    wait_until(is_quiet)


@pytest.mark.slow
def test_a_stalled_link_pauses_the_collection_until_it_has_caught_up(remote):
    collector, agent = start_chatter(remote)
    with stalled_link(agent):
        wait_until_it_stores_nothing(agent)
    read_until(collector.stderr, "the link is too slow")
    wait_until(lambda: "is running" in remote.command("status").stdout)
    remote.command("mark", "-label", "afterwards")
    wait_until(lambda: "afterwards" in remote.result.times("-group-by", "mark"))
    remote.command("stop")
    finish(collector)

    summary = remote.result.summary()
    assert summary["Paused for the Link"] > 1
    assert summary["Paused for the Link"] == pytest.approx(summary["Paused Time"], rel=0.05)
    assert "Partial Result" not in summary and summary["Damaged Bytes"] == 0
    report = remote.kelvin.run("-report", "hotspots", "-r", "r")
    assert "KELVIN_LINK_BUFFER" in report.stderr


@pytest.mark.slow
def test_catching_up_does_not_end_the_users_own_pause(remote):
    collector, agent = start_chatter(remote)
    with stalled_link(agent):
        wait_until_it_stores_nothing(agent)
        pausing = remote.kelvin.start("-command", "pause", "-r", "r")
    finish(pausing)
    assert "is paused" in remote.command("status").stdout
    remote.command("stop")
    finish(collector)


@pytest.mark.slow
def test_a_ring_buffer_goes_on_through_a_stall_and_sends_only_its_window(remote):
    collector, agent = start_chatter(remote, "-ring-buffer", 1, buffer_mb=1000)
    with stalled_link(agent) as sshd:
        start, relayed = field_of(agent, "io", "wchar"), field_of(sshd, "io", "rchar")
        wait_until(lambda: field_of(agent, "io", "wchar") - start > MB)
        time.sleep(6)
        made = field_of(agent, "io", "wchar") - start
    remote.command("status")
    relayed = field_of(sshd, "io", "rchar") - relayed
    remote.command("snapshot", "-snapshot-dir", "s")
    snapshot = remote.kelvin.result("s")
    summary = snapshot.summary()
    assert (summary["Elapsed Time"], summary["Paused Time"]) == (1, 0)
    assert summary["Dropped Time"] > 5 and summary["Wait Time"] > 0
    assert "Partial Result" not in summary
    assert "[Unknown]" not in snapshot.times("-group-by", "process")
    # Only the stall's beginning, which was on its way, and its end were sent.
    assert relayed < made
    remote.command("stop")
    finish(collector)


@pytest.fixture
def cache(kelvin):
    folder = kelvin.folder / ".cache/kelvin/modules"
    folder.mkdir(parents=True)
    return folder


def test_the_cache_drops_what_was_used_longest_ago(remote, cache):
    # Their order of use is neither that of their names nor that of their own times.
    for used, name in enumerate(["cc-1", "aa-1.Left0v", "dd-1", "bb-1", "notes"]):
        with open(cache / name, "wb") as file:
            file.truncate(1000 * MB)
        os.utime(cache / name, (1000 + used, 1000 - used))
    remote.run("--", "true")
    assert sorted(path.name for path in cache.iterdir()) == ["bb-1", "dd-1", "notes"]


def test_a_running_collection_keeps_its_files_in_the_cache(remote, kelvin, build, cache, can_hide):
    split = Path(shutil.copy(build("split"), kelvin.site.new_folder()))
    tiny = {"KELVIN_CACHE_SIZE": "0.001"}
    program = ["sh", "-c", '"$0" 0.05; exec sleep 1000', split]
    collector = remote.start("--", *program, hiding=split.parent, env=tiny)
    read_until(collector.stderr, "Collection started")
    wait_until(lambda: remote.fetched)
    split.unlink()

    def collect_another(name):
        variables = remote.server.environment | tiny
        kelvin.run("-target-system=ssh:board", "-r", name, "--", "true", env=variables)

    collect_another("meanwhile")
    remote.command("stop")
    finish(collector)
    assert len(list(cache.iterdir())) == 1
    collect_another("afterwards")
    assert not list(cache.iterdir())
    assert "heavy" in remote.result.times()
    assert "imul" in remote.result.text(
        "hotspots", "-source-object", "function=heavy", "-group-by", "address"
    )


@pytest.mark.slow
def test_a_ring_buffer_gives_up_files_that_left_its_window(remote, kelvin, build, cache, can_hide):
    split = Path(shutil.copy(build("split"), kelvin.site.new_folder()))
    program = ["sh", "-c", 'while "$0" 0.05; do read line || exit; done', split]
    options = {"hiding": split.parent, "stdin": subprocess.PIPE}
    collector = remote.start("-ring-buffer", 1, "--", *program, **options)
    read_until(collector.stderr, "Collection started")
    wait_until(lambda: remote.fetched)

    def is_dropped():
        variables = remote.server.environment | {"KELVIN_CACHE_SIZE": "0.001"}
        kelvin.run("-target-system=ssh:board", "-r", "other@@@", "--", "true", env=variables)
        time.sleep(1)
        return not list(cache.iterdir())

    wait_until(is_dropped)
    collector.stdin.write("again\n")
    finish(collector)
    assert remote.fetched == [str(split)] * 2 and "heavy" in remote.result.times()


@pytest.mark.parametrize("name, value", [("KELVIN_CACHE_SIZE", "2G"), ("KELVIN_LINK_BUFFER", "0")])
def test_a_bad_size_is_refused(remote, name, value):
    run = remote.run("--", "true", env={name: value}, status=1)
    assert f"{name} is '{value}'" in run.stderr and "number of MB" in run.stderr
