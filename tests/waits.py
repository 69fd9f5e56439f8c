"""Collecting and reading waits."""

import tempfile
from pathlib import Path

import pytest
from chance import Between
from harness import Result


def collect_waits(kelvin, *program, options=(), **run_options):
    path = Path(tempfile.mktemp(prefix="result-", dir=kelvin.folder))
    run = kelvin.run("-collect", "threading", "-r", path, *options, "--", *program, **run_options)
    return Result(kelvin, path, run)


def by_object(result, *options):
    rows = result.rows("hotspots", "-group-by", "sync-object", *options)
    return {row["Sync Object"]: row for row in rows}


def blame(result, *options):
    rows = result.rows("hotspots", "-group-by", "sync-object,function", *options)
    return {
        (row["Sync Object"], row["Function"]): float(row["Caused Wait"])
        for row in rows
        if float(row["Caused Wait"] or 0)
    }


def seconds_under(result, column, *options):
    """A column's seconds in and below each function, from the top-down tree."""
    totals, path = {}, []
    for row in result.rows("top-down", "-column", column + ":Self", *options):
        name = row["Function Stack"]
        path[len(name) - len(name.lstrip()):] = [name.strip()]
        for function in set(path):
            totals[function] = totals.get(function, 0) + float(row[column + ":Self"] or 0)
    return totals


def estimated_part(result, wait):
    """How much of a wait of this length the result may have given to the run queue by estimate."""
    return min(result.summary().get("Estimated Part", 0), wait / 2)


def true_wait(result, *names):
    """What the workload's calls waited: at least the time that they were blocked, and at most
    their whole length. Nothing here is sampled; the margin is for the edges of each switch, and
    for the time on the run queue that the result says it had to estimate."""
    low, high = (sum(result.truth[kind][name] for name in names) for kind in ("blocked", "wait"))
    return Between(low - estimated_part(result, high), high).widened(0.002)


def near(seconds):
    """For a length that Kelvin and the workload each measure by the clock, from nearby places."""
    return pytest.approx(seconds, abs=0.1 * seconds + 0.005)


def findings(result, *options):
    """The names of the summary's findings, in their order."""
    names, section = [], None
    for row in result.rows("summary", *options):
        if row["Hierarchy Level"] == "0":
            section = row["Metric Name"]
        elif section == "Findings":
            names.append(row["Metric Name"].strip())
    return names
