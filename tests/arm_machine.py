"""An emulated aarch64 machine with Debian's kernel, on which Kelvin's agent collects.

    machine = ArmMachine(kelvin)
    machine.build("split")
    machine.collect("hot", "split 0.3")
    machine.boot()
    machine.result("hot").stacks()
"""

import math
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from bench.machine import make_root, pack_root, run
from harness import OPTIMIZED, ROOT, Result, one_worker_at_a_time

KERNEL_PACKAGE = "linux-image-cloud-arm64"
COMPILER = "aarch64-linux-gnu-gcc"
LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
SHARED = "ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libgomp.so.1"
# The machine has one serial port, so its files follow the console's messages.
MARK = "The files follow."
SEND_FILES = f"dmesg -n 1; echo {MARK}; tar c . | gzip -1 | base64; echo {MARK}"


def fetch_system(folder):
    """Leaves the kernel and BusyBox in `folder`. Apt gets lists of its own, and changes nothing."""
    for name in "lists/partial", "archives/partial":
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures::": "arm64",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    # A source without arm64 fails the update, yet the others may have all that is needed.
    subprocess.run(["apt-get", *options, "update"], capture_output=True)
    dependencies = run("apt-cache", *options, "depends", KERNEL_PACKAGE, text=True).stdout
    kernel = re.search(r"Depends: (\S+)", dependencies)[1]
    run("apt-get", *options, "download", kernel, "busybox-static", cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "-x", package, folder)


def system_files(scratch):
    """The kernel and BusyBox, which are downloaded once for each checkout."""
    kept = ROOT / "build" / "arm64"
    kernel, busybox = kept / "kernel", kept / "busybox"
    if not busybox.exists():
        fetch_system(scratch)
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copy(next(scratch.glob("boot/vmlinuz-*")), kernel)
        shutil.copy(next(scratch.glob("**/bin/busybox")), busybox)
    return kernel, busybox


class ArmMachine:
    """Skips the test if something is missing. Its script runs as root in /tmp; `su user` works."""

    def __init__(self, kelvin):
        built = Path(os.environ.get("KELVIN", ROOT / "build" / "kelvin")).parent
        agent = built / "src" / "agent" / "aarch64" / "kelvin-agent"
        if not (agent.exists() and shutil.which("qemu-system-aarch64") and shutil.which("busybox")):
            pytest.skip("QEMU or the agent for aarch64 is missing; run 'make test-vm'")
        self.kelvin = kelvin
        self.folder = kelvin.site.new_folder()
        self.root = make_root(self.folder)
        self.tmp = self.folder / "tmp"
        self.script = []
        self._results = {}
        with one_worker_at_a_time():
            self._kernel, busybox = system_files(self.folder / "packages")
        for file in busybox, agent, *agent.parent.glob("*.so"):
            self.add(file)
        (self.root / "lib").mkdir()
        for name in SHARED:
            shutil.copy(LIBRARIES / name, self.root / "lib")

    def add(self, file, name=""):
        # A file without a build-id is known by its time, of which cpio keeps whole seconds.
        now = math.ceil(time.time())
        os.utime(shutil.copy(file, self.root / "bin" / name), (now, now))

    def build(self, workload, flags=OPTIMIZED, compiler=COMPILER, name=""):
        self.add(self.kelvin.site.build(workload, flags, compiler), name)

    def collect(self, name, program, options="", user="root"):
        """Adds a collection to the script."""
        command = f"kelvin-agent collect -r {name} {options} -- {program}"
        self.script.append(f"su {user} -c '{command}' >{name}.out 2>{name}.err")

    def boot(self, cpu="cortex-a72", shift=3):
        """Runs the script, and copies /tmp to `self.tmp`. An instruction takes 2**shift ns of the
        machine's time, however busy the host is; only with 0 does its PMU count instructions."""
        pack_root(self.root, "\n".join(self.script), SEND_FILES)
        run(
            *("qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-m", "768", "-nic", "none"),
            *("-icount", f"shift={shift},sleep=off", "-display", "none", "-no-reboot"),
            *("-kernel", self._kernel, "-initrd", "initrd", "-serial", "file:console"),
            *("-append", "console=ttyAMA0 quiet panic=-1"),
            cwd=self.folder,
        )
        console = (self.folder / "console").read_text(errors="replace").split(MARK)
        assert len(console) == 3, console[0]
        self.tmp.mkdir()
        unpack = "base64 -d | tar xz --no-same-owner"
        run("sh", "-c", unpack, input=console[1].encode(), cwd=self.tmp)

    def result(self, name):
        """A collection, finalized here with the machine's binaries."""
        if name not in self._results:
            path = self.tmp / name
            out, err = ((self.tmp / f"{name}.{stream}").read_text() for stream in ("out", "err"))
            assert path.exists(), err
            folders = [f"-search-dir={self.root / folder}" for folder in ("bin", "lib")]
            self.kelvin.run("-finalize", "-r", path, *folders)
            collection = subprocess.CompletedProcess(name, 0, out, err)
            self._results[name] = Result(self.kelvin, path, collection)
        return self._results[name]
