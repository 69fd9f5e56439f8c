"""`make install` and the Debian packages, in folders of the tests' own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from counts import collect_counts, counts_of
from harness import ROOT, Kelvin, time_under
from test_remote import Remote, running_server  # noqa: F401
from viewing import Viewer, collect_pipeline

BUILD = Path(os.environ.get("KELVIN", ROOT / "build" / "kelvin")).resolve().parent
NAMES = "vtune", "amplxe-cl"
SHARED = {
    "bin/kelvin",
    "include/kelvin.h",
    "lib/kelvin/kelvin-agent",
    "share/bash-completion/completions/kelvin",
    "share/doc/kelvin/README.md",
    "share/doc/kelvin/docs/install.md",
}


def run(*argv, status=0):
    # Without the variables of a make that runs the tests, DESTDIR among them.
    variables = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    done = subprocess.run(argv, env=variables, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def make(target, root, *variables):
    """Always under DESTDIR, so that no fault in the rules can reach the machine's own folders."""
    line = ["make", "-C", ROOT, "--assume-old=all", f"BUILD={BUILD}", f"DESTDIR={root}"]
    run(*line, target, *variables)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module", autouse=True)
def from_a_build():
    if not (BUILD / "build.ninja").exists():
        pytest.skip("$KELVIN is not in a build folder")


@pytest.fixture(scope="module")
def moved(site):
    root = site.new_folder()
    make("install", root, "PREFIX=/first place")
    return (root / "first place").rename(site.new_folder() / "Outils de Zoé, 2ᵉ édition")


@pytest.fixture(scope="module")
def packages(site, tool):
    tool("dpkg-shlibdeps")
    if "libasan" in run("ldd", BUILD / "kelvin"):
        pytest.skip("a build with sanitizers is not packaged")
    folder = site.new_folder()
    run(ROOT / "scripts" / "package", BUILD, folder)
    return {path.name.split("_")[0]: path for path in folder.iterdir()}


def unpack(site, *packages):
    folder = site.new_folder()
    for package in packages:
        run("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


@pytest.fixture(scope="module")
def unpacked(site, packages):
    return unpack(site, packages["kelvin"])


@pytest.fixture(params=["moved", pytest.param("unpacked", marks=pytest.mark.slow)])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def installed(site, user, prefix):
    with Kelvin(site, user) as runner:
        runner.binary = prefix / "bin" / "kelvin"
        yield runner


def test_it_counts_calls(installed, build):
    if os.uname().machine != "x86_64":
        pytest.skip("calls are counted only on x86-64")
    result = collect_counts(installed, build("calls"), "0.1")
    assert counts_of(result)["long_call"] == result.truth["calls"]["long_call"]


def test_it_takes_stacks_tasks_and_waits_and_shows_them(installed, build):
    result = collect_pipeline(installed, build)
    assert time_under(result.stacks(), "main", "decode", "checksum") > 0
    tasks = {row["Task Type"]: row["Task Count"] for row in result.rows("tasks")}
    assert (tasks["decode"], tasks["encode"]) == ("12", "24")
    assert "turn" in result.text("hotspots", "-group-by", "sync-object")

    viewer = Viewer(installed, result)
    status, _, page = viewer.request(viewer.prefix)
    assert status == 200 and "<title>Kelvin" in page
    assert "checksum" in {row["cell"]["Function"] for row in viewer.table("hotspots")}


def test_it_finds_its_agent(kelvin, prefix, build, running_server):  # noqa: F811
    kelvin.binary = prefix / "bin" / "kelvin"
    remote = Remote(kelvin, running_server)
    remote.run("-collect", "threading", "--", build("pipeline"))
    assert "decode" in {row["Task Type"] for row in remote.result.rows("tasks")}
    assert "turn" in remote.result.text("hotspots", "-group-by", "sync-object")


def test_it_runs_through_a_link_from_elsewhere(kelvin, moved, build):
    kelvin.binary = kelvin.folder / "link"
    kelvin.binary.symlink_to(moved / "bin" / "kelvin")
    assert "decode" in collect_pipeline(kelvin, build).text("tasks")


def test_install_adds_the_manual_and_completion_but_no_links(moved):
    files = files_in(moved)
    assert files > SHARED | {"share/man/man1/kelvin.1", "share/zsh/site-functions/_kelvin"}
    assert not [path for path in moved.rglob("*") if path.is_symlink() or path.name in NAMES]


def test_links_come_on_request_and_uninstall_removes_all(kelvin):
    make("install", kelvin.folder, "VTUNE_LINKS=1")
    prefix = kelvin.folder / "usr" / "local"
    for name in NAMES:
        assert "Kelvin" in kelvin.run_program(prefix / "bin" / name, "-version").stdout
    (prefix / "bin" / "other").touch()
    make("uninstall", kelvin.folder)
    assert files_in(kelvin.folder) == {"usr/local/bin/other"}


@pytest.mark.parametrize("is_link", [False, True])
def test_the_real_vtune_is_neither_replaced_nor_removed(kelvin, is_link):
    real = kelvin.folder / "bin" / "amplxe-cl"
    real.parent.mkdir()
    if is_link:
        real.symlink_to(shutil.which("true"))
    else:
        real.touch()
    refusal = run(ROOT / "scripts" / "vtune-links", "add", kelvin.folder, status=1)
    assert f"{real} is not Kelvin's" in refusal
    make("uninstall", kelvin.folder, "PREFIX=/")
    assert files_in(kelvin.folder) == {"bin/amplxe-cl"}


@pytest.mark.slow
def test_the_package_has_the_manual_and_completion_but_no_links(unpacked):
    files = files_in(unpacked)
    assert files > SHARED | {"share/man/man1/kelvin.1.gz", "share/zsh/vendor-completions/_kelvin"}
    assert os.listdir(unpacked / "bin") == ["kelvin"]


@pytest.mark.slow
def test_the_package_names_every_library_that_is_linked_or_loaded(packages, unpacked):
    def named(*fields):
        text = run("dpkg-deb", "--field", packages["kelvin"], *fields)
        return set(re.findall(r"[a-z][\w.+-]+", text))

    def owners(libraries):
        patterns = [f"*/{os.uname().machine}-linux-gnu/{name}" for name in libraries]
        return {line.split(":")[0] for line in run("dpkg-query", "-S", *patterns).splitlines()}

    program = unpacked / "bin" / "kelvin"
    linked = set(re.findall(r"NEEDED +(lib\S+)", run("objdump", "-p", program)))
    mentioned = set(re.findall(r"lib\w+\.so\.\d+$", run("strings", program), re.M))
    assert "libmicrohttpd.so.12" in mentioned - linked
    assert owners(linked | {"libmicrohttpd.so.12"}) <= named("Depends")
    assert owners(mentioned) <= named("Depends", "Recommends")
    assert {"openssh-client", "xdg-utils"} <= named("Recommends")


@pytest.mark.slow
def test_the_package_of_links_adds_both_names(kelvin, packages):
    prefix = unpack(kelvin.site, packages["kelvin"], packages["kelvin-vtune-links"])
    assert all(path.exists() for path in prefix.rglob("*")), "a link leads nowhere"
    for name in NAMES:
        assert "Kelvin" in kelvin.run_program(prefix / "bin" / name, "-version").stdout
        assert (prefix / "share" / "man" / "man1" / f"{name}.1.gz").exists()
