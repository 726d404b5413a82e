"""Lines for the `command` model, which any process of a run may leave.

plugins/models/command/conversation/client.hpp lists them.
"""

from __future__ import annotations

import os
import sys

from .run_start import deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

before_standing_still: list[Callable[[], None]] = []
"""Called where the engine may be about to measure the script."""
_known_rank: list[tuple[int, int]] = []


@deferred
def note(*words: object) -> None:
    line = " ".join(map(str, words)).replace("\n", " ").replace("\0", "") + "\n"
    try:
        # Opened each time, since a script may close what it does not know.
        pipe = os.open(os.environ["ENGINE_NOTES"], os.O_WRONLY)
    except (KeyError, OSError):
        return  # In a container, or the run has ended.
    try:
        os.write(pipe, line.encode("utf-8", "replace"))
    finally:
        os.close(pipe)


def is_distributed() -> bool:
    is_initialized = getattr(sys.modules.get("torch.distributed"), "is_initialized", None)
    return is_initialized is not None and bool(is_initialized())


def rank_and_size() -> tuple[int, int]:
    """This process's place among the ranks of its job, also before and after its process group."""
    if is_distributed():
        distributed = sys.modules["torch.distributed"]
        _known_rank[:] = [(distributed.get_rank(), distributed.get_world_size())]
    if _known_rank:
        return _known_rank[0]
    rank = os.environ.get("RANK", os.environ.get("LOCAL_RANK", ""))
    size = os.environ.get("WORLD_SIZE", "")
    return (int(rank), int(size)) if rank.isdigit() and size.isdigit() else (0, 1)
