"""Samples that one collector takes in a second from 256 CPUs, and among 1,000 runnable threads."""

import os

from bench.contenders import Contender, open_to_all
from bench.programs import python3, sqlite3, xz
from bench.session import Session

# Each is ended as soon as enough of its samples are taped.
SIZE = 10
SAMPLES_PER_BUSY_CPU = 1000
NS_PER_SECOND = 1e9


def play_back(session: Session) -> None:
    for prepare in [python3] if session.quick else [python3, sqlite3, xz]:
        name, command = prepare.__name__, prepare(session.folder, SIZE)
        seconds = "0" if session.quick else "2"
        output = session.run([session.helper("drain_bench"), seconds, *command]).output
        one, two, cpu, serial, copying = map(float, output.split())
        session.figure(f"Samples of {name} a second, on one thread", NS_PER_SECOND / one)
        session.figure("  on two", NS_PER_SECOND / two)
        session.figure("  faster by", one / two, "x", at_least=1.7)
        session.figure("  a sample's CPU time in a round", cpu, "ns")
        session.figure("    of which threads cannot share", serial, "ns")
        session.figure("    before that, to copy it out of a small ring", copying, "ns")
        served = NS_PER_SECOND / SAMPLES_PER_BUSY_CPU
        session.figure("  busy CPUs served by two threads", served / two, at_least=256)
        session.figure("    at most, by any number", served / serial)


def starve(session: Session) -> None:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    throng = [str(session.helper("throng")), "0.1" if session.quick else "10"]
    for is_root in [True, False] if os.getuid() == 0 else [False]:
        kelvin = Contender("Kelvin", is_root)
        session.run(["taskset", "-c", cpus, *kelvin.command(session), "--", *throng])
        rows = session.report(kelvin.output(session), "summary")
        summary = {row["Metric Name"].strip(): row["Metric Value"] for row in rows}
        sampled = 1 - float(summary["Not Sampled Time"]) / float(summary["CPU Time"])
        share = sampled * float(summary["Complete Stacks (%)"])
        title = f"1,000 runnable threads, as {kelvin.user}: with a stack"
        session.figure(title, share, "%", at_least=90)
        for name in "Sample Count", "Lost Samples", "Thinned Samples":
            session.figure(f"  {name.lower()}", float(summary.get(name, 0)))


def run(session: Session) -> None:
    play_back(session)
    with open_to_all(session) as shared:
        starve(shared)
