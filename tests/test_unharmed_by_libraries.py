"""Kelvin's libraries change nothing in what a program and its descendants print or return."""

import os
import re
import resource
import shutil
import subprocess
from itertools import product

import pytest
from counts import COUNT, counts_of
from harness import CURRENT_USER, NOBODY, OPTIMIZED, ROOT, install
from i386 import build_32
from other_libcs import LIBCS, build_for
from waits import by_object, collect_waits

BY_PATH = ["execve", "execv", "execl", "execle", "fexecve", "posix_spawn", "system", "popen"]
BY_NAME = ["execvp", "execvpe", "execlp", "posix_spawnp"]
EACH_LIBRARY = {
    "counts": ["hotspots", *COUNT],
    "library-counts": ["hotspots", "-knob", "call-count-modules=libc,libresolv"],
    "threading": ["threading"],
    "signal": ["hotspots", "-knob", "sampler=signal"],
}
SANITIZERS = {"address": "asan", "thread": "tsan", "leak": "lsan", "undefined": "ubsan"}
as_root = pytest.mark.skipif(not CURRENT_USER.is_root, reason="the tests do not run as root")


def with_all_libraries(kelvin, *program, **options):
    """The result, and what the program printed on both its streams."""
    line = ["sh", "-c", 'exec "$@" 2>&1', "sh", *program]
    result = collect_waits(kelvin, *line, options=[*COUNT, "-no-summary"], **options)
    return result, result.run.stdout


def with_library(kelvin, library, *program):
    line = ["-collect", *EACH_LIBRARY[library], "-no-summary", "-r", library, "--", *program]
    output = kelvin.run(*line).stdout
    return kelvin.result(library), output


def in_each_way(starter, ways, program, *steps):
    lines = (" ".join(map(str, [starter, *steps, way, program])) for way in ways)
    return ["sh", "-ec", "\n".join(lines)]


@pytest.fixture(scope="module")
def narrow(build):
    return build_32(build, "says_argument", "-O2")


def test_a_32_bit_child_starts_in_silence(each_kelvin, build, narrow):
    _, output = with_all_libraries(each_kelvin, *in_each_way(build("starter"), BY_PATH, narrow))
    assert output == "child\n" * len(BY_PATH)


def test_so_does_one_that_is_found_by_its_name(kelvin, build, narrow):
    line = in_each_way(build("starter"), BY_NAME, narrow.name)
    _, output = with_all_libraries(kelvin, *line, env={"PATH": f"/none::{narrow.parent}:/bin"})
    assert output == "child\n" * len(BY_NAME)


def test_so_does_a_32_bit_interpreter(kelvin, narrow):
    script = kelvin.folder / "script"
    script.write_text(f"#! {narrow} -x\n")
    script.chmod(0o755)
    assert with_all_libraries(kelvin, script)[1] == f"{script}\n"
    assert "preload" not in collect_waits(kelvin, script).run.stderr


def test_other_children_keep_the_libraries_in_every_way(kelvin, build):
    ways = BY_PATH + BY_NAME
    starter = build("starter")
    result, output = with_all_libraries(kelvin, *in_each_way(starter, ways, starter))
    assert output == "child\n" * len(ways)
    assert counts_of(result)["tick"] == 200 * len(ways)


@as_root
def test_a_child_in_another_root_keeps_only_the_users_preloads(kelvin, build):
    program, root = build("says_argument"), kelvin.folder / "root"
    own = {"LD_PRELOAD": "libm.so.6"}
    needed = kelvin.run_program("ldd", program, env=own).stdout.split()
    for path in [str(program), *(word for word in needed if word.startswith("/"))]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    line = [build("starter"), f"chroot={root}", "execv", program]
    result, output = with_all_libraries(kelvin, *line, env=own)
    assert output == "child\nlibm.so.6\n"
    assert "cannot read Kelvin's libraries" in result.text("summary")


@as_root
def test_a_child_whose_user_cannot_read_the_libraries_starts_in_silence(kelvin, build):
    kelvin.binary = install(kelvin.folder / "private")
    (kelvin.folder / "private").chmod(0o700)
    line = in_each_way(build("starter"), BY_PATH, build("says_argument"), f"user={NOBODY}")
    assert with_all_libraries(kelvin, *line)[1] == "child\n" * len(BY_PATH)


@pytest.mark.parametrize("way", ["prctl", "seccomp", "strict"])
def test_a_seccomp_filter_is_not_set_off(each_kelvin, build, way):
    result, output = with_all_libraries(each_kelvin, build("sandboxed"), way)
    assert output == "done\n"
    assert counts_of(result)["tick"] == (1 if way == "strict" else 2)
    assert way == "strict" or "seccomp filter" in result.text("summary")


@pytest.mark.parametrize("way", ["prctl", "strict"])
def test_nor_by_the_signal_sampler(kelvin, build, way):
    options = ["-no-summary", "-knob", "sampler=signal"]
    assert kelvin.collect(build("sandboxed"), way, options=options).run.stdout == "done\n"


@pytest.mark.parametrize("flags", [OPTIMIZED, "-O2 -static"])
def test_nor_is_one_that_is_inherited(kelvin, build, flags):
    line = [build("sandboxed", flags), "prctl", build("sandboxed")]
    result, output = with_all_libraries(kelvin, *line)
    assert output == "done\n"
    assert counts_of(result).get("tick") is None


def test_nor_by_the_library_for_itt(kelvin, build):
    program = build("any_libc", f"{OPTIMIZED} -DANNOUNCE -I{ROOT}/include")
    result = kelvin.collect(build("sandboxed"), "prctl", program, options=["-no-summary"])
    assert result.run.stdout == "done\n"


def test_a_filter_that_allows_the_calls_costs_nothing(kelvin, build):
    result, _ = with_all_libraries(kelvin, build("sandboxed"), "lenient")
    assert "held_lock" in by_object(result) and "seccomp filter" not in result.text("summary")


@pytest.mark.parametrize("libc", [None, *LIBCS])
def test_a_program_finds_no_function_that_it_lacks(kelvin, site, build, libc):
    arguments = "prober", OPTIMIZED
    prober = build_for(libc, site, build, *arguments, ("-ldl",)) if libc else build(*arguments)
    names = ["GOMP_parallel", "GOMP_barrier", "GOMP_task", "_dl_find_object"]
    names += ["pthread_cond_clockwait", "pthread_mutex_clocklock", "sem_clockwait"]
    alone = kelvin.run_program(prober, *names).stdout
    assert with_all_libraries(kelvin, prober, *names)[1] == alone


def test_a_plugin_with_openmp_is_unloaded(kelvin, build):
    plugin = build("prober", "-O2 -DPLUGIN -fopenmp -shared -fPIC")
    assert with_all_libraries(kelvin, build("prober"), plugin)[1] == "1\nunloaded\n"


def test_a_sanitized_program_starts_with_options_of_its_own(kelvin, build):
    line = ["env", "ASAN_OPTIONS=detect_leaks=0", build("starter", "-O2 -fsanitize=address")]
    assert with_all_libraries(kelvin, *line, "child")[1] == "child\n"


def test_another_itt_collector_stays_unless_tasks_are_asked_for(kelvin):
    line, own = ["printenv", "INTEL_LIBITTNOTIFY64"], {"INTEL_LIBITTNOTIFY64": "/opt/other.so"}
    result = kelvin.collect(*line, env=own, options=["-no-summary"])
    assert result.run.stdout == "/opt/other.so\n"
    assert "names another collector" in result.text("summary")
    asked = kelvin.collect(*line, env=own, options=["-knob", "enable-user-tasks=true"])
    assert "libkelvin-itt.so" in asked.run.stdout


def sanitized_line(build, compiler, sanitizer, runtime, fault=""):
    """It prints both of the program's streams, and then its status."""
    flags = f"-O1 -g -fsanitize={sanitizer}"
    try:
        if (compiler, runtime) == ("gcc", "static"):
            flags += f" -static-lib{SANITIZERS[sanitizer]}"
        if (compiler, runtime) == ("clang", "shared") and shutil.which("clang"):
            folder = subprocess.check_output(["clang", "-print-runtime-dir"], text=True).strip()
            flags += f" -shared-libsan -Wl,-rpath,{folder}"
        program = build("sanitized", flags, compiler, more=("-ldl",))
    except subprocess.CalledProcessError:
        pytest.skip(f"{compiler} lacks this sanitizer")
    # Older sanitizers cannot cope with the address randomization of newer kernels.
    script = f"unset ASAN_OPTIONS UBSAN_OPTIONS; setarch -R {program} {fault} 2>&1; echo $?"
    return ["sh", "-c", script]


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["static", "shared"])
@pytest.mark.parametrize(
    "compiler, sanitizer", [*product(["gcc", "clang"], SANITIZERS), ("clang", "memory")]
)
def test_a_sanitized_program_runs_as_alone(kelvin, build, compiler, sanitizer, runtime):
    line = sanitized_line(build, compiler, sanitizer, runtime)
    if kelvin.run_program(*line).stdout != "200\n0\n":
        pytest.skip("with this sanitizer, the program fails without Kelvin too")
    for library in EACH_LIBRARY:
        result, output = with_library(kelvin, library, *line)
        assert output == "200\n0\n", library
        assert "counts" not in library or counts_of(result)["tick"] == 201


@pytest.mark.slow
@pytest.mark.parametrize("compiler, runtime", [("gcc", "shared"), ("clang", "static")])
@pytest.mark.parametrize(
    "sanitizer, fault", [("address", "leak"), ("leak", "leak"), ("thread", "order")]
)
def test_a_sanitizer_still_finds_the_fault(kelvin, build, compiler, runtime, sanitizer, fault):
    line = sanitized_line(build, compiler, sanitizer, runtime, fault)
    status = kelvin.run_program(*line).stdout.split()[-1]
    for library in EACH_LIBRARY:
        _, output = with_library(kelvin, library, *line)
        assert output.split()[-1] == status, library
        if fault == "order":
            assert "lock-order-inversion" in output, library
        else:
            # A stale pointer on a stack may hide one of each thread's.
            assert int(re.search(r"leaked in (\d+) alloc", output)[1]) >= 198, library


def added_kib(kelvin, library, *program):
    """To what is mapped, and to what is locked."""
    alone = kelvin.run_program(*program).stdout.split()
    _, output = with_library(kelvin, library, *program)
    return [int(more) - int(less) for more, less in zip(output.split(), alone)]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["counts", "threading", "signal"])
def test_a_quiet_program_maps_little_more(kelvin, build, library):
    mapped, _ = added_kib(kelvin, library, build("frugal"), "quiet")
    assert 0 < mapped < 1024 + 4 * os.cpu_count()


@pytest.mark.slow
def test_records_take_none_of_the_memory_that_a_program_may_lock(ordinary_kelvin, build):
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 8 << 20:
        pytest.skip("'ulimit -l' is below 8 MB")
    mapped, locked = added_kib(ordinary_kelvin, "threading", build("frugal"), "locked")
    assert locked < 1024 and mapped > 24 * 128


@pytest.mark.slow
def test_threads_keep_their_records_under_a_filter_that_stops_the_pool_growing(kelvin, build):
    result, output = with_library(kelvin, "threading", build("frugal"), "confined")
    assert output and "seccomp filter" not in result.text("summary")


@pytest.mark.slow
def test_the_last_of_many_locks_is_still_named(kelvin, build):
    result, _ = with_library(kelvin, "threading", build("frugal"), "locks")
    assert any("created in make_last" in name for name in by_object(result))
