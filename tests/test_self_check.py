"""-self-check."""


def verdicts(output):
    return {line[:20].strip(): line[20:26].strip() for line in output.splitlines()}


def test_self_check_agrees_with_what_a_collection_gets(each_kelvin):
    output = each_kelvin.run("-self-check").stdout
    found = verdicts(output)
    assert found["perf_event sampler"] == found["signal sampler"] == found["ptrace sampler"] == "ok"
    sees_kernel = "kernel" in each_kelvin.collect("true").summary()["Collector Type"]
    assert (found["Kernel sampling"] == "ok") == sees_kernel
    assert sees_kernel or "sysctl kernel.perf_event_paranoid=1" in output
    assert output.count(" no    ") == output.count(" cure  ")


def test_self_check_tries_rather_than_assumes(kelvin, ordinary_kelvin, build):
    output = kelvin.run_program(build("no_perf"), kelvin.binary, "-self-check").stdout
    assert verdicts(output)["perf_event sampler"] == "no" and "seccomp" in output
    assert "with the signal sampler" in output
    limited = f"ulimit -n 200; ulimit -l 0; {kelvin.binary} -self-check"
    found = verdicts(ordinary_kelvin.run_program("sh", "-c", limited).stdout)
    assert found["File descriptors"] == found["Locked memory"] == "no"
