#!/usr/bin/python3
"""Checks that the given files under src/ include only the folders that theirs may use."""

import re
import sys
from pathlib import Path

# Beside these, a folder may use itself and base. cli may use all.
MAY_USE: dict[str, list[str]] = {
    "base": [],
    "trace": [],
    "elf": [],
    "isa": [],
    "result": [],
    "unwind": ["elf"],
    "symbols": ["elf"],
    "shm": [],
    "runtime": ["shm"],
    "link": ["shm", "trace", "collect", "counting"],
    "counter": ["shm", "runtime"],
    "interpose": ["shm", "runtime"],
    "timer": ["shm", "runtime"],
    "counting": ["shm", "elf", "isa", "unwind", "symbols", "trace", "link", "collect"],
    "collect": ["elf", "unwind", "trace", "shm"],
    "pmu": ["collect"],
    "session": ["collect", "pmu", "link", "trace", "unwind", "shm"],
    "job": ["result", "trace", "collect"],
    "import": ["elf", "unwind", "trace", "collect", "symbols"],
    "remote": ["session", "collect", "link", "trace", "symbols"],
    "agent": ["remote", "session", "collect", "link", "trace", "result"],
    "finalize": ["elf", "trace", "symbols", "isa", "result"],
    "query": ["result", "isa"],
    "report": ["query", "result", "isa"],
    "export": ["query", "result"],
    "serve": ["report", "query", "result", "isa"],
}


def faults_of(path: Path) -> list[str]:
    folder = path.parts[1]
    if folder == "cli":
        return []
    if folder not in MAY_USE:
        return [f"{path}: {sys.argv[0]} does not say what src/{folder} may use"]
    faults = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        included = re.match(r'\s*#\s*include "([^/"]+)/', line)
        if included and included[1] not in ["base", folder, *MAY_USE[folder]]:
            faults.append(f"{path}:{number}: src/{folder} may not use src/{included[1]}")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults_of(Path(name))) or 0)
