"""A viewer in the background, and results with something for each of its views."""

import http.client
import json
import os
import re
import shutil
from contextlib import closing
from urllib.parse import urlencode, urlsplit

from harness import TIMEOUT, read_until
from traces import DYNAMIC, KINDS, MS, Trace, code_segment, output_of

MARKUP = "<img src=x onerror=alert(1)>"


def collect_pipeline(kelvin, build, analysis="threading", path="pipeline"):
    program = kelvin.folder / "program"
    if not program.exists():
        shutil.copy(build("pipeline"), program)
        rename_function(program, "markup_______________________", MARKUP)
    result = kelvin.result(path)
    result.run = kelvin.run("-collect", analysis, "-r", result.path, "--", program)
    return result


def rename_function(program, old, new):
    """In the symbols and in the debug information, as no compiler would."""
    assert len(old) >= len(new)
    content = program.read_bytes()
    assert old.encode() in content
    program.write_bytes(content.replace(old.encode(), new.encode().ljust(len(old), b"\0")))


def write_events(kelvin):
    """As an import has them, without CPU time: compute has 60,000 cycles, and its callee load has
    20,000 cycles and 400 misses."""
    KINDS.setdefault("event", (16, "NTNNNNNN"))
    KINDS.setdefault("event_sample", (9, "DDDDNNNN"))
    trace = Trace()
    trace.add("info", "no_cpu_time", 1)
    trace.add("event", 1, "cycles", 1000, 0, 0, 0, 0, 0)
    trace.add("event", 2, "misses", 20, 0, 0, 0, 0, 0)
    module = trace.module(DYNAMIC)
    trace.add("symbol", module, 100, 10, 0, "compute")
    trace.add("symbol", module, 200, 10, 0, "load")
    compute = trace.stack(module, 105)
    load = trace.stack(module, 205, parent=compute)
    for stack, event, count in 20 * ([(compute, 1, 1000)] * 3 + [(load, 1, 1000), (load, 2, 20)]):
        trace.add("event_sample", trace.time, count, 1, stack, 0, 0, 0, event)
        trace.time += MS
    return trace.write(kelvin)


def write_pool(kelvin):
    """Four threads work side by side, each in a function of its own and inside these tasks."""
    tasks = {"lone": "job", "rival": "job", "nesting": "request parse", "stray": "parse"}
    trace = Trace()
    module, begin = trace.module(DYNAMIC), trace.time + 10 * MS
    for thread, (name, nest) in enumerate(tasks.items(), 2):
        trace.add("thread", thread, 1, 100 + thread, 0, name)
        trace.add("symbol", module, thread, 1, 0, f"{name}_work")
        names = list(enumerate(trace.define("name", task) for task in nest.split()))
        for is_end in 0, 1:
            for depth, task in reversed(names) if is_end else names:
                trace.add("annotation", begin + is_end * 80 * MS, is_end, thread, 0, task, depth)
    stacks = {thread: trace.stack(module, thread) for thread in range(2, 2 + len(tasks))}
    for step in range(1, 80):
        for thread, stack in stacks.items():
            trace.add("sample", begin + step * MS, MS, thread, stack, 0, 0)
    trace.time += 100 * MS
    return trace.write(kelvin)


NAMESAKES = {
    "scramble.h": """static inline long scramble(long x)
{
    // The next line has the number of mix's own instruction.
    asm volatile("bswap %0" : "+r"(x));
    asm volatile("not %0" : "+r"(x));
    return x;
}
""",
    "mix.cc": """#include "scramble.h"
extern "C" long mix(long x)
{
    asm volatile("neg %0" : "+r"(x));
    x = scramble(x);
    return x;
}
""",
    "main.cc": """int main()
{
    auto first = [] { asm volatile("cmc"); }; // hotter
    auto second = [] { asm volatile("stc"); }; // colder
    first(), second();
}
""",
    "a/step.c": '[[gnu::used]] static void step(void) { __asm__("cld"); } // hotter\n',
    "b/step.c": '[[gnu::used]] static void step(void) { __asm__("clc"); } // colder\n',
}
MILLISECONDS_AT = {"bswap": 1, "cmc": 50, "stc": 20, "cld": 40, "clc": 10}


def write_namesakes(kelvin):
    """Two lambdas, two static functions of one name, and an inlined call whose second instruction
    has no sample."""
    for name, text in NAMESAKES.items():
        (kelvin.folder / name).parent.mkdir(exist_ok=True)
        (kelvin.folder / name).write_text(text)
    program = kelvin.folder / "namesakes"
    sources = [name for name in NAMESAKES if not name.endswith(".h")]
    kelvin.run_program("gcc", "-O2", "-g", "-o", program, *sources)
    code, trace = output_of("objdump", "-d", "--no-show-raw-insn", program), Trace()
    module, (_, shift) = trace.file(program), code_segment(program)
    for mnemonic, milliseconds in MILLISECONDS_AT.items():
        (address,) = re.findall(rf"(\w+):\t{mnemonic}\b", code)
        trace.sample(trace.stack(module, int(address, 16) - shift), milliseconds)
    return trace.write(kelvin)


class Viewer:
    def __init__(self, kelvin, *results, options=("-no-browser",), **popen_options):
        paths = [word for result in results for word in ("-r", result.path)]
        self.process = kelvin.start("-gui", *paths, *options, **popen_options)
        self.address = read_until(self.process.stdout, "http").strip()
        self.port, self.prefix = urlsplit(self.address).port, urlsplit(self.address).path

    def request(self, path, method="GET", **headers):
        """The status, the headers and the body."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()

    def ask(self, route, status=200, method="GET", **parameters):
        """A `_` in the name of a parameter is a `-`."""
        query = urlencode({key.replace("_", "-"): v for key, v in parameters.items()}, doseq=True)
        answered, _, body = self.request(f"{self.prefix}api/{route}?{query}", method)
        assert answered == status, body
        return json.loads(body)

    def table(self, report, **parameters):
        """Each row's fields, with its cells as `cell[HEADER]` and without their units."""
        answer = self.ask("report", report=report, **parameters)
        headers = [column["header"] for column in answer["columns"]]
        for row in answer["rows"]:
            values = [next(iter(c.values())) if isinstance(c, dict) else c for c in row["cells"]]
            row["cell"] = dict(zip(headers, values))
        return answer["rows"]

    def tracks(self):
        listed = self.ask("tracks")["tracks"]
        return [row for track in listed for row in [track, *track.get("threads", [])]]


def run_shown_command(kelvin, command, extra=""):
    """As a user would who pasted it into a shell."""
    path = f"{kelvin.binary.parent}{os.pathsep}{os.defpath}"
    return kelvin.run_program("sh", "-c", f"{command} {extra}", env={"PATH": path}).stdout
