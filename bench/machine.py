"""An emulated machine with Debian's kernel, for the benchmarks and the tests."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.installing import install

KERNEL_PACKAGE = "linux-image-cloud-amd64"
# Only a hang takes this long.
TIMEOUT = 1800
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
chmod 1777 /tmp; cd /tmp
sh -x /script >log 2>&1
{send_files}
poweroff -f
"""
SEND_FILES = "stty -F /dev/ttyS1 raw; tar c . | gzip | base64 >/dev/ttyS1"
# Where CPUs take turns, the first starves the second while it waits for that to start. So the
# kernel starts only one, and the last starts the second; that takes three CPUs or more. The other
# settings skip waiting loops, of which each round passes through every CPU.
LATE_CPUS = "maxcpus=1 cpu_init_udelay=0 no_timer_check nohpet tsc=reliable tsc_early_khz=1000000"
START_CPUS = """
for n in $(seq 2 {last}); do taskset -c 0 sh -c "echo 1 >/sys/bus/cpu/devices/cpu$n/online"; done
taskset -c {last} sh -c "echo 1 >/sys/bus/cpu/devices/cpu1/online"
"""


def run(*command: str | Path, **options: Any) -> "subprocess.CompletedProcess[Any]":
    return subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT, **options)


def fetch_kernel(folder: Path) -> Path | None:
    """Unpacks the kernel package without installing it. None if it cannot be downloaded."""
    try:
        dependencies = run("apt-cache", "depends", KERNEL_PACKAGE, text=True).stdout
        run("apt-get", "download", re.findall(r"Depends: (\S+)", dependencies)[0], cwd=folder)
    except (OSError, subprocess.CalledProcessError, IndexError):
        return None
    run("dpkg-deb", "-x", next(folder.glob("*.deb")), folder / "kernel")
    return folder / "kernel"


def copy_libraries(root: Path, program: Path) -> None:
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", libraries):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


def make_root(folder: Path) -> Path:
    root = folder / "root"
    for name in "bin", "proc", "sys", "dev", "tmp", "etc":
        (root / name).mkdir(parents=True)
    (root / "etc" / "passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    return root


def pack_root(root: Path, script: str, send_files: str) -> None:
    """Makes the file initrd beside it."""
    (root / "script").write_text(script)
    (root / "init").write_text(INIT.format(send_files=send_files))
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | busybox cpio -o -H newc >../initrd", cwd=root)


@dataclass(frozen=True)
class Machine:
    kernel: Path  # from fetch_kernel
    cpus: int = 1
    # A busy host cannot make such a clock miss ticks. But the CPUs then take turns: an instruction
    # on any of them advances the clock of all, and one that never rests starves the next.
    clock_counts_instructions: bool = True

    def run(self, folder: Path, kelvin: Path, files: Iterable[Path | str], script: str) -> Path:
        """Kelvin and `files` go to /bin. Returns a copy of its /tmp, where root ran the script."""
        root = make_root(folder)
        for program in shutil.which("busybox") or "busybox", *files:
            copy_libraries(root, Path(shutil.copy(program, root / "bin")))
        copy_libraries(root, install(root, kelvin))
        settings, clock = "console=ttyS0 quiet panic=-1", []
        if self.clock_counts_instructions:
            clock = ["-icount", "shift=2,sleep=off"]
            if self.cpus > 1:
                settings += " " + LATE_CPUS
                script = START_CPUS.format(last=self.cpus - 1) + script
        pack_root(root, script, SEND_FILES)
        run(
            *("qemu-system-x86_64", "-nic", "none", "-display", "none", "-no-reboot", *clock),
            *("-smp", str(self.cpus), "-m", str(736 + 32 * self.cpus), "-append", settings),
            *("-kernel", next(self.kernel.glob("boot/vmlinuz-*")), "-initrd", "initrd"),
            *("-serial", "file:console", "-serial", "file:archive"),
            cwd=folder,
        )
        (folder / "tmp").mkdir()
        run("sh", "-c", "base64 -d ../archive | tar xz --no-same-owner", cwd=folder / "tmp")
        return folder / "tmp"
