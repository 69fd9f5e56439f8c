"""Starting a program: what it inherits, what is followed, and how the collection ends."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from chance import sampled
from harness import EVERY_SAMPLER, ROOT, finish, read_until, time_under, wait_until
from serving import Collection, Server, is_running


def script(kelvin, name, text, mode=0o755):
    path = kelvin.folder / name
    path.write_bytes(text.encode())
    path.chmod(mode)
    return path


def test_the_short_form_prints_hotspots_and_numbers_its_results(each_kelvin, build):
    run = each_kelvin.run("--", build("split"), 0.1)
    assert "kelvin: Collection started" in run.stderr
    assert "heavy" in run.stderr.partition("kelvin: Collection has stopped")[2]
    each_kelvin.run("-collect", "advanced-hotspots", "true")
    each_kelvin.run("-c", "lightweight-hotspots", "-r", "deep/er/é x@@@{at}/", "true")
    assert sorted(os.listdir(each_kelvin.folder)) == ["deep", "r000hs", "r001ah"]
    assert os.listdir(each_kelvin.folder / "deep" / "er") == ["é x000lh"]


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_the_program_inherits_just_what_it_would_have(each_kelvin, build, sampler):
    setup = "ulimit -Sn 300; umask 027; trap '' CHLD HUP; exec 7</dev/null; exec \"$@\" <input"
    shell = ["bash", "-c", setup, "bash"]
    program = [build("witness"), "two words", "", "$HOME", "-r"]
    script(each_kelvin, "input", "from standard input\n", 0o644)
    alone = each_kelvin.run_program(*shell, *program, status=3)
    options = ["-q", "-no-summary", "-return-app-exitcode", "-knob", f"sampler={sampler}"]
    profiled = each_kelvin.run_program(
        *shell, each_kelvin.binary, "-c", "hotspots", *options, "--", *program, status=3
    )
    manual = (ROOT / "docs" / "effects.md").read_text()
    declared = tuple(f"{name}=" for name in re.findall(r"\b(?:KELVIN|INTEL)_\w+", manual))
    lines = [line for line in profiled.stdout.splitlines() if not line.startswith(declared)]
    assert lines == alone.stdout.splitlines()
    assert "limit 7: 300" in alone.stdout and "from standard input" in alone.stdout


def test_a_failing_program_is_a_warning(kelvin):
    assert "exit code 7" in kelvin.run("-q", "--", "sh", "-c", "exit 7").stderr
    crash = ["sh", "-c", "kill -SEGV $$"]
    assert "signal 11" in kelvin.run("-return-app-exitcode", "--", *crash, status=139).stderr


@pytest.mark.parametrize(
    "program, cure",
    [
        ("no-such-program", "not in PATH"),
        ("./no-such-program", "check the path"),
        ("./plain", "chmod +x"),
        ("crlf", "write ./crlf"),
        ("./crlf", "CRLF"),
        ("/usr", "folder"),
    ],
)
def test_a_program_that_cannot_run_is_explained_and_leaves_no_result(kelvin, program, cure):
    script(kelvin, "plain", "#!/bin/sh\n", 0o644)
    script(kelvin, "crlf", "#!/bin/sh\r\ntrue\r\n")
    run = kelvin.run("--", program, status=2)
    assert program in run.stderr and cure in run.stderr
    assert "Collection started" not in run.stderr
    assert sorted(os.listdir(kelvin.folder)) == ["crlf", "plain"]


def test_an_existing_result_is_kept(kelvin):
    first = kelvin.collect("true")
    before = first.summary()
    run = kelvin.run("-r", first.path, "--", "touch", "ran", status=2)
    assert "already exists" in run.stderr and "-r" in run.stderr
    assert not (kelvin.folder / "ran").exists()
    assert first.summary() == before


def test_a_run_too_short_to_sample_says_so(kelvin):
    result = kelvin.collect("true", options=["-knob", "sampling-interval=500"])
    assert "sampling-interval" in result.run.stderr
    assert result.summary()["Sample Count"] == 0


def test_the_working_folder_is_the_programs_alone(kelvin):
    (kelvin.folder / "else where").mkdir()
    script(kelvin, "here", "#!/bin/sh\npwd\n")
    run = kelvin.run("-app-working-dir", "else where", "-no-summary", "--", "./here")
    assert run.stdout == f"{kelvin.folder}/else where\n"
    assert (kelvin.folder / "r000hs").is_dir()
    assert "nowhere" in kelvin.run("-app-working-dir", "nowhere", "--", "true", status=2).stderr


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_a_wrapper_is_followed_through_forks_and_execs(each_kelvin, build, sampler):
    long_name = shutil.copy(build("deep"), each_kelvin.folder / "a-program-with-a-long-name")
    text = f"#!/bin/sh\n{build('split')} 0.1\nexec {long_name} 0.1\n"
    wrapper = script(each_kelvin, "wrap", text)
    options = ["-knob", f"sampler={sampler}"]
    times = each_kelvin.collect(wrapper, options=options).times("-group-by", "process")
    assert times["split"] > 0.1 and times["a-program-with-a-long-name"] > 0.1

    alone = each_kelvin.collect(wrapper, options=[*options, "-no-follow-child"])
    times = alone.times("-group-by", "process")
    assert "split" not in times and times["a-program-with-a-long-name"] > 0.1


def test_a_program_left_busy_in_the_background_is_waited_for(kelvin, build):
    result = kelvin.collect("sh", "-c", f"{build('split')} 0.4 &")
    assert result.summary()["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.03)


def test_an_idle_daemon_is_left_running_and_named(kelvin):
    run = kelvin.run("-no-summary", "--", "sh", "-c", "sleep 200 >&- 2>&- & echo $!")
    assert f"-target-pid {run.stdout.strip()}" in run.stderr
    assert is_running(int(run.stdout))


def test_a_daemon_that_starts_idle_is_followed_while_the_duration_lasts(each_kelvin, build):
    daemon = f"(sleep 0.7; {build('split')} 0.05; sleep 200) &"
    collection = Collection(each_kelvin, "-duration", 200, "--", "sh", "-c", daemon)
    read_until(collection.process.stdout, "truth total")
    assert time_under(collection.stop().stacks(), "heavy")


def test_a_daemon_is_followed_to_the_end_of_the_duration_and_no_further(kelvin):
    result = kelvin.collect("sh", "-c", "sleep 200 & echo $!", options=["-duration", 0.6])
    assert result.summary()["Elapsed Time"] >= 0.6 and not is_running(int(result.run.stdout))
    result = kelvin.collect("sh", "-c", "sleep 0.3 &", options=["-duration", 10_000])
    assert result.summary()["Elapsed Time"] >= 0.3


@pytest.mark.slow
def test_a_busy_child_is_not_taken_for_idle_in_a_pause(kelvin, build):
    result = kelvin.collect("sh", "-c", f"{build('split')} 0.4 &", options=["-start-paused"])
    assert "idle process" not in result.run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_was_ignored_at_the_start_ends_nothing(kelvin, number):
    ignoring = {"preexec_fn": lambda: signal.signal(number, signal.SIG_IGN)}
    collection = Collection(kelvin, "cat", stdin=subprocess.PIPE, **ignoring)
    os.killpg(collection.process.pid, number)
    assert "is running" in collection.command("status").stdout
    finish(collection.process)
    assert collection.result.summary()["Application Status"] == "exit code 0"


def test_a_script_can_interrupt_an_attach_that_it_put_in_the_background(kelvin):
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    target = kelvin.start_program("sleep", 200)
    collection = Collection(kelvin, "-target-pid", target.pid, **ignoring)
    collection.process.send_signal(signal.SIGINT)
    assert "Elapsed Time" in finish(collection.process).stdout and is_running(target.pid)


def test_the_duration_ends_a_wrapper_and_its_children_but_no_stranger(kelvin, build):
    wrapper = f"{build('split')} 100 & echo $! >child; wait"
    shell = ["sh", "-c", 'sleep 200 >&- 2>&- & echo $! >stranger; exec "$@"', "sh"]
    kelvin.run_program(*shell, kelvin.binary, "-r", "r", "-d", "0.3", "--", "sh", "-c", wrapper)
    assert not is_running(int((kelvin.folder / "child").read_text()))
    assert is_running(int((kelvin.folder / "stranger").read_text()))
    assert kelvin.result("r").summary()["Elapsed Time"] >= 0.3


@pytest.mark.slow
def test_a_program_that_ignores_sigterm_is_killed(kelvin):
    collection = Collection(kelvin, "sh", "-c", "trap '' TERM; echo $$; exec sleep 200")
    pid = int(read_until(collection.process.stdout, ""))
    assert "killed" in collection.stop().run.stderr
    assert not is_running(pid)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["kelvin", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_program_and_keeps_the_result(kelvin, build, send, number):
    collection = Collection(kelvin, build("server"), stdin=subprocess.PIPE)
    Server(collection.process).work("alpha", 100)
    send(collection.process.pid, number)
    wait_until(lambda: not is_running(collection.process.pid))
    assert "alpha_work" in finish(collection.process).stderr
    result = collection.result
    assert time_under(result.stacks(), "alpha_work") == sampled(result, 0.1)
    assert "Partial Result" not in result.summary()


def test_stack_memory_and_the_environment_stay_off_the_disk(kelvin, tool):
    secret = "b7f1-never-on-disk"
    loop = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"]
    result = kelvin.collect(*loop, env={"SECRET": secret})
    summary = result.summary()
    assert summary["Sample Count"] > 20
    for path in result.path.iterdir():
        assert secret.encode() not in path.read_bytes()
    # One copy of the stack would be larger than this, for all the samples.
    assert (result.path / "trace.kelvin").stat().st_size < 2000 + 200 * summary["Sample Count"]


def test_a_setuid_program_is_named_and_its_time_is_unknown(kelvin, ordinary_kelvin, build):
    if not kelvin.user.is_root or os.statvfs(kelvin.folder).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a setuid program, where the mount allows it")
    program = shutil.copy(build("split"), kelvin.folder)
    os.chmod(program, 0o4755)
    result = ordinary_kelvin.collect("sh", "-c", f"{program} 0.1; true")
    assert "setuid" in result.run.stderr
    assert result.times()["[Unknown]"] == pytest.approx(result.truth["total"]["cpu"], abs=0.006)
