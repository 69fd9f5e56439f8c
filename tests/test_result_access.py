"""Root's results are their owner's alone, and under sudo the caller's."""

import os
import stat

import pytest
from harness import NOBODY
from traces import finalize

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="the tests do not run as root")
SUDO = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
RANK = {"PMI_RANK": 0, "PMI_SIZE": 1}


def access_of(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def assert_private(folder, owner):
    paths = [folder, *folder.rglob("*")]
    assert folder / "result.db" in paths
    for path in paths:
        assert access_of(path) == (owner, owner, 0o700 if path.is_dir() else 0o600), path


@pytest.mark.parametrize("sudo, owner", [({}, 0), (SUDO, NOBODY)], ids=["root", "sudo"])
@pytest.mark.parametrize(
    "rank, program", [({}, "true"), (RANK, "true"), ({}, "rm -r made")], ids=["one", "job", "gone"]
)
def test_roots_result_is_its_owners_alone(kelvin, ordinary_kelvin, sudo, owner, rank, program):
    kelvin.run("-r", "made/r", "--", *program.split(), env=sudo | rank)
    result = kelvin.result("made/r")
    assert_private(result.path, owner)
    assert access_of(result.path.parent) == (owner, owner, 0o755)
    run = ordinary_kelvin.run("-report", "summary", "-r", result.path, status=0 if sudo else 2)
    assert sudo or "as the result's owner" in run.stderr


def test_a_later_finalization_keeps_the_owner_and_the_secret(kelvin, ordinary_kelvin):
    for name, sudo, owner in ("roots", {}, 0), ("callers", SUDO, NOBODY):
        kelvin.run("-r", name, "-finalization-mode", "deferred", "--", "true", env=sudo)
        finalize(kelvin.result(name), env={"SUDO_UID": 60001, "SUDO_GID": 60001})
        assert_private(kelvin.folder / name, owner)
    finalize(ordinary_kelvin.result(kelvin.folder / "callers"))
    assert_private(kelvin.folder / "callers", NOBODY)


def test_an_empty_folder_is_closed_unless_it_is_shared(kelvin):
    for name, mode in ("own", 0o755), ("shared", 0o1777):
        (kelvin.folder / name).mkdir()
        (kelvin.folder / name).chmod(mode)
        kelvin.run("-r", name, "--", "true")
    assert_private(kelvin.folder / "own", 0)
    assert access_of(kelvin.folder / "shared") == (0, 0, 0o1777)
    assert {access_of(path) for path in (kelvin.folder / "shared").iterdir()} == {(0, 0, 0o600)}


def test_a_users_result_follows_the_umask_whoever_finalizes_it(kelvin, ordinary_kelvin):
    result = ordinary_kelvin.collect("true")
    finalize(kelvin.result(result.path))
    assert access_of(result.path) == (NOBODY, NOBODY, 0o755)
    assert {access_of(path) for path in result.path.iterdir()} == {(NOBODY, NOBODY, 0o644)}
