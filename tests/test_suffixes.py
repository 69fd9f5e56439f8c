"""The copies and pieces that compilers make of a function go by that function's name."""

import re

import pytest
from test_symbols import line_of
from traces import Trace, finalize, output_of, query, resolve, symbols

slow = pytest.mark.slow

# As each tool spells them. The second word is the name in reports.
SYMBOLS = """
    a.isra.0.cold a                     b.constprop.1.part.2 b
    c.lto_priv.0 c                      d.llvm.8123412341234 d
    e.__uniq.2345.llvm.17 e             f.specialized.1 f
    g.argprom.argelim g                 nested.1 nested
    h.org.0 h                           i.cfi i
    _Z1ji.llvm.123 j                    _ZL1kv.__uniq.99.cold.1 k
    _Z1lv.resume l                      _Z1mv.actor m
    _ZN3app4step17h0123456789abcdefE.llvm.42 app::step
    _RNvCs1234_3app4walk.llvm.42 app::walk
    n._omp_fn.3 n$omp.3                 o._omp_fn.0.lto_priv.0 o$omp.0
    _Z1pv.omp_outlined p$omp            q.omp_outlined.2 q$omp.2
    r.avx2 r.avx2                       _Z1sv.avx2.isra.0 s.avx2
    Object.clone Object.clone           Task.resume Task.resume
    main.part main.part                 pkg.init.0 pkg.init.0
    .omp_outlined..3 .omp_outlined..3
""".split()


def names_of(kelvin, program, pattern):
    """The name that reports give to each function whose symbol matches."""
    starts = {name: at.start for name, at in symbols(program).items() if re.search(pattern, name)}
    found = resolve(kelvin, program, starts.values())
    return {symbol: found[start][-1].name for symbol, start in starts.items()}


def test_suffixes_are_dropped_and_ordinary_words_kept(kelvin):
    expected = dict(zip(SYMBOLS[::2], SYMBOLS[1::2]))
    source = "".join(f".type {it}, @function\n{it}: ret\n.size {it}, 1\n" for it in expected)
    output_of("gcc", "-shared", "-nostdlib", "-xassembler", "-", input=source, cwd=kelvin.folder)
    assert names_of(kelvin, kelvin.folder / "a.out", ".") == expected


@pytest.mark.parametrize("debug", ["", "-g"])
def test_a_function_in_many_sections_is_one_row(kelvin, build, debug):
    flags = f"-O2 {debug} -fbasic-block-sections=all -funique-internal-linkage-names -fuse-ld=lld"
    program = build("inlined", flags, "clang")
    known = symbols(program)
    pieces = [at.start for name, at in known.items() if name.startswith("outer")]
    (unique,) = (at.start for name, at in known.items() if re.search("scaled.*__uniq", name))
    assert len(pieces) > 2
    result = Trace().sample_file(program, [*pieces, unique]).write(kelvin)
    rows = result.rows("hotspots", "-inline-mode", "off")
    assert [(row["Function"], int(row["Start Address"], 16)) for row in rows] == [
        ("outer", known["outer"].start),
        ("scaled", unique),
    ]


def build_suffixed(build, compiler, flags):
    return build("suffixed.cpp", f"-std=c++20 -fopenmp {flags}", compiler)


BUILDS = [
    ("g++", "-O2 -g"),
    pytest.param("clang++", "-O2 -g", marks=slow),
    pytest.param("clang++", "-O0 -g", marks=slow),
]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_openmp_bodies_are_named_after_their_pragma(kelvin, build, compiler, flags):
    names = names_of(kelvin, build_suffixed(build, compiler, flags), r"omp_(fn|outlined|task_e)")
    # Clang's bodies do not say which instance of the template they are from.
    hosts = ["grid::sweep<int>", "grid::sweep<long>"] if compiler == "g++" else ["grid::sweep"]
    assert set(names.values()) == {
        f"{host}$omp@suffixed.cpp:{line_of('suffixed.cpp', pragma)}"
        for host in hosts
        for pragma in ("loop", "team", "task")
    }


def test_a_fortran_body_has_its_procedures_name(kelvin, build):
    program = build("suffixed.f90", "-O2 -g -fopenmp", "gfortran")
    line = line_of("suffixed.f90", "loop")
    assert list(names_of(kelvin, program, "omp_fn").values()) == [f"relax$omp@suffixed.f90:{line}"]


@pytest.mark.parametrize("compiler, flags", BUILDS[:2])
def test_a_coroutine_is_one_function(kelvin, build, compiler, flags):
    program = build_suffixed(build, compiler, flags)
    pieces = [at.start for name, at in symbols(program).items() if name.startswith("_ZN4grid7prod")]
    assert len(pieces) >= 3
    result = Trace().sample_file(program, pieces).write(kelvin)
    finalize(result)
    functions = query(result, "SELECT name, full_name FROM functions WHERE start")
    assert functions == [("grid::produce", "grid::produce(int)")]


def test_a_body_is_compared_with_itself_after_its_pragma_moved(kelvin):
    """The first region moves to the line that the second had."""
    region = "#pragma omp parallel\nsum += {};\n"
    results = []
    for name, gap in ("before", ""), ("after", "\n\n"):
        source, program = kelvin.folder / "app.c", kelvin.folder / f"app-{name}"
        source.write_text(f"{gap}int sum;\nint main() {{\n{region.format(1)}{region.format(2)}}}")
        output_of("gcc", "-O2", "-g", "-fopenmp", "-o", program, source)
        first, second = (symbols(program)[f"main._omp_fn.{number}"].start for number in (0, 1))
        trace = Trace().sample_file(program, [first] * 90 + [second] * 50)
        results.append(trace.write(kelvin, name))
    rows = results[0].rows("hotspots", "-r", results[1].path, "-column", "Name in,Difference")
    pairs = {row["Function"]: (row["Name in Result 1"], row["Difference:CPU Time"]) for row in rows}
    assert pairs == {
        "main$omp@app.c:5": ("main$omp@app.c:3", "0.000000"),
        "main$omp@app.c:7": ("main$omp@app.c:5", "0.000000"),
    }
