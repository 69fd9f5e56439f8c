"""Function, inline chain and line against llvm-symbolizer. docs/symbols.md explains the kinds of
difference that are allowed."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from traces import build_id, code_segment, output_of, resolve, symbols, system_library


def ask_llvm(tool, path, addresses, naming):
    command = [tool("llvm-symbolizer"), "-e", path, "--output-style=JSON", "--no-demangle", naming]
    answers = output_of(*command, input="".join(f"{address:#x}\n" for address in addresses))
    return [json.loads(line)["Symbol"] for line in answers.splitlines()]


def name_difference(ours, linkage, demangled, short, aliases):
    if ours.full_name == demangled:
        return None
    if ours.full_name == linkage.partition("@")[0]:
        return "version"
    original = re.sub(r"( \[clone [^]]*\])+$|\.(cold|part|isra|constprop).*", "", demangled)
    if ours.full_name == original:
        return "copy or cold part"
    if aliases.get(ours.full_name, 0) == aliases.get(original):
        return "alias"
    if ours.name == short and linkage not in aliases and linkage == demangled:
        return "label or assembler name"
    if ours.name.endswith("::" + short) and linkage == short:
        return "qualified"
    return "unexplained"


def compare(kelvin, tool, path, debug_path, count):
    known = symbols(debug_path)
    in_functions = {address for addresses in known.values() for address in addresses}
    addresses = random.Random(1).sample(sorted(in_functions & set(code_segment(path)[0])), count)
    aliases = {}
    for name, covered in known.items():
        aliases[name] = covered.start
        if "@@" in name or "@" in name and name.partition("@")[0] not in aliases:
            aliases[name.partition("@")[0]] = covered.start
    ours = resolve(kelvin, path, addresses)
    by_linkage = ask_llvm(tool, debug_path, addresses, "--functions=linkage")
    by_short = ask_llvm(tool, debug_path, addresses, "--functions=short")
    mangled = sorted({frame["FunctionName"] for chain in by_linkage for frame in chain})
    plain = output_of("c++filt", "--no-verbose", input="\n".join(mangled) + "\n").splitlines()
    demangled = dict(zip(mangled, plain))

    kinds, unexplained = Counter(), []
    for address, chain, short_chain in zip(addresses, by_linkage, by_short):
        places = [(Path(frame["FileName"]).name, frame["Line"]) for frame in chain]
        found = {None}
        if [place[2:] for place in ours[address]] != places:
            found.add("unexplained")
        for place, frame, short in zip(ours[address], chain, short_chain):
            linkage = frame["FunctionName"]
            found.add(
                name_difference(place, linkage, demangled[linkage], short["FunctionName"], aliases)
            )
        kinds.update(found - {None} or ["same"])
        if "unexplained" in found:
            unexplained.append((hex(address), ours[address], chain))
    print(path.name, dict(kinds))
    assert not unexplained[:3], kinds
    assert sum(len(chain) > 1 for chain in ours.values()) > count / 10


def test_libc(kelvin, tool):
    libc = system_library("libc.so.6")
    identity = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug.exists():
        pytest.skip("libc6-dbg is not installed")
    compare(kelvin, tool, libc, debug, 5000)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_program(kelvin, tool, build, compiler):
    program = build("templates.cpp", "-O2 -g", compiler)
    compare(kelvin, tool, program, program, 5000)
