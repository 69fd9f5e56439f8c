#!/usr/bin/python3
"""Checks that the given files under src/ include only the folders that theirs may use."""

import re
import sys
from fnmatch import fnmatch
from graphlib import TopologicalSorter
from pathlib import Path

# A folder may use itself, those that it lists, and all that those may use. `*` is the name of an
# analysis: none uses another but that of CPU time, and no stage uses any.
MAY_USE: dict[str, list[str]] = {
    "base": [],
    "binary/elf": ["base"],
    "binary/isa": ["base"],
    "binary/unwind": ["binary/elf", "binary/isa"],
    "binary/symbols": ["binary/elf", "binary/isa"],
    "target/shm": ["base"],
    "target/runtime": ["target/shm"],
    "target/timer": ["target/runtime"],
    "store/trace": ["base"],
    "store/result": ["base"],
    "language/jit": ["collect/os"],
    "collect": [],
    "collect/os": ["binary/unwind", "store/trace"],
    "collect/perf": ["collect/os"],
    "collect/filter": ["collect/perf"],
    "collect/record": ["collect", "collect/os", "language/jit", "target/shm"],
    "collect/sampler": ["collect/record", "collect/filter"],
    "collect/link": ["collect/sampler"],
    "collect/control": ["collect/sampler"],
    "collect/session": ["collect/link", "collect/control"],
    "collect/import": ["collect/record", "collect/perf", "binary/symbols"],
    "collect/remote": ["collect/session", "binary/symbols"],
    "collect/job": ["collect/control", "store/result"],
    "finalize": ["store/trace", "store/result", "binary/symbols", "binary/isa"],
    "query": ["store/result"],
    "present/format": ["query"],
    "present/report": ["present/format", "binary/isa"],
    "present/export": ["query"],
    "present/serve": ["present/report"],
    "analysis/*/target": ["target/runtime"],
    "analysis/*": ["collect/session", "finalize", "present/report", "present/export"],
    "analysis": ["collect/session", "finalize", "present/report"],
    "cli/common": ["collect/session"],
    "agent": ["cli/common", "collect/remote", "store/result"],
    "cli": ["cli/common", "collect/import", "collect/remote", "collect/job", "finalize",
            "present/serve", "present/export"],
}


def reach_of_folders() -> dict[str, set[str]]:
    """Raises CycleError if folders use each other."""
    reach: dict[str, set[str]] = {}
    for folder in TopologicalSorter(MAY_USE).static_order():
        reach[folder] = {folder}.union(*(reach[used] for used in MAY_USE[folder]))
    return reach


def folder_of(path: Path) -> str | None:
    """The entry of MAY_USE that holds a file, whose path is from src/."""
    for parent in path.parents:
        for folder in MAY_USE:
            if len(parent.parts) == folder.count("/") + 1 and fnmatch(str(parent), folder):
                return folder
    return None


def may_include(path: Path, included: Path, reach: set[str]) -> bool:
    if included.parts[0] == "analysis" and included.parts[:2] == path.parts[:2]:
        # What runs in the target shares with the rest of its analysis only the top's headers.
        return included.parent in (path.parent, Path(*path.parts[:2])) or "target" not in path.parts
    if included.parts[0] == "analysis":
        is_analysis = path.parts[0] == "analysis" and "target" not in path.parts
        return path.parts[0] == "cli" or (is_analysis and included.parts[1] == "cpu")
    return folder_of(included) in reach


def faults_of(source: Path, reach: dict[str, set[str]]) -> list[str]:
    path = source.relative_to("src")
    folder = folder_of(path)
    if not folder:
        return [f"{source}: {sys.argv[0]} does not say what src/{path.parent} may use"]
    faults = []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        included = re.match(r'\s*#\s*include "([^"]+/[^"]+)"', line)
        if included and not may_include(path, Path(included[1]), reach[folder]):
            faults.append(f"{source}:{number}: src/{folder} may not use src/{included[1]}")
    return faults


if __name__ == "__main__":
    reach = reach_of_folders()
    faults = [fault for name in sys.argv[1:] for fault in faults_of(Path(name), reach)]
    sys.exit("\n".join(faults) or 0)
