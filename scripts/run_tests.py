#!/usr/bin/python3
"""Usage: run_tests.py BUILD [PYTEST-OPTION...]

Runs the unit tests and the scenario tests of a build, and ends with one line that counts both.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
# The tests of a file share its results, so each file stays with one worker.
WORKERS = ["--numprocesses=auto", "--maxprocesses=8", "--dist=loadfile"]
CMOCKA_OUTCOMES = {"[       OK ]": "passed", "[  SKIPPED ]": "skipped", "[  FAILED  ]": "failed"}


def with_status(counts: Counter[str], status: int) -> Counter[str]:
    """A program that crashed or leaked has failed, even if none of its tests says so."""
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def count_cmocka(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    running = False  # the closing list repeats the outcomes
    for line in output.splitlines():
        tag = line[: len("[ RUN      ]")]
        if running and tag in CMOCKA_OUTCOMES:
            counts[CMOCKA_OUTCOMES[tag]] += 1
        running = tag == "[ RUN      ]" or (running and tag not in CMOCKA_OUTCOMES)
    return counts


def run_unit_tests(build: Path) -> Counter[str]:
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    meson = ["meson", "test", "-C", str(build), "--print-errorlogs", "--timeout-multiplier=10"]
    status = subprocess.run(meson).returncode
    counts: Counter[str] = Counter()
    for line in log.read_text().splitlines() if log.exists() else []:
        program = json.loads(line)
        counts += with_status(count_cmocka(program["stdout"]), program["returncode"])
    return with_status(counts, status)


def run_scenario_tests(build: Path, options: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "junit.xml"
        pytest = [sys.executable, "-m", "pytest", f"--junitxml={report}", *WORKERS, *options]
        environment = {**os.environ, "KELVIN": str(build / "kelvin")}
        status = subprocess.run(pytest, cwd=ROOT, env=environment).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                counts["failed"] += 1
            else:
                counts["skipped" if "skipped" in tags else "passed"] += 1
    return with_status(counts, status)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    counts = run_unit_tests(build) + run_scenario_tests(build, sys.argv[2:])
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
