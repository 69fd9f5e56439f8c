"""What a minute of pause stores and costs, by command and by ITT."""

import shutil

from bench.session import Session

COLLECTIONS = [
    ("hotspots", "perf"),
    ("hotspots", "signal"),
    ("hotspots", "ptrace"),
    ("threading", "perf"),
]
PAUSERS: dict[str, list[str]] = {"command": ["-start-paused"], "itt": []}
WORK = {"compute": "a busy thread", "churn": "a new thread each millisecond"}


def run(session: Session) -> None:
    result, seconds = session.folder / "result", "0.2" if session.quick else "3"
    for work, title in WORK.items():
        for pauser, options in PAUSERS.items():
            trace = str(result / "trace.kelvin")
            command = [str(session.helper("pausing")), pauser, work, seconds, trace]
            alone_ms = float(session.run(command).output.split()[2])
            for analysis, sampler in COLLECTIONS:
                shutil.rmtree(result, ignore_errors=True)
                collect = ["-collect", analysis, "-knob", f"sampler={sampler}", "-r", str(result)]
                collect += [*options, "-no-auto-finalize", "--", *command]
                output = session.run([session.kelvin, *collect]).output
                stored, collector_ms, target_ms = map(float, output.split())
                name = f"{analysis} by {sampler} of {title}, {pauser}"
                session.figure(f"{name}: stored", stored, "bytes", at_most=0)
                session.figure("  Collector CPU", collector_ms, "ms")
                session.figure("  Added to the target", target_ms - alone_ms, "ms")
