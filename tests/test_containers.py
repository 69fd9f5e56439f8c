"""Targets in containers, and Kelvin in one. See containers.py for what stands in for Docker."""

import os
import shutil
import signal

import pytest
from chance import sampled
from containers import bubblewrap, descendant_named, docker_defaults, need_namespaces
from counts import COUNT, counts_of
from harness import NOBODY, OPTIMIZED, ORDINARY_USER, ROOT, WORKLOADS, Kelvin, Result
from harness import finish, read_truth, read_until, time_under
from serving import Collection, Server
from test_packages import pack
from traces import build_id, output_of
from waits import blame, by_object, seconds_under

slow = pytest.mark.slow
OWN_NAMESPACES = "--unshare-user", "--unshare-pid", "--unshare-net"
OWN_PIDS = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"


@pytest.fixture
def root_kelvin(kelvin):
    return kelvin if kelvin.user.is_root else pytest.skip("the tests do not run as root")


@pytest.fixture
def owner(each_kelvin):
    """Starts the containers that `each_kelvin` then looks into."""
    with Kelvin(each_kelvin.site, ORDINARY_USER) as runner:
        yield runner


def source_of(result, function):
    [row] = result.rows("hotspots", "-filter", f"function={function}")
    return row["Source File"]


def stripped_image(owner, build, layout):
    """Options for a root with a stripped `server`, and the path of that. The host has another
    program at that path, and its debug file where the root has the server's."""
    program, other = build("server"), build("split")
    place, image = owner.folder / "app", owner.folder / "image"
    for folder in place, image:
        folder.mkdir()
    for source, folder in (program, image), (other, place):
        output_of("objcopy", "--only-keep-debug", source, folder / "kept.debug")
    if layout == "dwz":
        shutil.copy(image / "kept.debug", image / "twin")
        shared = ["-m", image / "shared", "-M", "../elsewhere/shared"]
        output_of("dwz", *shared, image / "kept.debug", image / "twin")
    link = [f"--add-gnu-debuglink={image}/kept.debug"] * (layout == "debug link")
    output_of("objcopy", "-S", *link, program, image / "server")
    shutil.copy(other, place / "server")
    identity = build_id(program)
    options = ["--dir", place, "--ro-bind", image, place]
    if layout != "debug link":
        by_id = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
        options += ["--symlink", place / "kept.debug", by_id]
        options += ["--symlink", place, owner.folder / "elsewhere"]
    return options, place / "server"


@pytest.mark.parametrize(
    "layout", ["absolute link", *(pytest.param(name, marks=slow) for name in ("debug link", "dwz"))]
)
def test_debug_files_are_found_in_a_container_that_has_ended(each_kelvin, owner, build, layout):
    options, program = stripped_image(owner, build, layout)
    server = Server.start(owner, *bubblewrap(owner, *OWN_NAMESPACES, *options), program)
    collection = Collection(each_kelvin, "-target-pid", descendant_named(server.pid, "server"))
    for work in "worker", "newcomer":
        server.work(work, 50)
    server.assert_unharmed()
    assert "warning" not in finish(collection.process).stderr
    result = collection.result
    for chain in ["worker_main", "worker_work"], ["main", "newcomer_work"]:
        assert time_under(result.stacks(), *chain) == sampled(result, 0.05)
    assert source_of(result, "worker_work") == "server.c"


@pytest.mark.parametrize("split", ["files", "package", "package of the debug file"])
def test_split_debug_information_is_found_in_a_container_that_has_ended(kelvin, tool, split):
    """The host has nothing where it was built."""
    place, image = kelvin.site.new_folder(), kelvin.folder / "image"
    flags = "-O2", "-gdwarf-4", "-gsplit-dwarf", "-pthread"
    output_of("gcc", *flags, "-o", "server", WORKLOADS / "server.c", cwd=place)
    if split.startswith("package"):
        package = pack(place / "server", tool("dwp"))
    options = ["--dir", place, "--ro-bind", image, place]
    if split.endswith("debug file"):
        identity = build_id(place / "server")
        by_id = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
        options += ["--symlink", place / "kept.debug", by_id]
        output_of("objcopy", "--only-keep-debug", "server", "kept.debug", cwd=place)
        output_of("objcopy", "-S", "server", cwd=place)
        package.rename(place / "kept.dwp")
    place.rename(image)
    server = Server.start(kelvin, *bubblewrap(kelvin, *OWN_NAMESPACES, *options), place / "server")
    collection = Collection(kelvin, "-target-pid", descendant_named(server.pid, "server"))
    server.work("alpha", 50)
    server.assert_unharmed()
    assert "warning" not in finish(collection.process).stderr
    assert source_of(collection.result, "alpha_work") == "server.c"


def test_a_later_finalization_reads_a_container_that_still_runs(kelvin, build):
    options, program = stripped_image(kelvin, build, "dwz")
    server = Server.start(kelvin, *bubblewrap(kelvin, *OWN_NAMESPACES, *options), program)
    pid = descendant_named(server.pid, "server")
    collection = Collection(kelvin, "-target-pid", pid, "-no-auto-finalize")
    server.work("alpha", 30)
    result = collection.stop()
    assert "warning" not in kelvin.run("-finalize", "-r", result.path).stderr
    assert source_of(result, "alpha_work") == "server.c"


def test_programs_that_end_before_kelvin_looks_have_names(each_kelvin, owner, build):
    options = ["--ro-bind", build("split"), "/split"]
    script = "echo ready; read line; /split 0.05; read line; true"
    shell = Server.start(owner, *bubblewrap(owner, *OWN_NAMESPACES, *options), "sh", "-c", script)
    collection = Collection(each_kelvin, "-target-pid", descendant_named(shell.pid, "sh"))
    collection.process.send_signal(signal.SIGSTOP)
    shell.ask("go", 0)
    read_until(shell.process.stdout, "truth total cpu")
    collection.process.send_signal(signal.SIGCONT)
    assert time_under(collection.stop().stacks(), "_start", "main", "heavy") > 0


def test_a_chroot_into_a_mount_that_the_host_lacks(ordinary_kelvin, build):
    kelvin, jail = ordinary_kelvin, ordinary_kelvin.folder
    need_namespaces(kelvin)
    script = f"""mount -t tmpfs none {jail}; cp {build("server")} {jail}; cd {jail}; mkdir lib lib64
        cp /lib/x86_64-linux-gnu/libc.so.6 lib; cp /lib64/ld-linux-x86-64.so.2 lib64
        exec /usr/sbin/chroot . /server"""
    server = Server.start(kelvin, "unshare", "--map-root-user", "--mount", "sh", "-ec", script)
    collection = Collection(kelvin, "-target-pid", server.pid)
    server.work("alpha", 50)
    result = collection.stop()
    assert time_under(result.stacks(), "_start", "main", "alpha_work") == sampled(result, 0.05)


@slow
def test_a_perf_map_is_named_by_the_inner_pid(each_kelvin, owner, build):
    options = ["--tmpfs", "/tmp", "--ro-bind", build("jit"), "/jit"]
    script = "echo ready; read line; exec /jit 0.1"
    shell = Server.start(owner, *bubblewrap(owner, *OWN_NAMESPACES, *options), "sh", "-c", script)
    collection = Collection(each_kelvin, "-target-pid", descendant_named(shell.pid, "sh"))
    shell.ask("go", 0)
    truth = read_truth(finish(shell.process).stdout)
    finish(collection.process)
    assert truth["count"]["pid"] == 2
    expected = sampled(collection.result, truth["cpu"]["jit_loop"])
    assert time_under(collection.result.stacks(), "main", "run_jit", "jit_loop") == expected


@pytest.mark.parametrize(
    "program, waits",
    [
        ("joiner", {"Thread Join": "main", "Signal": "idler"}),
        pytest.param("deadlock", {"left_fork": "right_first"}, marks=slow),
    ],
)
def test_waits_in_a_container_have_their_objects(each_kelvin, owner, build, program, waits):
    container = bubblewrap(owner, *OWN_NAMESPACES, "--ro-bind", build(program), f"/{program}")
    pid = descendant_named(Server.start(owner, *container, f"/{program}").pid, program)
    each_kelvin.run("-collect", "threading", "-r", "r", "-target-pid", pid, "-duration", 0.3)
    result = each_kelvin.result("r")
    for name, waiter in waits.items():
        assert seconds_under(result, "Wait Time", "-filter", f"sync-object={name}")[waiter] > 0.1
    threads = result.rows("hotspots", "-group-by", "thread-id")
    assert {row["TID"] for row in threads} == set(os.listdir(f"/proc/{pid}/task"))


def in_docker(kelvin, build, *arguments, cap_add=(), refused=(), **options):
    """Root's Kelvin is also the first process of its PID namespace."""
    own_pids = OWN_PIDS if kelvin.user.is_root else ()
    defaults = docker_defaults(kelvin, build, cap_add, refused)
    return kelvin.run_program(*own_pids, *defaults, *arguments, **options)


def collect_in_docker(kelvin, build, *arguments, **options):
    run = in_docker(kelvin, build, kelvin.binary, "-r", "r", *arguments, **options)
    return Result(kelvin, kelvin.folder / "r", run)


@pytest.mark.parametrize("cap_add", [[], pytest.param(["PERFMON"], marks=slow)])
def test_every_library_works_under_dockers_defaults(each_kelvin, build, cap_add):
    program = build("any_libc", f"{OPTIMIZED} -DBUSY -DANNOUNCE -I{ROOT}/include")
    options = ["-collect", "threading", *COUNT, "-return-app-exitcode"]
    result = collect_in_docker(each_kelvin, build, *options, program, cap_add=cap_add)
    assert ("signal" in result.summary()["Collector Type"]) == (not cap_add)
    warning = "".join(line for line in result.run.stderr.splitlines() if "warning" in line)
    for cure in "--cap-add PERFMON", "securityContext.capabilities.add: [PERFMON]":
        assert (cure in warning) == (not cap_add)
    assert time_under(result.stacks(), "start_thread", "waiter") > 0.05
    assert counts_of(result)["tick"] == 1000
    assert by_object(result)["held_lock"]["Sync Object Type"] == "Mutex"
    assert list(blame(result)) == [("held_lock", "main")]
    assert [row["Task Type"] for row in result.rows("tasks")] == ["round"]


@slow
def test_an_attach_under_dockers_defaults_names_both_ways(each_kelvin, build):
    defaults = docker_defaults(each_kelvin, build)
    server = Server.start(each_kelvin, *defaults, build("server"))
    attach = ["-target-pid", server.pid]
    refused = [*defaults, each_kelvin.binary, "-collect", "hotspots", *attach]
    run = each_kelvin.run_program(*refused, status=2)
    assert "--cap-add PERFMON" in run.stderr and "-knob sampler=ptrace" in run.stderr
    collection = Collection(each_kelvin, *attach, "-knob", "sampler=ptrace", wrapper=defaults)
    server.work("worker", 100)
    each_kelvin.run_program(*defaults, each_kelvin.binary, "-command", "stop", "-r", "result")
    finish(collection.process)
    result = collection.result
    assert time_under(result.stacks(), "worker_main", "worker_work") == sampled(result, 0.1)


def test_kelvin_as_the_first_process_stops_when_its_container_is_told_to(root_kelvin, build):
    wrapper = [*OWN_PIDS, *docker_defaults(root_kelvin, build)]
    collection = Collection(root_kelvin, "--", "sleep", 1000, wrapper=wrapper)
    os.kill(descendant_named(collection.process.pid, "kelvin"), signal.SIGTERM)
    assert "partial" not in finish(collection.process).stderr
    assert (collection.result.path / "result.db").exists()


@pytest.mark.parametrize(
    "arguments, settings, status, cures",
    [
        ("-target-pid 4242", {}, 2, ["--pid=container:NAME", "kubectl debug --target"]),
        ("-target-process outsider", {}, 2, ["--pid=container:NAME"]),
        ("-analyze-system -d 0.1", {}, 2, ["--cap-add PERFMON", "capabilities.add: [PERFMON]"]),
        ("-analyze-system -d 0.1", {"cap_add": ["PERFMON"]}, 0, ["--pid=host", "hostPID"]),
        ("-knob sampler=ptrace true", {"refused": ["ptrace"]}, 2, ["--cap-add SYS_PTRACE"]),
        ("true", {"refused": ["clone3"]}, 2, ["clone3", "seccomp=unconfined"]),
    ],
)
def test_a_refusal_names_the_containers_setting(
    root_kelvin, build, arguments, settings, status, cures
):
    arguments = ["-collect", "hotspots", *arguments.split()]
    # The check for leaks needs ptrace.
    env = {"LSAN_OPTIONS": "detect_leaks=0"} if "refused" in settings else {}
    run = collect_in_docker(root_kelvin, build, *arguments, status=status, env=env, **settings).run
    assert not [cure for cure in cures if cure not in run.stderr], run.stderr


@slow
def test_the_self_check_names_the_containers_settings(root_kelvin, build):
    text = " ".join(in_docker(root_kelvin, build, root_kelvin.binary, "-self-check").stdout.split())
    assert "signal sampler ok" in text and "ptrace sampler ok" in text
    assert "--cap-add PERFMON" in text and "--cap-add SYSLOG" in text


@pytest.mark.parametrize("sampler", ["perf", pytest.param("ptrace", marks=slow)])
def test_a_debug_container_shares_only_the_processes(root_kelvin, build, sampler):
    kelvin = root_kelvin
    options, program = stripped_image(kelvin, build, "absolute link")
    as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    container = bubblewrap(kelvin, "--unshare-pid", "--as-pid-1", *options)
    server = Server.start(kelvin, *container, *as_user, program)
    first = descendant_named(server.pid, "server")

    def debug_container(*cap_add, before=()):
        enter = ["nsenter", "--target", first, "--pid", "unshare", "--mount-proc"]
        return [*enter, *before, *docker_defaults(kelvin, build, cap_add)]

    attach = ["-target-pid", 1, "-knob", f"sampler={sampler}"]
    collection = Collection(kelvin, *attach, wrapper=debug_container("PERFMON", "SYS_PTRACE"))
    server.work("worker", 100)
    result = collection.stop()
    assert time_under(result.stacks(), "worker_main", "worker_work") == sampled(result, 0.1)
    assert source_of(result, "worker_work") == "server.c"

    def collect_without_tracing(*wrapper, status=0):
        command = [*wrapper, kelvin.binary, "-collect", "hotspots", *attach, "-duration", 0.1]
        run = kelvin.run_program(*command, "-r", f"blind{len(wrapper)}", status=status)
        assert "capabilities.add: [SYS_PTRACE]" in run.stderr
        return Result(kelvin, kelvin.folder / f"blind{len(wrapper)}", run)

    server.ask("alpha", 10**6)
    collect_without_tracing(*debug_container("PERFMON"), status=0 if sampler == "perf" else 2)
    if sampler == "perf":
        # Newer kernels show it the mappings, though not the files. This hides both, as older do.
        (kelvin.folder / "closed").touch(0)
        hide = ["sh", "-c", 'mount --bind closed /proc/1/maps && exec "$@"', "sh"]
        hide += ["setpriv", "--bounding-set=-dac_override"]
        result = collect_without_tracing(*debug_container("PERFMON", before=hide))
        assert "warning: Kelvin may not read the mappings of server" in result.run.stderr
        assert result.summary()["CPU Time"] > 0


def test_the_agent_collects_where_there_is_no_glibc(each_kelvin, build):
    """As in Alpine, whose one file of libc is named for the loader."""
    kelvin, image = each_kelvin, each_kelvin.folder / "image"
    loader = "/lib/ld-musl-x86_64.so.1"
    (image / "lib").mkdir(parents=True)
    shutil.copy(build("any_libc", f"{OPTIMIZED} -DBUSY", "musl-gcc"), image)
    shutil.copy(loader, image / "lib")
    shutil.copy(build("under_filter", "-O2 -static"), image)
    shutil.copytree(kelvin.binary.parent.parent / "lib/kelvin", image / "kelvin")
    if "INTERP" in output_of("readelf", "-l", image / "kelvin/kelvin-agent"):
        pytest.skip("with a sanitizer, the agent is not static")
    image.chmod(0o777)
    need_namespaces(kelvin)
    container = ["bwrap", *OWN_NAMESPACES, "--bind", image, "/", "--proc", "/proc", "--dev", "/dev"]
    container += ["/under_filter", docker_defaults(kelvin, build)[-1]]
    collect = ["/kelvin/kelvin-agent", "collect", "-threading", "-r", "/r", "/any_libc"]
    assert kelvin.run_program(*container, *collect).stdout == "done\n"
    kelvin.run("-finalize", "-r", image / "r", "-search-dir", image)
    result = kelvin.result(image / "r")
    assert time_under(result.stacks(), "waiter") > 0.05
    assert list(blame(result)) == [("held_lock", "main")]
    waits = result.rows("hotspots", "-filter", "sync-object=held_lock", "-sort-desc", "Wait Time")
    assert waits[0]["Function"] == "pthread_mutex_lock"


def test_a_wait_in_alpines_libc_ends_at_the_function_that_was_called(ordinary_kelvin, build):
    kelvin, loader = ordinary_kelvin, "/lib/ld-musl-x86_64.so.1"
    need_namespaces(kelvin)
    image = ["--ro-bind", build("joiner", compiler="musl-gcc"), "/joiner"]
    image += ["--ro-bind", loader, loader]
    target = Server.start(kelvin, "bwrap", "--die-with-parent", *OWN_NAMESPACES, *image, "/joiner")
    pid = descendant_named(target.pid, "joiner")
    kelvin.run("-collect", "threading", "-r", "r", "-target-pid", pid, "-duration", 0.2)
    rows = kelvin.result("r").rows("hotspots")
    waiting = {row["Function"] for row in rows if float(row["Wait Time"] or 0)}
    assert len(waiting) == 2 and "pause" in waiting and "join" in min(waiting - {"pause"})
