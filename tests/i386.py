"""Builds workloads as 32-bit x86 programs."""

import subprocess

import pytest

# The kernel's headers serve both sizes, and are not on the 32-bit path without gcc-multilib.
FLAGS = "-m32 -idirafter /usr/include/x86_64-linux-gnu"


def build_32(build, name, flags="-O2 -g", compiler="gcc"):
    try:
        trial = build("says_argument", f"-O2 {FLAGS}")
        subprocess.run([trial], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this machine cannot build and run 32-bit programs")
    return build(name, f"{flags} {FLAGS}", compiler)
