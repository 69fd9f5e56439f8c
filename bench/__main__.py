"""Measures Kelvin beside perf, and says which goals are met."""

import argparse
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from bench import (
    call_counts,
    draining,
    flight,
    hotspots,
    importing,
    large_binary,
    overhead,
    pauses,
    peers,
    ranks,
    reports,
    sample_cost,
    server,
    sizes,
    stacks,
    tasks,
    unwind,
    viewer,
    waits,
)
from bench.session import BenchError, Session

# Each module has a one-line docstring and run(session).
BENCHMARKS = {
    "overhead": overhead,
    "peers": peers,
    "sizes": sizes,
    "hotspots": hotspots,
    "reports": reports,
    "viewer": viewer,
    "large-binary": large_binary,
    "sample-cost": sample_cost,
    "unwind": unwind,
    "draining": draining,
    "stacks": stacks,
    "server": server,
    "tasks": tasks,
    "pauses": pauses,
    "call-counts": call_counts,
    "waits": waits,
    "flight": flight,
    "ranks": ranks,
    "import": importing,
}


def parse_parts(text: str) -> dict[str, float | None]:
    parts = {}
    for name, _, seconds in (item.partition("=") for item in text.split(",")):
        if name not in overhead.PARTS:
            names = ", ".join(overhead.PARTS)
            raise argparse.ArgumentTypeError(f"no part is called {name}; choose from {names}")
        parts[name] = float(seconds) if seconds else None
    return parts


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<14}{module.__doc__}" for name, module in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog="benchmarks:\n" + listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="all by default")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--quick", action="store_true", help="short runs that are not judged")
    defaults = ", ".join(f"{name}={part.seconds}" for name, part in overhead.PARTS.items())
    parser.add_argument(
        "--parts",
        type=parse_parts,
        default={},
        metavar="PART[=SECONDS],...",
        help=f"which parts of overhead to run, and for about how long; by default {defaults}",
    )
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {name}; choose from {', '.join(BENCHMARKS)}")
    return arguments


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    user = "root" if os.getuid() == 0 else "an ordinary user"
    cpu = models[0] if models else platform.machine()
    return f"{os.cpu_count()} x {cpu}, Linux {platform.release()}, as {user}"


def run_benchmark(name: str, arguments: argparse.Namespace) -> None:
    build = arguments.build.resolve()
    # Beside the build: perf writes gigabytes, and /tmp may be in memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as folder:
        try:
            BENCHMARKS[name].run(Session(build, Path(folder), arguments.quick, arguments.parts))
        except (BenchError, OSError) as error:
            sys.exit(str(error))


def main() -> int:
    arguments = parse_arguments()
    print(describe_machine())
    failed = False
    for name in arguments.names or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        started = time.monotonic()
        # A command's peak memory starts from that of its parent, so none may inherit another's.
        process = multiprocessing.Process(target=run_benchmark, args=(name, arguments))
        process.start()
        process.join()
        failed |= process.exitcode != 0
        print(f"  ({time.monotonic() - started:.0f} s)")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
