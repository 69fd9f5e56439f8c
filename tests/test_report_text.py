"""Reports of awkward names and stacks stay readable in a terminal and harmless anywhere."""

import fcntl
import json
import os
import re
import struct
import termios
import unicodedata

import pytest

from chance import sampled
from harness import finish, time_under

REPORTS = ["summary", "hotspots", "top-down", "callstacks"]


@pytest.fixture(scope="module")
def awkward(shared_kelvin, build):
    return shared_kelvin.collect(build("awkward.cc", compiler="g++"))


def cells(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def on_terminal(result, columns, *arguments, env=None):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    process = result.kelvin.start(*arguments, "-r", result.path, stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(65536)
    finish(process)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("columns", [50, 80, 132])
@pytest.mark.parametrize("report", REPORTS)
def test_text_fits_the_terminal(awkward, report, columns):
    shown = on_terminal(awkward, columns, "-R", report, "-limit=500", env={"NO_COLOR": "1"})
    assert max(map(cells, shown.splitlines())) <= columns
    assert "\033" not in shown and "crunch" in shown


def test_a_terminal_gets_a_screenful_and_is_told_of_the_rest(awkward):
    shown = on_terminal(awkward, 80, "-R", "top-down")
    assert "\033[1m" in shown and len(shown.splitlines()) < 70
    assert "-limit" in shown.splitlines()[-1]


def test_long_names_lose_their_template_arguments_in_text_alone(awkward):
    name = next(name for name in awkward.times() if "crunch" in name)
    assert len(name) > 500
    assert "engine<...>::crunch " in awkward.text("hotspots", "-report-width", "70")
    assert name in awkward.text("hotspots", "-report-width", "0")
    assert name in awkward.text("gprof-cc")
    assert list(awkward.times("-filter", f"function={name}")) == [name]


def test_columns_line_up_after_wide_characters_in_any_locale(awkward):
    report = ["-R", "hotspots", "-r", awkward.path]
    text = awkward.kelvin.run(*report, env={"LANG": "C"}).stdout
    assert "größe_計算" in text
    assert len({cells(line[: line.index("%")]) for line in text.splitlines() if "%" in line}) == 1


def test_mutual_recursion_does_not_blow_up_text(awkward):
    assert time_under(awkward.stacks(), *["ping", "pong"] * 500) > 0
    tree = awkward.text("top-down")
    assert max(map(len, tree.splitlines())) <= 160
    assert re.search(r"\b1000> p[io]ng", tree)
    assert len(awkward.text("callstacks").splitlines()) < 70 * len(awkward.stacks())


def test_thread_names_stay_text(awkward):
    names = set(awkward.times("-group-by", "thread"))
    assert {"'=1+2", 'a,"b"\nc', r"\x1b[2J\xff"} <= names
    objects = json.loads(awkward.text("hotspots", "-group-by", "thread", "-format", "json"))
    assert {"=1+2", 'a,"b"\nc', r"\x1b[2J\xff"} <= {row["Thread"] for row in objects}
    for report in REPORTS + ["gprof-cc"]:
        text = awkward.text(report, "-group-by", "thread", "-filter", "function=in_thread")
        assert r"\x1b[2J\xff" in text and r'a,"b"\x0ac' in text and "\033" not in text


def test_a_tree_is_indented_outside_its_quotes(awkward):
    text = awkward.text("top-down", "-format", "csv", "-filter", "function!=ping")
    assert re.search(r'^ +"engine<.*::crunch",\d', text, re.M)


def test_overloads_have_a_row_each_and_one_line_of_the_export(awkward):
    rows = awkward.rows("hotspots", "-filter", "function=overloaded")
    signatures = {"overloaded(unsigned long)", "overloaded(unsigned long, int)"}
    assert {row["Function (Full)"] for row in rows} == signatures
    assert len(awkward.rows("hotspots", "-filter", "function=overloaded(unsigned long)")) == 1
    assert all(signature in awkward.text("hotspots") for signature in signatures)
    export = ["-export", "folded", "-r", awkward.path, "-filter", "function=overloaded"]
    assert len(awkward.kelvin.run(*export).stdout.splitlines()) == 1


def test_copies_of_a_loop_share_a_row_unless_grouped_by_address(awkward):
    loops = ["-loop-mode", "loop-only", "-filter", "function=copied"]
    [shared] = awkward.rows("hotspots", *loops)
    long, short = awkward.rows("hotspots", *loops, "-group-by", "function,address")
    assert long["Function"] == short["Function"] == shared["Function"]
    assert shared["Start Address"] == long["Code Location"] != short["Code Location"]
    times = [float(row["CPU Time"]) for row in (long, short)]
    assert sum(times) == pytest.approx(float(shared["CPU Time"]), abs=2e-6)
    for seconds, copy in zip(times, ["long_copy", "short_copy"]):
        assert seconds == sampled(awkward, awkward.truth["cpu"][copy], outside=0.005)


def test_call_stack_modes_fold_system_frames_into_their_callers(awkward):
    stacks = awkward.stacks()
    under_fill = time_under(stacks, "fill")
    assert awkward.times().get("fill", 0) < under_fill / 2
    user_only = awkward.times("-call-stack-mode", "user-only", "-inline-mode", "off")
    # A PLT stub is the program's own code, so it keeps its samples.
    in_stubs = sum(time_under(stacks, "fill", stub) for stub in ("memset@plt", "clock_gettime@plt"))
    assert user_only["fill"] == pytest.approx(under_fill - in_stubs, abs=1e-4)
    assert sum(user_only.values()) == pytest.approx(awkward.summary()["CPU Time"], abs=1e-4)
    plus_one = awkward.stacks("-call-stack-mode", "user-plus-one")
    hottest = max(plus_one, key=lambda stack: plus_one[stack] * ("fill" in stack))
    assert hottest[-3:-1] == ("main", "fill")
    assert len(hottest) < min(len(stack) for stack in stacks if "fill" in stack) + 1
