"""The program's descriptors are its own: nothing of Kelvin's gets into them or holds them open."""

import gzip
import os
import pty
import subprocess

import pytest
from harness import finish, read_to_end, read_until

SUMMARY = "Elapsed Time"


@pytest.mark.parametrize("options", [[], ["-q"]], ids=["plain", "quiet"])
def test_the_summary_stays_out_of_the_programs_output(each_kelvin, options):
    (each_kelvin.folder / "f").write_text("data\n")
    packed = each_kelvin.folder / "f.gz"
    with packed.open("w") as stdout:
        run = each_kelvin.run(*options, "--", "gzip", "-c", "f", stdout=stdout)
    assert gzip.decompress(packed.read_bytes()) == b"data\n"
    (line,) = [line for line in run.stderr.splitlines() if line.lstrip().startswith(SUMMARY)]
    assert "kelvin:" not in line


def run_on_terminal(kelvin, *arguments, **options):
    """What a run shows on a terminal that is its standard output alone, and its standard error."""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb", buffering=0) as stdout:
        stderr = kelvin.run(*arguments, stdout=stdout, **options).stderr
        stdout.write(b"the end\n")
        return read_until(shown, "the end"), stderr


def test_a_terminal_gets_the_summary_unless_it_is_a_launchers(kelvin):
    shown, stderr = run_on_terminal(kelvin, "--", "true")
    assert SUMMARY in shown and SUMMARY not in stderr
    rank = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1, "PMIX_NAMESPACE": 1}
    shown, stderr = run_on_terminal(kelvin, "--", "true", env=rank)
    assert SUMMARY in stderr and SUMMARY not in shown


@pytest.mark.parametrize("name", ["vtune", "amplxe-cl"])
def test_scripts_for_vtune_find_the_summary_on_standard_output(kelvin, name):
    (kelvin.folder / name).symlink_to(kelvin.binary)
    run = kelvin.run_program(f"./{name}", "-collect", "hotspots", "--", "echo", "first")
    assert run.stdout.startswith("first\n") and SUMMARY in run.stdout
    assert SUMMARY not in run.stderr


def test_a_summary_that_has_nowhere_to_go_changes_no_status(kelvin):
    line = ["-return-app-exitcode", "--", "sh", "-c", "echo data; exit 5"]
    assert kelvin.run(*line, status=5, preexec_fn=lambda: os.close(2)).stdout == "data\n"
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as unread:
        assert kelvin.run(*line, status=5, stderr=unread).stdout == "data\n"


def test_closing_standard_output_ends_the_readers_file(each_kelvin):
    script = 'echo request; exec >&-; read reply; echo "got $reply" >&2'
    collector = each_kelvin.start("--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert read_to_end(collector.stdout) == "request\n"
    collector.stdin.write("this\n")
    stderr = finish(collector).stderr
    assert "got this" in stderr and SUMMARY in stderr


def test_closing_both_outputs_ends_a_pipe_that_they_share(kelvin):
    line = ["-return-app-exitcode", "--", "sh", "-c", "exec >&- 2>&-; read status; exit $status"]
    collector = kelvin.start(*line, stdin=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert "-report summary" in read_to_end(collector.stdout)
    collector.stdin.write("7\n")
    finish(collector, 7)
    assert kelvin.result("r000hs").summary()["Application Status"] == "exit code 7"


@pytest.mark.slow
def test_a_silenced_program_leaves_the_summary_in_a_shared_pipe(kelvin):
    line = ["--", "sh", "-c", "exec sleep 1.5 >/dev/null 2>&1"]
    assert SUMMARY in kelvin.run(*line, stderr=subprocess.STDOUT).stdout


def test_closing_standard_input_breaks_the_writers_pipe(kelvin):
    script = "exec <&-; echo closed; exec sleep 200"
    collector = kelvin.start("--", "sh", "-c", script, stdin=subprocess.PIPE)
    read_until(collector.stdout, "closed")
    with pytest.raises(BrokenPipeError):
        os.write(collector.stdin.fileno(), b"unwanted")


def test_closing_a_locked_file_frees_the_lock(each_kelvin):
    shell = ["sh", "-c", 'exec 9>lock; flock 9; exec "$@"', "sh"]
    script = "flock -n lock true || echo held; exec 9>&-; flock -n lock echo free"
    run = each_kelvin.run_program(*shell, each_kelvin.binary, "--", "sh", "-c", script)
    assert run.stdout == "held\nfree\n"
