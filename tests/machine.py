"""Runs a script as root of a virtual machine with Debian's kernel, where a test may profile
everything, load modules and meet the distribution's stock settings."""

from bench.machine import Machine, fetch_kernel
from harness import BUILT

__all__ = ["fetch_kernel", "run_in_machine"]


def run_in_machine(folder, kernel, files, script, cpus=1):
    """Kelvin and `files` go to /bin. Returns a copy of its /tmp, where the script ran.
    One CPU has a steady clock; several run side by side, on the host's clock."""
    machine = Machine(kernel, cpus, clock_counts_instructions=cpus == 1)
    return machine.run(folder, BUILT, files, script)
