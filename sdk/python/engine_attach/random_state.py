"""The global random generators that a script has in use, and its data loaders' own."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable
from typing import Any

RandomState = dict[str, Any]


def _generators_of(loaders: Iterable[Any]) -> list[Any]:
    holders = []
    for loader in loaders:
        batch_sampler = getattr(loader, "batch_sampler", None)
        holders += [loader, getattr(loader, "sampler", None), getattr(batch_sampler, "sampler", None)]
    generators = (getattr(holder, "generator", None) for holder in holders)
    return [generator for generator in generators if hasattr(generator, "set_state")]


def capture(loaders: Iterable[Any] = ()) -> RandomState:
    state: RandomState = {"python": random.getstate()}
    if numpy := sys.modules.get("numpy"):
        state["numpy"] = numpy.random.get_state()
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state()
        state["loaders"] = [generator.get_state() for generator in _generators_of(loaders)]
        if torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state()
    return state


def restore(state: RandomState, loaders: Iterable[Any] = ()) -> None:
    random.setstate(state["python"])
    if "numpy" in state and (numpy := sys.modules.get("numpy")):
        numpy.random.set_state(state["numpy"])
    if "torch" in state and (torch := sys.modules.get("torch")):
        torch.set_rng_state(state["torch"])
        for generator, saved in zip(_generators_of(loaders), state["loaders"]):
            generator.set_state(saved)
        if "cuda" in state and torch.cuda.is_available():
            torch.cuda.set_rng_state(state["cuda"])


def fingerprint() -> tuple[object, ...]:
    """Differs once anything has been drawn on the CPU."""
    state = capture()
    return state["python"], state["numpy"][1].tobytes(), state["numpy"][2], state["torch"].numpy().tobytes()
