"""Writes perf.data in its pipe form, for what this machine cannot record."""

import ctypes
import struct

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD = 1, 2, 4, 1 << 4, 1 << 5, 1 << 7, 1 << 8
BRANCHES, REGISTERS, STACK, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
KERNEL, USER, GUEST_USER = 1, 2, 5
KERNEL_PART, USER_PART = 2**64 - 128, 2**64 - 512
CYCLES, INSTRUCTIONS, CPU_CLOCK = (0, 0), (0, 1), (1, 0)
HOST, MACHINE = 3, 6
MAGIC = b"PERFILE2" + struct.pack("<Q", 16)
PID = 100

zstd = ctypes.CDLL("libzstd.so.1")


def compress(data):
    out = ctypes.create_string_buffer(len(data) + 1024)
    sizes = ctypes.c_size_t(len(out)), ctypes.c_size_t(len(data))
    size = zstd.ZSTD_compress(out, sizes[0], data, sizes[1], 1)
    return out.raw[:size]


def decompress(data, plain_bytes):
    out = ctypes.create_string_buffer(plain_bytes)
    size = zstd.ZSTD_decompress(out, ctypes.c_size_t(plain_bytes), data, ctypes.c_size_t(len(data)))
    assert size == plain_bytes
    return out.raw


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def counted(values):
    return words(len(values), *values)


def padded(text):
    data = text if isinstance(text, bytes) else str(text).encode() + b"\0"
    return data + bytes(-len(data) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def event(code, more=0, number=1, read_format=0, branches=0, registers=0, precision=0):
    """Its samples have an id, address, thread, time and period, and then the fields `more`."""
    fields = IDENTIFIER | IP | TID | TIME | PERIOD | more
    has_ids_everywhere = 1 << 18
    attributes = struct.pack("<II", code[0], 96) + words(code[1], 1000, fields, read_format)
    attributes += words(has_ids_everywhere | precision << 15, 0, 0, 0, branches, registers, 0)
    return record(64, attributes + words(number))


def fact(feature, text):
    return record(80, words(feature) + struct.pack("<I", len(padded(text))) + padded(text))


def build_id(path, hexadecimal, mode=USER):
    value = bytes.fromhex(hexadecimal)
    field = value.ljust(20, b"\0") + struct.pack("<I", len(value))
    return record(67, struct.pack("<i", -1) + field + padded(path), mode | 1 << 15)


def timed(kind, body, time, misc=0, pid=PID):
    return record(kind, body + struct.pack("<II", pid, pid) + words(time, 1), misc)


def name(text, time=0, pid=PID, is_exec=False):
    return timed(3, struct.pack("<II", pid, pid) + padded(text), time, is_exec << 13, pid)


def fork(pid, time, parent=PID):
    return timed(7, struct.pack("<IIIIQ", pid, parent, pid, parent, time), time)


def mapping(path, start, size, offset=0, time=0, mode=USER, inode=0):
    place = struct.pack("<II", PID, PID) + words(start, size, offset)
    return timed(10, place + words(0, inode, 0, 5) + padded(path), time, mode)


def sample(ip, time, more=b"", period=1000, mode=USER, pid=PID, number=1):
    head = words(number, ip) + struct.pack("<II", pid, pid) + words(time, period)
    return record(9, head + more, mode)


END_OF_ROUND = record(68)
