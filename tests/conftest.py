"""Fixtures. `kelvin` acts as whoever runs the tests, and `each_kelvin` as root and then as an
ordinary user. Their `shared_` forms last for a module, so that its tests can share a result."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("chance", "harness")

from bench.itt_client import NoClient, compiler_arguments  # noqa: E402
from chance import MOST_BOUNDS, Budget  # noqa: E402
from harness import CURRENT_USER, ORDINARY_USER, ROOT, Kelvin, Site  # noqa: E402
from harness import one_worker_at_a_time  # noqa: E402


@pytest.fixture(scope="session")
def site():
    os.umask(0o022)
    # Started with & or nohup, the tests would hand these down as ignored. A handler ends at exec.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="kelvin-", dir="/tmp") as path:
        yield Site(Path(path))


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["bounds"] = Budget.used
    elif Budget.used > MOST_BOUNDS:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    Budget.used += getattr(node, "workeroutput", {}).get("bounds", 0)


def pytest_terminal_summary(terminalreporter):
    cure = "; raise MOST_BOUNDS in tests/chance.py" if Budget.used > MOST_BOUNDS else ""
    terminalreporter.line(f"{Budget.used} statistical bounds, of {MOST_BOUNDS} allowed{cure}")


@pytest.fixture(autouse=True)
def no_sanitizer_report(site):
    yield
    reports = site.take_sanitizer_reports()
    assert not reports, reports


@pytest.fixture(scope="session")
def build(site):
    """build(name, flags, compiler) gives the path of a compiled workload."""

    def build_or_skip(name, *arguments, **options):
        try:
            return site.build(name, *arguments, **options)
        except FileNotFoundError as missing:
            pytest.skip(f"{missing.filename} is not installed")

    return build_or_skip


@pytest.fixture(scope="session")
def tool():
    """tool(name) gives the path of a program, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def itt_client():
    """The compiler arguments for Intel's ITT client."""
    try:
        with one_worker_at_a_time():
            return compiler_arguments(ROOT / "build")
    except NoClient as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request):
    if request.param == "ordinary":
        return ORDINARY_USER
    return CURRENT_USER if CURRENT_USER.is_root else pytest.skip("the tests do not run as root")


def runner_fixtures(scope):
    @pytest.fixture(scope=scope)
    def current(site):
        with Kelvin(site) as runner:
            yield runner

    @pytest.fixture(scope=scope)
    def ordinary(site):
        with Kelvin(site, ORDINARY_USER) as runner:
            yield runner

    @pytest.fixture(scope=scope)
    def each(site, user):
        with Kelvin(site, user) as runner:
            yield runner

    return current, ordinary, each


kelvin, ordinary_kelvin, each_kelvin = runner_fixtures("function")
shared_kelvin, shared_ordinary_kelvin, shared_each_kelvin = runner_fixtures("module")
