"""Metrics from events. Traces with chosen counts pass through the real reports, and the expected
values are worked out by hand from the vendors' formulas, which docs/metrics.md cites."""

import pytest

from traces import DYNAMIC, MS, Trace

HAS_COUNT = 1
MILLION = 1_000_000
TOP_DOWN = ["Retiring", "Front-End Bound", "Bad Speculation", "Back-End Bound"]
CYCLES, INSTRUCTIONS = "CPU_CLK_UNHALTED.THREAD", "INST_RETIRED.ANY"


def write_result(kelvin, functions, model=None, analysis="runsa", events=None, name="result"):
    """Each function has a second of CPU time, and a sample for each million of an event's count.
    `events` overrides fields of the events' records."""
    trace = Trace()
    trace.add("info", "analysis", analysis)
    if model:
        trace.add("info", "cpu_model", model)
    module = trace.module(DYNAMIC)
    stacks = {}
    for index, function in enumerate(functions, 1):
        trace.add("symbol", module, index * 100, 10, 0, function)
        stacks[function] = trace.stack(module, index * 100)
        trace.sample(stacks[function], 1000)
    trace.new_block()
    names = dict.fromkeys(event for counts in functions.values() for event in counts)
    for number, event in enumerate(names, 1):
        total = sum(round(counts.get(event, 0) * MILLION) for counts in functions.values())
        fields = dict(period=MILLION, precision=0, flags=HAS_COUNT, count=total, on=0, running=0)
        fields |= (events or {}).get(event, {})
        trace.add("event", number, event, *fields.values())
        for function, counts in functions.items() if fields["period"] else []:
            sample = ("event sample", trace.time, fields["period"], 1, stacks[function], 0, 0, 0)
            for _ in range(round(counts.get(event, 0) * MILLION) // fields["period"]):
                trace.add(*sample, number)
    return trace.write(kelvin, name)


def section(result, heading, *options):
    """The items under a heading of the summary, each with its value and the items below it."""
    items, is_inside = [], False
    for row in result.rows("summary", *options):
        level, name, value = row["Hierarchy Level"], row["Metric Name"], row["Metric Value"]
        if level == "0":
            is_inside = name == heading
        elif is_inside and level == "1":
            items.append({"name": name, "value": value})
        elif is_inside:
            items[-1][name] = value
    return items


def metrics(result, *options):
    return {item["name"]: item for item in section(result, "Metrics", *options)}


def rows_by_function(result, *options):
    return {row["Function"]: row for row in result.rows("hw-events", *options)}


SKYLAKE = {
    CYCLES: 1000,
    "IDQ_UOPS_NOT_DELIVERED.CORE": 400,
    "UOPS_ISSUED.ANY": 1100,
    "UOPS_RETIRED.RETIRE_SLOTS": 1000,
    "INT_MISC.RECOVERY_CYCLES": 25,
}
SHARED_CORE = {"CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE": 25, "CPU_CLK_UNHALTED.REF_XCLK": 100}
ICE_LAKE = {
    "TOPDOWN.SLOTS_P": 2000,
    "TOPDOWN.BACKEND_BOUND_SLOTS": 800,
    "UOPS_RETIRED.SLOTS": 600,
    "IDQ_UOPS_NOT_DELIVERED.CORE": 300,
    "IDQ_BUBBLES.CORE": 300,
    "INT_MISC.UOP_DROPPING": 40,
    "INT_MISC.CLEARS_COUNT": 8,
}
ZEN = {
    CYCLES: 400,
    "de_no_dispatch_per_slot.no_ops_from_frontend": 480,
    "de_no_dispatch_per_slot.backend_stalls": 960,
    "de_no_dispatch_per_slot.smt_contention": 240,
    "de_src_op_disp.all": 720,
    "ex_ret_ops": 600,
}
NEOVERSE = {
    CYCLES: 400,
    "STALL_SLOT": 1600,
    "STALL_SLOT_FRONTEND": 640,
    "STALL_SLOT_BACKEND": 960,
    "OP_SPEC": 500,
    "OP_RETIRED": 400,
    "BR_MIS_PRED": 4,
    "STALL_FRONTEND_FLUSH": 8,
}


@pytest.mark.parametrize(
    "model, counts, expected",
    [
        ("haswell", SKYLAKE, [25, 10, 5, 60]),
        ("skylake", SKYLAKE, [25, 10, 5, 60]),
        ("skylake-smt", SKYLAKE | SHARED_CORE, [40, 16, 8, 36]),
        ("icelake", ICE_LAKE, [30, 13, 15, 42]),
        ("sapphirerapids", ICE_LAKE, [30, 13, 17, 40]),
        ("lunarlake", ICE_LAKE, [30, 15, 15, 40]),
        ("zen4", ZEN, [25, 20, 5, 40]),
        ("zen5", ZEN, [18.75, 15, 3.75, 30]),
        ("neoverse-n2-r0p2", NEOVERSE, [32, 11, 12, 45]),
        ("neoverse-n2", NEOVERSE, [16, 31, 8, 45]),
        ("neoverse-n3", NEOVERSE, [16, 30, 6, 48]),
        ("neoverse-v1", NEOVERSE, [40, 16, 14, 30]),
        ("neoverse-v2", NEOVERSE, [40, 19, 14, 27]),
        ("neoverse-v3", NEOVERSE, [48, 14, 14, 24]),
    ],
)
def test_top_down_follows_the_published_formulas(kelvin, model, counts, expected):
    result = write_result(kelvin, {"work": counts}, model)
    found, row = metrics(result), rows_by_function(result)["work"]
    assert [float(found[name]["value"]) for name in TOP_DOWN] == pytest.approx(expected)
    assert [float(row[name]) for name in TOP_DOWN] == pytest.approx(expected)
    assert row.get("SMT Contention") == {"zen4": "10.000000", "zen5": "7.500000"}.get(model)
    assert ("Pipeline Slots" in found) == (model == "lunarlake")


ZEN3_EVENTS = [
    CYCLES,
    INSTRUCTIONS,
    "branches",
    "branch-misses",
    "ls_any_fills_from_sys.all",
    "ls_dmnd_fills_from_sys.dram_io_all",
    "ls_l1_d_tlb_miss.all_l2_miss",
    "bp_l1_tlb_miss_l2_tlb_miss.all",
]


@pytest.fixture(scope="module")
def zen3(shared_kelvin):
    functions = {
        "chase": [3000, 1000, 200, 2, 60, 30, 4, 0],
        "compute": [1500, 4000, 200, 4, 4, 0, 0, 0.2],
        "brief": [6, 2, 0, 0, 0, 0, 0, 0],
    }
    return write_result(
        shared_kelvin,
        {name: dict(zip(ZEN3_EVENTS, counts)) for name, counts in functions.items()},
        "zen3",
        events={event: {"period": 20_000} for event in ZEN3_EVENTS[3:]},
    )


def test_without_top_down_there_are_miss_rates_for_each_function(zen3):
    rows = rows_by_function(zen3)
    names = ["CPI Rate", "Branch Mispredict Rate", "L1D MPKI", "LLC MPKI", "DTLB MPKI", "ITLB MPKI"]
    assert [float(rows["chase"][name]) for name in names] == [3, 1, 60, 30, 4, 0]
    assert [float(rows["compute"][name]) for name in names] == [0.375, 2, 1, 0, 0, 0.05]
    assert not set(TOP_DOWN) & (set(rows["chase"]) | set(metrics(zen3)))
    assert list(rows["chase"])[len(ZEN3_EVENTS) + 1] == "Module"


def test_high_values_get_advice_and_a_place(zen3):
    found = metrics(zen3)
    assert float(found["LLC MPKI"]["value"]) == pytest.approx(30_000 / 5002)
    assert [name for name, item in found.items() if "Advice" in item] == ["LLC MPKI"]
    assert found["LLC MPKI"]["Most of All In"] == "chase"
    assert "Advice" not in metrics(zen3, "-report-knob", "show-issues=false")["LLC MPKI"]
    rows = rows_by_function(zen3)
    assert rows["chase"]["High Metrics"] == "CPI Rate; L1D MPKI; LLC MPKI; DTLB MPKI"
    assert rows["compute"]["High Metrics"] == ""


def test_a_value_from_few_samples_is_marked_and_never_flagged(zen3):
    rows = rows_by_function(zen3)
    assert rows["brief"]["CPI Rate"] == "3.000000"
    assert rows["brief"]["Too Few Samples"].startswith("CPI Rate")
    assert rows["brief"]["High Metrics"] == rows["chase"]["Too Few Samples"] == ""
    assert rows["brief"]["Branch Mispredict Rate"] == ""
    lines = {line.split()[0]: line.split() for line in zen3.text("hw-events").splitlines() if line}
    assert "?" in lines["brief"] and "!" in lines["chase"] and "?" in lines["!"]
    filtered = metrics(zen3, "-filter", "function=brief")["CPI Rate"]
    assert filtered == {"name": "CPI Rate", "value": "3.000000", "Too Few Samples": "yes"}
    assert "(too few samples)" in zen3.text("summary", "-filter", "function=brief")


def test_metrics_can_be_chosen_and_sorted_by(zen3):
    rows = zen3.rows("hw-events", "-column", "CPI Rate", "-sort-asc", "cpi rate")
    assert rows[0] == {"Function": "compute", "CPI Rate": "0.375000"}


@pytest.mark.parametrize(
    "counts, cpi",
    [
        ({"cycles:ppp": 6, "instructions": 3}, 2),
        ({"cpu-cycles:u": 6, "cpu/instructions,period=5/uP": 4, "instructions:k": 1}, 1.5),
        ({"cpu_clk_unhalted.core": 6, "INST_RETIRED:ANY_P:precise=yes": 2}, 3),
        ({"armv8_pmuv3_0/cpu_cycles/": 6, "armv8_pmuv3_0/inst_retired/": 6}, 1),
        (
            {
                "cpu_core/cycles:P/": 6,
                "cpu_atom/cycles:P/": 2,
                "cpu_core/instructions/": 3,
                "cpu_atom/instructions/": 1,
            },
            2,
        ),
        ({"cpu_core/cycles/": 6, "cpu_atom/cycles/": 2, "cpu_core/instructions/": 3}, None),
        ({"cycles:u": 6, "instructions": 3}, None),
        ({"cycles:cmask=2": 6, "instructions": 3}, None),
        ({"cycles": 6, "/": 1, "a/": 1, ":": 1, "_PS": 1}, None),
    ],
)
def test_cpi_needs_cycles_and_instructions_of_the_same_code(kelvin, counts, cpi):
    found = rows_by_function(write_result(kelvin, {"work": counts}))["work"].get("CPI Rate")
    assert (found and float(found)) == cpi


def test_an_event_of_some_cores_is_not_divided_by_one_of_all(kelvin):
    counts = {"INST_RETIRED.ANY": 100, "L1D.REPLACEMENT": 3, "LONGEST_LAT_CACHE.MISS": 1}
    slots = {"TOPDOWN.SLOTS_P": 10, "UOPS_RETIRED.SLOTS": 4}
    some_cores = {name: {"flags": HAS_COUNT | 8} for name in ("L1D.REPLACEMENT", *slots)}
    result = write_result(kelvin, {"work": counts | slots}, "alderlake", events=some_cores)
    row = rows_by_function(result)["work"]
    assert "L1D MPKI" not in row and float(row["LLC MPKI"]) == 10 and float(row["Retiring"]) == 40


def test_a_metric_is_absent_if_an_event_is_missing_or_never_had_a_counter(kelvin):
    never_ran = {"UOPS_ISSUED.ANY": {"on": 1000 * MS, "count": 0}}
    result = write_result(kelvin, {"work": SKYLAKE}, "skylake", events=never_ran)
    assert list(metrics(result)) == ["Clockticks", "Retiring", "Front-End Bound"]
    assert set(rows_by_function(result)["work"]) & set(TOP_DOWN) == set(TOP_DOWN[:2])


def test_multiplexed_counts_are_scaled_and_marked_if_their_turn_was_short(kelvin):
    for running_ms, is_marked in [(500, False), (5, True)]:
        shared = {INSTRUCTIONS: {"on": 2 * running_ms * MS, "running": running_ms * MS}}
        work = {"work": {CYCLES: 600, INSTRUCTIONS: 600}}
        found = metrics(write_result(kelvin, work, events=shared, name=str(running_ms)))["CPI Rate"]
        assert found["value"] == "0.500000"
        assert ("Too Few Samples" in found) == is_marked


@pytest.mark.parametrize(
    "counts, first",
    [
        ({CYCLES: 1, INSTRUCTIONS: 2, "page-faults": 0.001}, "-collect hotspots"),
        ({CYCLES: 3, INSTRUCTIONS: 1}, "-collect uarch-exploration"),
        ({"page-faults": 0.2}, "-collect-with runsa -knob event-config=page-faults"),
        ({"context-switches": 0.05}, "-collect threading"),
    ],
)
def test_a_snapshot_says_which_analysis_to_run_next(kelvin, counts, first):
    counted = {event: {"period": 0} for event in counts}
    result = write_result(kelvin, {"work": counts}, None, "performance-snapshot", counted)
    steps = section(result, "Next Analysis")
    assert steps[0]["value"] == "kelvin " + first and steps[0]["Why"]
    assert steps[-1]["value"] == "kelvin -collect hotspots"
    assert not section(result, "Top Hotspots")


def test_a_snapshot_of_a_sleeper_suggests_threading(each_kelvin):
    each_kelvin.run("-collect", "performance-snapshot", "-r", "result", "--", "sleep", "0.5")
    steps = section(each_kelvin.result("result"), "Next Analysis")
    assert steps[0]["value"] == "kelvin -collect threading"


def test_the_event_list_takes_a_pattern(ordinary_kelvin):
    def names(*arguments):
        return [line.split()[0] for line in ordinary_kelvin.run(*arguments).stdout.splitlines()]

    everything = names("-event-list")
    assert {"page-faults", "context-switches", "cpu-clock"} <= set(everything)
    assert names("-collect-with", "runsa", "-knob", "event-config=?") == everything
    assert "page-faults" in names("-event-list", "PAGE_fault")
    assert names("-event-list=m??or-faults") == ["minor-faults", "major-faults"]
    assert "cpu-clock" in names("-event-list", "software")
    nothing = ordinary_kelvin.run("-event-list", "no such thing")
    assert not nothing.stdout and "no event matches" in nothing.stderr
