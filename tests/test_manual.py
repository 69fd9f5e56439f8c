"""The manual's commands work. One that cannot run here is checked by the parser."""

import re
import shlex
import shutil
import subprocess
from collections import Counter

import pytest
from harness import ROOT, Kelvin, finish, read_until
from manual import PAGES, blocks_of, inline_commands, shown_outputs
from stage import TOO_MANY_RESULTS, Stage, build_app, collect_everything, is_local

# These are followed from top to bottom, and must make every result that they read.
WALKTHROUGHS = "getting-started", "recipes", "vtune"
QUICK_PAGES = "README", "vtune"
# The whole machine, another machine, a fixed port, or a word that stands for others.
CANNOT_RUN = r"sudo |-analyze-system|https?://|ssh -L|-web-port| : |\b(DIR|COMMAND|CMD|PID|FILE)\b"
RUNS_UNTIL_STOPPED = r"-target-(pid|process)|-gui"

LAUNCHER = """#!/bin/sh
[ "$1" = -n ] && shift 2
for rank in 0 1 2 3; do PMI_RANK=$rank PMI_SIZE=4 PMI_JOBID=$$ "$@" || exit; done
"""
FILTER, IDLE = "#!/bin/sh\ncat\n", "#!/bin/sh\n"
STAND_INS = {"mpirun": LAUNCHER, "srun": LAUNCHER, "gprof2dot": FILTER, "dot": FILTER}
STAND_INS |= {"psql": IDLE, "go": IDLE, "browser": IDLE}


@pytest.fixture(scope="module")
def everything(shared_kelvin, build):
    return collect_everything(shared_kelvin, build_app(build))


class Reader:
    """Types a page's commands, as someone would who has the programs that it names."""

    def __init__(self, stage, outcomes, has_results):
        self.stage, self.outcomes, self.has_results = stage, outcomes, has_results
        self.running, self.printed = [], ""
        for name, script in STAND_INS.items():
            stage.add_tool(name, script)
        agent = stage.kelvin.binary.parent.parent / "lib/kelvin/kelvin-agent"
        (stage.tools / agent.name).symlink_to(agent)
        shutil.copytree(ROOT / "samples", stage.folder / "samples")
        (stage.folder / "one.sql").write_text("select 1;")
        (stage.folder / "app.js").write_text("for (let i = 0; i < 1e6; i++);")

    def start(self, *words, **options):
        environment = self.stage.environment | {"BROWSER": "browser"}
        return self.stage.kelvin.start_program(*words, env=environment, **options)

    def stop_running(self):
        while self.running:
            process = self.running.pop()
            process.terminate()
            finish(process)

    def parse(self, command):
        for name, *words in command.calls:
            words = [re.sub("^(COMMAND|CMD)$", "stop", word) for word in words]
            run = finish(self.start(name, *TOO_MANY_RESULTS, *words), 1)
            assert re.search(r"is given \d results", run.stderr), command.text
            self.outcomes["parsed"] += 1

    def provide(self, command):
        """What the page takes for granted."""
        for _, *words in command.calls:
            if {"-report", "-R", "-export", "-gui", "-finalize"} & set(words):
                named = [after for word, after in zip(words, words[1:]) if word == "-r"]
                for path in named or ["r000hs"] * (not any(self.stage.folder.glob("*/*.kelvin"))):
                    self.stage.provide_result(path)
            if "perf.data" in words and not (self.stage.folder / "perf.data").exists():
                finish(self.start("perf", "record", "-e", "cpu-clock", "-o", "perf.data", "./app"))

    def type(self, command):
        if re.search(CANNOT_RUN, command.text):
            return self.parse(command)
        assert all(is_local(word) or "/usr/" in word for call in command.calls for word in call)
        if "-command" not in command.text:
            self.stop_running()
        if self.has_results:
            self.provide(command)
        text = self.stage.retarget(command.text)
        if "\n" not in text and re.search(RUNS_UNTIL_STOPPED, text):
            return self.leave_running(text)
        # Into a pipe, perf would write its recording.
        output = subprocess.PIPE if command.calls else subprocess.DEVNULL
        run = finish(self.start("bash", "-eo", "pipefail", "-c", text, stdout=output), None)
        lacks_counters = run.returncode == 2 and "hardware counters" in run.stderr
        assert run.returncode == 0 or lacks_counters, f"{text}\n{run.stderr}"
        assert not re.search("has no effect|does not apply", run.stderr), text
        self.printed += (run.stdout or "") + run.stderr
        if "-command stop" in text and self.running:
            finish(self.running.pop())
        self.outcomes["parsed" if lacks_counters else "run"] += len(command.calls)

    def leave_running(self, text):
        line = re.sub(r"\s+(&|#.*)$", "", text)
        self.running.append(self.start("bash", "-c", f"exec {line}"))
        read_until(self.running[-1].stderr, "Showing" if "-gui" in text else "Collection started")
        self.outcomes["run"] += 1


def pages_with_commands():
    return [
        pytest.param(page, id=page.stem, marks=[] if page.stem in QUICK_PAGES else pytest.mark.slow)
        for page in PAGES
        if blocks_of(page) or inline_commands(page)
    ]


@pytest.mark.parametrize("page", pages_with_commands())
def test_the_commands_of_a_page_work(site, build, tool, everything, page, record_property):
    is_walkthrough = page.stem in WALKTHROUGHS
    blocks = blocks_of(page) + [[command] for command in inline_commands(page)]
    for name in "perf", "node":
        if any(f"{name} " in command.text for block in blocks for command in block):
            tool(name)
    outcomes = Counter()
    for commands in [sum(blocks, [])] if is_walkthrough else blocks:
        with Kelvin(site) as kelvin:
            stage = Stage(kelvin, build_app(build), everything)
            reader = Reader(stage, outcomes, has_results=not is_walkthrough)
            for command in commands:
                reader.type(command)
            reader.stop_running()
    for shown in shown_outputs(page) if is_walkthrough else []:
        # Whether a difference is within the noise is a figure, which varies from run to run.
        words = set(re.findall("[A-Za-z_]+", shown)) - {"yes", "no"}
        assert words - set(re.findall("[A-Za-z_]+", reader.printed)) == set()
    record_property("commands", dict(outcomes))


def test_what_the_manual_says_is_lacking_is_refused(kelvin):
    table = (ROOT / "docs/vtune.md").read_text().partition("## What Kelvin lacks")[2]
    lacking = re.findall("`([^`]+)`", " ".join(re.findall(r"^\|[^|]*", table, re.M)))
    assert lacking
    for options in lacking:
        program = [] if options.startswith("-report") else ["true"]
        assert "Kelvin has no" in kelvin.run(*shlex.split(options), *program, status=1).stderr


def anchors_of(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_to_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page, path)
    readme, *others = PAGES
    assert not [page.name for page in others if f"(docs/{page.name})" not in readme.read_text()]


def test_the_recipe_for_ci_names_what_became_slower(kelvin, build, everything):
    stage = Stage(kelvin, build_app(build), everything)
    (recipe,) = [one for one in sum(blocks_of(ROOT / "docs/recipes.md"), []) if "awk" in one.text]
    kelvin.run("-r", "steady", build("split"), 0.02)
    script = recipe.text.replace("./app", f"{build('split')} 0.2")
    printed = kelvin.run_program("sh", "-ec", script, env=stage.environment).stdout
    assert re.search(r"^heavy is slower by 0\.\d+ s$", printed, re.M)
