"""perf's command lines, and comparing its flat profile with Kelvin's."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

TOP_FUNCTIONS = 10
OUTERMOST = re.compile(r" (_start|_dl_start\w*|__libc_start_\w+|start_thread)\b")


def record(data: Path, *options: str, hertz: int = 997, stacks: str = "dwarf") -> list[str]:
    return ["perf", "record", "--call-graph", stacks, "-F", str(hertz), "-o", str(data), *options]


def report(data: Path, *options: str) -> list[str]:
    return ["perf", "report", "--stdio", "-i", str(data), *options]


def flat_report(data: Path) -> list[str]:
    """The command whose output read_flat_report takes."""
    fields = ["--fields", "period,comm,dso,sym", "--field-separator", "\t"]
    return report(data, "--quiet", "--no-children", "--call-graph", "none", "--no-inline", *fields)


def stack_list(data: Path) -> list[str]:
    """The command whose output complete_percent takes."""
    options = ["--fields", "ip,sym", "--no-inline", "--max-stack", "65536"]
    return ["perf", "script", "-i", str(data), *options]


def complete_percent(stacks: str) -> float:
    """The share of the stacks that reach the start of a process or thread."""
    listed = [stack for stack in stacks.split("\n\n") if stack.strip()]
    return 100 * sum(bool(OUTERMOST.search(stack)) for stack in listed) / len(listed)


def count_samples(stats: str) -> int:
    """From the output of report(data, "--stats")."""
    return int(re.findall(r"SAMPLE events:\s+(\d+)", stats)[0])


@dataclass(frozen=True)
class Shares:
    """Of the time in user code, from 0 to 1. The kernel is left out: only root may sample it."""

    modules: dict[str, float]
    # Of the hottest module alone: libc has several names for one function, and tools differ.
    functions: dict[str, float]
    total: float  # in the unit of the rows


def shares_of(times: Iterable[tuple[str, str, float]]) -> Shares:
    """From rows of a module, a function and a time."""
    rows = list(times)
    total = sum(time for _, _, time in rows)
    shares = Shares(defaultdict(float), defaultdict(float), total)
    for module, _, time in rows:
        shares.modules[module] += time / total
    hottest = max(shares.modules, key=lambda module: shares.modules[module])
    for module, function, time in rows:
        if module == hottest:
            shares.functions[function] += time / total
    return shares


def read_flat_report(text: str, processes: Iterable[str]) -> Shares:
    rows = ([field.strip() for field in line.split("\t")] for line in text.splitlines() if line)
    return shares_of(
        (module, symbol.removeprefix("[.] "), float(period))
        for period, process, module, symbol in rows
        if process in processes and symbol.startswith("[.] ")
    )


def read_kelvin_hotspots(rows: Iterable[dict[str, str]]) -> Shares:
    """From the rows of -report hotspots -inline-mode off."""
    return shares_of(
        (row["Module"], row["Function"], float(row["CPU Time"]))
        for row in rows
        if row["Module"] != "vmlinux"
        and not row["Module"].endswith(".ko")
        and not row["Function"].endswith("not sampled]")
    )


def top_functions(perf: Shares) -> list[str]:
    """The hottest that perf can name; it gives stripped code a row for each address."""
    named = [name for name in perf.functions if not name.startswith("0x")]
    return sorted(named, key=lambda name: -perf.functions[name])[:TOP_FUNCTIONS]


def largest_gap(names: Iterable[str], a: dict[str, float], b: dict[str, float]) -> float:
    return max((abs(a.get(name, 0) - b.get(name, 0)) for name in names), default=0)
