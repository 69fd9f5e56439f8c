"""Real programs as Debian ships them, with seeded input, for the benchmarks and the tests.

Each function writes the input for about `size` seconds of work, and gives the command line."""

import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PYTHON_SCRIPT = r"""
import json, random, re, sys
random.seed(1)
for _ in range(int(sys.argv[1])):
    rows = [{"id": i, "name": f"n{random.random()}", "tags": [i % 7, i % 9]} for i in range(2000)]
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    counts = {}
    for digits in re.findall(r"\d{3}", text):
        counts[digits] = counts.get(digits, 0) + 1
    assert len(json.loads(text)) == len(rows)
"""

SQL_ROUND = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
    SELECT i, i * 7919 % 1009 AS k, printf('%x', i * 2654435761 % 4294967296) AS s FROM n;
CREATE INDEX by_s ON t(s);
SELECT count(*) FROM (SELECT k, avg(i), max(s) FROM t GROUP BY k);
SELECT count(*) FROM t a JOIN t b ON a.s = b.s WHERE a.s LIKE '%a%';
DROP TABLE t;
"""

C_FUNCTION = """
long f{index}(long *a, int n, long x) {{
    for (int i = 0; i < n; i++) {{
        switch ((a[i] + {0}) % 5) {{
        case 0: x += a[i] * {1}; break;
        case 1: x ^= a[(i + {2}) % n] >> 3; break;
        case 2: for (int j = 0; j < i; j++) a[j] += x / {3}; break;
        default: x = x > {4} ? x - a[i] : other(a, x);
        }}
    }}
    return x;
}}
"""

REGEX_USER = """
#include <regex>
bool matches(const std::string &text, const std::string &pattern) {
    return std::regex_search(text, std::regex(pattern));
}
"""


REDIS_SCRIPT = """
set -e
redis-server --port 0 --unixsocket socket --save "" --dbfilename "$$.rdb" \\
    --enable-debug-command yes >/dev/null &
ask() { redis-cli -s socket "$@"; }
until ask ping 2>/dev/null; do sleep 0.1; done
ask debug populate 600000 key 200
for round in $(seq "$1"); do
    ask bgsave
    redis-benchmark -s socket -t set,get,lpush -n 40000 -r 100000 -d 100 -P 4 -q
    while ask info persistence | grep -q bgsave_in_progress:1; do sleep 0.1; done
done
ask shutdown nosave
wait
"""


def xz(folder: Path, size: float) -> list[str]:
    seeded = random.Random(1)
    letters = string.ascii_lowercase
    words = ["".join(seeded.choices(letters, k=seeded.randint(2, 9))) for _ in range(5000)]
    text = folder / "words.txt"
    text.write_text(" ".join(seeded.choices(words, k=int(200_000 * size))))
    return ["/usr/bin/xz", "-6", "--threads=1", "--keep", "--force", str(text)]


def python3(folder: Path, size: float) -> list[str]:
    script = folder / "work.py"
    script.write_text(PYTHON_SCRIPT)
    return ["/usr/bin/python3", str(script), str(round(60 * size))]


def sqlite3(folder: Path, size: float) -> list[str]:
    script = folder / "work.sql"
    script.write_text(SQL_ROUND * round(10 * size))
    return ["/usr/bin/sqlite3", "-init", str(script), ":memory:", ".quit"]


def gcc(folder: Path, size: float) -> list[str]:
    seeded = random.Random(1)
    functions = (
        C_FUNCTION.format(*seeded.sample(range(3, 1000), 5), index=index)
        for index in range(int(70 * size))
    )
    source = folder / "large.c"
    source.write_text("long other(long *, long);\n" + "".join(functions))
    return ["/usr/bin/gcc", "-O2", "-c", str(source), "-o", str(folder / "large.o")]


def gxx(folder: Path, size: float) -> list[str]:
    """Ordinary code, of one size: the standard library's regular expressions."""
    source = folder / "regex.cpp"
    source.write_text(REGEX_USER)
    return ["/usr/bin/g++", "-O2", "-c", str(source), "-o", str(folder / "regex.o")]


def redis(folder: Path, size: float) -> list[str]:
    """The redis-server on PATH, which saves in the background while it serves."""
    script = folder / "redis.sh"
    script.write_text(REDIS_SCRIPT)
    return ["/bin/sh", str(script), str(max(round(size / 2), 1))]


def openssl(folder: Path, size: float) -> list[str]:
    kinds = "md5 sha1 sha256 sha512 aes-128-cbc ghash rsa2048 ecdsap256 ecdhx25519".split()
    seconds = max(round(size / len(kinds)), 1)
    kinds = kinds if size >= len(kinds) else ["sha256", "sha512", "rsa2048"]
    return ["/usr/bin/openssl", "speed", "-seconds", str(seconds), "-bytes", "8192", *kinds]


def ffmpeg(folder: Path, size: float) -> list[str]:
    """Encodes a test pattern with x264, and a tone with AAC."""
    inputs = "-f lavfi -i testsrc2=size=1280x720:rate=30 -f lavfi -i sine".split()
    output = ["-t", str(2 * size), "-c:v", "libx264", "-preset", "veryfast", "-f", "null", "-"]
    return ["/usr/bin/ffmpeg", "-loglevel", "error", *inputs, *output]


@dataclass(frozen=True)
class Program:
    prepare: Callable[[Path, float], list[str]]
    processes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.processes[0]


PROGRAMS = [Program(xz, ("xz",)), Program(python3, ("python3",)), Program(sqlite3, ("sqlite3",))]
# Its length can be chosen, but it is unusually hard on gcc's range analysis, whose stacks are deep.
GENERATED_COMPILE = Program(gcc, ("gcc", "cc1", "as"))
ORDINARY_COMPILE = Program(gxx, ("g++", "cc1plus", "as"))
