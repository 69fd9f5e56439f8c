"""A place to run command lines that were written for other machines. Each program, process and host
that they name is replaced by one of the test's own."""

import os
import re
import shutil

from harness import OPTIMIZED, ROOT

# Whatever the host, the command runs here.
SSH = '#!/bin/sh\nfor word; do :; done\nexec sh -c "$word"\n'
# The parser counts results last of all, so a line with these is checked whole and does nothing.
TOO_MANY_RESULTS = ["-r", "a", "-r", "b", "-r", "c"]


def build_app(build):
    return build("app", f"{OPTIMIZED} -fopenmp -I{ROOT / 'include'}")


def collect_everything(kelvin, app, path="everything"):
    """A result with waits, tasks, frames, regions, call counts and two events."""
    knobs = ["enable-call-counts=true", "event-config=page-faults:sa=5,minor-faults:sa=50"]
    knobs.append("sampling-interval=0.2")  # Even the briefest of its functions then has samples.
    options = [word for knob in knobs for word in ("-knob", knob)]
    kelvin.run("-collect", "threading", "-r", path, *options, "--", app)
    return kelvin.result(path)


def is_local(path):
    return not re.search(r"^[/~]|(^|/)\.\.(/|$)", path)


class Stage:
    """The runner's folder, with ./app in it, and Kelvin under all its names on PATH."""

    def __init__(self, kelvin, app, result):
        self.kelvin, self.folder, self._result = kelvin, kelvin.folder, result
        shutil.copy2(app, self.folder / "app")
        self.tools = kelvin.site.new_folder()
        for name in "kelvin", "vtune", "amplxe-cl":
            (self.tools / name).symlink_to(kelvin.binary)
        self.add_tool("ssh", SSH)
        self.environment = {"PATH": f"{self.tools}:{os.environ['PATH']}", "TMPDIR": self.tools}
        self.server_name = f"served-{self.folder.name}"
        self._server = None

    def add_tool(self, name, script):
        (self.tools / name).write_text(script)
        (self.tools / name).chmod(0o755)

    @property
    def server(self):
        """A process that runs until the test ends, under a name that no other has."""
        if not self._server:
            program = shutil.copy2(self.folder / "app", self.tools / self.server_name)
            self._server = self.kelvin.start_program(program, "serve")
        return self._server

    def retarget(self, text):
        """Aims the -target options of shell text at this stage."""

        def own(match):
            option, value = match[1], match[2]
            if "pid" in option:
                return f"{option}{self.server.pid}"
            if "process" in option:
                return f"{option}{self.server and self.server_name}"
            return option + ("mic-native:99" if value.startswith("mic") else "ssh:stand-in.invalid")

        text, count = re.subn(r"(-target-(?:pid|process|system)[ =])([^\s;]+)", own, text)
        others = len(re.findall(r"-target-(?:duration-type|tmp-dir|install-dir)", text))
        assert count + others == len(re.findall(r"(?<!\w)-t[a-z]*[-_][ps]|-target-[dti]", text))
        return text

    def provide_result(self, path):
        assert is_local(path)
        folder = self.folder / re.sub(r"/[^/]+\.vtune$", "", path)
        if not folder.exists():
            shutil.copytree(self._result.path, folder)
