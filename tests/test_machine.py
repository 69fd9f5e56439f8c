"""What only a machine of the tests' own can show. Its results are read here, on another one."""

import struct

import pytest
from chance import sampled
from events import counts_of
from harness import read_truth, time_under
from machine import fetch_kernel, run_in_machine
from recordings import decompress
from waits import by_object

pytestmark = pytest.mark.slow

SCRIPT = """
split 30 >/dev/null &
bystander=$!
kelvin -r system -analyze-system -- split >system.out
kill $bystander

for n in 1 2 3 4; do
    mkfifo orders$n
    server <>orders$n >ready$n &
    servers="$servers $!"
    until grep -q ready ready$n; do sleep 0.1; done
done
kelvin -r woken -analyze-system -- \\
    sh -c 'for n in 1 2 3 4; do echo alpha 20 >orders$n; sleep 0.3; done'
kill $servers; rm orders?

kelvin -c threading -knob event-config=page-faults:sa=1 -r waits -analyze-system -- short_waits

insmod /bin/brd.ko rd_nr=1 rd_size=65536
kelvin -r module -- sh -c 'for i in 1 2 3 4; do dd if=/dev/zero of=/dev/ram0 bs=1M count=60; done'

cat /proc/sys/kernel/perf_event_paranoid >paranoid
su user -c 'kelvin -self-check' >self-check.out
su user -c 'kelvin -r stock -- split' >stock.out 2>stock.err
"""


@pytest.fixture(scope="module")
def kernel(shared_kelvin, tool):
    tool("qemu-system-x86_64")
    tool("busybox")
    return fetch_kernel(shared_kelvin.folder) or pytest.skip("apt cannot download a kernel")


@pytest.fixture(scope="module")
def machine(shared_kelvin, kernel, build):
    files = [*map(build, ["split", "server", "short_waits"]), next(kernel.rglob("brd.ko"))]
    return run_in_machine(shared_kelvin.folder, kernel, files, SCRIPT)


def assert_split(result, truth, *options, switches=0):
    stacks = result.stacks(*options)
    for name in "heavy", "medium", "light":
        expected = sampled(result, truth["cpu"][name], stretches=10, switches=switches)
        assert time_under(stacks, "main", name) == expected, name


def test_the_whole_system_has_the_program_and_a_bystander(shared_kelvin, machine):
    result = shared_kelvin.result(machine / "system")
    rows = result.rows("hotspots", "-group-by", "process-id", "-filter", "process=split")
    bystander, program = sorted(int(row["PID"]) for row in rows)
    truth = read_truth((machine / "system.out").read_text())
    # The timer is the CPU's, so it passes to the bystander and back.
    switches = truth["total"]["switches"]
    assert_split(result, truth, "-filter", f"process-id={program}", switches=switches)
    seconds = result.times("-group-by", "process-id")[str(program)]
    assert seconds == pytest.approx(truth["total"]["cpu"], rel=0.05)
    assert time_under(result.stacks("-filter", f"process-id={bystander}"), "main", "heavy") > 0.1
    summary = result.summary()
    assert summary["CPU Time"] == pytest.approx(summary["Elapsed Time"], rel=0.03)
    assert summary["Complete Stacks (%)"] >= 97


def test_a_process_keeps_the_time_before_it_was_first_seen(shared_kelvin, machine):
    seconds = shared_kelvin.result(machine / "woken").times("-group-by", "process")["server"]
    # Reading the order and answering it come on top of the work.
    assert 0.95 <= seconds / (4 * 0.02) < 2


def test_the_whole_system_has_waits_and_events(shared_kelvin, machine):
    result = shared_kelvin.result(machine / "waits")
    objects = by_object(result, "-filter", "process=short_waits")
    assert [objects[name]["Wait Count"] for name in ("Sleep", "Poll", "tickets")] == ["300"] * 3
    assert counts_of(result, "page-faults", "-group-by", "process")["short_waits"] > 30


def test_a_kernel_module_has_its_name_and_symbols(shared_kelvin, machine):
    result = shared_kelvin.result(machine / "module")
    rows = result.rows("top-down")
    assert "brd_submit_bio" in {r["Function Stack"].strip() for r in rows if r["Module"] == "brd"}


def test_debians_stock_setting_falls_back_and_names_the_cure(shared_kelvin, machine):
    assert (machine / "paranoid").read_text() == "3\n"
    cure = "sysctl kernel.perf_event_paranoid=2"
    assert cure in (machine / "stock.err").read_text()
    assert cure in (machine / "self-check.out").read_text()
    result = shared_kelvin.result(machine / "stock")
    assert result.summary()["Collector Type"] == "signal timer"
    assert_split(result, read_truth((machine / "stock.out").read_text()))


# The bystander is busy, starts processes and maps its file while each collection runs.
BYSTANDER_SCRIPT = """
cp /bin/split onlooker
(while :; do ./onlooker 0.05 >/dev/null; done) &
bystander=$!
kelvin -r launch -- split 0.5
split 1000 & target=$!
kelvin -r attach -target-pid $target -duration 0.5
kill $target
kelvin -r system -analyze-system -duration 0.5
kill $bystander; rm onlooker
"""


def plain_trace(result):
    """The payloads of all blocks, which also hold what no report shows."""
    trace, at, plain = (result.path / "trace.kelvin").read_bytes(), 16, b""
    while at < len(trace):
        stored_bytes, plain_bytes, is_compressed = struct.unpack_from("<III", trace, at + 8)
        payload = trace[at + 20 : at + 20 + stored_bytes]
        plain += decompress(payload, plain_bytes) if is_compressed else payload
        at += 20 + stored_bytes
    return plain


def test_root_keeps_nothing_of_a_bystander_unless_asked(kelvin, kernel, build):
    tmp = run_in_machine(kelvin.folder, kernel, [build("split")], BYSTANDER_SCRIPT, cpus=2)
    assert b"onlooker" in plain_trace(kelvin.result(tmp / "system"))
    for name in "launch", "attach":
        result = kelvin.result(tmp / name)
        assert set(result.times("-group-by", "process")) == {"split"}
        assert time_under(result.stacks(), "main", "heavy") > 0
        assert b"/bin/split" in plain_trace(result) and b"onlooker" not in plain_trace(result)
