"""What every joiner needs: to wrap a library's function, and to know whether this process is the one that trains."""

from __future__ import annotations

import functools
import os
import sys

from engine_startup.notes import is_distributed, note, rank_and_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Wrapper = Callable[..., Any]
    Patch = tuple[Any, str, Wrapper]


TERMINATED = 143
STOPPED_MARKER = ".stopped-{}"
"""In the run's folder, with the id of a launcher whose ranks have been stopped."""


def wrap(owner: Any, name: str, wrapper: Wrapper) -> None:
    """The wrapper is given the original, and then its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, wrapped)


def wrap_all(patches: Iterable[Patch]) -> None:
    """All or none."""
    for owner, name, wrapper in [patch for patch in patches if getattr(*patch[:2])]:
        wrap(owner, name, wrapper)


def is_trainer() -> bool:
    """As opposed to a data loader's worker, or a script that the one that trains has started."""
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    if worker_info is not None and worker_info() is not None:
        return False
    return os.environ.get("ENGINE_TRAINER", str(os.getpid())) == str(os.getpid()) or is_distributed()


def speaks_for_run() -> bool:
    return is_trainer() and rank_and_size()[0] == 0


@functools.cache
def warn(message: str) -> None:
    if speaks_for_run():
        note("warning", message)


def decline(what: str, why: str) -> None:
    warn(f"The engine could not attach to {what}, so the script runs as a plain one: {why}")


def is_known(name: str, version: str, oldest: tuple[int, int], newest_major: int) -> bool:
    numbers = tuple(int(part) if part.isdigit() else 0 for part in str(version).split(".")[:2])
    if oldest <= numbers < (newest_major + 1,):
        return True
    decline(f"{name} {version}", f"it knows the versions from {oldest[0]}.{oldest[1]} to {newest_major}.x.")
    return False


@functools.cache
def plan() -> dict[str, Any]:
    """The experiment's `arguments`, whether it `has_patterns`, and the learning `rate` that nothing else passes on."""
    import json

    return dict(json.loads(os.environ.get("ENGINE_ATTACH", "{}")))
