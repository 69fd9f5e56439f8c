"""An analysis with a measure in bytes and a label of its own is one folder, tests/analysis/growth,
and one line of a list. Kelvin is built with it. Its results are then read by that build, and by the
usual one, which knows of it only what they declare."""

import gzip
import json
import shutil
import subprocess
import sys
import time

import pytest

from harness import ROOT, install, read_csv, read_until
from serving import Collection
from traces import DYNAMIC, KINDS, MS, Trace, finalize
from viewing import Viewer

pytestmark = pytest.mark.slow

KINDS["growth"] = (62, "DNNNNN")
ANONYMOUS, FILES = range(2)


@pytest.fixture(scope="module")
def grown(site):
    """The path of a Kelvin that has the analysis."""
    tree = site.binary.parent.parent / "grown"
    for name in "src", "include", "viewer", "scripts", "docs", "bench", "samples", "tests":
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("node_modules"))
    for name in "meson.build", "README.md", "CHANGELOG.md", "LICENSE":
        shutil.copy(ROOT / name, tree)
    shutil.copytree(ROOT / "tests/analysis/growth", tree / "src/analysis/growth")
    listed = (tree / "meson.build").read_text()
    assert listed.count("'events']") == 1
    (tree / "meson.build").write_text(listed.replace("'events']", "'events', 'growth']"))
    itt = "src/analysis/annotations/target/libkelvin-itt.so"
    for command in (
        ["meson", "setup", "--werror", "--buildtype=plain", "build"],
        ["ninja", "-C", "build", "kelvin", itt],
    ):
        subprocess.run(command, cwd=tree, check=True, stdout=subprocess.DEVNULL)
    return install(tree / "installed", tree / "build" / "kelvin")


def write_growth(kelvin, name, scale=1):
    """`load` gains 3 MB of files in the task `read`. Then its callee `parse` gains 1 MB of
    anonymous memory twice on another thread, and releases a quarter of it."""
    trace = Trace()
    trace.add("thread", 2, 1, 78, 0, "helper")
    module = trace.module(DYNAMIC)
    trace.add("symbol", module, 100, 10, 0, "load")
    trace.add("symbol", module, 200, 10, 0, "parse")
    load = trace.stack(module, 105)
    parse = trace.stack(module, 205, parent=load)
    task, start = trace.define("name", "read"), trace.time
    for is_end in 0, 1:
        trace.add("annotation", start + (5 + 10 * is_end) * MS, is_end, 1, 0, task, 0)
    for at_ms, *fields in [
        (30, scale * 10**6, 0, 2, parse, ANONYMOUS),
        (10, 3 * 10**6, 0, 1, load, FILES),
        (40, scale * 10**6, 0, 2, parse, ANONYMOUS),
        (50, 0, 500_000, 2, parse, ANONYMOUS),
    ]:
        trace.add("growth", start + at_ms * MS, *fields)
    for _ in range(60):
        trace.sample(load)
    return trace.write(kelvin, name)


@pytest.fixture(params=["the build with it", "the usual build"])
def make(request, kelvin, grown):
    """make(name) gives a finalized result, which `kelvin` reads."""
    reader = grown if request.param == "the build with it" else kelvin.binary

    def make_result(name="result", scale=1):
        kelvin.binary = grown
        result = write_growth(kelvin, name, scale)
        finalize(result)
        kelvin.binary = reader
        return result

    return make_result


def column(rows, header="Gained Bytes"):
    return {next(iter(row.values())).strip(): int(float(row[header])) for row in rows}


def test_it_collects_from_a_real_process(kelvin, grown):
    kelvin.binary = grown
    assert "How resident memory grows" in kelvin.run("-help", "collect", "growth").stdout
    script = "input(); kept = b'x' * 50_000_000; print('full', flush=True); input()"
    collection = Collection(
        kelvin, "--", sys.executable, "-c", script, analysis="growth", stdin=subprocess.PIPE
    )
    print(file=collection.process.stdin, flush=True)
    read_until(collection.process.stdout, "full")
    collection.command("pause")  # which has it look once more
    result = collection.stop()
    rows = result.rows("hotspots", "-group-by", "area")
    kept = column(rows)["anonymous"] - column(rows, "Released Bytes")["anonymous"]
    assert 50_000_000 <= kept < 75_000_000  # with the interpreter's own


def test_every_report(make):
    result = make()
    rows = result.rows("hotspots")
    assert column(rows) == {"load": 3_000_000, "parse": 2_000_000}
    assert column(rows, "Gain Count") == {"load": 1, "parse": 2}
    assert column(rows, "Released Bytes") == {"load": 0, "parse": 500_000}
    assert "3.0MB" in result.text("hotspots")
    assert json.loads(result.text("hotspots", "-format", "json"))[0]["Gained Bytes"] == 3e6
    assert column(result.rows("hotspots", "-event", "Gained"))["parse"] == 2_000_000
    assert result.times("-event", "cpu-time") == {"load": 0.06}

    tree = result.rows("top-down", "-show-as", "values")
    totals = {"Total": 5_000_000, "load": 5_000_000, "parse": 2_000_000}
    assert column(tree, "Gained Bytes:Total") == totals
    stacks = [(row["Function Stack"], row["Gained Bytes"]) for row in result.rows("callstacks")]
    assert stacks == [("", "3000000"), ("", "2000000"), ("load", "2000000")]
    graph = [row for row in result.rows("gprof-cc") if row["Relation"] == "self"]
    assert [row["Gained Bytes:Children"] for row in graph] == ["2000000", "0"]
    assert column(result.rows("tasks")) == {"read": 3_000_000}
    summary = result.summary()
    assert (summary["Gained Bytes"], summary["Released Bytes"]) == (5e6, 5e5)
    assert summary["parse"] == 2e6
    assert '{"bytes":3000000' in result.text("summary", "-format", "html")


def test_every_grouping_and_filter(make):
    result = make()

    def gained(*options):
        return column(result.rows("hotspots", *options))

    for key in result.kelvin.run("-report", "hotspots", "-group-by", "?").stdout.splitlines():
        rows = result.rows("hotspots", "-group-by", key.split()[0])
        assert sum(int(row["Gained Bytes"]) for row in rows) == 5_000_000, key
    assert gained("-group-by", "area") == {"files": 3_000_000, "anonymous": 2_000_000}
    assert gained("-group-by", "Memory Area", "-filter", "thread=helper") == {"anonymous": 2e6}
    assert gained("-filter", "area!=files") == {"parse": 2_000_000}
    assert gained("-filter", "task=read") == {"load": 3_000_000}
    assert gained("-time-filter", "0.035:") == {"parse": 1_000_000}
    assert result.times("-column", "CPU Time", "-group-by", "area") == {"[No area]": 0.06}


def test_every_export(make):
    result = make()

    def export(name):
        path = result.kelvin.folder / name
        result.kelvin.run("-export", name, "-r", result.path, "-report-output", path)
        return path.read_bytes()

    assert export("folded") == b"load 3000000\nload;parse 2000000\n"
    assert b"events: Gained_Bytes Released_Bytes\nsummary: 5000000 500000\n" in export("callgrind")
    strings = b"".join(b"\x32" + bytes([len(s)]) + s for s in (b"gained", b"bytes", b"released"))
    assert strings in gzip.decompress(export("pprof"))
    counters = [e for e in json.loads(export("perfetto"))["traceEvents"] if e["ph"] == "C"]
    assert [(event["name"], event["args"]["value"]) for event in counters] == [
        ("Gained Bytes", 3e6),
        ("Gained Bytes", 4e6),
        ("Gained Bytes", 5e6),
        ("Released Bytes", 5e5),
    ]


def test_a_comparison(make):
    first, second = make("first"), make("second", scale=3)
    options = "-group-by", "area", "-format", "csv"
    rows = read_csv(first.text("hotspots", "-r", second.path, *options))
    assert column(rows, "Difference:Gained Bytes") == {"anonymous": -4_000_000, "files": 0}
    assert column(rows, "Result 2:Released Bytes") == {"anonymous": 500_000, "files": 0}


def test_the_viewer(make):
    result = make()
    viewer = Viewer(result.kelvin, result)
    offered = viewer.ask("results")
    assert offered["results"][0]["measures"] == ["gained", "cpu-time"]
    assert {"name": "area", "header": "Memory Area", "code": False} in offered["keys"]
    rows = viewer.table("hotspots", group_by="area")
    assert {row["filters"][0]: row["cell"]["Gained Bytes"] for row in rows} == {
        "area=files": 3e6,
        "area=anonymous": 2e6,
    }
    flame = viewer.ask("flame", metric="Released Bytes")
    assert (flame["unit"], flame["whole"]) == ("bytes", 500_000)
    drawn = viewer.ask("timeline", track="all0", begin=0.005, end=0.065, width=3)
    assert drawn["tracks"]["all0"]["bytes"] == [3_000_000, 2_000_000, 0]


def test_it_works_in_a_ring_buffer_without_knowing_of_one(kelvin, grown):
    kelvin.binary = grown
    script = "kept = []\nwhile True: kept.append(b'x' * int(input())); print('full', flush=True)"
    options = ["-ring-buffer", 2, "--", sys.executable, "-c", script]
    collection = Collection(kelvin, *options, analysis="growth", stdin=subprocess.PIPE)
    for size, seconds in (90_000_000, 2.2), (30_000_000, 0):
        print(size, file=collection.process.stdin, flush=True)
        read_until(collection.process.stdout, "full")
        time.sleep(seconds)
    collection.command("snapshot", "-snapshot-dir", "snapshot")
    gained = column(kelvin.result("snapshot").rows("hotspots", "-group-by", "area"))
    assert 29_000_000 <= gained["anonymous"] < 35_000_000


def test_the_usual_build_does_not_finalize_it_away(kelvin, grown):
    usual, kelvin.binary = kelvin.binary, grown
    result = write_growth(kelvin, "result")
    finalize(result)
    kelvin.binary = usual
    assert "finalized by a newer Kelvin" in finalize(result, status=2).stderr
    with open(result.path / "trace.kelvin", "ab") as trace:
        trace.write(b"\0")  # so that a report tries to rebuild it
    for _ in range(2):
        assert column(result.rows("hotspots")) == {"load": 3_000_000, "parse": 2_000_000}


def test_a_result_without_it_names_the_cure(kelvin, grown):
    trace = Trace()
    trace.sample(trace.stack(trace.module(DYNAMIC), 1))
    result = trace.write(kelvin)
    kelvin.binary = grown
    run = kelvin.run("-report", "hotspots", "-group-by", "area", "-r", result.path)
    assert "did not record any area; collect with '-collect growth'" in run.stderr
