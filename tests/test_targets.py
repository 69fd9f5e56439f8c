"""Assembly names what each instruction calls or jumps to."""

import re
import shutil

import pytest
from traces import Trace, finalize, symbols

ARM = "aarch64-linux-gnu-gcc"


def targets_of(result):
    rows = result.rows("hotspots", "-source-object", "function=caller", "-group-by", "address")
    found = (re.fullmatch(r"(\S+) .* <(.*)>", row["Assembly"]) for row in rows)
    return sorted(" ".join(match.groups()) for match in found if match)


@pytest.mark.parametrize(
    "compiler, flags, expected",
    [
        ("gcc", "", "call never_sampled, call qsort@plt, call sin@plt, jmp puts@plt, lea compare"),
        (
            "gcc",
            "-fno-plt",
            "call never_sampled, call qsort@got, call sin@got, jmp puts@got, lea compare",
        ),
        (ARM, "", "b puts@plt, bl never_sampled, bl qsort@plt, bl sin@plt"),
        (ARM, "-fno-plt -O0", "bl never_sampled, blr puts@got, blr qsort@got, blr sin@got"),
    ],
)
def test_targets_outlast_the_binary(kelvin, build, compiler, flags, expected):
    built = build("callers", f"-O2 {flags}", compiler, more=("-lm",))
    program = kelvin.folder / shutil.copy(built, kelvin.folder)
    trace = Trace().sample_file(program, [symbols(program)["caller"].start])
    trace.add("info", "machine", "aarch64" if compiler == ARM else "x86_64")
    result = trace.write(kelvin)
    finalize(result)
    program.unlink()
    assert targets_of(result) == expected.split(", ")
    assert "Keeping what was resolved" in finalize(result).stderr
    assert targets_of(result) == expected.split(", ")
