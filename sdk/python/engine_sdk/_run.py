"""What a script sees of its run."""

from __future__ import annotations

import functools
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from engine_sdk._session import Outcome, Session
from engine_sdk._state import FileKeeper

Batch = TypeVar("Batch")

# The `command` model's default for fit.epochs, which stands for "as many as the program takes".
_UNLIMITED_EPOCHS = 1_000_000


class Run:
    """The run that this script is. Get it from current_run(), and use it from one thread."""

    params: dict[str, Any]
    """The resolved experiment, with live changes applied. Empty outside the engine."""

    dir: Path
    """The run's folder. The current one outside the engine."""

    def __init__(self, params: dict[str, Any], folder: Path, address: str | None) -> None:
        self.params = params
        self.dir = folder
        self._session = Session(address, self._set)
        self._listeners: dict[str, list[Callable[[float], object]]] = {}
        self._uses_epochs = False
        self._epoch_is_open = False
        self._batches_met = 0

    @property
    def ended(self) -> bool:
        """Whether the engine has ended training, for any reason."""
        return self._session.outcome is not None

    @property
    def interrupted(self) -> bool:
        """Whether training was stopped, paused or failed. The script should then exit soon."""
        return self._session.outcome in (Outcome.SUSPEND, Outcome.FAIL)

    def param(self, key: str, default: Any = None) -> Any:
        """The value at a dotted path such as "optimizer.learning_rate", or the default if there is none."""
        value: Any = self.params
        for part in key.split("."):
            if isinstance(value, list) and part.isdigit() and int(part) < len(value):
                value = value[int(part)]
            elif isinstance(value, dict) and part in value:
                value = value[part]
            else:
                return default
        return value

    def on_change(self, key: str, listener: Callable[[float], object]) -> None:
        """Calls the listener, between batches, whenever a callback or `engine set` changes a number of [optimizer]."""
        self._listeners.setdefault(key, []).append(listener)

    def keep_state(
        self, *, save: Callable[[Path], object], load: Callable[[Path], object], file_name: str = "state"
    ) -> None:
        """Gives the run pause, resume and best weights. Call it before training begins.

        `save` writes all that training needs to the file at the path that it is given, and `load` reads it back. The
        engine calls them between batches. `file_name` is for libraries that insist on an extension.
        """
        self._session.keep(FileKeeper(save, load, file_name, self.dir))

    def epochs(self, default: int = 1) -> Iterator[int]:
        """The epochs still to train, counted from 1. It ends early when the run is told to stop.

        There are fit.epochs in all, or `default` if the experiment does not say, and outside the engine.
        """
        if default < 1:
            raise ValueError(f"epochs() needs a default of at least 1, and was given {default}.")
        session = self._session
        session.begin_loop(default)
        self._uses_epochs = True
        if not session.is_managed:
            yield from range(1, default + 1)
            return
        while not self.ended:
            self._epoch_is_open = True
            yield session.epochs_done + 1
            if self._epoch_is_open:
                self.report()

    def batches(self, loader: Iterable[Batch], *, training: bool = True) -> Iterator[Batch]:
        """The loader's batches, each a step of the run. It ends early when the run is told to stop.

        An epoch that is resumed skips the batches that it had trained on. With `training=False`, for validation, the
        run can stop between batches too, but they are not steps and none is skipped.
        """
        session = self._session
        session.begin()
        if self.interrupted or (training and self.ended):
            return
        for batch in loader:
            if training:
                self._batches_met += 1
                if self._batches_met <= session.batches_done:
                    continue
            yield batch
            session.stand_still("step" if training else "idle")
            if self.interrupted or (training and self.ended):
                return

    def track(self, **metrics: SupportsFloat) -> None:
        """Adds one batch's metrics. The epoch's are their means."""
        self._session.begin()
        self._session.tell_metrics("sample", metrics)

    def report(self, **metrics: SupportsFloat) -> None:
        """Ends the epoch, with these metrics. The experiment's callbacks have acted by the time it returns.

        State may be saved now, so it belongs last in the loop. An epoch that was cut short is not recorded.
        """
        session = self._session
        session.begin()
        if self.ended and not self._uses_epochs:
            # The loop is the script's own, and nothing else can end it.
            sys.exit(0)
        if session.is_managed and self._uses_epochs and not self._epoch_is_open:
            warnings.warn(
                "not recorded: report() ends an epoch, so call it once in each of run.epochs().", stacklevel=2
            )
            return
        session.tell_metrics("metric", metrics)
        self._epoch_is_open = False
        self._batches_met = 0
        session.stand_still("epoch")

    def _set(self, key: str, value: float) -> None:
        section, name = key.split(".", 1)
        self.params[section][name] = value
        for listener in self._listeners.get(key, []):
            listener(value)


@functools.cache
def current_run() -> Run:
    """The run that this process belongs to. Outside the engine, one that has no parameters and never stops early."""
    address = os.environ.get("ENGINE_CHANNEL")
    if not address:
        return Run({}, Path.cwd(), None)
    folder = Path(os.environ["ENGINE_RUN_DIR"])
    params = json.loads((folder / "params.json").read_text(encoding="utf-8"))
    if params["fit"]["epochs"] == _UNLIMITED_EPOCHS:
        del params["fit"]["epochs"]
    return Run(params, folder, address)
