"""Hardware events through Linux's real driver, on the counters that QEMU emulates for Arm."""

import pytest
from arm_machine import ArmMachine
from chance import share_among
from events import COUNT, counts_of, event_table

pytestmark = [pytest.mark.slow, pytest.mark.vm]

# QEMU may notice an overflow only at the next interrupt, so a period must outlast the timer's.
PERIOD = 1200007
# The emulated CPU has six counters besides that of cycles, and few kinds of event. Its interrupts
# cannot interrupt the kernel, whose instructions would show in the function that it returns to.
SPELLINGS = [f"{name}:u" for name in ("instructions", *(f"r{'0' * n}8" for n in range(8)))]
SETTINGS = """echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 1 | tee /sys/bus/event_source/devices/armv8*/perf_event_mux_interval_ms"""


def config(events):
    return "-event-config " + ",".join(f"{event}:sa={PERIOD}" for event in events)


@pytest.fixture(scope="module")
def machine(shared_kelvin):
    machine = ArmMachine(shared_kelvin)
    machine.build("known_loops")
    machine.script.append(SETTINGS)
    pair = config(["INST_RETIRED.ANY", "CPU_CLK_UNHALTED.THREAD"])
    for user in "root", "user":
        # Root's counts take in about 1 % from the kernel, which leaves little for rounding.
        machine.collect(user, f"known_loops {15 if user == 'root' else 5}", options=pair, user=user)
    machine.collect("turns", "known_loops 25", options=config(SPELLINGS))
    machine.collect("runs", "known_loops 4", options=config(SPELLINGS) + " -allow-multiple-runs")
    machine.collect("exploration", "known_loops 2", options="-uarch-exploration")
    machine.boot(cpu="cortex-a72", shift=0)
    return machine


def assert_instructions(result, event):
    counts = counts_of(result, event)
    for function, truth in result.truth["instructions"].items():
        assert counts[function] == pytest.approx(truth, rel=0.02), (event, function)


@pytest.mark.parametrize("user", ["root", "user"])
def test_instructions_by_function_with_stacks(machine, user):
    result = machine.result(user)
    assert_instructions(result, "INST_RETIRED.ANY")
    tree = {row["Function Stack"].strip(): row for row in result.rows("top-down")}
    total = COUNT + "INST_RETIRED.ANY:Total"
    assert float(tree["main"][total]) > 97
    assert float(tree["outer"][total]) == pytest.approx(100 * 2 / 3, abs=2)
    # QEMU takes a cycle for each instruction.
    assert float(result.rows("hw-events")[0]["CPI Rate"]) == pytest.approx(1, rel=0.02)
    assert {float(event["Coverage (%)"]) for event in event_table(result).values()} == {100}


def test_more_events_than_counters_take_turns(machine):
    result = machine.result("turns")
    table = event_table(result)
    assert list(table) == SPELLINGS
    for event in SPELLINGS:
        assert float(table[event]["Coverage (%)"]) == pytest.approx(100 * 6 / 9, abs=3)
        # The coverage is that of the whole run, so only the sum is scaled exactly. Each switch to
        # the collector cuts a turn short, and which function that falls in is chance.
        counts = counts_of(result, event)
        total = counts["long_loop"] + counts["short_loop"]
        assert total == pytest.approx(sum(result.truth["instructions"].values()), rel=0.01), event
        samples = float(table[event]["Hardware Event Sample Count"])
        assert counts["short_loop"] / total == share_among(1 / 3, samples), event
    assert "~instructions" in result.text("hw-events")


def test_more_events_than_counters_in_several_runs(machine):
    result = machine.result("runs")
    summary = result.summary()
    assert summary["Runs"] == 2
    assert summary["CPU Time"] < 0.6 * summary["Elapsed Time"]
    for event, facts in event_table(result).items():
        assert float(facts["Coverage (%)"]) == 100
        assert_instructions(result, event)


def test_exploration_goes_on_without_the_events_that_a_cpu_lacks(machine):
    result = machine.result("exploration")
    first = result.rows("hw-events")[0]
    assert first["Function"] == "long_loop"
    assert float(first["CPI Rate"]) == pytest.approx(1, rel=0.1)
    assert "Retiring" not in " ".join(first)
