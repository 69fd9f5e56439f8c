"""What `make` does where there is dnf or no package manager, and the portable archive's guard.

No system with dnf is at hand, so a stand-in keeps the packages in a folder. The archive itself is
built and tried by `make check-portable`.
"""

import os
import shutil
import subprocess

import pytest

from harness import ROOT
from other_libcs import old_glibc

LISTED = [line.split() for line in (ROOT / "scripts" / "packages-dnf.txt").read_text().splitlines()]
PACKAGES = {words[1] for words in LISTED if words[:1] == ["build"]}
STAND_INS = {
    "id": 'echo "$USER_ID"',
    "rpm": 'cd "$STATE/installed"; for name in *; do printf "%s " "$name"; done',
    # Its packages are files in the folders of its repositories.
    "dnf": """
        cd "$STATE"
        case $* in *repolist*)
            printf '%s\\n' 'repo id  repo name  status' 'baseos  BaseOS  enabled' \\
                'powertools  PowerTools  disabled' 'powertools-source  Source  disabled'
            exit ;;
        esac
        echo "$*" >>calls
        repositories=baseos strict=1
        for word; do
            case $word in
            --enablerepo=*) repositories="$repositories ${word#*=}" ;;
            --setopt=strict=0) strict= ;;
            -* | install) ;;
            *)  found=
                for each in $repositories; do [ ! -f "$each/$word" ] || found=1; done
                [ -z "$found" ] || chosen="$chosen $word"
                [ -n "$found" ] || [ -z "$strict" ] || exit 1 ;;
            esac
        done
        for name in $chosen; do : >"installed/$name"; done
    """,
}


class System:
    """A PATH of only the named stand-ins and the tools that scripts/need runs."""

    def __init__(self, folder, stand_ins, **repositories):
        self.folder = folder
        for name, packages in {"bin": [], "installed": [], **repositories}.items():
            (folder / name).mkdir()
            for package in packages:
                (folder / name / package).touch()
        for name in "dirname", "sed", "tr", "uname":
            (folder / "bin" / name).symlink_to(shutil.which(name))
        for name in stand_ins:
            self.add_command(name, STAND_INS[name])

    def add_command(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def need(self, status, user_id=0):
        variables = {"PATH": self.folder / "bin", "STATE": self.folder, "USER_ID": str(user_id)}
        done = subprocess.run(
            [ROOT / "scripts" / "need", "build"], env=variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    @property
    def installed(self):
        return set(os.listdir(self.folder / "installed"))


def test_dnf_installs_from_the_repository_that_is_off_and_only_once(tmp_path):
    system = System(tmp_path, STAND_INS, baseos=PACKAGES - {"meson"}, powertools=["meson"])
    system.need(0)
    assert system.installed == PACKAGES
    assert system.need(0) == ""
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert "powertools-source" not in call


def test_what_dnf_lacks_is_named_with_its_cure_until_it_is_there(tmp_path):
    lacking = {"capstone-devel", "esbuild", "zydis-devel"}
    system = System(tmp_path, STAND_INS, baseos=PACKAGES - lacking)
    said = system.need(1)
    assert system.installed == PACKAGES - lacking
    assert "Still missing: esbuild capstone-devel zydis-devel\n" in said
    assert all(cure in said for cure in ("epel-release", "npm install", '"Zydis" in docs'))

    system.add_command("esbuild", "")
    system.add_command("cc", 'read -r line; case $line in *Zydis* | *capstone*) ;; *) exit 1; esac')
    assert system.need(0) == ""


def test_without_sudo_the_command_for_root_is_given(tmp_path):
    system = System(tmp_path, STAND_INS, baseos=PACKAGES - {"meson"}, powertools=["meson"])
    said = system.need(1, user_id=1000)
    assert not system.installed
    (command,) = [line for line in said.splitlines() if line.startswith("    dnf install")]
    subprocess.run(command, shell=True, env={"PATH": tmp_path / "bin", "STATE": tmp_path})
    assert system.need(0, user_id=1000) == ""


def test_without_a_package_manager_the_missing_tools_are_named(tmp_path):
    system = System(tmp_path, [])
    system.add_command("meson", "")
    said = system.need(0)
    assert "Missing: ninja" in said and "meson" not in said


@pytest.mark.slow
def test_meson_names_every_missing_library_at_once(tmp_path):
    variables = {"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": tmp_path}
    done = subprocess.run(
        ["meson", "setup", tmp_path / "build", ROOT], env=variables, capture_output=True, text=True
    )
    assert done.returncode and "Kelvin needs libzstd, libxxhash, liblzma, sqlite3" in done.stdout


@pytest.mark.parametrize(
    "source, flags, fault",
    [
        ("int getpid(void); int f(void) { return getpid(); }", [], None),
        ("int gettid(void); int f(void) { return gettid(); }", [], "needs gettid@GLIBC_2.30"),
        ("int absent(void); int f(void) { return absent(); }", [], "undefined symbol: absent"),
        ("int f;", ["-Wl,--no-as-needed", "-lzstd"], "libzstd.so.1 => "),
        ("int f;", ["-Wl,-rpath,/opt/lib"], "searches /opt/lib"),
    ],
)
def test_the_archive_may_need_nothing_but_glibc_2_28(site, tmp_path, source, flags, fault):
    if os.uname().machine != "x86_64":
        pytest.skip("the archive is for x86-64")
    root, _ = old_glibc(site, "2.28")
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "lib.so", *flags]
    subprocess.run(compiler, input=source, text=True, check=True)
    done = subprocess.run(
        [ROOT / "scripts" / "check-linking", tmp_path, root / "lib64"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == bool(fault), done.stderr
    assert not fault or f"lib.so: {fault}" in done.stderr
