"""Jobs: real ones under Open MPI, ranks with other launchers' variables, and made-up parts."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from statistics import mean

import pytest
from chance import sampled
from harness import Kelvin, User, finish, read_until, time_under
from serving import Server
from traces import KERNEL, MARKED, MS, PAUSED, RESUMED, START, Trace
from viewing import Viewer, write_events

slow = pytest.mark.slow
# Ranks stay on this machine, and talk through shared memory.
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --host localhost:4 -n 4 --mca plm isolated "
    "--mca ras ^slurm --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
).split()
BUSY_POLLING = ["--mca", "mpi_yield_when_idle", 0]


@pytest.fixture(scope="module")
def uneven(build, tool):
    tool("mpirun")
    return build("mpi_imbalance", compiler="mpicc")


def run_job(kelvin, *command, mpi_options=(), env=None, status=0):
    environment = {"TMPDIR": kelvin.folder, **(env or {})}
    argv = [*MPIRUN, *mpi_options, kelvin.binary, *command]
    return kelvin.run_program(*argv, env=environment, status=status)


def rank_variables(launcher, job, rank, count):
    return {
        "open-mpi": {
            "OMPI_COMM_WORLD_RANK": rank,
            "OMPI_COMM_WORLD_SIZE": count,
            "OMPI_COMM_WORLD_LOCAL_SIZE": count,
            "PMIX_NAMESPACE": job,
            # Those of the step that runs its daemon.
            "SLURM_PROCID": 0,
            "SLURM_STEP_NUM_TASKS": 2,
            "SLURM_STEP_ID": rank,
        },
        "hydra": {"PMI_RANK": rank, "PMI_SIZE": count, "MPI_LOCALNRANKS": count},
        "slurm": {
            "SLURM_PROCID": rank,
            "SLURM_STEP_NUM_TASKS": count,
            "SLURM_JOB_ID": 77,
            "SLURM_STEP_ID": job,
            "SLURM_STEP_TASKS_PER_NODE": f"1(x2),{count},1",
            "SLURM_NODEID": 2,
        },
    }[launcher]


def start_rank(kelvin, rank, count, *command, launcher="slurm", job=0, **options):
    # Hydra's job is known only by what its proxy was started with.
    proxy = ["sh", "-c", 'shift 2; "$@"; exit', "proxy", "--control-port", f"here:{job}"]
    argv = [*(proxy if launcher == "hydra" else []), kelvin.binary, *command]
    return kelvin.start_program(*argv, env=rank_variables(launcher, job, rank, count), **options)


@slow
def test_a_snapshot_of_a_job_has_the_window_of_each_rank(kelvin, build):
    command = ["-r", "job", "-ring-buffer", 2, "--", build("server")]
    ranks = [Server(start_rank(kelvin, n, 2, *command, stdin=subprocess.PIPE)) for n in range(2)]
    ranks[0].work("alpha", 100)
    time.sleep(2.1)
    for number, rank in enumerate(ranks):
        rank.work("beta", 50 + 100 * number)
    kelvin.run("-command", "snapshot", "-r", "job")
    snapshot = kelvin.result("job-snapshot000")
    assert by_rank(snapshot, "CPU Time") == {
        "0": pytest.approx(0.05, abs=0.02),
        "1": pytest.approx(0.15, abs=0.02),
    }
    assert "Partial Result" not in snapshot.summary()
    for rank in ranks:
        rank.assert_unharmed()


def by_rank(result, column, *options, report="hotspots"):
    rows = result.rows(report, "-group-by", "rank", *options)
    return {row["Rank"]: float(row[column]) for row in rows}


def imbalance(work):
    return 100 * (max(work) - mean(work)) / max(work)


@pytest.fixture(scope="module")
def job(shared_kelvin, uneven):
    run = run_job(shared_kelvin, "-collect", "hotspots", "--", uneven, mpi_options=BUSY_POLLING)
    result = shared_kelvin.result("r000hs")
    result.run = run
    return result


def test_ranks_share_a_result_and_one_of_them_sums_it_up(job):
    parts = [f"rank-{rank}" for rank in range(4)]
    assert sorted(os.listdir(job.path)) == ["ended", "job.kelvin", *parts, "result.db"]
    assert [path.name for path in job.kelvin.folder.glob("r0*")] == ["r000hs"]
    assert job.run.stderr.count("Rank Imbalance") == 1 and "\x1b" not in job.run.stderr
    assert "Elapsed Time" not in job.run.stdout
    summary = job.summary()
    assert (summary["Rank Count"], summary["Host Count"], summary["Partial Ranks"]) == (4, 1, 0)
    alone = {part[-1]: job.kelvin.result(job.path / part).summary()["CPU Time"] for part in parts}
    assert by_rank(job, "CPU Time") == pytest.approx(alone, abs=2e-6)
    assert job.times("-group-by", "host") == {os.uname().nodename: summary["CPU Time"]}


def test_a_known_imbalance_is_reported_within_5_points(job):
    work, summary = job.truth["work"].values(), job.summary()
    assert summary["Rank Imbalance (%)"] == pytest.approx(imbalance(work), abs=5)
    assert summary["Busiest Rank"] == 3
    reported = [summary[f"Work Time:Rank {name}"] for name in ("Min", "Mean", "Max")]
    assert reported == pytest.approx([min(work), mean(work), max(work)], rel=0.1, abs=0.03)


def test_polling_is_spin_time(job):
    spin = by_rank(job, "CPU Time:Spin Time")
    assert spin == pytest.approx(job.truth["polling"], rel=0.1, abs=0.03)
    assert sum(spin.values()) > 0.1


def test_each_function_has_its_spread_over_the_ranks_that_are_kept(job):
    def spread(function, *options):
        rows = job.rows("hotspots", "-inline-mode", "off", *options)
        [row] = [row for row in rows if row["Function"] == function]
        return [float(row[f"CPU Time:Rank {name}"]) for name in ("Min", "Mean", "Max")]

    def times(function):
        only = ["-inline-mode", "off", "-filter", f"function={function}"]
        return by_rank(job, "CPU Time", *only)

    shared, [lonely] = times("shared_work"), times("lonely_work").values()
    expected = [shared["0"], mean(shared.values()), shared["3"]]
    assert spread("shared_work") == pytest.approx(expected, abs=2e-6)
    assert spread("lonely_work") == pytest.approx([0, lonely / 4, lonely], abs=2e-6)
    two = ["-filter", "rank=2", "-filter", "rank=3"]
    assert spread("lonely_work", *two) == pytest.approx([0, lonely / 2, lonely], abs=2e-6)
    assert not time_under(job.stacks("-filter", "rank!=3"), "lonely_work")


def test_the_viewer_shows_all_ranks(job):
    tracks = Viewer(job.kelvin, job).ask("tracks")["tracks"]
    assert {track["rank"] for track in tracks if track["kind"] == "process"} == {0, 1, 2, 3}


@slow
def test_an_ordinary_user_s_job_that_yields_as_it_polls(ordinary_kelvin, uneven):
    run = run_job(ordinary_kelvin, "-collect", "threading", "-r", "job", "--", uneven)
    result = ordinary_kelvin.result("job")
    result.run = run
    summary = result.summary()
    expected = imbalance(result.truth["work"].values())
    assert summary["Rank Imbalance (%)"] == pytest.approx(expected, abs=5)
    assert all(by_rank(result, "Wait Count").values())


@slow
def test_a_rank_that_died_leaves_the_others_readable(kelvin, uneven):
    run_job(kelvin, "-r", "job", "--", uneven, 2, env={"DYING_RANK": 1}, status=None)
    result = kelvin.result("job")
    assert "in rank 1, the collector was killed" in result.summary()["Partial Result"]
    for rank in "023":
        assert time_under(result.stacks("-filter", f"rank={rank}"), "main", "shared_work") > 0


@pytest.mark.parametrize("launcher", ["open-mpi", "hydra", "slurm"])
def test_jobs_that_start_together_each_get_a_number_of_their_own(kelvin, launcher):
    (kelvin.folder / "r000hs").mkdir()
    (kelvin.folder / "r000hs" / "notes").touch()
    started = [
        start_rank(kelvin, rank, 4, "-no-auto-finalize", "true", job, launcher=launcher, job=job)
        for rank in range(4)
        for job in range(2)
    ]
    for process in started:
        finish(process)
    assert sorted(os.listdir(kelvin.folder)) == ["r000hs", "r001hs", "r002hs"]
    for result in map(kelvin.result, ["r001hs", "r002hs"]):
        parts = [kelvin.result(part).summary() for part in result.path.glob("rank-*")]
        assert len(parts) == 4
        assert len({part["Application Command Line"] for part in parts}) == 1


def test_a_folder_is_only_for_one_run_of_one_job(kelvin):
    def run(rank, job, status):
        return finish(start_rank(kelvin, rank, 3, "-r", "job", "true", job=job), status).stderr

    assert "first report will merge" in run(2, 0, 0)
    assert "already exists" in run(2, 0, 2)
    assert "already exists" in run(1, 1, 2)
    assert kelvin.result("job").summary()["Ranks Without a Part"] == 2
    run(0, 0, 0)
    assert kelvin.result("job").summary()["Ranks Without a Part"] == 1


@pytest.mark.parametrize(
    "step", [{}, {"SLURM_STEP_ID": 4294967290}, {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1}]
)
def test_a_batch_script_or_interactive_shell_is_no_rank(kelvin, step):
    variables = {"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_STEP_NUM_TASKS": 4, **step}
    result = kelvin.collect("true", options=["-no-auto-finalize"], env=variables)
    assert (result.path / "trace.kelvin").exists()


def test_a_job_that_cannot_start_leaves_nothing(kelvin):
    for rank in range(2):
        assert "cannot run" in finish(start_rank(kelvin, rank, 2, "./missing"), 2).stderr
    assert not os.listdir(kelvin.folder)


def start_servers(kelvin, program, count, *options, **popen):
    command = ["-r", "job", *options, "--", program]
    popen["stdin"] = subprocess.PIPE
    return [Server(start_rank(kelvin, rank, count, *command, **popen)) for rank in range(count)]


def command(kelvin, *words, **options):
    return kelvin.run("-r", "job", "-command", *words, **options)


def test_commands_reach_every_rank(each_kelvin, build):
    servers = start_servers(each_kelvin, build("server"), 3, "-start-paused")

    def work(name):
        for server in servers:
            server.work(name, 50)

    work("gamma")
    status = command(each_kelvin, "status").stdout
    assert re.findall(r"Rank (\d): Collection is paused", status) == ["0", "1", "2"]
    command(each_kelvin, "resume")
    work("alpha")
    command(each_kelvin, "mark", "-label", "late")
    work("beta")
    assert "Collection has stopped." in command(each_kelvin, "stop").stderr
    result = each_kelvin.result("job")
    assert (result.path / "result.db").exists()
    assert sum("Elapsed Time" in finish(server.process).stderr for server in servers) == 1
    for rank in range(3):
        late = result.stacks("-filter", f"rank={rank}", "-filter", "mark=late")
        assert time_under(late, "beta_work") == sampled(result, 0.05)
        assert not time_under(late, "alpha_work")
    assert not time_under(result.stacks(), "gamma_work")
    assert result.summary()["Paused Time"] > 0.15
    assert "no collection is running" in command(each_kelvin, "stop", status=2).stderr


@pytest.mark.parametrize(
    "options, script, status",
    [
        ([], "exit 7", 7),
        ([], "kill -SEGV $$", 128 + signal.SIGSEGV),
        ([], "kill -TERM $PPID; exec sleep 200", 128 + signal.SIGTERM),
        (["-duration", 0.05], "exec sleep 200", 0),
        (["-no-return-app-exitcode"], "exit 7", 0),
    ],
)
def test_a_rank_fails_with_its_program(kelvin, options, script, status):
    finish(start_rank(kelvin, 0, 2, *options, "--", "sh", "-c", script), status)


def test_a_detached_rank_fails_with_its_program(kelvin):
    line = ["-r", "job", "--", "sh", "-c", "read status; exit $status"]
    ranks = [start_rank(kelvin, rank, 2, *line, stdin=subprocess.PIPE) for rank in range(2)]
    for rank in ranks:
        read_until(rank.stderr, "Collection started")
    command(kelvin, "detach")
    for status, rank in enumerate(ranks):
        rank.stdin.write(f"{status}\n")
        finish(rank, status)


def test_cancel_removes_the_whole_result(kelvin, build):
    start_servers(kelvin, build("server"), 3)
    command(kelvin, "cancel")
    assert not os.listdir(kelvin.folder)


def test_a_detached_rank_lasts_as_long_as_its_program(kelvin, build):
    servers = start_servers(kelvin, build("server"), 2)
    command(kelvin, "detach")
    assert kelvin.result("job").summary()["Partial Ranks"] == 0
    for server in servers:
        server.work("alpha", 20)
        assert server.process.poll() is None
        server.assert_unharmed()


def test_the_ranks_that_live_obey_after_one_was_killed(kelvin, build):
    servers = start_servers(kelvin, build("server"), 2)
    servers[0].work("alpha", 50)
    os.killpg(servers[1].pid, signal.SIGKILL)
    servers[1].process.wait()
    command(kelvin, "stop")
    result = kelvin.result("job")
    assert result.summary()["Rank 1"].startswith("the collector was killed")
    assert time_under(result.stacks("-filter", "rank=0"), "alpha_work") == sampled(result, 0.05)


def test_ranks_share_the_memory_that_may_be_locked(site):
    if os.getuid():
        pytest.skip("it needs a user whose allowance no other collection takes")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) not in (0, 1, 2):
        pytest.skip("this kernel sets an ordinary user no limit, or forbids perf_event")

    def lock_nothing():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    with Kelvin(site, User(54321)) as kelvin:
        options = {"stdin": subprocess.PIPE, "preexec_fn": lock_nothing}
        sizes = set()
        for rank in range(4):
            process = start_rank(kelvin, rank, 4, "-v", "-knob", "sampler=perf", "cat", **options)
            said = read_until(process.stderr, "Collection started")
            sizes.add(re.search(r"(\d+) KiB for samples", said)[1])
        assert len(sizes) == 1


def test_tasks_frames_and_jit_code_stay_with_their_ranks(kelvin, build, itt_client):
    program = build("itt_api", "-O2 -g -rdynamic", more=itt_client)
    for process in [start_rank(kelvin, rank, 2, "-r", "job", program) for rank in range(2)]:
        finish(process)
    result = kelvin.result("job")
    for rank in range(2):
        part = kelvin.result(f"job/rank-{rank}")
        for options in (["tasks"], ["frames"], ["hotspots", "-group-by", "frame-domain,function"]):
            columns = ["-column", "Count,Time" if len(options) == 1 else "Effective"]
            merged = result.rows(*options, *columns, "-filter", f"rank={rank}")
            alone = part.rows(*options, *columns)
            assert len(alone) > 1 and sorted(map(str, merged)) == sorted(map(str, alone))
    assert result.summary()["Ends Without a Begin"] == 2 * part.summary()["Ends Without a Begin"]


def made_up_part(host, start_ms, kernel_start=0x1000):
    trace = Trace()
    trace.add("info", "host", host)
    trace.add("info", "start_unix_ns", 10**18 + start_ms * MS)
    trace.add("info", "lost_samples", 3)
    kernel = trace.module(KERNEL, "vmlinux")
    trace.add("symbol", kernel, kernel_start, 16, START, "copy_page")
    trace.add("symbol", kernel, kernel_start + 16, 16, START, "clear_page")
    return trace, trace.stack(kernel, kernel_start), trace.stack(kernel, kernel_start + 16)


def write_job(kelvin, traces, **ending):
    (kelvin.folder / "job").mkdir()
    (kelvin.folder / "job" / "job.kelvin").write_text(f"job {0:016x}\nranks {len(traces)}\n")
    for rank, trace in enumerate(traces):
        trace.write(kelvin, f"job/rank-{rank}", **ending)
    return kelvin.result("job")


def test_hosts_with_their_own_clocks_kernels_and_ids(kelvin):
    traces = []
    for rank in range(70):  # More than are merged in one pass.
        trace, copying, clearing = made_up_part(f"n{rank % 7}", 69 - rank, 4096 + 16 * (rank % 7))
        trace.add("info", "heaviest_sample_ns", (1 + rank % 9) * MS)
        trace.sample(copying, 100)
        trace.sample(clearing, rank + 1)
        traces.append(trace)
    result = write_job(kelvin, traces)
    rows = {row["Function"]: float(row["CPU Time"]) for row in result.rows("hotspots")}
    assert rows == pytest.approx({"copy_page": 7, "clear_page": 2.485})
    assert len(result.rows("hotspots", "-group-by", "process-id")) == 70
    assert result.times("-group-by", "host")["n0"] == pytest.approx(1.325)
    assert list(by_rank(result, "CPU Time", "-time-filter", "0.1295:0.1305")) == ["39"]
    summary = result.summary()
    assert (summary["Elapsed Time"], summary["Lost Samples"]) == (0.17, 210)
    assert summary["Heaviest Sample"] == 0.009
    assert summary["Computer Name"] == "n0, n1, n2, n3 and 3 more"


def test_a_job_is_paused_while_all_its_ranks_are(kelvin):
    traces = []
    for start_ms in (0, 30):
        trace, stack, _ = made_up_part("host", start_ms)
        trace.sample(stack, 100)
        trace.state(PAUSED)
        trace.time += 50 * MS
        trace.state(RESUMED)
        trace.sample(stack, 100)
        traces.append(trace)
    traces[0].state(MARKED, "tail")
    traces[1].time += 10 * MS
    traces[1].sample(stack, 7)
    result = write_job(kelvin, traces)
    summary = result.summary()
    assert (summary["Paused Time"], summary["CPU Time"], summary["tail"]) == (0.02, 0.407, 0.007)


def test_the_rank_that_failed_first_is_named_whatever_its_number(kelvin):
    traces = []
    for start_ms, length_ms in (0, 100), (50, 20), (0, 60), (0, 90):
        trace, stack, _ = made_up_part("host", start_ms)
        trace.add("info", "target_status", "exit code 1")
        for _ in range(length_ms):
            trace.sample(stack)
        traces.append(trace)
    summary = write_job(kelvin, traces, ended=None).summary()
    for metric in "Partial Result", "Application Status":
        assert re.match("in rank 2, .*the first of 4 ranks", summary[metric])


def test_the_events_of_ranks_add_up(kelvin):
    result, part = write_job(kelvin, []), write_events(kelvin)
    for rank in range(3):
        shutil.copytree(part.path, result.path / f"rank-{rank}")
    [load] = [row for row in result.rows("hw-events") if row["Function"] == "load"]
    counts = [load[f"Hardware Event Count:{event}"] for event in ("cycles", "misses")]
    assert counts == ["60000", "1200"]
    assert result.rows("hotspots")[0]["Hardware Event Count:cycles:Rank Max"] == "60000"


def test_parts_that_are_damaged_or_links_are_named_and_passed_over(kelvin):
    parts = [made_up_part("host", 0) for _ in range(4)]
    for trace, stack, _ in parts:
        trace.sample(stack, 10)
    result = write_job(kelvin, [trace for trace, _, _ in parts])
    assert result.summary()["CPU Time"] == 0.04
    (result.path / "result.db").unlink()
    (result.path / "rank-1" / "trace.kelvin").write_text("not a trace at all")
    shutil.rmtree(result.path / "rank-2")
    (result.path / "rank-2").symlink_to("rank-0")
    summary = result.summary()
    assert (summary["CPU Time"], summary["Partial Ranks"]) == (0.02, 2)
    assert summary["Work Time:Rank Min"] == 0.01 and "does not begin" in summary["Rank 1"]
