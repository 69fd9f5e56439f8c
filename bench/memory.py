"""A collector's memory, as /proc gives it."""

import re
from pathlib import Path


def rings_mb(smaps: str, field: str) -> float:
    rings = re.findall(rf"\[perf_event\]\n.*?^{field}:\s+(\d+)", smaps, re.MULTILINE | re.DOTALL)
    return sum(map(int, rings)) / 1024


def peak_mb_besides_rings(status_and_smaps: str) -> float:
    peak_kb = int(re.findall(r"^VmHWM:\s+(\d+)", status_and_smaps, re.MULTILINE)[0])
    return peak_kb / 1024 - rings_mb(status_and_smaps, "Rss")


def process_peak_mb(pid: int) -> float:
    files = (Path(f"/proc/{pid}/{name}") for name in ("status", "smaps"))
    return peak_mb_besides_rings("".join(file.read_text() for file in files))


def process_rings_mb(pid: int) -> float:
    """Newer kernels do not count them as resident."""
    return rings_mb(Path(f"/proc/{pid}/smaps").read_text(), "Size")
