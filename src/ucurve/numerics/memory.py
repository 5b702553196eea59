"""How much memory this process may have."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from ucurve.errors import InputError


@cache
def memory() -> float:
    """The machine's bytes, or the fewer that a container allows."""
    return float(min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))]))


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group and all above it, in version 2 or 1."""
    groups = ["/"]
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups += [line.split(":", 2)[2] for line in lines]
    for group in {folder for path in map(Path, groups) for folder in (path, *path.parents)}:
        for file in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # No limit is spelt "max".
                yield int(Path(f"{root}/sys/fs/cgroup/{file}").read_text())


def check_memory(needed: float, what: str, hint: str) -> None:
    """Refuse work that would take more bytes than there are."""
    if needed > (has := memory()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there are {has / 1e9:,.1f}.",
            hint=hint,
        )
