"""The viewer's page in Chromium. The steps and their checks are in viewer_page.mjs."""

import os

import pytest
from harness import ROOT
from serving import Collection, Server
from viewing import Viewer, collect_pipeline, write_events, write_namesakes, write_pool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(shared_kelvin, build):
    return collect_pipeline(shared_kelvin, build)


@pytest.fixture(scope="module")
def viewer(shared_kelvin, result):
    return Viewer(shared_kelvin, result)


@pytest.fixture
def browse(kelvin, tool):
    node, chromium = tool("node"), os.environ.get("CHROMIUM") or tool("chromium")
    if not (ROOT / "viewer" / "node_modules" / "playwright-core").exists():
        pytest.skip("Playwright is not installed; 'make viewer/node_modules' installs it")

    def run(scenario, address, result):
        settings = {"CHROMIUM": chromium, "KELVIN": kelvin.binary, "RESULT": result.path}
        kelvin.run_program(node, ROOT / "tests/viewer_page.mjs", scenario, address, env=settings)

    return run


@pytest.mark.parametrize(
    "scenario",
    [
        "filterByTask",
        "zoomAndFilter",
        "drillToLine",
        "markupStaysText",
        "noToken",
        "keyboard",
        "flameGraph",
        "callersAndCallees",
        "emptyAndFailed",
    ],
)
def test_a_finished_result(browse, viewer, result, scenario):
    browse(scenario, viewer.address, result)


def test_a_comparison(browse, kelvin, build, result):
    other = collect_pipeline(kelvin, build, "hotspots")
    browse("comparison", Viewer(kelvin, result, other).address, result)


def test_events(browse, kelvin):
    result = write_events(kelvin)
    browse("events", Viewer(kelvin, result).address, result)


def test_one_task_of_a_pool(browse, kelvin):
    result = write_pool(kelvin)
    browse("oneTaskOfAPool", Viewer(kelvin, result).address, result)


@pytest.mark.parametrize("scenario", ["inlinedLine", "namesakes"])
def test_source(browse, kelvin, scenario):
    result = write_namesakes(kelvin)
    browse(scenario, Viewer(kelvin, result).address, result)


@pytest.mark.parametrize("scenario", ["live", "doubleClicks"])
def test_a_running_collection(browse, kelvin, build, scenario):
    server = Server.start(kelvin, build("server"))
    collection = Collection(kelvin, "-target-pid", server.pid)
    server.ask("alpha", 600_000)
    browse(scenario, Viewer(kelvin, collection.result).address, collection.result)
    assert collection.result.summary()["Paused Time"] > 0


def test_the_html_summary(browse, kelvin, result):
    page = kelvin.folder / "summary.html"
    result.text("summary", "-format", "html", "-report-output", page)
    browse("htmlSummary", page.as_uri(), result)
