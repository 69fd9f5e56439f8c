"""Nothing but the user's own command makes a result poorer."""

import os
import shutil
import subprocess

import pytest
from harness import finish, read_until, time_under
from serving import Collection, Server
from traces import KERNEL, Trace, finalize, query

BOTH = {"first": 0.001, "second": 0.002}


def two_blocks():
    trace = Trace()
    kernel = trace.module(KERNEL, "vmlinux")
    for number, name in enumerate(BOTH, 1):
        trace.new_block()
        trace.add("symbol", kernel, 0x100 * number, 0x100, 0, name)
        trace.sample(trace.stack(kernel, 0x100 * number), number)
    return trace


def report(result, *options, **run_options):
    return result.kelvin.run("-report", "hotspots", "-r", result.path, *options, **run_options)


def database_of(result):
    return (result.path / "result.db").read_bytes()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:-20],
        lambda data: b"",
        lambda data: data.replace(b"second", b"SECOND"),
        lambda data: data.replace(b"first", b"FIRST") + bytes(100),
        lambda data: bytes(2 * len(data)),
    ],
    ids=["cut", "emptied", "damaged", "longer", "no trace"],
)
def test_a_database_outlives_what_its_trace_loses(kelvin, spoil):
    result = two_blocks().write(kelvin)
    finalize(result)
    before, trace = database_of(result), result.path / "trace.kelvin"
    trace.write_bytes(spoil(trace.read_bytes()))
    assert result.times() == BOTH
    assert "trace" in finalize(result, status=2).stderr
    assert database_of(result) == before


def test_a_trace_that_is_copied_whole_at_last_replaces_the_lesser_database(kelvin):
    result = two_blocks().write(kelvin)
    trace = result.path / "trace.kelvin"
    whole = trace.read_bytes()
    trace.write_bytes(whole[:-20])
    assert result.times() == {"first": 0.001}
    trace.write_bytes(whole)
    assert result.times() == BOTH
    trace.unlink()
    assert result.times() == BOTH


def test_a_jobs_database_outlives_a_part(kelvin):
    job = kelvin.result("job")
    job.path.mkdir()
    (job.path / "job.kelvin").write_text("job 0\nranks 4\n")
    for rank in 0, 1:
        two_blocks().write(kelvin, f"job/rank-{rank}")
    doubled = job.times()
    (job.path / "rank-1").rename(job.path / "rank-2")
    two_blocks().write(kelvin, "job/rank-3")
    assert job.times() == doubled
    two_blocks().write(kelvin, "job/rank-1")
    assert job.times() == {"first": 0.004, "second": 0.008}


def test_no_output_takes_the_place_of_a_results_file(kelvin):
    result, other = two_blocks().write(kelvin), two_blocks().write(kelvin, "other")
    finalize(result)
    (kelvin.folder / "link").symlink_to("result/trace.kelvin")
    before = {path: path.read_bytes() for path in kelvin.folder.glob("*/*")}
    for path in "result/result.db", "link", "other/trace.kelvin", "other/../other/job.kelvin":
        for action in ["-report", "hotspots"], ["-export", "folded"]:
            run = kelvin.run(*action, "-r", "result", "-report-output", path, status=1)
            assert "is a file of the result" in run.stderr
    assert {path: path.read_bytes() for path in kelvin.folder.glob("*/*")} == before
    report(result, "-report-output", other.path / "hotspots.txt")


@pytest.fixture
def orphan(kelvin, build):
    """A finalized result whose binary is gone."""
    program = shutil.copy(build("split"), kelvin.folder / "program")
    symbols = [line.split() for line in kelvin.run_program("nm", program).stdout.splitlines()]
    (address,) = [int(symbol[0], 16) for symbol in symbols if symbol[-1] == "heavy"]
    result = Trace().sample_file(program, [address]).write(kelvin)
    finalize(result)
    result.names = result.times()
    assert "[program]" not in result.names
    os.remove(program)
    return result


@pytest.mark.parametrize("table", ["call_counts", "threads", "code_chunks", "result"])
def test_names_outlive_their_binary_and_a_missing_table(orphan, table):
    query(orphan, f"DROP TABLE {table}")
    assert orphan.times() == orphan.names
    finalize(orphan)
    (orphan.path / "trace.kelvin").unlink()
    assert orphan.times() == orphan.names


@pytest.mark.parametrize("edit", ["DROP TABLE scopes", "UPDATE threads SET tid = 5"])
def test_a_damaged_database_that_alone_has_the_names_is_left_to_the_user(orphan, edit):
    query(orphan, edit)
    before = database_of(orphan)
    assert "kelvin -finalize" in report(orphan).stderr
    assert database_of(orphan) == before
    finalize(orphan)
    assert "rebuilding" not in report(orphan).stderr


@pytest.mark.parametrize(
    "removal, place",
    [
        ("rm -r out", "out/r"),
        ("rm -r out/r; mkdir out/r; touch out/r/notes", "out/r"),
        ("rm out/r/trace.kelvin", "out/r"),
        ("rm out/r/*", "out/r"),
        ("rm -r out/r; mkdir out/r; echo theirs >out/r/trace.kelvin", "out/r-000"),
        ("rm -r out/r; mkdir other; ln -s ../other out/r", "out/r-000"),
    ],
)
def test_a_result_that_the_program_removes_is_put_back(each_kelvin, removal, place):
    run = each_kelvin.run("-r", "out/r", "--", "sh", "-c", f"{removal}; exit 7")
    assert f"{place}\n" in run.stderr.partition("was removed")[2]
    result = each_kelvin.result(place)
    assert (result.path / "result.db").exists()
    assert "Collection started" in (result.path / "collection.log").read_text()
    summary = result.summary()
    assert summary["Application Status"] == "exit code 7" and "Partial Result" not in summary
    if "theirs" in removal:
        assert (each_kelvin.folder / "out/r/trace.kelvin").read_text() == "theirs\n"


def test_a_result_outlives_the_folder_that_kelvin_was_started_in(kelvin):
    (kelvin.folder / "build").mkdir()
    kelvin.run("--", "rm", "-r", kelvin.folder / "build", cwd=kelvin.folder / "build")
    assert kelvin.result("build/r000hs").summary()["Application Status"] == "exit code 0"


@pytest.mark.parametrize("removal", ["rm -r r", "rm -r r; mkdir r", "rm r/*"])
def test_commands_reach_a_collection_whose_result_was_removed(kelvin, build, removal):
    collection = Collection(kelvin, build("server"), path="r", stdin=subprocess.PIPE)
    server = Server(collection.process)
    server.work("alpha", 30)
    kelvin.run_program("sh", "-c", removal)
    kelvin.run("-command", "mark", "-label", "late", "-r", "./r/")
    server.work("beta", 30)
    result = collection.stop()
    assert time_under(result.stacks(), "alpha_work")
    assert time_under(result.stacks("-filter", "mark=late"), "beta_work")


def test_the_agent_puts_its_result_back_too(kelvin):
    agent = kelvin.binary.parent.parent / "lib" / "kelvin" / "kelvin-agent"
    kelvin.run_program(agent, "collect", "-r", "r", "--", "rm", "-r", "r")
    assert kelvin.result("r").summary()["Application Status"] == "exit code 0"


@pytest.mark.slow
def test_an_import_that_is_removed_is_put_back(kelvin, tool):
    with (kelvin.folder / "data").open("w") as data:
        record = [tool("perf"), "record", "-N", "-e", "cpu-clock", "-o", "-", "true"]
        kelvin.run_program(*record, stdout=data)
    removal = "until [ -e r/collection.log ]; do sleep 0.01; done; rm -r r; cat data"
    kelvin.run_program("sh", "-c", f"({removal}) | {kelvin.binary} -import - -r r")
    assert set(os.listdir(kelvin.folder / "r")) == {"collection.log", "result.db", "trace.kelvin"}


def test_ranks_put_a_removed_job_together_again(kelvin):
    def start(rank):
        step = {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_ID": 0}
        return kelvin.start("-r", "job", "--", "cat", env=step, stdin=subprocess.PIPE)

    ranks = [start(0), start(1)]
    for rank in ranks:
        read_until(rank.stderr, "Collection started")
    shutil.rmtree(kelvin.folder / "job")
    assert sum("Rank Count" in finish(rank).stderr for rank in ranks) == 1
    summary = kelvin.result("job").summary()
    assert (summary["Rank Count"], summary["Partial Ranks"]) == (2, 0)
