"""Code that shares a name, and names that share their code."""

import pytest
from traces import resolve, symbols
from viewing import Viewer, write_namesakes

TWINS = """
#define BODY { long s = 0; while (n--) { s += n; __asm__ volatile("" : "+r"(s)); } return s; }
__attribute__((noinline)) long %s(long n) BODY
"""
MAIN = """
long sum(long), sum_hot(long);
long real(long n) { return n * 77; }
long other_name(long) __attribute__((alias("real")));
int main(int argc, char **argv)
{
    sum(argc);
    for (int i = 0; i < 100; i++)
        sum_hot(argc * 1000000L);
}
"""
CLASSES = """
struct A { A(); int x; };
A::A() : x(12345) {}
template <class T> [[gnu::noinline]] T twice(T x) { return x + x; }
int main(int argc, char **) { A a; return twice<int>(argc) + twice<unsigned>(argc); }
"""
FOLD = ["-O2", "-ffunction-sections", "-Wl,--icf=all"]


@pytest.fixture(scope="module")
def namesakes(shared_kelvin):
    return write_namesakes(shared_kelvin)


@pytest.mark.parametrize("key", ["function", "source-file", "source-line"])
def test_the_filter_of_each_row_keeps_that_row_alone(namesakes, key):
    viewer = Viewer(namesakes.kelvin, namesakes)
    rows = viewer.table("hotspots", group_by=key)
    assert len({row["label"] for row in rows}) < len(rows)
    for row in rows:
        (only,) = row["filters"]
        assert [each["id"] for each in viewer.table("hotspots", group_by=key, filter=only)] == [
            row["id"]
        ]
        others = viewer.table("hotspots", group_by=key, filter=only.replace("=", "!=", 1))
        assert len(others) == len(rows) - 1


def test_a_suffix_chooses_among_functions_of_one_name(namesakes):
    def times(name):
        return [row["CPU Time"] for row in namesakes.rows("hotspots", "-filter=function=" + name)]

    path = namesakes.kelvin.folder / "b/step.c"
    start = namesakes.rows("hotspots", "-filter=function=step")[1]["Start Address"]
    assert times("step@namesakes") == times("step@step.c:1") == ["0.040000", "0.010000"]
    assert times(f"step@{path}:1") == times(f"step@namesakes@{start}") == ["0.010000"]
    assert times("step@step.c:2") == times("step@other") == times("step@") == []
    listing = namesakes.text("hotspots", "-source-object", f"function=step@{start}")
    assert "colder" in listing and "hotter" not in listing


def test_instructions_belong_to_the_lines_that_inlined_them(namesakes):
    viewer = Viewer(namesakes.kelvin, namesakes)
    lines = viewer.table("hotspots", source_object="function=mix")
    code = viewer.table("hotspots", source_object="function=mix", group_by="address")

    def mnemonics(text):
        (place,) = (row["places"] for row in lines if text in (row["cell"]["Source"] or ""))
        found = (row["cell"]["Assembly"] for row in code if place in row.get("places", ""))
        return {each.split()[0] for each in found} - {"mov"}

    assert mnemonics("scramble(x)") == {"bswap", "not"}
    assert mnemonics("neg") == {"neg"}


def build_twins(kelvin, compiler, *flags):
    for name, text in {"a.c": TWINS % "sum", "b.c": TWINS % "sum_hot", "main.c": MAIN}.items():
        (kelvin.folder / name).write_text(text)
    kelvin.run_program(compiler, *FOLD, *flags, "a.c", "b.c", "main.c")
    return kelvin.folder / "a.out"


def names_at(kelvin, program, *functions):
    starts = [symbols(program)[function].start for function in functions]
    chains = resolve(kelvin, program, starts)
    return [chains[start][-1].name for start in starts]


@pytest.mark.parametrize("compiler, linker", [("clang", "lld"), ("gcc", "gold")])
def test_folded_functions_are_named_together_and_aliases_are_not(kelvin, tool, compiler, linker):
    tool(f"ld.{linker}")
    program = build_twins(kelvin, tool(compiler), "-g", f"-fuse-ld={linker}")
    assert names_at(kelvin, program, "sum_hot", "real") == ["sum | sum_hot [folded]", "real"]


def test_folded_functions_without_debug_information(kelvin):
    program = build_twins(kelvin, "gcc", "-fuse-ld=gold")
    assert names_at(kelvin, program, "sum_hot") == ["sum | sum_hot [folded]"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_templates_fold_and_the_variants_of_a_constructor_do_not(kelvin, debug):
    (kelvin.folder / "a.cc").write_text(CLASSES)
    kelvin.run_program("g++", *FOLD, "-fno-ipa-icf", "-fuse-ld=gold", debug, "a.cc")
    names = names_at(kelvin, kelvin.folder / "a.out", "_Z5twiceIjET_S0_", "_ZN1AC1Ev")
    assert names == ["twice<int> | twice<unsigned int> [folded]", "A::A"]


def test_static_functions_that_the_compiler_folds(kelvin):
    twins = "".join(TWINS.replace("long %s", "static long %s") % name for name in ("a", "b"))
    (kelvin.folder / "a.c").write_text(twins + "int main(int n) { return a(n) + b(n + 1); }")
    kelvin.run_program("gcc", "-O2", "-g", "a.c")
    assert names_at(kelvin, kelvin.folder / "a.out", "b") == ["a | b [folded]"]


def test_the_time_and_calls_of_folded_functions_go_by_either_name(each_kelvin):
    program = build_twins(each_kelvin, "gcc", "-g", "-fuse-ld=gold")
    result = each_kelvin.collect(program, options=["-knob", "enable-call-counts=true"])
    for name in "sum", "sum_hot", "sum | sum_hot [folded]":
        (row,) = result.rows("hotspots", "-filter", f"function={name}")
        assert (row["Function"], row["Call Count"]) == ("sum | sum_hot [folded]", "101")
