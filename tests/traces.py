"""Writes traces as docs/formats.md describes them, and reads results by plain SQL, so that a test
can ask about any address without waiting for a sample to fall there."""

import ctypes
import re
import sqlite3
import struct
import subprocess
from collections import namedtuple
from contextlib import closing
from pathlib import Path

MS = 1_000_000
START = 5000 * MS
STARTED, PAUSED, RESUMED, MARKED, ALIVE, ENDED, STANDING_BY, SEGMENT = range(8)
FILE, IMAGE, KERNEL, DYNAMIC = range(4)
MISSING, MISMATCH, STRIPPED, NO_LINES, COMPLETE = range(5)

# For each kind, its number and its fields: a Number, a Difference, Text or Bytes.
KINDS = {
    "info": (1, "TT"),
    "state": (2, "DNT"),
    "process": (3, "DDT"),
    "thread": (4, "DDDNT"),
    "renamed thread": (4, "DDDNTD"),  # Not in one block with the shorter form.
    "module": (5, "DNTTTBNNB"),
    "symbol": (6, "NDNDT"),
    "frame": (7, "DND"),
    "stack": (8, "DDN"),
    "sample": (9, "DDDDNN"),
    "event sample": (9, "DDDDNNNN"),  # Not in one block with the shorter form.
    "name": (10, "DT"),
    "annotation": (11, "DNDNND"),
    "object": (13, "DDNDNNNT"),
    "episode": (14, "DNNNNNN"),
    "long episode": (14, "DNNNNNNNN"),  # Not in one block with the shorter form.
    "concurrency": (15, "DDNN"),
    "event": (16, "NTNNNNNN"),
    # What a newer Kelvin might write.
    "wider sample": (9, "DDDDNNNN" + "NTBNNN"),  # Not in one block with the shorter forms.
    "exit": (17, "DD"),
    "next kind": (18, "DT"),
    "kind of an analysis": (63, "BN"),
    "distant kind": (5000, "T" * 200),
}

xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64


def leb128(value, signed=False):
    out = bytearray()
    while not (-0x40 <= value < 0x40 if signed else value < 0x80):
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value & 0x7F])


def sized(data):
    return leb128(len(data)) + data


def encode_block(records):
    columns, previous = {}, {}
    for name, *values in records:
        kind, codings = KINDS[name]
        for index, (coding, value) in enumerate(zip(codings, values, strict=True)):
            column = columns.setdefault((kind, index), bytearray())
            if coding == "D":
                difference = value - previous.get((kind, index), 0)
                column += leb128((difference + 2**63) % 2**64 - 2**63, signed=True)
                previous[kind, index] = value
            elif coding == "T":
                column += str(value).encode() + b"\0"
            else:
                column += leb128(value) if coding == "N" else sized(value)
    payload = sized(b"".join(leb128(KINDS[name][0]) for name, *_ in records))
    for (kind, index), data in sorted(columns.items()):
        payload += leb128(kind) + leb128(index) + sized(bytes(data))
    return frame_block(payload, len(payload))


def frame_block(stored, plain_bytes, encoding=0):
    checked = struct.pack("<III", len(stored), plain_bytes, encoding) + stored
    return b"\xf5KVb" + struct.pack("<I", xxh3(checked, len(checked)) % 2**32) + checked


def output_of(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


def system_library(name):
    return Path(output_of("gcc", f"-print-file-name={name}").strip()).resolve()


def build_id(path):
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))
    return found[1] if found else ""


def symbols(path, *options):
    """The range of addresses of each sized function."""
    rows = (line.split() for line in output_of("nm", "-S", *options, path).splitlines())
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4 and row[2] in "tTwWi"
    }


def code_segment(path):
    """The executable segment's addresses, and how far they lie above their offsets."""
    pattern = r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E"
    found = re.search(pattern, output_of("readelf", "-lW", path))
    offset, address, size = (int(number, 16) for number in found.groups())
    return range(address, address + size), address - offset


class Trace:
    def __init__(self):
        self.blocks = [[]]
        self.last_id = 100
        self.time = START
        self.add("state", START, STARTED, "")
        self.add("info", "machine", "x86_64")
        self.add("process", 1, 77, "program")
        self.add("thread", 1, 1, 77, 0, "program")

    def add(self, *record):
        self.blocks[-1].append(record)

    def define(self, kind, *values):
        self.last_id += 1
        self.add(kind, self.last_id, *values)
        return self.last_id

    def new_block(self):
        self.blocks.append([])

    def state(self, change, text=""):
        self.add("state", self.time, change, text)

    def module(self, kind, path=""):
        return self.define("module", kind, path, "", "", b"", 0, 0, b"")

    def file(self, path):
        status, identity = path.stat(), bytes.fromhex(build_id(path))
        recorded = (identity, status.st_size, status.st_mtime_ns)
        return self.define("module", FILE, path, "", "", *recorded, b"")

    def stack(self, module, *offsets, parent=0):
        for offset in offsets:
            parent = self.define("stack", parent, self.define("frame", module, offset))
        return parent

    def sample(self, stack, milliseconds=1, thread=1):
        self.add("sample", self.time, milliseconds * MS, thread, stack, 0, 0)
        self.time += milliseconds * MS

    def sample_file(self, path, addresses):
        """One sample at each address of an ELF file."""
        module = self.file(path)
        _, shift = code_segment(path)
        for address in addresses:
            self.sample(self.stack(module, address - shift))
        return self

    def write(self, kelvin, name="result", ended="", write_errnum=0, version=1):
        if ended is not None:
            self.state(ENDED, ended)
        folder = kelvin.folder / name
        folder.mkdir()
        header = b"KELVINtr" + struct.pack("<II", version, write_errnum)
        (folder / "trace.kelvin").write_bytes(header + b"".join(map(encode_block, self.blocks)))
        return kelvin.result(name)


def query(result, statement):
    with closing(sqlite3.connect(result.path / "result.db")) as database, database:
        return database.execute(statement).fetchall()


def finalize(result, *options, **run_options):
    return result.kelvin.run("-finalize", "-r", result.path, *options, **run_options)


def module_of(result):
    """The state and rejected path of the only file."""
    (row,) = query(result, "SELECT state, rejected_path FROM modules WHERE type = 0")
    return row


Place = namedtuple("Place", "name full_name file line")


def chains(result, shift=0):
    """For each address, its function and the calls inlined there, the innermost first."""
    files = dict(query(result, "SELECT id, path FROM source_files"))
    scopes = query(
        result,
        """SELECT parent, s.type, name, full_name, s.source_file, s.line
           FROM scopes s JOIN functions f ON f.id = function ORDER BY s.id""",
    )
    found = {}
    frames = query(result, "SELECT offset, scope, source_file, line FROM frames WHERE offset")
    for offset, scope, file, line in frames:
        chain = found[offset + shift] = []
        while scope is not None:
            scope, kind, name, full_name, *call = scopes[scope]
            if kind != 2:
                chain.append(Place(name, full_name, Path(files[file]).name, line))
                file, line = call
    return found


def resolve(kelvin, path, addresses, name="result"):
    result = Trace().sample_file(path, addresses).write(kelvin, name)
    finalize(result)
    return chains(result, code_segment(path)[1])
