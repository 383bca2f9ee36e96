"""Tell this release's processes from another's."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

PACKAGES = ("conflict", "storage", "pipeline", "workers", "factfold")
SOURCE_SUFFIXES = (".py", ".sql", ".toml", ".txt", ".html")


@cache
def release() -> str:
    """Hash the installed source, since two installs from Git can differ and bear the same version."""
    found = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted(Path(str(files(package))).rglob("*")):
            if path.suffix in SOURCE_SUFFIXES and not path.name.startswith("."):
                found.update(path.read_bytes())
    return found.hexdigest()[:16]
