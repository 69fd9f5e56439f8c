"""-target-system, against an OpenSSH server that these tests start."""

import os
import pty
import pwd
import random
import shlex
import shutil
import signal
import subprocess
import time
from fcntl import ioctl
from pathlib import Path
from termios import TIOCSCTTY

import pytest

from chance import sampled
from harness import (
    CURRENT_USER,
    Result,
    children_of,
    finish,
    read_to_end,
    read_until,
    time_under,
    wait_until,
)
from i386 import build_32
from serving import Server as Served
from sshd import SSHD, Server

BOARD = "-target-system=ssh:board"
SPINNER = ["sh", "-c", "echo $$; while :; do :; done"]
NO_SHELLS = "nologin", "false"
HIDE = 'mount -t tmpfs none "$1" && shift && exec "$@"'


@pytest.fixture(scope="module")
def running_server(shared_kelvin, tool):
    tool("ssh"), tool(SSHD)
    if CURRENT_USER.is_root and subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("as root, the server needs a mount namespace")
    if not CURRENT_USER.is_root and pwd.getpwuid(os.getuid()).pw_shell.endswith(NO_SHELLS):
        pytest.skip("this user cannot log in")
    server = Server(shared_kelvin)
    yield server
    server.close()


@pytest.fixture
def server(running_server):
    yield running_server
    wait_until(lambda: not running_server.leftovers())


class Remote:
    """Kelvin with the server's `ssh`, collecting into `r`."""

    def __init__(self, kelvin, server):
        self.kelvin, self.server = kelvin, server
        self.result = kelvin.result("r")

    def start(self, *arguments, system=BOARD, hiding=None, env=None, **options):
        unshare = ["unshare", "-m" if CURRENT_USER.is_root else "-rm", "sh", "-c", HIDE, "sh"]
        line = [*unshare, hiding] if hiding else []
        line += [self.kelvin.binary, system, "-no-summary", "-r", "r", *arguments]
        variables = self.server.environment | (env or {})
        return self.kelvin.start_program(*line, env=variables, **options)

    def run(self, *arguments, status=0, **options):
        self.result.run = finish(self.start(*arguments, **options), status)
        return self.result.run

    def start_spinner(self, *arguments, **options):
        collector = self.start(*arguments, "--", *SPINNER, **options)
        read_until(collector.stderr, "Collection started")
        return collector, int(read_until(collector.stdout, "\n"))

    def command(self, *words):
        return self.kelvin.run("-command", *words, "-r", "r")

    def wait_for_samples(self):
        wait_until(lambda: self.result.summary()["Sample Count"] > 0)

    def again(self):
        shutil.rmtree(self.result.path)

    @property
    def fetched(self):
        lines = (self.result.path / "collection.log").read_text().splitlines()
        return [line.split("fetched ")[1].split(" (")[0] for line in lines if "fetched /" in line]


@pytest.fixture
def remote(kelvin, server):
    return Remote(kelvin, server)


@pytest.fixture
def can_hide():
    if subprocess.run(["unshare", "-m" if CURRENT_USER.is_root else "-rm", "true"]).returncode:
        pytest.skip("mount namespaces are forbidden")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def ssh_of(collector):
    (child,) = children_of(collector.pid)
    return child


def test_a_32_bit_program_has_whole_stacks(remote, build):
    remote.run("--", build_32(build, "crossing"))
    stacks = remote.result.stacks("-inline-mode", "off")
    for name in "in_handler", "in_vdso", "in_memcpy":
        assert time_under(stacks, "_start", "main", name) == time_under(stacks, name) > 0
    assert "[vdso32]" in remote.result.times("-group-by", "module")


def test_a_hidden_program_comes_out_as_a_local_one(remote, kelvin, build, user, can_hide):
    split = build("split")
    system = f"-target-system=ssh:{remote.server.users[user]}@anywhere:{remote.server.port}"
    remote.run("--", split, 0.3, system=system, hiding=split.parent)
    there, here = remote.result, kelvin.collect(split, 0.05)
    assert remote.fetched == [str(split)]

    summary, stacks = there.summary(), there.stacks()
    for name, seconds in there.truth["cpu"].items():
        assert time_under(stacks, "_start", "main", name) == sampled(there, seconds, 10), name

    def hottest_line(result):
        row = result.rows("hotspots", "-group-by", "source-line", "-filter", "function=heavy")[0]
        return row["Source File"], row["Source Line"]

    assert hottest_line(there) == hottest_line(here)
    assert "partial" not in there.text("summary").lower()
    assert remote.server.users[user] in summary.values()


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -Wl,--build-id=none"])
def test_a_file_is_fetched_once_and_serves_later_reports(remote, kelvin, build, can_hide, flags):
    split = Path(shutil.copy(build("split", flags), kelvin.site.new_folder()))
    remote.run("-finalization-mode", "deferred", "--", split, 0.05, hiding=split.parent)
    assert remote.fetched == [str(split)]
    remote.again()
    remote.run("-finalization-mode", "deferred", "--", split, 0.05, hiding=split.parent)
    assert remote.fetched == []
    (cached,) = (kelvin.folder / ".cache/kelvin/modules").iterdir()
    assert cached.read_bytes() == split.read_bytes()
    split.unlink()
    assert "heavy" in remote.result.times()


@pytest.mark.slow
def test_a_ring_buffer_and_its_snapshot(remote, kelvin, build, can_hide):
    program = build("server")
    options = ["-ring-buffer", 2, "--", program]
    collector = remote.start(*options, hiding=program.parent, stdin=subprocess.PIPE)
    served = Served(collector)
    served.work("alpha", 100)
    time.sleep(3.5)
    served.work("beta", 100)
    remote.command("snapshot", "-snapshot-dir", "snapshot")
    assert not (remote.result.path / "trace.kelvin.000000").exists()
    snapshot = kelvin.result("snapshot")
    assert snapshot.summary()["Elapsed Time"] == 2
    assert time_under(snapshot.stacks(), "alpha_work") == 0
    assert time_under(snapshot.stacks(), "main", "beta_work") == sampled(snapshot, 0.1)
    remote.command("stop")
    assert remote.result.summary()["Elapsed Time"] == 2
    assert remote.fetched == [str(program)]


def test_the_search_folder_names_a_stripped_program(remote, kelvin, build, tool, can_hide):
    split, stripped = build("split"), kelvin.site.new_folder() / "deployed"
    subprocess.run([tool("strip"), "-o", stripped, split], check=True)
    remote.run("-search-dir", split.parent, "--", stripped, 0.05, hiding=stripped.parent)
    assert remote.fetched == []
    assert "heavy" in remote.result.times()


def test_a_wrapper_script_whose_program_is_gone_afterwards(remote, kelvin, build):
    """The cache cannot be written either."""
    folder = kelvin.site.new_folder()
    shutil.copy(build("split"), folder)
    script = folder / "run on card.sh"
    script.write_text('#!/bin/sh\nexport SCALE=0.1\nexec 3<split\nrm split\n/dev/fd/3 "$SCALE"\n')
    script.chmod(0o755)
    run = remote.run(
        *("-collect", "knc-hotspots", "-app-working-dir", folder, "--", f"./{script.name}"),
        system="-target-system=mic-native:1",
        env={"XDG_CACHE_HOME": script},
    )
    assert "set XDG_CACHE_HOME" in run.stderr
    assert time_under(remote.result.stacks("-filter", "module=split"), "main", "heavy") > 0


def test_the_kernels_symbols_come_too(remote, kelvin):
    program = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=100000"]
    here = kelvin.collect(*program)
    if not here.sees_kernel:
        pytest.skip("this user may not sample the kernel")
    local = here.times("-filter", "module=vmlinux")
    remote.run("--", *program)
    assert max(local, key=local.get) in remote.result.times("-filter", "module=vmlinux")


def test_arguments_streams_and_status_arrive_unchanged(remote):
    words = ["two words", "it's", '"$HOME"', "`id`; *", "", "é\\\n", "-r"]
    script = 'printf "<%s>" "$@"; cat >&2; exit 7'
    reading, writing = os.pipe()
    os.write(writing, b"typed\n")
    os.close(writing)
    with open(reading) as stdin:
        run = remote.run(
            "-return-app-exitcode", "--", "sh", "-c", script, "sh", *words, stdin=stdin, status=7
        )
    assert run.stdout == "".join(f"<{word}>" for word in words)
    assert "typed" in run.stderr.splitlines()
    assert "the program ended with exit code 7" in run.stderr
    assert not remote.server.leftovers()


def test_megabytes_of_any_bytes_pass_both_ways(remote, kelvin):
    sent, received = kelvin.folder / "sent", kelvin.folder / "received"
    sent.write_bytes(b"\n~.\r\n" + random.Random(1).randbytes(5 << 20))
    with sent.open() as stdin, received.open("w") as stdout:
        remote.run("-no-auto-finalize", "--", "cat", stdin=stdin, stdout=stdout)
    assert received.read_bytes() == sent.read_bytes()


def test_the_programs_output_is_its_own_and_ends_when_it_closes_it(remote):
    script = "echo request; exec >&-; read reply"
    collector = remote.start("-summary", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert read_to_end(collector.stdout) == "request\n"
    collector.stdin.write("this\n")
    assert "Elapsed Time" in finish(collector).stderr


def test_a_result_that_is_removed_is_put_back(remote):
    collector, _ = remote.start_spinner()
    remote.wait_for_samples()
    shutil.rmtree(remote.result.path)
    remote.command("stop")
    assert "was removed" in finish(collector).stderr
    assert remote.result.summary()["Sample Count"] > 0


def test_unread_output_holds_up_only_the_program(remote):
    collector = remote.start("-return-app-exitcode", "--", "yes")
    read_until(collector.stdout, "y")
    assert "is running" in remote.command("status").stdout
    collector.stdout.close()
    assert collector.wait() == 128 + signal.SIGPIPE


def test_commands_steer_the_collection(remote):
    collector, pid = remote.start_spinner("-start-paused")
    assert "is paused" in remote.command("status").stdout
    assert remote.result.summary()["Sample Count"] == 0
    assert "has resumed" in remote.command("resume").stderr
    assert "'a $phase'" in remote.command("mark", "-label", "a $phase").stderr
    wait_until(lambda: "a $phase" in remote.result.times("-group-by", "mark"))
    assert "has paused" in remote.command("pause").stderr
    samples = remote.result.summary()["Sample Count"]
    assert "has stopped" in remote.command("stop").stderr
    assert (remote.result.path / "result.db").exists() and not is_running(pid)
    finish(collector)
    assert remote.result.summary()["Sample Count"] == samples


def test_cancel_ends_the_program_and_removes_the_result(remote):
    collector, pid = remote.start_spinner()
    assert "cancelled" in remote.command("cancel").stderr
    finish(collector)
    assert not remote.result.path.exists() and not is_running(pid)


def test_a_detached_program_goes_on_writing(remote, kelvin):
    go, done = kelvin.folder / "go", kelvin.folder / "done"
    os.mkfifo(go)
    collector = remote.start("--", "sh", "-c", f"cat {go} && seq 100000 && seq 9 >&2 && : >{done}")
    assert "has detached" in remote.command("detach").stderr
    finish(collector)
    go.write_text("go")
    wait_until(done.exists)


@pytest.mark.parametrize("by", ["pid", "process"])
def test_an_attached_process_is_left_running(remote, kelvin, build, by):
    program = shutil.copy(build("split"), kelvin.folder / f"s{os.getpid()}")
    target = kelvin.start_program(program, 1000)
    wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(program))
    collector = remote.start(f"-target-{by}", target.pid if by == "pid" else program.name)
    assert f"{program.name} (PID {target.pid})" in read_until(collector.stderr, "started")
    remote.wait_for_samples()
    collector.terminate()
    finish(collector)
    assert time_under(remote.result.stacks(), "main") > 0
    assert target.poll() is None


def test_ctrl_c_reaches_the_program_and_spares_ssh(remote):
    keyboard, terminal = pty.openpty()
    script = "trap 'echo interrupted; exit 3' INT; echo ready; while :; do :; done"
    collector = remote.start(
        *("-return-app-exitcode", "--", "sh", "-c", script),
        stdin=terminal,
        preexec_fn=lambda: ioctl(0, TIOCSCTTY, 0),
    )
    read_until(collector.stdout, "ready")
    os.write(keyboard, b"\x03")
    assert finish(collector, 3).stdout == "interrupted\n"
    os.close(keyboard), os.close(terminal)
    assert "partial" not in remote.result.text("summary").lower()


@pytest.mark.parametrize(
    "blow, how",
    [
        (signal.SIGKILL, "was lost"),
        pytest.param(signal.SIGSTOP, "fell silent", marks=pytest.mark.slow),
    ],
)
def test_a_broken_connection_leaves_a_partial_result_and_no_agent(remote, blow, how):
    patience = {"KELVIN_LINK_TIMEOUT": 5} if blow == signal.SIGSTOP else {}
    collector, pid = remote.start_spinner(env=patience)
    remote.wait_for_samples()
    os.kill(ssh_of(collector), blow)
    assert f"the connection to board {how}" in finish(collector).stderr
    assert f"the connection to board {how}" in remote.result.text("summary")
    assert remote.result.summary()["Sample Count"] > 0
    wait_until(lambda: not is_running(pid))


@pytest.mark.slow
def test_the_agent_gives_up_on_a_silent_host(remote):
    collector, pid = remote.start_spinner(env={"KELVIN_LINK_TIMEOUT": 5})
    ssh = ssh_of(collector)
    for process in ssh, collector.pid:
        os.kill(process, signal.SIGSTOP)
        time.sleep(0.2)
    wait_until(lambda: not is_running(pid) and not remote.server.leftovers())
    # Kelvin wakes first, and must not take its own sleep for the silence of the agent.
    for process in collector.pid, ssh:
        os.kill(process, signal.SIGCONT)
        time.sleep(0.2)
    assert "the connection to board was lost" in finish(collector).stderr


def test_the_data_limit_ends_the_collection_and_not_the_program(remote):
    collector, pid = remote.start_spinner("-data-limit", 0.001)
    read_until(collector.stderr, "reached the data limit")
    assert is_running(pid)
    remote.command("stop")
    finish(collector)
    assert "data limit" in remote.result.text("summary")


def test_threading_brings_its_library(remote, build):
    remote.run("-collect", "threading", "--", build("locks"), 0.1)
    rows = remote.result.rows("hotspots", "-group-by", "sync-object")
    assert "spin_lock" in [row["Sync Object"] for row in rows]


@pytest.mark.slow
def test_tasks_bring_their_library(remote, kelvin, build, itt_client):
    program = build("itt", more=itt_client)
    remote.run("--", program, 0.1)

    def counts(result):
        return {row["Task Type"]: row["Task Count"] for row in result.rows("tasks")}

    assert counts(remote.result) == counts(kelvin.collect(program, 0.1)) != {}


def test_events_are_named_for_the_target(remote):
    remote.run("-collect-with", "runsa", "-knob", "event-config=page-faults:sa=1", "--", "true")
    counts = [row["Hardware Event Count:page-faults"] for row in remote.result.rows("hw-events")]
    assert sum(map(int, counts)) > 10


@pytest.mark.parametrize(
    "line, status, cause, cure",
    [
        ("-target-system ssh:down true", 2, "cannot connect to down: ssh: connect", "'ssh down"),
        ("-target-system mic-native:2 true", 2, "cannot connect to mic2", "'ssh mic2"),
        ("-target-system ssh:stranger@board true", 2, "Permission denied", "~/.ssh/config"),
        ("./absent", 2, "board: cannot run ./absent: No such file", "does not copy the program"),
        ("-target-pid 2147483647", 2, "board: ", "on board: "),
        ("-target-tmp-dir '/no such' true", 2, "in /no such on board", "-target-tmp-dir"),
        ("-k enable-call-counts=true true", 1, "cannot be counted", "install Kelvin on board"),
        ("-collect-with runsa -k event-config=NO.SUCH true", None, "NO.SUCH", "on board: "),
        ("-target-system ssh: true", 1, "no valid host", "ssh:[USER@]HOST[:PORT]"),
        ("-target-system ssh:-V true", 1, "no valid host", "ssh:[USER@]HOST[:PORT]"),
        ("-target-system ssh:@board true", 1, "no valid user", "ssh:[USER@]HOST[:PORT]"),
        ("-target-system ssh:board:65536 true", 1, "no port", "ssh:[USER@]HOST[:PORT]"),
        ("-target-system android:x true", 1, "'android:x'", "mic-native:N"),
    ],
)
def test_a_failure_names_its_cause_and_cure(remote, line, status, cause, cure):
    system = "-quiet" if "-target-system" in line else BOARD
    run = remote.run("-q", *shlex.split(line), system=system, status=status)
    error, hint = run.stderr.splitlines()[-2:]
    assert cause in error
    assert cure in hint
    assert not remote.result.path.exists() and not remote.server.leftovers()


@pytest.mark.slow
def test_busybox_is_enough_on_the_target(remote, kelvin, tool):
    for name in "sh uname mktemp chmod head wc rm cat".split():
        (kelvin.folder / name).symlink_to(tool("busybox"))
    script = "echo $PATH"
    run = remote.run("--", "sh", "-c", script, env={"TARGET_PATH": kelvin.folder})
    assert run.stdout == f"{kelvin.folder}\n"


def test_a_machine_of_another_kind_is_named(remote, kelvin):
    uname = kelvin.folder / "uname"
    uname.write_text("#!/bin/sh\necho Linux riscv64\n")
    uname.chmod(0o755)
    run = remote.run("true", env={"TARGET_PATH": f"{kelvin.folder}:/bin"}, status=2)
    assert "board is a 'Linux riscv64' machine" in run.stderr


def test_a_signal_ends_a_login_that_hangs(remote, kelvin):
    stand_in = kelvin.folder / "ssh"
    stand_in.write_text("#!/bin/sh\necho Waiting >&2\nexec /bin/sleep 1000\n")
    stand_in.chmod(0o755)
    collector = remote.start("true", env={"PATH": kelvin.folder})
    read_until(collector.stderr, "kelvin: ssh: Waiting")
    ssh = ssh_of(collector)
    collector.send_signal(signal.SIGINT)
    assert "interrupted while connecting to board" in finish(collector, 2).stderr
    assert not is_running(ssh) and not remote.result.path.exists()


def test_a_machine_without_ssh_is_told_to_install_it(remote, kelvin):
    run = remote.run("true", env={"PATH": kelvin.folder}, status=2)
    assert "openssh-client" in run.stderr


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("mic0 ./app 3", "ssh:mic0 -- ./app 3"),
        ("-tp 2222 -o A=b -lme box -v app", "ssh:me@box:2222 -- app"),
        ("me@::1 'cd x && N=2 ./app'", "'ssh:me@[::1]' -- sh -c 'cd x && N=2 ./app'"),
        ("-p 22 box", None),
    ],
)
def test_profiling_ssh_itself_gives_the_command_that_was_meant(kelvin, typed, meant):
    stand_in = kelvin.folder / "ssh"
    stand_in.symlink_to(shutil.which("true"))
    said = kelvin.collect(stand_in, *shlex.split(typed), options=["-no-auto-finalize"]).run.stderr
    if meant:
        assert f"run: kelvin -collect hotspots -target-system={meant}\n" in said
    else:
        assert "-target-system" not in said


def test_the_agent_collects_by_itself(each_kelvin, build):
    agent = each_kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
    run = each_kelvin.run_program(agent, "collect", "-r", "r", "--", build("split"), 0.05)
    assert "warning" not in run.stderr
    assert time_under(Result(each_kelvin, each_kelvin.folder / "r").stacks(), "main", "heavy") > 0
