"""The BPF filter. tests/unit/target_filter_test.c compares its records with the kernel's."""

import os
import shutil
import subprocess

import pytest
from harness import BUILT, NOBODY, time_under
from machine import fetch_kernel, run_in_machine
from test_self_check import verdicts

SCRIPT = """
target_filter_test >unit.out 2>&1; echo $? >unit.status
kelvin -self-check >self-check.out

programs() { sleep 2; grep -c bpf_prog_.*_kelvin_ /proc/kallsyms; }
kelvin -r killed -- sleep 100 &
programs >programs.during
kill -9 $!
programs >programs.after
dmesg | grep -E 'WARNING|BUG|Oops' >kernel.faults
"""


def test_self_check_names_what_an_ordinary_user_lacks_for_the_filter(ordinary_kelvin):
    output = ordinary_kelvin.run("-self-check").stdout
    assert verdicts(output)["BPF filter"] == "no"
    assert "CAP_BPF and CAP_PERFMON" in " ".join(output.split())


def collect_setuid(kelvin, original, script):
    """The script has a setuid copy of the program as $0."""
    if not kelvin.user.is_root or os.statvfs(kelvin.folder).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a setuid program, where the mount allows it")
    program = shutil.copy(original, kelvin.folder)
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4755)
    result = kelvin.collect("sh", "-c", script, program)
    if "timers are on the threads" in (result.path / "collection.log").read_text():
        pytest.skip("the filter is not to be had; the collection's log says why")
    assert "setuid" not in result.run.stderr
    return result


def test_root_follows_a_setuid_program_as_the_same_thread(kelvin, build):
    result = collect_setuid(kelvin, build("split"), '"$0" 0.1; true')
    assert time_under(result.stacks(), "main", "heavy") > 0
    assert result.summary()["Total Thread Count"] == 2


def test_a_round_that_ends_in_the_midst_of_a_setuid_exec_adds_no_thread(kelvin, tool):
    script = 'i=0; while [ $i -lt 1000 ]; do "$0"; i=$((i + 1)); done'
    assert collect_setuid(kelvin, tool("true"), script).summary()["Total Thread Count"] == 1001


@pytest.fixture(scope="module")
def machine(shared_kelvin, tool):
    tool("qemu-system-x86_64")
    tool("busybox")
    if not (BUILT.parent / "build.ninja").exists():
        pytest.skip("$KELVIN is not in a build folder")
    unit_test = "tests/unit/target_filter_test"
    subprocess.run(["ninja", "-C", BUILT.parent, unit_test], check=True, capture_output=True)
    kernel = fetch_kernel(shared_kelvin.folder) or pytest.skip("apt cannot download a kernel")
    return run_in_machine(shared_kelvin.folder, kernel, [BUILT.parent / unit_test], SCRIPT)


@pytest.mark.slow
def test_the_filter_works_in_debians_kernel_and_goes_with_a_killed_kelvin(machine):
    said = (machine / "unit.out").read_text()
    assert (machine / "unit.status").read_text() == "0\n" and "SKIPPED" not in said, said
    assert verdicts((machine / "self-check.out").read_text())["BPF filter"] == "ok"
    assert int((machine / "programs.during").read_text()) > 0
    assert int((machine / "programs.after").read_text()) == 0
    assert (machine / "kernel.faults").read_text() == ""
