"""Databases as an earlier or a later Kelvin would write them, and damage that looks like that."""

import ctypes
import json
import random
import shutil
import struct

import pytest
from harness import ROOT
from traces import finalize, query, xxh3
from wait_traces import MUTEX, WaitTrace

seeded_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
seeded_xxh3.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64
seeded_xxh3.restype = ctypes.c_int64


def digest(value):
    data = value.encode() if isinstance(value, str) else value or b""
    return value % 2**64 if isinstance(value, int) else xxh3(data, len(data))


def sign(result, *tables):
    """Gives each column of these small tables its checksum, as docs/formats.md says."""
    for table in tables:
        query(result, f"UPDATE checksums SET table_name = '' WHERE table_name = '{table}'")
        for (column,) in query(result, f"SELECT name FROM pragma_table_info('{table}')")[1:]:
            values = [digest(value) for (value,) in query(result, f"SELECT {column} FROM {table}")]
            data = struct.pack(f"<{len(values)}Q", *values)
            checksum = seeded_xxh3(data, len(data), 0) if values else 0
            row = f"NULL, '{table}', '{column}', {checksum}"
            query(result, f"INSERT INTO checksums VALUES ({row})")


@pytest.fixture
def result(kelvin):
    trace = WaitTrace(2)
    trace.run(1, 0, 30)
    trace.wait(2, 5, 25, trace.object(MUTEX, "the lock"), "waiter")
    result = trace.end(kelvin, 30)
    finalize(result)
    result.before = by_object(result)
    assert any(row["Sync Object"] == "the lock" for row in result.before)
    return result


def by_object(result):
    return result.rows("hotspots", "-group-by", "sync-object,function")


def report(result, *options, **run_options):
    return result.kelvin.run("-report", "hotspots", "-r", result.path, *options, **run_options)


def add_stream(result, name, beside="", unit=0, timing=0, count=""):
    """With the samples of the waits."""
    texts = f"'{name}', '{beside}', '{name} sum', '{name}', '{count}', ''"
    query(result, f"INSERT INTO streams VALUES (NULL, {texts}, {unit}, {timing}, 0, 0)")
    (chunk,) = query(result, "SELECT * FROM sample_chunks WHERE stream = 1")
    values = [f"x'{v.hex()}'" if isinstance(v, bytes) else str(v or 0) for v in chunk[2:5]]
    values += [f"x'{(blob or b'').hex()}'" for blob in chunk[5:]]
    stream = "(SELECT max(id) FROM streams)"
    query(result, f"INSERT INTO sample_chunks VALUES (NULL, {stream}, {', '.join(values)})")
    sign(result, "streams", "sample_chunks")


def assert_skipped(result, part):
    warnings = report(result).stderr
    assert warnings.count("newer Kelvin") == 1 and part in warnings and "damaged" not in warnings
    assert by_object(result) == result.before


@pytest.mark.parametrize(
    "edit, part",
    [
        ("CREATE TABLE heaps AS SELECT 1 AS size", "table 'heaps'"),
        ("ALTER TABLE threads ADD COLUMN nice DEFAULT 3", "column 'threads.nice'"),
        ("ALTER TABLE sample_chunks ADD COLUMN levels", "column 'sample_chunks.levels'"),
        ("ALTER TABLE spans ADD COLUMN depth", "column 'spans.depth'"),
    ],
)
def test_an_unknown_table_or_column_is_skipped(result, edit, part):
    query(result, edit)
    assert_skipped(result, part)


@pytest.mark.parametrize(
    "stream",
    [
        {"unit": 9},
        {"timing": 9},
        {"beside": "absent"},
        {"beside": "wait"},
        {"beside": "cpu", "count": "A sixth measure"},
    ],
    ids=str,
)
def test_an_unknown_stream_is_skipped(result, stream):
    add_stream(result, "new", **stream)
    assert_skipped(result, "stream 'new'")


def test_a_stream_after_one_that_is_skipped_keeps_its_samples(result):
    add_stream(result, "new", unit=9)
    add_stream(result, "later", beside="cpu", timing=2)
    rows = result.rows("hotspots")
    assert [row["later sum"] for row in rows] == [row["Wait Time"] for row in rows]


def test_the_values_of_a_label_too_many_count_as_none(result):
    for number in range(8):
        query(result, f"INSERT INTO labels VALUES (NULL, 'key{number}', 'Key', '', 'None', '')")
    query(result, "UPDATE label_values SET label = 8 WHERE id = 1")
    sign(result, "labels", "label_values")
    assert "label 'key7'" in report(result).stderr
    assert {row["Sync Object"] for row in by_object(result)} == {"[No known object]"}


def assert_not_finalized(result):
    """Until the cure that the refusal names is taken."""
    path = result.path / "result.db"
    before = path.read_bytes()
    refusal = finalize(result, status=2).stderr
    assert "finalized by a newer Kelvin" in refusal and "remove result.db" in refusal
    assert path.read_bytes() == before
    path.unlink()
    finalize(result)


def test_reading_never_replaces_a_database_that_holds_more(result):
    query(result, "CREATE TABLE heaps (size)")
    query(result, "UPDATE result SET trace_bytes = 1")
    sign(result, "result")
    assert "is left as it is" in report(result).stderr
    assert query(result, "SELECT * FROM heaps") == []
    assert_not_finalized(result)
    assert "newer Kelvin" not in report(result).stderr


def add_label(result):
    query(result, "INSERT INTO labels VALUES (NULL, 'new', 'New', '', 'None', '')")
    sign(result, "labels")


@pytest.mark.parametrize("add", [lambda result: add_stream(result, "new"), add_label])
def test_a_declaration_that_cannot_be_made_again_is_kept(result, add):
    add(result)
    query(result, "UPDATE result SET trace_bytes = 1")
    sign(result, "result")
    before = (result.path / "result.db").read_bytes()
    assert "holds more than this one can rebuild; its result.db is used" in report(result).stderr
    assert (result.path / "result.db").read_bytes() == before
    assert_not_finalized(result)


def test_a_database_with_records_that_are_unknown_here_is_kept(kelvin):
    trace = WaitTrace(1)
    trace.run(1, 0, 30)
    trace.add("distant kind", *["x"] * 200)
    result = trace.end(kelvin, 30)
    finalize(result)
    finalize(result)  # it knows no less than before
    query(result, "UPDATE info SET key = 'other' WHERE key = 'unknown_records'")
    sign(result, "info")
    assert_not_finalized(result)


@pytest.mark.parametrize(
    "table, edit",
    [
        ("call_counts", "DROP TABLE call_counts"),
        ("code_chunks", "DROP TABLE code_chunks"),
        ("span_names", "DROP TABLE span_names"),
        ("threads", "ALTER TABLE threads DROP COLUMN tid"),
        ("threads", "ALTER TABLE threads DROP COLUMN name"),
        ("sample_chunks", "ALTER TABLE sample_chunks DROP COLUMN cpus"),
    ],
)
def test_what_an_earlier_kelvin_did_not_write_is_empty(result, table, edit):
    (result.path / "trace.kelvin").unlink()
    query(result, edit)
    sign(result, table)
    assert "warning" not in report(result).stderr.lower()
    assert by_object(result) == result.before


@pytest.mark.parametrize(
    "edit, part",
    [
        ("ALTER TABLE threads DROP COLUMN tid", "checksum"),
        ("ALTER TABLE threads RENAME COLUMN tid TO other", "checksum"),
        ("UPDATE checksums SET column_name = 'other' WHERE column_name = 'tid'", "checksum"),
        ("UPDATE sample_chunks SET stream = 2 WHERE stream = 1", "checksum"),
        ("DROP TABLE sample_chunks", "sample_chunks"),
        ("DROP TABLE checksums", "checksums"),
    ],
)
def test_damage_is_not_taken_for_growth(result, edit, part):
    query(result, edit)
    assert f"cannot read its {part}; rebuilding" in report(result).stderr
    assert by_object(result) == result.before


@pytest.mark.parametrize(
    "table, change",
    [
        ("streams", "beside = 'cpu' WHERE id = 0"),
        ("streams", "timing = 0 WHERE id = 0"),
        ("streams", "unit = 2 WHERE id = 1"),
        ("label_values", "label = 1 WHERE id = 1"),
        ("sample_chunks", "stream = 4"),
    ],
)
def test_declarations_are_checked_whatever_their_checksum(result, table, change):
    query(result, f"UPDATE {table} SET {change}")
    sign(result, table)
    assert f"cannot read its {table}; rebuilding" in report(result).stderr


@pytest.mark.parametrize("text", ["x'1b5b324a400a'", "''", "'CPU Time'"])
def test_whatever_a_result_declares_stays_text(result, text):
    text = f"CAST({text} AS TEXT)"
    add_stream(result, "", unit=2)
    query(result, f"UPDATE streams SET sum = {text}, brief = {text}")
    query(result, f"UPDATE labels SET header = {text}, type_header = {text}, none = {text}")
    sign(result, "streams", "labels")
    commands = [("-export", name) for name in ("folded", "callgrind", "perfetto")]
    commands.append(("-report", "hotspots", "-r", result.path))
    commands.append(("-report", "top-down", "-column", "?"))
    for name in "summary", "hotspots", "top-down", "callstacks", "gprof-cc":
        commands += [("-report", name, "-format", form) for form in ("text", "csv", "json")]
    for command in commands:
        grouping = () if "perfetto" in command else ("-group-by", "sync-object")
        run = result.kelvin.run(*command, *grouping, "-r", result.path)
        assert "rebuilding" not in run.stderr and "\x1b" not in run.stdout + run.stderr, command
        if "json" in command or "perfetto" in command:
            json.loads(run.stdout)


def test_a_comparison_takes_every_key_at_once(result):
    for number in range(7):
        query(result, f"INSERT INTO labels VALUES (NULL, 'key{number}', 'Key', '', 'None', '')")
    sign(result, "labels")
    keys = [line.split()[0] for line in report(result, "-group-by", "?").stdout.splitlines()]
    grouping = ",".join(keys + [f"key{number}" for number in range(7)])
    rows = result.rows("hotspots", "-r", result.path, "-group-by", grouping)
    assert rows and {float(row["Difference:CPU Time"]) for row in rows} == {0}


def test_results_that_declare_different_units_are_not_compared(result):
    other = result.kelvin.result(shutil.copytree(result.path, result.kelvin.folder / "other"))
    add_stream(result, "size", unit=1)
    add_stream(other, "size", unit=2)
    assert "different units" in report(result, "-r", other.path, "-event", "size", status=1).stderr


def test_gprof_says_what_stands_in_for_cpu_time(result):
    def warnings(*options):
        return result.kelvin.run("-report", "gprof-cc", "-r", result.path, *options).stderr

    warning = "its CPU Time columns hold size sum"
    add_stream(result, "size", unit=2)
    assert warning in warnings("-event", "size")
    assert "is fixed" not in warnings()
    query(result, "UPDATE streams SET flags = 1 WHERE name = 'size'")  # collected for it
    sign(result, "streams")
    assert warning in warnings()
    assert "is fixed" not in warnings("-event", "cpu-time") + warnings("-format", "csv")


def test_each_label_has_a_view(result):
    assert query(result, "SELECT type, name FROM sync_objects WHERE id") == [(MUTEX, "the lock")]


@pytest.fixture
def old(kelvin):
    stored = ROOT / "tests" / "results" / "format-1" / "everything"
    result = kelvin.result(shutil.copytree(stored, kelvin.folder / "old"))
    (result.path / "trace.kelvin").unlink()
    return result


@pytest.mark.parametrize(
    "edit, part",
    [
        ("UPDATE functions SET name = 'other'", "checksum"),
        ("UPDATE sync_objects SET type = 99", "sync_objects"),
        ("UPDATE events SET chunk_count = 9", "events"),
        ("DROP TABLE info", "info"),
    ],
)
def test_damage_to_format_1_is_noticed(old, edit, part):
    query(old, edit)
    assert f"cannot read its {part}" in report(old, status=2).stderr


def test_no_damage_to_format_1_changes_a_report(old):
    path, seeded = old.path / "result.db", random.Random(1)
    whole, before = path.read_bytes(), report(old).stdout
    assert path.read_bytes() == whole
    used = [place for place, byte in enumerate(whole) if byte]
    for _ in range(40):
        data = bytearray(whole)
        data[seeded.choice(used)] ^= 1 << seeded.randrange(8)
        path.write_bytes(data)
        run = report(old, status=None)
        assert (run.returncode, run.stdout) in ((0, before), (2, ""))
