"""One report per query from a script, on a server that is never restarted."""

import re
import signal
import subprocess

import pytest
from chance import assert_stacks_are_complete
from harness import ROOT, finish, read_until, time_under
from serving import Collection, descriptor_count

from bench.postgres import installed_tools, private_server

SERIES = "from generate_series(1, {}) i"
QUERIES = {
    "sort": f"select count(*) from (select i {SERIES.format(600000)} order by hashint4(i)) s",
    "regex": f"select count(*) {SERIES.format(60000)} where repeat(i::text, 99) ~ '(1.*2)+.*7$'",
    "numeric": f"select sum(sqrt(i::numeric(99, 90))) > 0 {SERIES.format(60000)}",
}
# Functions that the stripped server exports.
HOT_CODE = {"sort": "tuplesort_puttupleslot", "regex": "pg_regexec", "numeric": "numeric_sqrt"}


@pytest.fixture(scope="module")
def postgres():
    if not installed_tools():
        pytest.skip("PostgreSQL is not installed")
    with private_server() as server:
        yield server


def assert_hot_code(result, query, *options):
    stacks = result.stacks(*options)
    for other, function in HOT_CODE.items():
        share = time_under(stacks, "PostmasterMain", function) / sum(stacks.values())
        assert share > 0.2 if other == query else share < 0.02, (query, function, share)
    assert_stacks_are_complete(result.summary(*options))


def test_a_collection_for_each_query(each_kelvin, postgres):
    for query, sql in QUERIES.items():
        collection = Collection(each_kelvin, "-target-process", postgres.name, path=query)
        assert collection.opening.count(f"{postgres.name} (PID") >= 5
        postgres.query(sql)
        assert_hot_code(collection.stop(), query)


def test_marks_on_a_connection_that_was_already_open(kelvin, postgres):
    psql = kelvin.start_program(*postgres.client("psql", "-XAtq"), stdin=subprocess.PIPE)

    def ask(sql):
        psql.stdin.write(f"{sql};\n\\echo answered\n")
        psql.stdin.flush()
        read_until(psql.stdout, "answered")

    ask("select 1")
    collection = Collection(kelvin, "-target-process", postgres.name)
    for query, sql in QUERIES.items():
        collection.command("mark", "-label", query)
        ask(sql)
    result = collection.stop()
    for query in QUERIES:
        assert_hot_code(result, query, "-filter", f"mark={query}")


def test_the_recipe_in_the_manual(kelvin, postgres):
    manual = (ROOT / "docs" / "recipes.md").read_text()
    recipe = re.search(r"## One report per query.*?```sh\n(.*?)```", manual, re.DOTALL)[1]
    for query, sql in QUERIES.items():
        (kelvin.folder / f"{query}.sql").write_text(sql)
    path = f"{kelvin.binary.parent}:{postgres.tools}:/usr/bin:/bin"
    environment = {"PATH": path, "PGHOST": postgres.folder, "PGUSER": "postgres"}
    script = recipe.replace("-target-process postgres", f"-target-process {postgres.name}")
    assert script != recipe
    kelvin.run_program("sh", "-ec", script, env=environment)
    for query in QUERIES:
        assert_hot_code(kelvin.result("queries"), query, "-filter", f"mark={query}.sql")
        assert "Function" in (kelvin.folder / f"{query}.sql.txt").read_text()


def footprint(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return descriptor_count(pid), maps.read()


@pytest.mark.parametrize("cycles", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_attaching_again_and_again_under_load(kelvin, postgres, cycles):
    postgres.fill_for_pgbench()
    load = kelvin.start_program(*postgres.client("pgbench", "-n", "-c2", "-T1000", "--progress=1"))
    # The server holds a socket more while it accepts a client.
    read_until(load.stderr, "progress:")
    before = footprint(postgres.pid)
    for cycle in range(cycles):
        options = ["-target-process", postgres.name, "-no-summary", "-finalization-mode", "none"]
        collection = Collection(kelvin, *options, path=f"r{cycle}")
        collection.command("detach")
        assert "left out" not in collection.opening + finish(collection.process).stderr
    assert footprint(postgres.pid) == before
    load.send_signal(signal.SIGALRM)  # ends its run in the ordinary way
    report = finish(load).stdout
    assert "number of failed transactions: 0 " in report
    assert int(re.search(r"actually processed: (\d+)", report)[1]) > cycles
