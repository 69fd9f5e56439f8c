"""A call count has the calls of every process, or is empty and says why."""

import shutil

import pytest
from counts import collect_counts, counts_of, reasons_of
from harness import CURRENT_USER

each_sampler = pytest.mark.parametrize(
    "sampler", [[], ["-knob", "sampler=signal"]], ids=["default", "signal"]
)
MISSED = "without Kelvin's library"


def ticks_by_process(result):
    rows = result.rows("hotspots", "-group-by", "process-id,function")
    return sorted(row["Call Count"] for row in rows if row["Function"] == "tick")


@each_sampler
@pytest.mark.parametrize("way", ["fork", "vfork", "clone", "posix_spawn"])
def test_a_brief_child_is_counted(kelvin, build, way, sampler):
    result = collect_counts(kelvin, build("starter"), way, build("starter"), options=sampler)
    assert counts_of(result)["tick"] == 200


@each_sampler
def test_a_child_with_its_own_environment_empties_the_sum(each_kelvin, build, sampler):
    program = build("starter")
    result = collect_counts(each_kelvin, program, "bare", "posix_spawn", program, options=sampler)
    assert counts_of(result)["tick"] is None
    assert MISSED in reasons_of(result)["tick"] and MISSED in result.summary()["Call Count Limits"]
    assert sampler or ticks_by_process(result) == ["", "100"]


@each_sampler
@pytest.mark.parametrize("flags", ["-O2", pytest.param("-O2 -static", marks=pytest.mark.slow)])
def test_another_program_that_is_missed_spoils_nothing(kelvin, build, flags, sampler):
    line = [build("starter"), "bare", "posix_spawn", build("says_argument", flags)]
    result = collect_counts(kelvin, *line, options=sampler)
    assert counts_of(result)["tick"] == 100 and "Call Count Limits" not in result.summary()


@pytest.mark.parametrize("is_setuid", [False, True])
def test_it_spoils_only_the_libraries_that_it_shares(ordinary_kelvin, build, is_setuid):
    if is_setuid and not CURRENT_USER.is_root:
        pytest.skip("the tests do not run as root")
    child = build("says_argument", "-O2")
    if is_setuid:
        child = shutil.copy(child, ordinary_kelvin.site.new_folder() / "setuid")
        child.chmod(0o4755)
    line = [build("starter"), *([] if is_setuid else ["bare"]), "posix_spawn", child]
    result = collect_counts(ordinary_kelvin, *line, options=["-knob", "call-count-modules=libc"])
    counts = counts_of(result)
    assert counts["tick"] == 100 and counts["posix_spawn"] is None
    assert MISSED in reasons_of(result)["posix_spawn"]
