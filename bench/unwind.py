"""Unwinding alone, against libdw on the same copies of real programs' stacks."""

from statistics import geometric_mean

from bench.programs import python3, sqlite3, xz
from bench.session import BenchError, Session

# Each is ended as soon as enough of its stacks are copied.
SIZE = 10


def run(session: Session) -> None:
    cold, warm = [], []
    # gcc is left out: its work is in a child process.
    for prepare in [python3] if session.quick else [xz, python3, sqlite3]:
        name, command = prepare.__name__, prepare(session.folder, SIZE)
        output = session.run([session.helper("unwind_bench"), *command]).output
        stacks, frames, disagreements, *times_ns, whole, wrong = map(int, output.split())
        if disagreements:
            raise BenchError(f"Kelvin and libdw differ on {disagreements} stacks of {name}")
        ours_cold, ours_warm, theirs_cold, theirs_warm = times_ns
        cold.append(theirs_cold / ours_cold)
        warm.append(theirs_warm / ours_warm)
        session.figure(f"A frame of {name} ({stacks} stacks), libdw", theirs_warm / frames, "ns")
        session.figure("  Kelvin", ours_warm / frames, "ns")
        session.figure("  whole with all rules hidden", 100 * whole / stacks, "%")
        session.figure("  whole, but wrong", wrong, at_most=0)
    session.figure("Faster by, in the first pass", geometric_mean(cold), "x")
    session.figure("  with the tables compiled", geometric_mean(warm), "x", at_least=20)
