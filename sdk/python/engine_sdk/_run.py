"""What a script sees of its run."""

from __future__ import annotations

import functools
import json
import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from engine_sdk._metrics import checked, row_of
from engine_sdk._params import Params
from engine_sdk._session import Outcome, Session, is_engine_recent
from engine_sdk._state import FileCheckpointer

Batch = TypeVar("Batch")

# The `command` model's default for fit.epochs, which stands for "as many as the program takes".
_UNLIMITED_EPOCHS = 1_000_000
LEARNING_RATE = "optimizer.learning_rate"


class Run:
    """The run that this script is. Get it from current_run(), on every rank, and use it from one thread."""

    dir: Path
    """The run's folder. The current one outside the engine."""

    def __init__(self, params: dict[str, Any], folder: Path, address: str | None) -> None:
        self._params = Params(params, folder if address else None)
        self.dir = folder
        self._session = Session(address, folder, self._set)
        self._listeners: dict[str, list[Callable[[float], object]]] = {}
        self._changed: dict[str, float] = {}
        self._pin_rate: Callable[[float], object] = lambda rate: None
        self._after_skipping: Callable[[], object] = lambda: None
        self._uses_epochs = False
        self._epoch_is_open = False
        self._batches_met = 0
        self._is_in_batch = False
        self._has_reported = False
        self._reports_in_parts = False
        self._reported: set[str] = set()
        self._last_epochs: set[str] = set()
        # A run keeps the build of the `command` model that it was submitted with, and the first knew no "report".
        self._reports_within_epochs = "ENGINE_CLIENT_PROTOCOL" in os.environ

    @property
    def params(self) -> dict[str, Any]:
        """The resolved experiment, with live changes applied. Empty outside the engine."""
        return self._params.whole()

    @property
    def ended(self) -> bool:
        """Whether the engine has ended training, for any reason."""
        return self._session.outcome is not None or self._session.is_cut_short

    @property
    def interrupted(self) -> bool:
        """Whether training was stopped, paused or failed. The script should then exit soon."""
        return self._session.outcome in (Outcome.SUSPEND, Outcome.FAIL)

    def param(self, key: str, default: Any = None) -> Any:
        """The value at a dotted path such as "optimizer.learning_rate", or the default if there is none."""
        return self._params.get(key, default)

    def on_change(self, key: str, listener: Callable[[float], object]) -> None:
        """Calls the listener, between batches, whenever a callback or `engine set` changes a number of [optimizer]."""
        self._listeners.setdefault(key, []).append(listener)
        # A resumed run's changes come with its state, which may have been loaded already.
        if key in self._changed and self._session.is_before_loop:
            listener(self._changed[key])

    def keep_state(
        self, *, save: Callable[[Path], object], load: Callable[[Path], object], file_name: str = "state"
    ) -> None:
        """Gives the run pause, resume and best weights. Call it before training begins.

        `save` writes all that training needs to the file at the path that it is given, and `load` reads it back. The
        engine calls them between batches. On a resume, `load` is called as epochs() begins or, in a
        script without that, at once. `file_name` is for libraries that insist on an extension.
        """
        self._session.keep_and_load(FileCheckpointer(save, load, file_name, self.dir))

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
                self._end_epoch()

    def batches(self, loader: Iterable[Batch], *, training: bool = True) -> Iterator[Batch]:
        """The loader's batches, each a step of the run. It ends early when the run is told to stop.

        An epoch that is resumed skips the batches that it had trained on. With `training=False`, for validation, the
        run can stop between batches too, but they are not steps and none is skipped.
        """
        session = self._session
        session.has_batches = session.has_batches or training
        session.begin()
        if self.interrupted or (training and self.ended):
            return
        # Under run.epochs(), that ends the epoch. A loop of the script's own over a stream has only report() to do so.
        is_one_pass = training and (self._uses_epochs or isinstance(loader, Sized))
        if is_one_pass and self._has_reported and not self._uses_epochs:
            self._end_epoch()
            if self.ended:
                sys.exit(0)
        for batch in loader:
            if training:
                self._batches_met += 1
                if self._batches_met <= session.batches_done:
                    if self._batches_met == session.batches_done:
                        self._after_skipping()
                    continue
            was_in_batch, self._is_in_batch = self._is_in_batch, self._is_in_batch or is_one_pass
            try:
                yield batch
            finally:
                self._is_in_batch = was_in_batch
            if training:
                self._last_epochs.clear()
                session.stand_still("step", meets=True)
            elif not was_in_batch and session.size == 1:
                # Within a training batch, or with other ranks elsewhere, is no place to resume from.
                session.stand_still("idle")
            if self.interrupted or (training and self.ended):
                return

    def track(self, **metrics: SupportsFloat) -> None:
        """Adds one batch's metrics. The epoch's are their means."""
        self._session.begin()
        self._session.tell_metrics("sample", checked(metrics))

    def log(self, *, step: int | None = None, **metrics: SupportsFloat) -> None:
        """Adds any metrics to the run's curves by step, at any time. Without `step`, it is the step under way.

        The latest values join the next report. One that is monitored, or is a validation's, makes a report itself.
        """
        session, values = self._session, checked(metrics)
        if step is None and self._is_in_batch:
            step = session.steps_done + 1
        if step is not None and operator.index(step) < 0:
            raise ValueError(f"a step cannot be negative, and is {step}.")
        if self._note("log", row_of(step if step is None else operator.index(step), values)) and session.begun:
            session.stand_still("logged", *["in-batch"] * self._is_in_batch)

    def summary(self, **metrics: SupportsFloat) -> None:
        """Final figures, which join the run's metrics. If the monitored one is among them, it is the run's score."""
        for name, value in checked(metrics).items():
            self._note("summary", value, name)

    def report(self, **metrics: SupportsFloat) -> None:
        """Records these metrics. The experiment's callbacks have acted, and may have saved weights, when it returns.

        Call it once in each epoch, or as often as the script validates. Without run.epochs(), it ends the epoch unless
        it is called within run.batches().
        """
        session = self._session
        session.begin()
        if not self._uses_epochs and self._reports_in_parts and not self._reported.isdisjoint(metrics):
            self._end_epoch()
        if self.ended and not self._uses_epochs:
            # The loop is the script's own, and nothing else can end it.
            sys.exit(0)
        if session.is_managed and self._uses_epochs and not self._epoch_is_open:
            warnings.warn("not recorded: call report() within the loop over run.epochs().", stacklevel=2)
            return
        session.tell_metrics("metric", checked(metrics))
        if not self._reports_within_epochs:
            self._end_epoch()
        elif self._uses_epochs or self._is_in_batch or self._reports_in_parts:
            self._has_reported = True
            self._reported.update(metrics)
            session.stand_still("report", *["in-batch"] * self._is_in_batch)
        elif metrics and self._last_epochs and self._last_epochs.isdisjoint(metrics) and not session.keeps_state:
            # As with one call for the loss and one for val_loss. From now on, an epoch ends when a metric repeats.
            self._reports_in_parts = True
            session.stand_still("report", "late")
        else:
            self._end_epoch()
            self._last_epochs = set(metrics)

    def _end_epoch(self) -> None:
        self._epoch_is_open = self._has_reported = self._is_in_batch = False
        self._batches_met = 0
        self._reported.clear()
        self._session.stand_still("epoch", meets=True)

    def _note(self, *words: object) -> bool:
        if not self._session.is_managed or not is_engine_recent():
            return False
        from engine_startup.notes import note, rank_and_size

        if rank_and_size()[0] == 0:
            note(*words)
        return True

    def _set(self, key: str, value: float) -> None:
        self._params.change(key, value)
        self._changed[key] = value
        for listener in self._listeners.get(key, []):
            listener(value)
        if key == LEARNING_RATE and key not in self._listeners and not self._session.is_explicit:
            self._pin_rate(value)


@functools.cache
def current_run() -> Run:
    """The run that this process belongs to. Outside the engine, one that has no parameters and never stops early."""
    run = the_run()
    run._note("source", "sdk")
    return run


@functools.cache
def the_run() -> Run:
    """The same, where it is not the script that asks."""
    address = os.environ.get("ENGINE_CHANNEL")
    if not address:
        return Run({}, Path.cwd(), None)
    folder = Path(os.environ["ENGINE_RUN_DIR"])
    params = json.loads((folder / "params.json").read_text(encoding="utf-8"))
    if params["fit"]["epochs"] == _UNLIMITED_EPOCHS:
        del params["fit"]["epochs"]
    return Run(params, folder, address)
