"""Builds workloads for C libraries other than this machine's."""

import os
import shutil
from pathlib import Path

import pytest
from harness import OPTIMIZED

LIBCS = ["musl", "2.17", pytest.param("2.28", marks=pytest.mark.slow)]
_copies: dict[str, Path] = {}


def old_glibc(site, version):
    """The sysroot, and a copy of its libraries that every user can read."""
    folder = os.environ.get("GLIBC_SYSROOTS")
    root = Path(folder or "", version, "x86_64-conda-linux-gnu", "sysroot")
    if not folder or not root.is_dir():
        pytest.skip(f"$GLIBC_SYSROOTS/{version} does not hold conda-forge's sysroot_linux-64")
    if version not in _copies:
        _copies[version] = site.new_folder()
        for name in "ld-linux-x86-64.so.2", "libc.so.6", "libpthread.so.0", "libdl.so.2":
            shutil.copy(root / "lib64" / name, _copies[version])
    return root, _copies[version]


def build_for(libc, site, build, name, flags=OPTIMIZED, more=()):
    if libc == "musl":
        kernel_headers = " -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu"
        return build(name, flags + kernel_headers, "musl-gcc", more)
    root, libraries = old_glibc(site, libc)
    flags += f" --sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 -L{root}/lib64"
    flags += f" -nostdinc -isystem {root}/usr/include -iwithprefix include"
    flags += f" -Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2"
    flags += f" -Wl,--as-needed,--disable-new-dtags,-rpath,{libraries}"
    return build(name, flags, more=more)
