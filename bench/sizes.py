"""Only the sizes of the results of peers: Kelvin's and perf dwarf's, once each."""

import shutil
from statistics import geometric_mean

from bench.peers import SMALLER_BY, full_size, profilers
from bench.session import Session
from bench.timing import size_mb
from bench.workloads import WORKLOADS


def run(session: Session) -> None:
    output, factors = session.folder / "output", []
    for title, prepare in WORKLOADS.items():
        with prepare(session) as workload:
            command = [*workload.switch_user, *workload.command(full_size(session, workload))]
            sizes = {}
            for name in "Kelvin", "perf dwarf":
                session.run([*profilers(session, output)[name].record, *command])
                sizes[name] = size_mb(output)
                shutil.rmtree(output) if output.is_dir() else output.unlink()
        factors.append(sizes["perf dwarf"] / sizes["Kelvin"])
        session.figure(f"{title}, perf dwarf", sizes["perf dwarf"], "MB")
        session.figure("  Kelvin", 1024 * sizes["Kelvin"], "KB")
        session.figure("  smaller by", factors[-1], "x")
    session.figure("Result, smaller by", geometric_mean(factors), "x", at_least=SMALLER_BY)
