"""The share of whole stacks in programs that have assembly and large frames."""

import shutil

from bench.programs import ffmpeg, gcc, gxx, openssl, redis
from bench.session import Session


def run(session: Session) -> None:
    result = session.folder / "result"
    for prepare in redis, openssl, ffmpeg, gxx, gcc:
        command = prepare(session.folder, 1 if session.quick else 20)
        session.run([session.kelvin, "-c", "hotspots", "-no-summary", "-r", result, "--", *command])
        summary = session.report(result, "summary")
        rows = {row["Metric Name"]: row["Metric Value"] for row in summary}
        samples, cut = int(rows["Sample Count"]), int(rows.get("Truncated Stacks", 0))
        name = f"{prepare.__name__}: {cut:,} of {samples:,} are cut"
        session.figure(name, 100 * (1 - cut / samples), "%", at_least=99.9)
        shutil.rmtree(result)
