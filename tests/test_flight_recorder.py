"""-ring-buffer and -command snapshot, on real processes."""

import os
import re
import shlex
import shutil
import signal
import stat
import subprocess
import time
from datetime import datetime

import pytest
from chance import assert_stacks_are_complete, sampled
from counts import COUNT, counts_of
from events import event_table
from harness import ORDINARY_USER, ROOT, Kelvin, finish, read_until, time_under, wait_until
from serving import Collection, Server
from traces import query
from waits import by_object

slow = pytest.mark.slow
HEADER = ("-I", ROOT / "include")
WINDOW = 2


def snapshot_of(collection, name="snapshot"):
    collection.command("snapshot", "-snapshot-dir", name)
    return collection.kelvin.result(name)


def segments(result):
    return sorted(int(path.suffix[1:]) for path in result.path.glob("trace.kelvin.*"))


def outlive(collection):
    """Waits until all that has been stored so far is dropped."""
    collection.command("status")
    newest = segments(collection.result)[-1]
    wait_until(lambda: segments(collection.result)[0] > newest)


def launch(kelvin, program, *options, **others):
    options = ["-ring-buffer", WINDOW, *options, "--", program]
    collection = Collection(kelvin, *options, stdin=subprocess.PIPE, **others)
    return collection, Server(collection.process)


def test_a_snapshot_has_all_so_far_and_the_collection_goes_on(each_kelvin, build):
    server = Server.start(each_kelvin, build("server"))
    collection = Collection(each_kelvin, "-target-pid", server.pid)
    server.work("alpha", 50)
    (each_kelvin.folder / "elsewhere").mkdir(mode=0o777)
    os.chmod(each_kelvin.folder / "elsewhere", 0o777)
    said = collection.command("snapshot", cwd=each_kelvin.folder / "elsewhere").stderr
    assert "-r result-snapshot000" in said
    first = each_kelvin.result("elsewhere/result-snapshot000")
    assert (first.path / "result.db").exists()
    server.work("beta", 50)
    assert "Partial Result" not in first.summary()
    assert time_under(first.stacks(), "alpha_work") == sampled(first, 0.05)
    assert time_under(first.stacks(), "beta_work") == 0
    for name in ".", "trace.kelvin", "result.db":
        original = collection.result.path / name.replace("result.db", "trace.kelvin")
        assert (first.path / name).stat().st_mode == original.stat().st_mode
    refusal = collection.command("snapshot", "-snapshot-dir", first.path, status=2).stderr
    assert "not empty" in refusal and "-snapshot-dir" in refusal
    whole = collection.stop()
    assert time_under(whole.stacks(), "beta_work") == sampled(whole, 0.05)
    refusal = collection.command("stop", "-snapshot-dir=x", status=1).stderr
    assert "only -command snapshot" in refusal


def test_a_command_typed_as_an_option_is_named(kelvin):
    for verb in "snapshot", "pause", "stop":
        assert f"did you mean -command {verb}?" in kelvin.run(f"-{verb}", status=1).stderr


def test_a_snapshot_of_a_removed_result_says_that_the_collection_goes_on(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid)
    shutil.rmtree(collection.result.path)
    said = collection.command("snapshot", status=2).stderr
    assert "still running" in said and "-command stop" in said
    assert "Elapsed Time" in collection.stop().summary()


def test_a_window_within_a_pause_does_not_deny_what_came_before(kelvin):
    options = ["-ring-buffer", 0.05, "--", "cat"]
    collection = Collection(kelvin, *options, stdin=subprocess.PIPE)
    collection.command("pause")
    time.sleep(0.1)
    said = kelvin.run("-report", "summary", "-r", snapshot_of(collection).path).stderr
    assert "whole window" in said and "never resumed" not in said
    collection.stop()


@pytest.fixture(scope="module")
def veteran(shared_each_kelvin, build):
    """A snapshot, the running result and the final one, long after the program was deleted."""
    kelvin = shared_each_kelvin
    program = shutil.copy(build("veteran", more=HEADER), kelvin.folder)
    events = ["-knob", "event-config=page-faults:sa=1"]
    collection, server = launch(kelvin, program, *COUNT, *events, analysis="threading")
    os.unlink(program)
    collection.command("mark", "-label", "night")
    for work in "alpha", "passing", "faults":
        server.work(work, 50)
    outlive(collection)
    outlive(collection)
    for work in "beta", "jitted", "faults", "close":
        server.work(work, 100)
    asked = time.time()
    snapshot = snapshot_of(collection)
    snapshot.between = asked, time.time()
    snapshot.running = collection.result.times()
    collection.process.stdin.close()
    collection.process.wait()
    snapshot.final = collection.result
    return snapshot


@slow
def test_only_the_window_is_kept(veteran):
    summary, stacks = veteran.summary(), veteran.stacks()
    assert (summary["Elapsed Time"], summary["Total Thread Count"]) == (WINDOW, 2)
    assert "Partial Result" not in summary
    assert time_under(stacks, "alpha_work") == time_under(stacks, "passing_work") == 0
    assert time_under(stacks, "main", "beta_work") == sampled(veteran, 0.1)
    began = datetime.fromisoformat(summary["Window Start Time"].replace(" UTC", "+00:00"))
    assert veteran.between[0] - 0.002 <= began.timestamp() + WINDOW <= veteran.between[1]
    assert veteran.final.summary()["Elapsed Time"] == WINDOW
    names = {path.name for path in veteran.final.path.iterdir()}
    assert names == {"trace.kelvin", "result.db", "collection.log"}


@slow
def test_old_code_is_still_named(veteran):
    assert time_under(veteran.stacks(), "jitted_work", "old_code") > 0
    assert "main" in {name for stack in veteran.final.stacks() for name in stack}
    assert {"beta_work", "wait_at_gate"} & set(veteran.running)


@slow
def test_totals_are_those_of_the_window(veteran):
    counts = counts_of(veteran)
    assert (counts["step"], counts["beta_work"], counts.get("alpha_work", 0)) == (2000, 1, 0)
    assert 100 <= event_table(veteran)["page-faults"]["count"] < 120
    assert WINDOW <= veteran.summary()["Counted Time"] < 2 * WINDOW


@slow
def test_what_is_in_force_is_cut(veteran):
    tasks = {row["Task Type"]: row for row in veteran.rows("tasks")}
    assert set(tasks) == {"lifelong", "beta", "jitted"}
    assert tasks["lifelong"]["Task Count"] == "1"
    assert WINDOW / 2 < float(tasks["lifelong"]["Task Time"]) <= WINDOW
    assert [row["Frame Count"] for row in veteran.rows("frames")] == ["1"]
    assert list(veteran.times("-group-by", "mark")) == ["night"]
    assert ("level",) in query(veteran, "SELECT name FROM span_names")
    [(name, wait)] = by_object(veteran, "-filter", "thread=sentry").items()
    assert "gate" in name and (float(wait["Wait Time"]), wait["Wait Count"]) == (WINDOW, "1")


@slow
def test_a_pause_of_the_program_outlasts_its_segment(kelvin, build):
    collection, server = launch(kelvin, build("veteran", more=HEADER))
    server.work("pause", 0)
    time.sleep(WINDOW + 1.5)
    for work in "alpha", "resume", "beta":
        server.work(work, 50)
    result = collection.stop()
    assert time_under(result.stacks(), "alpha_work") == 0 < time_under(result.stacks(), "beta_work")
    assert 0 < result.summary()["Paused Time"] <= WINDOW - 0.05


@slow
def test_a_killed_collector_leaves_its_window(kelvin, build):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-ring-buffer", WINDOW, "-target-pid", server.pid)
    server.work("alpha", 50)
    outlive(collection)
    server.work("beta", 50)
    assert f"last {WINDOW} s" in collection.command("status").stdout
    collection.process.send_signal(signal.SIGKILL)
    collection.process.wait()
    result = collection.result
    assert result.summary()["Elapsed Time"] == WINDOW
    assert "killed" in result.summary()["Partial Result"]
    assert time_under(result.stacks(), "alpha_work") == 0
    assert time_under(result.stacks(), "beta_work") == sampled(result, 0.05)
    server.assert_unharmed()


@slow
def test_a_full_disk_leaves_what_was_collected(kelvin, build):
    if kelvin.run_program("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mounting a small disk needs root")
    options = "-r disk/r -ring-buffer 9 -knob sampling-interval=0.2"
    collect = f"{kelvin.binary} {options} -- {build('vdso')}"
    script = f"mkdir disk && mount -t tmpfs -o size=24k none disk && {collect} && cp -r disk/r copy"
    run = kelvin.run_program("unshare", "-m", "sh", "-c", script)
    assert "truth total" in run.stdout and "No space left" in run.stderr
    summary = kelvin.result("copy").summary()
    assert "full" in summary["Partial Result"] and summary["Sample Count"] > 100


@slow
def test_the_data_limit_shortens_the_window_and_ends_nothing(kelvin, build):
    options = ["-ring-buffer", 1000, "-data-limit", 0.03, "--", build("comings", more=HEADER)]
    collection = Collection(kelvin, *options)
    outlive(collection)
    assert "is running" in collection.command("status").stdout
    assert "to stay within -data-limit" in collection.stop().text("summary")


@slow
def test_files_and_stacks_that_come_and_go_are_named_and_let_go(kelvin, build):
    options = ["-ring-buffer", WINDOW, "--", build("comings", more=HEADER)]
    collection = Collection(kelvin, *options, analysis="threading")
    read_until(collection.process.stdout, "ready")
    # Each copy of the program holds a descriptor for some seconds.
    oldest = f"{kelvin.folder}/copy-0000000"

    def holds_oldest():
        listing = ["ls", "-l", f"/proc/{collection.process.pid}/fd"]
        return oldest in subprocess.run(listing, capture_output=True, text=True).stdout

    wait_until(holds_oldest)
    wait_until(lambda: not holds_oldest())
    snapshot = snapshot_of(collection)
    stacks = snapshot.stacks()
    assert time_under(stacks, "main", "wander", "turn") > 0
    for stack in (stack for stack in stacks if "turn" in stack and "wander" in stack):
        inner = stack[stack.index("wander") + 1 :]
        assert set(inner[0:48:2]) == {"turn"} or snapshot.sees_kernel, stack
    modules = snapshot.rows("hotspots", "-group-by", "module,function")
    copies = [row for row in modules if row["Module"].startswith("copy")]
    assert copies and not [row for row in copies if row["Module"] in row["Function"]]
    assert_stacks_are_complete(snapshot.summary(), 0.95)
    assert len(segments(collection.result)) <= 2 * WINDOW + 2


@slow
@pytest.mark.parametrize("workload", ["split", "deep", "plugins"])
def test_known_answers_hold_across_segments(each_kelvin, build, workload):
    # With this window, a segment begins with each flush.
    result = each_kelvin.collect(build(workload), 0.5, options=["-ring-buffer", 10])
    plain = result.summary()
    assert plain["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)
    assert_stacks_are_complete(plain)
    stacks = result.stacks()
    for name, seconds in result.truth["cpu"].items():
        assert time_under(stacks, "main", name) == sampled(result, seconds, 20), name


@slow
def test_a_snapshot_is_for_those_who_may_read_the_result(site, kelvin, build):
    if not kelvin.user.is_root:
        pytest.skip("the tests do not run as root")
    server = Server.start(kelvin, build("server"))
    with Kelvin(site, ORDINARY_USER) as user:
        sudo = {"SUDO_UID": user.user.uid, "SUDO_GID": user.user.uid}
        options = ["-ring-buffer", WINDOW, "-target-pid", server.pid]
        roots = Collection(kelvin, *options, path=user.folder / "roots")
        Collection(kelvin, *options, path=user.folder / "own", env=sudo)
        user.run("-command", "status", "-r", "roots")
        assert "Permission denied" in user.run("-C", "snapshot", "-r", "roots", status=2).stderr
        user.run("-command", "snapshot", "-r", "own", "-snapshot-dir", "mine/@@@{at}")
        assert stat.S_IMODE((user.folder / "mine/000hs").stat().st_mode) == 0o700

        secret = kelvin.folder / "secret"
        secret.write_text("root's")
        (roots.result.path / "trace.kelvin.999999").symlink_to(secret)
        assert "follows no links" in roots.command("snapshot", status=2).stderr
        roots.command("cancel")
        assert secret.exists() and not roots.result.path.exists()


@slow
def test_the_unit_of_the_manual_records_each_run_of_its_service(kelvin, build, tool):
    [unit] = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/flight-recorder.md").read_text(), re.S)
    unit = unit.replace("/usr/local/bin/kelvin", str(kelvin.binary))
    (kelvin.folder / "kelvin@shop.service").write_text(unit)
    verified = kelvin.run_program(tool("systemd-analyze"), "verify", "./kelvin@shop.service")
    assert "kelvin@" not in verified.stderr

    # As systemd would start it, with a systemctl that knows only the test's own process.
    line = re.search("^ExecStart=(.*)", unit.replace("\\\n", " "), re.M)[1]
    line = line.replace("%S", str(kelvin.folder)).replace("%i", "shop").replace("$$", "$")
    systemctl = kelvin.folder / "systemctl"
    for run in "run000", "run001":
        server = Server.start(kelvin, build("server"))
        systemctl.write_text(f"#!/bin/sh\necho {server.pid}\n")
        systemctl.chmod(0o755)
        path = {"PATH": f"{kelvin.folder}:/usr/bin:/bin"}
        collector = kelvin.start_program(*shlex.split(line), env=path)
        read_until(collector.stderr, "Collection started")
        server.work("alpha", 100)
        options = ["-user-data-dir", "kelvin/shop", "-snapshot-dir", kelvin.folder / f"of-{run}"]
        kelvin.run("-command", "snapshot", *options)
        server.assert_unharmed()
        finish(collector)
        for result in kelvin.result(f"of-{run}"), kelvin.result(f"kelvin/shop/{run}"):
            assert time_under(result.stacks(), "alpha_work") > 0
