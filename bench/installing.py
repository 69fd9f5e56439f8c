"""A copy of Kelvin outside the checkout, for other users and for virtual machines."""

import shutil
from pathlib import Path


def install(prefix: Path, built: Path) -> Path:
    """Copies Kelvin and its libraries as `make install` lays them out, and gives the program."""
    places = "src/target/*/*.so", "src/analysis/*/target/*.so", "../lib/kelvin/*.so"
    libraries = [library for place in places for library in built.parent.glob(place)]
    libraries += [*built.parent.glob("kelvin-agent"), *built.parent.glob("../lib/kelvin/*-agent")]
    copies = {built: prefix / "bin" / "kelvin"}
    copies |= {library: prefix / "lib" / "kelvin" / library.name for library in libraries}
    for library in built.parent.glob("../lib/kelvin/bundled/*"):  # of the portable archive
        copies[library] = prefix / "lib" / "kelvin" / "bundled" / library.name
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
    return copies[built]
