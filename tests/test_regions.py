"""OpenMP regions, from gcc with libgomp, clang with libomp, and gcc with libomp."""

import os
import subprocess

import pytest
from chance import sampled
from harness import OPTIMIZED, time_under
from traces import Trace, code_segment, symbols, system_library
from waits import collect_waits, findings, near, seconds_under

RUNTIMES = ["libgomp", pytest.param("libomp", marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def build_openmp(build):
    def build_for(name, runtime, flags=""):
        flags = f"{OPTIMIZED} -fopenmp {flags}"
        try:
            if runtime == "gcc-libomp":
                return build(name, flags, more=("-l:libomp.so.5",))
            return build(name, flags, "clang" if runtime == "libomp" else "gcc")
        except subprocess.CalledProcessError:
            if runtime == "libgomp":
                raise
            pytest.skip("libomp is not installed")

    return build_for


def true_time(result, seconds):
    switches = result.truth["total"]["switches"]
    return sampled(result, seconds, stretches=4, switches=switches, outside=0.005)


def regions_by_line(result):
    return {int(row["OpenMP Region"].rpartition(":")[2]): row for row in result.rows("regions")}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_imbalance(each_kelvin, build_openmp, runtime):
    result = collect_waits(each_kelvin, build_openmp("imbalance", runtime), 0.5)
    regions, truth = regions_by_line(result), result.truth
    assert set(regions) == set(truth["line"].values())
    for name, line in truth["line"].items():
        row = regions[line]
        assert row["OpenMP Region"] == f"{name}$omp$parallel@imbalance.c:{line:.0f}"
        assert row["Region Count"] == "1"
        assert float(row["Elapsed Time"]) == near(truth["wait"][name + ".elapsed"])
        assert float(row["Imbalance"]) == near(truth["wait"][name + ".imbalance"])
        assert float(row["Imbalance"]) <= float(row["Potential Gain"]) < float(row["Elapsed Time"])
        inside = result.stacks("-filter", f"region={row['OpenMP Region']}")
        assert time_under(inside, name + "_work") == true_time(result, truth["cpu"][name + "_work"])
        assert not time_under(inside, "serial_phase")
    worst = max(regions.values(), key=lambda row: float(row["Imbalance"]))
    summary = result.summary()
    assert worst["OpenMP Region"] in summary["Imbalanced Region"]
    assert summary["Serial Time"] > 0.9 * truth["wait"]["serial_phase.elapsed"]


def test_threads_that_wait_for_a_cpu_are_not_imbalanced(each_kelvin, build_openmp):
    program = build_openmp("starved_region", "libgomp")
    result = collect_waits(each_kelvin, program, env={"OMP_WAIT_POLICY": "passive"})
    (row,), truth = result.rows("regions"), result.truth["wait"]
    assert truth["by_the_clock"] > 0.03 and float(row["Imbalance"]) == near(truth["imbalance"])
    assert findings(result)[0] == "CPU Starvation"


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["signal", "ptrace"])
def test_nor_where_that_time_is_estimated(kelvin, build_openmp, sampler):
    program, options = build_openmp("starved_region", "libgomp"), ["-knob", f"sampler={sampler}"]
    result = collect_waits(kelvin, program, options=options, env={"OMP_WAIT_POLICY": "passive"})
    assert findings(result)[0] == "CPU Starvation" and "Imbalanced Region" not in findings(result)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="libgomp does not spin on one CPU")
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_barrier_that_spins_is_not_work(each_kelvin, build_openmp, runtime):
    # A waiter that yields gets next to no CPU time beside other work.
    environment = {"OMP_WAIT_POLICY": "active", "KMP_USE_YIELD": 0}
    result = collect_waits(each_kelvin, build_openmp("barrier_spin", runtime), env=environment)
    truth = result.truth["cpu"]
    assert result.summary()["Spin Time"] == true_time(result, truth["spinning"])
    effective = seconds_under(result, "CPU Time:Effective Time")
    assert effective["work_until"] == true_time(result, truth["work_until"])
    assert seconds_under(result, "CPU Time:Spin Time")["work_until"] == 0


def test_yielding_is_spinning_only_in_a_runtime(kelvin):
    trace = Trace()

    def call(library, function, parent=0):
        path = system_library(library)
        code = symbols(path, "-D", "--without-symbol-versions")[function]
        offset = code.start + 1 - code_segment(path)[1]
        return trace.stack(trace.file(path), offset, parent=parent)

    trace.sample(call("libc.so.6", "sched_yield", call("libgomp.so", "GOMP_barrier")), 3)
    trace.sample(call("libc.so.6", "sched_yield"), 5)
    summary = trace.write(kelvin).summary()
    assert (summary["Spin Time"], summary["Effective Time"]) == (0.003, 0.005)


def assert_shapes(result):
    regions, truth = regions_by_line(result), result.truth
    assert truth["sum"] == {"last_call": 30, "loops": 499503, "tasks": 210, "nested": 4}
    counts = {line: truth["count"][name] for name, line in truth["line"].items()}
    assert {line: int(row["Region Count"]) for line, row in regions.items()} == counts
    phases = regions[truth["line"]["two_phases"]]
    assert float(phases["Potential Gain"]) == near(truth["wait"]["two_phases.imbalance"])
    assert float(phases["Imbalance"]) > 0.02
    assert float(regions[truth["line"]["nested.alone"]]["Imbalance"]) < 0.1 * float(
        regions[truth["line"]["nested.alone"]]["Elapsed Time"]
    )
    assert regions[truth["line"]["tasks"]]["Imbalance"] == ""
    assert "make tasks" in result.summary()["Wait Limits"]


@pytest.mark.parametrize("runtime", [*RUNTIMES, pytest.param("gcc-libomp", marks=pytest.mark.slow)])
def test_regions_of_many_shapes(kelvin, build_openmp, runtime):
    assert_shapes(collect_waits(kelvin, build_openmp("region_shapes", runtime)))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_runtime_that_only_a_plugin_has_loaded(kelvin, build_openmp, runtime):
    plugin = build_openmp("region_shapes", runtime, "-shared -fPIC")
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL).main(1, None)"
    assert_shapes(collect_waits(kelvin, "/usr/bin/python3", "-c", script, plugin))


def test_hotspots_can_be_asked_for_regions(kelvin, build_openmp):
    options = ["-knob", "analyze-openmp=true"]
    assert_shapes(kelvin.collect(build_openmp("region_shapes", "libgomp"), options=options))
