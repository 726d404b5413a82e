"""Keras 3's Model.fit, on any backend."""

from __future__ import annotations

import contextlib
import functools
import glob
import inspect
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy

from engine_sdk._state import Array
from engine_startup.notes import note

from . import random_state
from .attributes import Attributes, by_class, is_scripts_own
from .connection import scalars
from .fit import Fit, scored
from .hooks import is_known, plan, wrap_all
from .keras_variables import KerasVariables, arrays_of, assign

_NEXT_EPOCH = "keras/next_epoch"
_STATEFUL = ("EarlyStopping", "ReduceLROnPlateau", "ModelCheckpoint", "History", "SwapEMAWeights")


class _CutShortError(Exception):
    pass


def _is_known() -> bool:
    return is_known("Keras", sys.modules["keras"].__version__, (3, 7), 3)


@functools.cache
def join(keras: ModuleType) -> None:
    if not _is_known():
        return
    callbacks = keras.callbacks.CallbackList
    batches = sys.modules["keras.src.trainers.epoch_iterator"].EpochIterator
    events = (
        "on_epoch_begin",
        "on_train_batch_begin",
        "on_train_batch_end",
        "on_test_begin",
        "on_test_batch_end",
        "on_epoch_end",
    )
    wrap_all(
        [
            (keras.Model, "fit", _fit),
            (keras.Model, "evaluate", _evaluate),
            (callbacks, "on_train_begin", _on_train_begin),
            *((callbacks, event, _while_fitting(getattr(KerasFit, event))) for event in events),
            (batches, "reset", _reset_batches),
            (batches, "_enumerate_iterator", _enumerate_batches),
        ]
    )
    note("source")


def _fit(original: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    call = inspect.signature(original).bind(model, *arguments, **options)
    given = call.arguments.get("callbacks")
    listed = sys.modules["keras"].tree.flatten(getattr(given, "callbacks", given))
    is_explicit = any(getattr(callback, "joins_the_engine", False) for callback in listed)
    if Fit.current is not None or not (is_explicit or "ENGINE_ATTACH" in os.environ) or not _is_known():
        return original(model, *arguments, **options)
    # A script that calls fit() for each epoch prints its own curve, which those patterns read as one.
    is_one_epoch = call.arguments.get("epochs", 1) - call.arguments.get("initial_epoch", 0) == 1
    if is_one_epoch and plan().get("has_patterns") and not is_explicit and not Fit.has_had_one:
        return original(model, *arguments, **options)
    fit = KerasFit(model, call.arguments.get("x"), is_explicit=is_explicit)
    with fit:
        return fit.run(original, call) if fit.open() else original(model, *arguments, **options)


def _evaluate(original: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    """Its names are those of training, so they are given as a test's."""

    def results(result: object) -> dict[str, Any]:
        if isinstance(result, dict):
            return {f"test_{name}": value for name, value in result.items()}
        # A test_step of the script's own may give others than the model's metrics.
        given = scalars(dict(enumerate(result if isinstance(result, list) else [result]))).values()
        return {f"test_{name}": value for name, value in scalars(model.get_metrics_result()).items() if value in given}

    call = functools.partial(original, model, *arguments, **options)
    return scored(call, results) if "ENGINE_ATTACH" in os.environ else call()


def _active_fit() -> KerasFit | None:
    return Fit.current if isinstance(Fit.current, KerasFit) and Fit.current.is_active else None


def _on_train_begin(original: Any, callbacks: Any, *arguments: Any, **options: Any) -> None:
    call = functools.partial(original, callbacks, *arguments, **options)
    fit = _active_fit()
    fit.on_train_begin(call, callbacks) if fit and fit.callbacks is None else call()


def _while_fitting(method: Callable[..., None]) -> Callable[..., None]:
    def wrapper(original: Any, callbacks: Any, *arguments: Any, **options: Any) -> None:
        fit = _active_fit()
        if fit and fit.callbacks is callbacks:
            method(fit, functools.partial(original, callbacks, *arguments, **options), *arguments)
        else:
            original(callbacks, *arguments, **options)

    return wrapper


def _reset_batches(original: Any, batches: Any) -> None:
    original(batches)
    if (fit := _active_fit()) and fit.batches is None:
        fit.batches = batches


def _enumerate_batches(original: Any, batches: Any) -> Any:
    fit = _active_fit()
    return (
        fit.batches_to_train(original(batches))
        if fit and fit.batches is batches and fit.callbacks
        else original(batches)
    )


class KerasFit(KerasVariables):
    """Each hook is given the call that it stands in for, which tells the script's callbacks."""

    def __init__(self, model: Any, data: Any, *, is_explicit: bool) -> None:
        super().__init__(model, is_explicit=is_explicit)
        self.callbacks: Any = None
        self.batches: Any = None
        self._loaders = [data]
        self._attributes = Attributes({})
        self._to_restore: dict[str, Any] | None = None
        self._first_epoch = self._epochs = self._epoch = self._batches_done = 0
        self._random_at_epoch: random_state.RandomState = {}
        self._at_validation: dict[str, Any] | None = None
        self._training_logs: dict[str, Any] = {}
        self._has_stepped = self._is_stand_in = False

    def shared_state(self, is_leader: bool) -> Iterator[Array]:
        if is_leader:
            yield from arrays_of({**self._training_variables(), **self._metric_variables()})
            yield Array.blob(_NEXT_EPOCH, str(self._epoch).encode())

    def own_state(self) -> dict[str, Any]:
        return {
            "first_epoch": self._first_epoch,
            "epochs": self._epochs,
            "batches_done": self._batches_done,
            "optimized": {
                name: [variable.path for variable in one._trainable_variables]
                for name, one in self._all_optimizers().items()
                if one.built
            },
            "is_built": bool(self._model.built),
            "checkpoints": self._checkpoint_paths(),
            "random": {"at_epoch": self._random_at_epoch, "now": random_state.capture(self._loaders)},
            "attributes": self._attributes.capture(with_scalars=self.is_ending),
            "should_stop": bool(self._model.stop_training) and not self.is_cut_short,
            **(self._at_validation or {}),
        }

    def _checkpoint_paths(self) -> list[str]:
        kind = sys.modules["keras"].callbacks.ModelCheckpoint
        listed = self.callbacks.callbacks if self.callbacks else ()
        return [os.path.abspath(one.filepath) for one in listed if isinstance(one, kind)]

    def run(self, original: Any, call: inspect.BoundArguments) -> Any:
        own = self._to_restore = self.saved.own if self.saved else None
        self.recognize(call.arguments.get("x"))
        self._first_epoch = (own or {}).get("first_epoch", call.arguments.get("initial_epoch", 0))
        # A script that has found its own checkpoint may ask for just the rest.
        self._epochs = call.arguments["epochs"] = max(call.arguments.get("epochs", 1), (own or {}).get("epochs", 0))
        try:
            history = original(*call.args, **call.kwargs)
        except _CutShortError:
            history = self._end_early()
        finally:
            self._model._initial_epoch = None
        self.end()
        return history

    def on_train_begin(self, call: Any, callbacks: Any) -> None:
        self.callbacks, model = callbacks, self._model
        holders = by_class(
            [one for one in callbacks.callbacks if is_scripts_own(one) or type(one).__name__ in _STATEFUL]
        )
        self._attributes = Attributes(holders, private=frozenset(holders))
        if self.is_replay:
            raise _CutShortError
        for callback in callbacks.callbacks if self.saved else ():
            if type(callback).__name__ == "CSVLogger":
                callback.append = True
        self.start_at_experiments_rate(self._assign_rate)
        call()
        self._attributes.mark_unchanged()
        self._epoch = model._initial_epoch or self._first_epoch
        if self.saved:
            # The way in that Keras's own BackupAndRestore uses: fit() reads it after this hook.
            self._epoch = model._initial_epoch = int(bytes(self.saved.arrays[_NEXT_EPOCH].data))
            self._batches_done = self.saved.own.get("batches_done", 0)
            has_ended = self.saved.own.get("should_stop") or self._epoch >= self._epochs
            self._restore()
            if self._batches_done > 0 and not has_ended:
                # The epoch's hooks run again, so all is restored once more after them.
                self._to_restore = self.saved.own
            if has_ended:
                model._initial_epoch = self._epochs
        steps = -(-(callbacks.params.get("steps") or 0) // model.steps_per_execution)
        self.begin(max(self._epochs - self._first_epoch, 0), steps, self._epoch)
        if self.is_cut_short:
            raise _CutShortError

    def on_epoch_begin(self, call: Any, *_: object) -> None:
        call()
        if self._pinned is not None:
            self.pin_rate(self._pinned)

    def batches_to_train(self, batches: Iterator[Any]) -> Iterator[Any]:
        own = self._to_restore or {}
        if own:
            random_state.restore(own["random"]["at_epoch"], self._loaders)
        self._random_at_epoch = random_state.capture(self._loaders)
        # fit() needs one batch's logs, so one that resumes at its validation is given a stand-in for its last step.
        self._is_stand_in = "training_logs" in own
        for _ in range(self._batches_done - self._is_stand_in):
            *_, data = next(batches, [iter(())])
            for _ in range(self._model.steps_per_execution):
                next(data, None)
        yield from batches

    def on_train_batch_begin(self, call: Any, *_: object) -> None:
        if self._is_stand_in:
            saved = (self._to_restore or {})["training_logs"]
            self._skip_next_step({name: value.item() if value.size == 1 else value for name, value in saved.items()})
            return
        self._restore()
        self._sync_step()
        if not self.is_cut_short:
            call()
            return
        # As Keras stops by itself: it validates, and ends the epoch.
        self._is_stand_in = self._model.stop_training = True
        self._skip_next_step(self._training_logs)

    def on_train_batch_end(self, call: Any, _: int, logs: Mapping[str, Any] | None = None) -> None:
        if self._is_stand_in:
            self._is_stand_in = False
            return
        call()
        self._has_stepped, self._training_logs = True, dict(logs or {})
        self._batches_done += 1
        if self.is_trace_due():
            self.trace(logs)

    def on_test_begin(self, call: Any, *_: object) -> None:
        self._restore()
        logs = {
            name: numpy.asarray(sys.modules["keras"].ops.convert_to_numpy(value))
            for name, value in self._training_logs.items()
            if not isinstance(value, dict)
        }
        self._at_validation = {
            "training_logs": logs,
            "random": {"at_epoch": self._random_at_epoch, "now": random_state.capture(self._loaders)},
        }
        self._sync_step()
        self.before_validation()
        call()
        self.during_validation()

    def on_test_batch_end(self, call: Any, *_: object) -> None:
        call()
        # A resume would swap them again.
        if not self.has_swapped_weights:
            self.sync(has_stepped=False)
        if self.is_stopped:
            raise _CutShortError

    def on_epoch_end(self, call: Any, epoch: int, *_: object) -> None:
        self._restore()
        # As the last of the callbacks, which may add metrics of their own.
        last = sys.modules["keras"].callbacks.LambdaCallback(on_epoch_end=lambda _, logs: self.report(logs))
        self.callbacks.callbacks.append(last)
        try:
            call()
        finally:
            self.callbacks.callbacks.pop()
        self._epoch, self._batches_done, self._at_validation = epoch + 1, 0, None
        if self._pinned is not None:
            self.pin_rate(self._pinned)
        has_stepped, self._has_stepped = self._has_stepped, False
        self.sync(has_stepped=has_stepped, ends_epoch=True)
        if self.is_cut_short:
            self._model.stop_training = True

    def _sync_step(self) -> None:
        """Only when the next batch has come is it known that the last was not the epoch's last."""
        if self._has_stepped:
            self._has_stepped = False
            self.sync(has_stepped=True)
        if self.is_stopped:
            raise _CutShortError

    def _skip_next_step(self, logs: dict[str, Any]) -> None:
        model, train = self._model, self._model.train_function

        def stand_in(*arguments: Any) -> Any:
            model.train_function = train
            self._training_logs = logs
            model._get_metrics_result_or_logs = give_logs
            # JAX passes its state through.
            return (logs, arguments[0]) if len(arguments) == 2 else logs

        def give_logs(_: object) -> Any:
            del model._get_metrics_result_or_logs
            return logs

        model.train_function = stand_in

    def _end_early(self) -> Any:
        """What fit() does after its loop."""
        model = self._synced()
        self._restore()
        self._at_validation = None
        if not self.is_replay:
            model.optimizer.finalize_variable_values(model.trainable_weights)
            vars(model).pop("_eval_epoch_iterator", None)
            self.callbacks.on_train_end(logs=self._training_logs)
        model.history = next((one for one in self.callbacks.callbacks if type(one).__name__ == "History"), None)
        return model.history

    def _restore(self) -> None:
        """After the hooks that start a fit or an epoch, which may reset it."""
        own, self._to_restore = self._to_restore, None
        if own is None or self.saved is None:
            return
        model = self._synced()
        self._build(own)
        self.load_weights(self.saved.weights)
        variables = self._training_variables()
        if "optimized" in own and "optimizer" not in own["optimized"]:
            # Keras builds the compiled optimizer, also where train_step never uses it.
            variables = {name: one for name, one in variables.items() if name in self.saved.arrays}
        assign(variables, self.saved.arrays)
        for old, new in zip(own.get("checkpoints", ()), self._checkpoint_paths()):
            _bring_along(old, new)
        assign(
            {name: one for name, one in self._metric_variables().items() if name in self.saved.arrays},
            self.saved.arrays,
        )
        for callback in self.callbacks.callbacks:
            # It would take its first value as the best so far.
            if getattr(callback, "monitor_op", 0) is None:
                with contextlib.suppress(ValueError, AttributeError):
                    callback._set_monitor_op()
        self._attributes.restore(own.get("attributes", {}))
        model.history = next((one for one in self.callbacks.callbacks if type(one).__name__ == "History"), None)
        if self._pinned is not None:
            self.pin_rate(self._pinned)
        if "random" in own:
            random_state.restore(own["random"]["now"], self._loaders)

    def _build(self, own: Mapping[str, Any]) -> None:
        """TensorFlow leaves this to the first step."""
        model, is_tensorflow = self._model, sys.modules["keras"].backend.backend() == "tensorflow"
        if is_tensorflow and not own.get("is_built", True):
            # As in a GAN, it has a train_step and no call. All that this step changes is then restored.
            model.train_step(next(iter(self.batches._get_iterator())))
        elif is_tensorflow or not (model.built and model.optimizer.built):
            model._symbolic_build(data_batch=next(iter(self.batches._get_iterator())))
        by_path = {variable.path: variable for variable in model.weights}
        for name, optimizer in self._all_optimizers().items():
            if not optimizer.built and name in own.get("optimized", {}):
                optimizer.build([by_path[path] for path in own["optimized"][name]])


def _bring_along(old: str, new: str) -> None:
    """Where ModelCheckpoint's path has the time in it, the best so far is under the last attempt's."""
    pattern = re.sub(r"\{.*?\}", "*", glob.escape(old))
    for file in glob.glob(pattern) if old != new else ():
        copy = os.path.join(os.path.dirname(new), os.path.basename(file)) if "{" in new else new
        if os.path.isfile(file) and not os.path.exists(copy) and "{" not in copy:
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(file, copy)
