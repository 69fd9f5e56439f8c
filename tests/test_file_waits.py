"""A wait belongs to the file that its descriptor led to at the time."""

from waits import by_object, collect_waits, true_wait


def waits_by_file(result):
    rows = by_object(result, "-filter", "sync-object=File")
    folder = f"{result.kelvin.folder}/"
    return {name.removeprefix(folder): float(row["Wait Time"]) for name, row in rows.items()}


def test_files_that_share_a_descriptor_and_an_inode_keep_their_own_waits(each_kelvin, build):
    result = collect_waits(each_kelvin, build("journals"))
    waits = waits_by_file(result)
    blocked = {name for name, count in result.truth["blocks"].items() if count}
    assert len(blocked) > 1 and blocked <= waits.keys() and "[Unknown file]" not in waits
    for name in blocked:
        assert waits[name] == true_wait(result, name)


def test_a_look_from_outside_names_no_wrong_file(each_kelvin, build):
    result = collect_waits(each_kelvin, build("journals", "-O2 -g -static"), 100)
    waits = waits_by_file(result)
    named = waits.keys() & result.truth["wait"].keys()
    assert len(named) > 2
    for name in named:
        assert waits[name] == true_wait(result, name)
