"""A fork's global random generators are as a fresh interpreter's would be after the same imports.

A run may begin warm and resume afresh, or the other way round, and must then split its data as it did before.
"""

from __future__ import annotations

import random
import sys

_MOST_DRAWS = 10_000
_NUMPY_UNUSED = 623


def draws_since(state: tuple[object, ...]) -> int | None:
    """From `random`, in 32-bit words, as by `rich` on import. None if a generator was used beyond repeating."""
    if "numpy.random" in sys.modules and sys.modules["numpy.random"].get_state()[2] != _NUMPY_UNUSED:
        return None
    if torch := sys.modules.get("torch._C"):
        as_seeded = torch.Generator().manual_seed(torch.default_generator.initial_seed())
        if not as_seeded.get_state().equal(torch.default_generator.get_state()):
            return None
    replay, now = random.Random(), random.getstate()
    replay.setstate(state)
    for count in range(_MOST_DRAWS):
        if replay.getstate() == now:
            return count
        replay.getrandbits(32)
    return None


def reseed() -> None:
    """`random` does so itself."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch._C" in sys.modules:
        sys.modules["torch._C"].default_generator.seed()


def repeat_draws(count: int) -> None:
    random.getrandbits(32 * count)
