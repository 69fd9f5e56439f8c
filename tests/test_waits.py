"""Where threads wait, on what and for whom."""

import re
import shutil
import subprocess

import pytest
from chance import sampled
from harness import EVERY_SAMPLER, finish, read_until, wait_until
from serving import Collection
from waits import blame, by_object, collect_waits, near, seconds_under, true_wait

from bench.postgres import installed_tools, private_server


def wait_time(row):
    return float(row["Wait Time"])


@pytest.fixture(scope="module")
def locks(shared_each_kelvin, build):
    return collect_waits(shared_each_kelvin, build("locks"), 0.5)


def test_each_object_has_its_wait(locks):
    objects = by_object(locks)
    for name, measured in ("hot_lock",) * 2, ("ready_cond",) * 2, ("Sleep", "sleeper"):
        assert wait_time(objects[name]) == true_wait(locks, measured)
        assert int(objects[name]["Wait Count"]) == locks.truth["blocks"][measured] > 0
    assert objects["hot_lock"]["Sync Object Type"] == "Mutex"
    assert objects["ready_cond"]["Sync Object Type"] == "Condition Variable"
    assert "cold_lock" not in objects


def test_each_wait_has_its_stack(locks):
    under = seconds_under(locks, "Wait Time")
    assert under["hot_waiter"] == true_wait(locks, "hot_lock")
    assert under["cond_waiter"] == true_wait(locks, "ready_cond")
    assert under["sleeper"] == true_wait(locks, "sleeper")
    assert under["waiter_main"] == true_wait(locks, "hot_lock", "ready_cond")
    own = locks.rows("hotspots", "-call-stack-mode", "user-only", "-sort-desc", "Wait Time")[0]
    assert own["Function"] == "hot_waiter"


def test_spinning_is_not_waiting_and_sleeping_is_not_cpu_time(locks):
    objects, truth, summary = by_object(locks), locks.truth, locks.summary()
    switches = truth["preemptions"]["spin_lock"]
    spun = sampled(locks, truth["cpu"]["spin_waiter"], stretches=10, switches=switches)
    assert float(objects["spin_lock"]["CPU Time:Spin Time"]) == spun == summary["Spin Time"]
    assert wait_time(objects["spin_lock"]) < 0.005
    assert summary["CPU Time"] == pytest.approx(truth["total"]["cpu"], rel=0.03)
    assert seconds_under(locks, "CPU Time").get("sleeper", 0) < 0.005


def test_the_holder_is_blamed(locks):
    blamed, truth = blame(locks), locks.truth["wait"]
    assert blamed.pop(("hot_lock", "holder_slow")) == true_wait(locks, "hot_lock")
    spun = locks.truth["cpu"]["spin_waiter"] + locks.truth["blocked"]["spin_lock"]
    assert blamed.pop(("spin_lock", "spin_holder")) == near(spun)
    assert sum(blamed.values()) < 0.1 * truth["hot_lock"]
    finding = locks.summary()["Top Lock"]
    assert all(word in finding for word in ("hot_lock", "hot_waiter", "holder_slow"))


def test_what_was_not_visible_is_said(locks):
    assert ("Wait Limits" in locks.summary()) == (not locks.kelvin.user.is_root)


def test_a_time_filter_cuts_waits(locks):
    middle = locks.summary()["Elapsed Time"] / 2
    halves = [locks.summary("-time-filter", part) for part in (f":{middle}", f"{middle}:")]
    for metric in "Wait Time", "Wait Count", "Preempted Time":
        assert sum(half[metric] for half in halves) == pytest.approx(
            locks.summary()[metric], abs=1e-5
        )


def test_every_kind_of_wait(each_kelvin, build):
    result = collect_waits(each_kelvin, build("wait_kinds"), 1.5)
    line = int(result.truth["line"]["heap_lock"])
    expected = {
        "rwlock": ("table_lock", "Read-Write Lock"),
        "heap": (f"Mutex created in make_heap_lock at wait_kinds.c:{line}", "Mutex"),
        "member": ("registry+0x100", "Mutex"),
        "semaphore": ("tickets", "Semaphore"),
        "barrier": ("meeting", "Barrier"),
        "futex": ("bare_word", "Futex"),
        "file": (str(each_kelvin.folder / "lock file"), "File"),
        "pipe": ("Pipe", "Pipe"),
        "socket": ("Socket", "Socket"),
        "poll": ("Poll", "Poll"),
        "child": ("Child Process", "Child Process"),
        "join": ("Thread Join", "Thread Join"),
    }
    objects = by_object(result)
    assert {name for name, _ in expected.values()} <= set(objects), result.run
    for kind, (name, type_name) in expected.items():
        assert objects[name]["Sync Object Type"] == type_name
        under = seconds_under(result, "Wait Time", "-filter", f"sync-object={name}")
        assert under["wait_" + kind] == true_wait(result, "wait_" + kind), kind
        assert under["main"] == under["wait_" + kind]
    holders = {function for _, function in blame(result)}
    assert holders == {"end_rwlock", "end_heap", "hold_and_leave"}


@pytest.mark.parametrize(
    "source, compiler, flags, prefix, ledger",
    [
        ("std_waits.cpp", "g++", "-O2 -g", "", "bank::ledger_lock"),
        pytest.param(
            "std_waits.rs", "rustc", "-O -g", "std_waits::", "std_waits::LEDGER",
            marks=pytest.mark.slow,
        ),
    ],
)  # fmt: skip
def test_standard_libraries(each_kelvin, build, source, compiler, flags, prefix, ledger):
    result = collect_waits(each_kelvin, build(source, flags, compiler))
    under = seconds_under(result, "Wait Time")
    for function in result.truth["wait"]:
        assert under.get(function, 0) == true_wait(result, function), function
    assert wait_time(by_object(result)[ledger]) == near(under[prefix + "wait_ledger"])
    assert blame(result)[ledger, prefix + "hold_ledger"] == near(under[prefix + "wait_ledger"])


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fexceptions -D_FORTIFY_SOURCE=2"])
def test_the_corners_of_locks_behave_as_without_kelvin(each_kelvin, build, flags):
    program = build("lock_manners", flags)
    alone = each_kelvin.run_program(program).stdout
    assert "WEXITSTATUS(status): 7" in alone and "has_begun: 2" in alone
    result = collect_waits(each_kelvin, program, options=["-no-summary", "-return-app-exitcode"])
    assert result.run.stdout == alone
    assert seconds_under(result, "Wait Count")["nap"] == 2
    estimated = result.summary().get("Estimated Part", 0)
    assert seconds_under(result, "Wait Time")["nap"] >= 2 * 0.002 - estimated


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_in_the_program_finds_nothing(ordinary_kelvin, build, sanitizer):
    program = build("locks", f"-O1 -g -fsanitize={sanitizer}")
    # gcc 12's sanitizers cannot cope with the address randomization of newer kernels.
    options = ["-return-app-exitcode"]
    result = collect_waits(ordinary_kelvin, "setarch", "-R", program, 0.1, options=options)
    assert "holder_slow" in result.summary()["Top Lock"]


def assert_deadlock(result):
    elapsed = result.summary()["Elapsed Time"]
    for lock, waiter in ("left_fork", "right_first"), ("right_fork", "left_first"):
        under = seconds_under(result, "Wait Time", "-filter", f"sync-object={lock}")
        assert 0.5 * elapsed < under[waiter] <= elapsed
        assert not under.get("[Truncated stack]")
        assert by_object(result)[lock]["Wait Count"] == "1"


@pytest.mark.parametrize("sampler", EVERY_SAMPLER)
def test_waits_that_never_end(each_kelvin, build, sampler):
    options = ["-duration", 0.7, "-knob", f"sampler={sampler}"]
    result = collect_waits(each_kelvin, build("deadlock"), options=options)
    assert_deadlock(result)
    assert ("estimated" in result.summary().get("Wait Limits", "")) == (sampler != "perf")


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O2 -fno-omit-frame-pointer"])
def test_attaching_to_a_deadlock_and_finalizing_once_its_file_is_gone(each_kelvin, build, flags):
    program = shutil.copy(build("deadlock", flags), each_kelvin.folder)
    target = each_kelvin.start_program(program)
    read_until(target.stdout, "ready")
    attach = ["-target-pid", target.pid, "-duration", 0.5]
    each_kelvin.run("-collect", "locksandwaits", *attach)
    result = each_kelvin.result("r000lw")
    assert_deadlock(result)
    target.kill()
    target.wait()
    (each_kelvin.folder / "deadlock").unlink()
    each_kelvin.run("-finalize", "-r", result.path)
    assert_deadlock(result)


def test_the_libraries_are_preloaded_and_missed_in_a_fixed_order(kelvin, build):
    options = "-collect", "threading", "-knob", "enable-call-counts=true", "-no-auto-finalize"
    preloads = kelvin.run(*options, "-knob", "sampler=signal", "printenv", "LD_PRELOAD").stdout
    assert re.findall(r"libkelvin-(\w+)", preloads) == ["counter", "interpose", "timer"]
    warnings = kelvin.run(*options, build("split", "-O2 -static"), 0.01).stderr
    assert "lacks call counts, and the names of locks and OpenMP regions, since" in warnings


def test_a_pause_leaves_waiting_out(each_kelvin, build):
    collection = Collection(each_kelvin, "--", build("deadlock"), analysis="threading")
    for verb in "pause", "resume":
        wait_until(lambda started=collection.result.summary: started()["Wait Time"] > 0)
        collection.command(verb)
    summary = collection.stop().summary()
    active = summary["Elapsed Time"] - summary["Paused Time"]
    assert summary["Paused Time"] > 0
    assert active < summary["Wait Time"] <= 2 * active


def test_a_program_names_its_lock_through_itt(kelvin, build, itt_client):
    result = collect_waits(kelvin, build("itt_sync", more=itt_client))
    assert wait_time(by_object(result)["the <queue>"]) == true_wait(result, "queue")


def test_postgres_blocked_on_a_row_lock(each_kelvin):
    if not installed_tools():
        pytest.skip("PostgreSQL is not installed")
    with private_server() as postgres:
        postgres.query("create table account as select 1 as balance")
        update = "update account set balance = balance + 1"
        holder = each_kelvin.start_program(*postgres.client("psql", "-XAtq"), stdin=subprocess.PIPE)
        holder.stdin.write(f"begin; {update};\n\\echo holding\n")
        holder.stdin.flush()
        read_until(holder.stdout, "holding")
        collection = Collection(each_kelvin, "-target-process", postgres.name, analysis="threading")
        waiter = each_kelvin.start_program(*postgres.client("psql", "-Xc", update))
        blocked_for = "select max(now() - waitstart) > interval '0.5 s' from pg_locks"
        wait_until(lambda: postgres.query(blocked_for).strip() == "t")
        finish(holder)
        finish(waiter)
        result = collection.stop()
    under = seconds_under(result, "Wait Time")
    assert 0.45 < under["XactLockTableWait"] < result.summary()["Elapsed Time"]
    assert under["heap_update"] >= under["XactLockTableWait"]


def test_short_waits_of_a_static_program_have_stacks_and_types_for_root(kelvin, build):
    if not kelvin.user.is_root:
        pytest.skip("the tests do not run as root")
    result = collect_waits(kelvin, build("short_waits", "-O2 -g -static"))
    assert "linked statically" in result.run.stderr
    assert result.summary()["Without a Stack"] < 0.05 * result.summary()["Wait Time"]
    assert_short_waits(result)


def test_short_waits_through_libc_have_stacks_and_types(each_kelvin, build):
    assert_short_waits(collect_waits(each_kelvin, build("short_waits")))


def assert_short_waits(result):
    for name, waiter in ("Sleep", "doze"), ("Poll", "watch"), ("tickets", "queue_up"):
        rows = result.rows(
            "hotspots", "-call-stack-mode", "user-only", "-filter", f"sync-object={name}"
        )
        assert sum(int(row["Wait Count"]) for row in rows) == result.truth["blocks"][waiter], name
        under = seconds_under(result, "Wait Time", "-filter", f"sync-object={name}")
        assert under[waiter] == under["Total"]
