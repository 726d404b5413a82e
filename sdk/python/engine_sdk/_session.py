"""Keeps a training loop in step with the engine's. Run and the frameworks' adapters are built on it."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import SupportsFloat

from engine_sdk._channel import Channel
from engine_sdk._state import Checkpointer, Part

# In the run's folder, if an earlier attempt trained without run.epochs().
_OWN_LOOP = ".own-loop"


class Outcome(IntEnum):
    SUSPEND = 0
    FINISH = 1
    FAIL = 2


class Session:
    """With no address there is no engine, and nothing waits."""

    def __init__(self, address: str | None, folder: Path, on_set: Callable[[str, float], None]) -> None:
        self.begun = False
        self.outcome: Outcome | None = None
        self.epochs_done = 0
        self.batches_done = 0
        self._address = address
        self._folder = folder
        self._on_set = on_set
        self._channel: Channel | None = None
        self._checkpointer: Checkpointer | None = None

    @property
    def is_managed(self) -> bool:
        return self._address is not None

    @property
    def keeps_state(self) -> bool:
        return self._checkpointer is not None

    def keep(self, checkpointer: Checkpointer) -> None:
        if self.is_managed and (self.begun or self._checkpointer is not None):
            raise RuntimeError("call keep_state once, before training begins. EngineCallback calls it for Keras.")
        self._checkpointer = checkpointer

    def keep_and_load(self, checkpointer: Checkpointer) -> None:
        """A loop of the script's own may train before it next calls the engine, so it gets its state at once."""
        self.keep(checkpointer)
        if self.is_managed and (self._folder / _OWN_LOOP).exists():
            self._connect(0)

    @property
    def is_before_loop(self) -> bool:
        return self._channel is not None and not self.begun

    def begin_loop(self, epochs: int) -> None:
        if self.is_managed and self.begun and self.outcome in (None, Outcome.FINISH):
            raise RuntimeError("a run has one training loop: one run.epochs(), or one fit() with EngineCallback.")
        self.begin(epochs)

    def begin(self, epochs: int = 0) -> None:
        if self.begun:
            return
        self.begun = True
        if self.is_managed and self.keeps_state and epochs == 0:
            (self._folder / _OWN_LOOP).touch()
        if self._channel is None:
            self._connect(epochs)

    def _connect(self, epochs: int) -> None:
        """On a resume, this is when state is loaded."""
        # Only now, so that a process that merely reads parameters, such as a data loader's, never connects.
        if self._address is not None:
            self._channel = Channel(self._address)
            atexit.register(self._finish_at_exit, os.getpid())
        self.stand_still("ready", int(self._checkpointer is not None), epochs)

    def tell_metrics(self, verb: str, metrics: Mapping[str, SupportsFloat]) -> None:
        for name, value in metrics.items():
            if not name or not name.isprintable() or name in ("epoch", "step", "seconds"):
                raise ValueError(
                    f"{name!r} cannot be a metric's name: it must be printable; the engine counts "
                    "epoch, step and seconds itself."
                )
            try:
                # PyTorch warns at float() of a tensor that has a gradient.
                number = float(value.item() if hasattr(value, "item") else value)
            except (TypeError, ValueError, RuntimeError) as error:
                raise TypeError(f"the metric '{name}' must be one number, and is a {type(value).__name__}.") from error
            if self._channel is not None and self.outcome is None:
                self._channel.tell(verb, number, name)

    def stand_still(self, *message: object) -> None:
        """Does what the engine asks, until it says to go on or to stop."""
        channel = self._channel
        if channel is None or self.outcome is not None:
            return
        channel.tell(*message)
        # An exception from here on leaves the conversation in a state from which nothing may be saved.
        self.outcome = Outcome.FAIL
        while True:
            verb, rest = channel.hear()
            if verb == "go":
                self.epochs_done, self.batches_done = map(int, rest.split())
                self.outcome = None
                return
            if verb == "stop":
                self.outcome = Outcome(int(rest))
                return
            self._obey(channel, verb, rest)

    def _obey(self, channel: Channel, verb: str, rest: str) -> None:
        if verb == "set":
            value, key = rest.split(" ", 1)
            self._on_set(key, float(value))
        elif verb == "save" and self._checkpointer is not None:
            channel.send_arrays(self._checkpointer.save(Part(int(rest))))
        elif verb == "load" and self._checkpointer is not None:
            self._checkpointer.load(Part(int(rest)), channel.receive_arrays())
            channel.tell("done")
        else:
            raise ConnectionError(
                f"the engine said {verb!r}, which this engine_sdk does not know. Use the engine's own."
            )

    def _finish_at_exit(self, pid: int) -> None:
        """A script that leaves its loop early has its state saved too, unless an exception ended it."""
        if os.getpid() == pid and not hasattr(sys, "last_value"):
            self.stand_still("finish")
