"""aarch64: one emulated machine collects everything, and its results are read on this one."""

import re
import shutil
import subprocess

import pytest
from arm_machine import COMPILER, LIBRARIES, ArmMachine
from chance import heaviest_sample, rounding_error, sampled
from harness import OPTIMIZED, ROOT, WORKLOADS, time_under
from test_go import CALLERS, CUT, assert_made_up_calls_are_under_what_they_interrupted
from test_loops import FUNCTIONS, WITH_LOOPS, assert_time_is_in_loops, loop_name, marked_loops
from test_loops import true_time, vectorization_by_loop
from waits import by_object, near, seconds_under, true_wait

pytestmark = [pytest.mark.slow, pytest.mark.vm]

SIGNED = "-mbranch-protection=standard"
GCC = (f"{OPTIMIZED} {SIGNED}", COMPILER)
CLANG = ("-O2 -g --target=aarch64-linux-gnu", "clang")
# The rules of glibc's lazy binding miss what the PLT pushed, so a sample in it is cut.
BOUND_EARLY = "-Wl,-z,now"
SIGNAL_ROUNDS = 10
# By name: the workload, its flags and compiler, and its scale.
PROGRAMS = {
    "split": ("split", *GCC, 0.3),
    "signal": ("signal", *GCC, SIGNAL_ROUNDS / 20),
    "loops": ("loops", *GCC, 0.3),
    "loops_clang": ("loops", *CLANG, 0.3),
    "loops_sve": ("loops", "-O3 -g -march=armv8.2-a+sve", COMPILER, 0.02),
    "shapes": ("loop_shapes", *GCC, 0.3),
    "vdso": ("vdso", f"-O2 -g {SIGNED}", COMPILER, 0.1),
    "deep": ("deep", *GCC, 0.6),
    "bigframe": ("bigframe", *GCC, 0.3),
    "fiber": ("fiber", *GCC, 0.3),
    "brief": ("brief_calls", f"{GCC[0]} {BOUND_EARLY}", COMPILER, 1),
    "brief_clang": ("brief_calls", f"{CLANG[0]} {BOUND_EARLY}", "clang", 1),
    "brief_static": ("brief_calls", "-O2 -static", COMPILER, 1),
    "no_rules": ("split", "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables", COMPILER, 0.3),
    "debug_frame": ("split", f"{GCC[0]} -fno-asynchronous-unwind-tables -fno-unwind-tables",
                    COMPILER, 0.3),
}
# The machine is too slow to walk 5,000 frames in a millisecond. A stub has about 2 % of the brief
# calls' time, and needs 20 samples on average to be sure of one.
INTERVALS = {"deep": 4, "brief_calls": 0.4, "loop_shapes": 0.5}
# 20,000 instructions.
SWITCH_SAMPLE_SECONDS = 160e-6


@pytest.fixture(scope="module")
def machine(shared_kelvin, tool):
    machine = ArmMachine(shared_kelvin)
    tool("clang")
    for name, (workload, flags, compiler, scale) in PROGRAMS.items():
        machine.build(workload, flags, compiler, name)
        interval = INTERVALS.get(workload, 1)
        machine.collect(name, f"{name} {scale}", f"-sampling-interval {interval}")
    # ptrace looks seldom here, so it needs longer stretches.
    machine.collect("split_ptrace", "split 2", "-sampler ptrace", "user")
    machine.collect("signal_ptrace", f"signal {SIGNAL_ROUNDS / 20}", "-sampler ptrace", "user")
    # Debian's kernel keeps perf_event from ordinary users.
    machine.collect("split_timer", "split 2", user="user")
    machine.build("large_frames", f"-O2 -g {SIGNED}")
    machine.collect("large_frames", "large_frames 0.3 array")
    machine.build("undisturbed", *GCC)
    machine.collect("undisturbed", "undisturbed", user="user")
    machine.build("locks", *GCC)
    for user in "root", "user":
        machine.collect(f"locks_{user}", "locks 1", "-threading", user)
    machine.build("omp_tasks", f"{OPTIMIZED} -fopenmp")
    machine.collect("omp_tasks", "omp_tasks", "-threading")
    if shutil.which("go"):
        sources = WORKLOADS / "goroutines.go", WORKLOADS / "goroutines_interrupted.go"
        shared_kelvin.run_program("go", "build", *sources, env={"GOARCH": "arm64"})
        machine.add(shared_kelvin.folder / "goroutines")
        machine.collect("goroutines", "goroutines")
    # This CPU signs return addresses, by a sum that is quick to emulate.
    machine.boot(cpu="max,pauth-impdef=on")
    return machine


def assert_chain(result, *chain, name=None, stretches=1, **allowances):
    """The stacks with these frames have the time that the workload measured."""
    stacks = result.stacks("-inline-mode", "off")
    expected = sampled(result, result.truth["cpu"][name or chain[-1]], stretches, **allowances)
    assert time_under(stacks, *chain) == expected.widened(time_under(stacks, CUT, chain[-1])), chain


@pytest.mark.parametrize("name", [*PROGRAMS, "split_ptrace", "signal_ptrace", "split_timer"])
def test_cpu_time_is_the_kernels_and_stacks_are_complete(machine, name):
    result = machine.result(name)
    summary = result.summary()
    assert summary["CPU Time"] == pytest.approx(result.truth["total"]["cpu"], rel=0.04)
    # With one CPU, the deepest stack is sometimes gone before the collector's turn comes.
    assert summary["Complete Stacks (%)"] >= (85 if name == "deep" else 98)
    assert summary["Lost Samples"] == 0
    assert ("ptrace" in summary["Collector Type"]) == name.endswith("ptrace")
    assert ("signal" in summary["Collector Type"]) == name.endswith("timer")


def test_the_signal_sampler_changes_no_result(machine):
    result = machine.result("undisturbed")
    assert len(result.truth["count"]) == 11 and set(result.truth["count"].values()) == {0}
    assert time_under(result.stacks(), "with_all_blocked", "work") > 0


@pytest.mark.parametrize("name",
                         ["split", "split_ptrace", "split_timer", "no_rules", "debug_frame"])
def test_split(machine, name):
    result = machine.result(name)
    for function in result.truth["cpu"]:
        assert_chain(result, "_start", "main", function, stretches=10)
    for caller in "caller_major", "caller_minor":
        assert_chain(result, "main", caller, "shared_leaf", name=caller, stretches=10)


@pytest.mark.parametrize("name", ["signal", "signal_ptrace"])
def test_a_handler_is_under_what_it_interrupted(machine, name):
    result = machine.result(name)
    for kind, other in ("plain", "altstack"), ("altstack", "plain"):
        chain = "main", f"victim_{kind}", "__kernel_rt_sigreturn", f"handler_{kind}"
        for depth in 2, 4:
            assert_chain(result, *chain[:depth], stretches=SIGNAL_ROUNDS)
        assert time_under(result.stacks(), f"victim_{other}", f"handler_{kind}") == 0


@pytest.mark.parametrize("name", ["loops", "loops_clang"])
def test_loops_have_their_lines_times_and_vectors(machine, name):
    result = machine.result(name)
    stacks, truth = result.stacks(WITH_LOOPS), result.truth
    names = {loop: loop_name(truth["line"][loop], FUNCTIONS[loop]) for loop in FUNCTIONS}
    for loop, function in FUNCTIONS.items():
        assert time_under(stacks, function, names[loop]) == true_time(result, loop), loop
    nest = [names[f"nest_{level}"] for level in ("outer", "middle", "inner")]
    assert time_under(stacks, *nest) == true_time(result, "nest_inner")
    assert_time_is_in_loops(result, {"switching": [names["switch_loop"]]})
    kinds = vectorization_by_loop(result)
    assert kinds[names["vector_loop"]] == "vector 128-bit"
    assert {kinds[names[loop]] for loop in ("nest_inner", "switch_loop")} == {"scalar"}


def test_sve_has_no_fixed_width(machine):
    result = machine.result("loops_sve")
    name = loop_name(result.truth["line"]["vector_loop"], "saxpy")
    assert vectorization_by_loop(result)[name] == "vector scalable"


def test_loops_of_every_shape(machine):
    assert_time_is_in_loops(machine.result("shapes"), marked_loops(WORKLOADS / "loop_shapes.c"))


def test_source_and_assembly(machine):
    result, heavy = machine.result("split"), ("-source-object", "function=heavy")
    hottest = max(result.rows("hotspots", *heavy), key=lambda row: float(row["CPU Time"] or 0))
    assert hottest["Source"].strip() == "BURN(6 * unit);"
    expected = sampled(result, result.truth["cpu"]["heavy"], 10, outside=0.01)
    assert float(hottest["CPU Time"]) == expected
    rows = result.rows("hotspots", *heavy, "-group-by", "address")
    objdump = ["aarch64-linux-gnu-objdump", "--disassemble=heavy", machine.root / "bin" / "split"]
    expected = re.findall(r"^ +\w+:\t\w+ \t(\S+)", result.kelvin.run_program(*objdump).stdout, re.M)
    assert [row["Assembly"].split()[0].replace("movz", "mov") for row in rows] == expected
    timed = {row["Assembly"].split()[0] for row in rows if float(row["CPU Time"] or 0) > 0.005}
    assert timed == {"mul", "subs", "b.ne"}


def test_the_vdso_and_the_kernel_have_their_callers(machine):
    result = machine.result("vdso")
    for function in "call_clock", "call_memcpy", "call_strlen", "call_qsort":
        assert_chain(result, "main", function)
    in_kernel = "main", "call_kernel", "read", "ksys_read"
    assert_chain(result, *in_kernel, name="call_kernel", outside=0.01)
    stacks = result.stacks()
    in_vdso = time_under(stacks, "call_clock", "__kernel_clock_gettime")
    assert in_vdso > result.truth["cpu"]["call_clock"] / 4
    whole = "main", "call_clock", "clock_gettime", "__kernel_clock_gettime"
    assert in_vdso == time_under(stacks, *whole)


@pytest.mark.parametrize("name", ["brief", "brief_clang", "brief_static"])
def test_no_instruction_loses_a_caller(machine, name):
    stacks = machine.result(name).stacks()
    chain = "main", "outer", "middle", "large", "inner"
    for depth, function in enumerate(chain[1:], 2):
        assert time_under(stacks, function) == time_under(stacks, *chain[:depth]) > 0
    for function in "leaf", "jumper", *["strlen@plt"] * (name != "brief_static"):
        assert time_under(stacks, function) == time_under(stacks, *chain, function) > 0
    assert all(stack.count(function) <= 1 for stack in stacks for function in chain)


def test_stacks_of_signed_addresses_are_stitched(machine):
    result = machine.result("deep")
    assert "paciasp" in result.kelvin.run_program(
        "aarch64-linux-gnu-objdump", "--disassemble=recurse", machine.root / "bin" / "deep"
    ).stdout
    for entry in "entry_200", "entry_5000":
        whole = time_under(result.stacks(), "main", entry, "bottom")
        assert 0.7 < whole / result.truth["cpu"][entry] < 1.1
        depths = {s.count("recurse") for s in result.stacks() if entry in s and "bottom" in s}
        assert depths == {result.truth["depth"][entry]}


def test_large_frames_and_fibers(machine):
    for shape in "32k", "256k", "alloca", "vla", "aligned", "aligned_vla":
        assert_chain(machine.result("bigframe"), "main", f"frame_{shape}", f"leaf_{shape}")
    for chain in ("fiber_a", "work_a"), ("fiber_b", "work_b"), ("main", "work_main"):
        assert_chain(machine.result("fiber"), *chain, stretches=9)


def test_frame_pointers_lead_past_a_large_array(machine):
    stacks = machine.result("large_frames").stacks("-inline-mode", "off")
    for letter in "ab":
        chain = "_start", "main", "alternate", f"caller_{letter}", "array", f"leaf_{letter}"
        assert time_under(stacks, *chain) == time_under(stacks, chain[-1]) > 0


def test_goroutines(machine, tool):
    tool("go")
    stacks = machine.result("goroutines").stacks("-inline-mode", "off")
    # The runtime's signals run on another stack, and are over before the collector's turn comes.
    for stack in stacks:
        for caller, callee in zip(stack, stack[1:]):
            assert caller in {CUT, *CALLERS.get(callee, {caller})}, stack
    for work in "main.callsLeaf", "main.callsBrief":
        whole = time_under(stacks, "runtime.goexit", "main.worker", work)
        assert whole > 0.9 * time_under(stacks, work) > 0
    assert_made_up_calls_are_under_what_they_interrupted(stacks)


@pytest.mark.parametrize("user", ["root", "user"])
def test_waits_have_their_objects_and_stacks(machine, user):
    result = machine.result(f"locks_{user}")
    objects, under = by_object(result), seconds_under(result, "Wait Time")
    for name, waiter in ("hot_lock", "hot_waiter"), ("ready_cond", "cond_waiter"):
        # The workload times only the waiter, though glibc's pthread_cond_signal can block too.
        waited = seconds_under(result, "Wait Time", "-filter", f"sync-object={name}")[waiter]
        expected = true_wait(result, name)
        if user != "root":  # The looks at /proc round each of the 20 waits.
            expected = expected.widened(rounding_error(20) * heaviest_sample(result))
        else:  # A thread's CPU clock stops before the sample of its switch, which is slow here.
            expected = expected.widened(20 * SWITCH_SAMPLE_SECONDS)
        assert waited == expected, name
        assert under[waiter] == near(waited)
        assert waited > 0.8 * float(objects[name]["Wait Time"])
    assert "holder_slow" in result.summary()["Top Lock"]


def test_openmp_tasks_get_their_arguments(machine):
    result = machine.result("omp_tasks")
    assert result.truth["count"]["sum"] == 2 * sum(range(100))
    assert [row["Region Count"] for row in result.rows("regions")] == ["1"]


def test_what_the_agent_lacks_compiles_for_aarch64(tool):
    """So that Kelvin itself builds there, which it does without the call counter."""
    if not LIBRARIES.exists():
        pytest.skip("the C library for aarch64 is missing; run 'make test-vm'")
    left_out = {"target", "base", "os", "record", "sampler", "link", "session", "unwind"}
    left_out.add("filter")
    sources = [
        path for path in ROOT.glob("src/**/*.c") if not left_out & set(path.relative_to(ROOT).parts)
    ]
    flags = ["-fsyntax-only", "-Wall", "-Werror", "-D_GNU_SOURCE", '-DKELVIN_VERSION=""']
    analyses = [path.name for path in ROOT.glob("src/analysis/*") if path.is_dir()]
    flags.append("-DANALYSES=" + " ".join(f"ANALYSIS({name})" for name in analyses))
    folders = [f"-I{ROOT}/src", f"-I{ROOT}/include", "-idirafter", "/usr/include"]
    subprocess.run([tool(COMPILER), *flags, *folders, *sources], check=True)
