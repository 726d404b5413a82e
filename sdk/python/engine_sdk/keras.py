"""Puts a Keras 3 `model.fit()` under the engine, on any backend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import keras  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy

from engine_sdk._run import current_run
from engine_sdk._state import Array, Part, saved_bytes

__all__ = ["EngineCallback"]

_LEARNING_RATE = "optimizer.learning_rate"
_NEXT_EPOCH = "keras/next_epoch"


class EngineCallback(keras.callbacks.Callback):  # type: ignore[misc, unused-ignore]
    """Reports the fit's metrics, ends it within a batch when the run is told to stop, and keeps its state.

    The experiment's optimizer.learning_rate, if it has one, replaces the optimizer's. A fit that was stopped within
    an epoch starts that epoch again, from the weights and optimizer state that it had reached. Put this callback
    last, so that it sees what the others have done. Outside the engine it does nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self._run = current_run()
        self._session = self._run._session
        self._is_fitting = False
        self._next_epoch = 0

    def on_train_begin(self, logs: Mapping[str, Any] | None = None) -> None:
        if not self._session.is_managed:
            return
        if not self._session.begun:
            self._session.keep(_FitCheckpointer(self))
            self._run.on_change(_LEARNING_RATE, self._set_learning_rate)
            if (rate := self._run.param(_LEARNING_RATE)) is not None:
                self._set_learning_rate(rate)
        self._session.begin_loop(self.params["epochs"])
        self._is_fitting = True
        # The way in that Keras's own BackupAndRestore uses: fit() reads it after this hook.
        self.model._initial_epoch = self.params["epochs"] if self._run.ended else self._next_epoch

    def on_epoch_begin(self, epoch: int, logs: Mapping[str, Any] | None = None) -> None:
        self._next_epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Mapping[str, Any] | None = None) -> None:
        self._stand_still("step", logs)

    def on_test_batch_end(self, batch: int, logs: Mapping[str, Any] | None = None) -> None:
        self._stand_still("idle", None)
        if self._is_fitting and self._run.ended:
            self.model.stop_evaluating = True

    def on_epoch_end(self, epoch: int, logs: Mapping[str, Any] | None = None) -> None:
        self._next_epoch = epoch + 1
        self._stand_still("epoch", logs)

    def on_train_end(self, logs: Mapping[str, Any] | None = None) -> None:
        if self._is_fitting:
            self._session.stand_still("finish")
            self.model._initial_epoch = None
        self._is_fitting = False

    def _stand_still(self, message: str, logs: Mapping[str, Any] | None) -> None:
        if not self._is_fitting:
            return
        # A metric for each class, say, is not one number.
        scalars = {name: value for name, value in (logs or {}).items() if _is_scalar(value)}
        self._session.tell_metrics("metric", scalars)
        self._session.stand_still(message)
        if self._run.ended:
            self.model.stop_training = True

    def _set_learning_rate(self, rate: float) -> None:
        self.model.optimizer.learning_rate = float(rate)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, (int, float)) or getattr(value, "shape", None) == ()


class _FitCheckpointer:
    def __init__(self, callback: EngineCallback) -> None:
        self._callback = callback

    def save(self, part: Part) -> Iterator[Array]:
        for name, variable in self._variables(part).items():
            values = numpy.asarray(variable.numpy(), dtype=variable.dtype)
            yield Array.of(name, variable.dtype, values.shape, values.tobytes())
        if part is Part.TRAINING:
            yield Array.blob(_NEXT_EPOCH, str(self._callback._next_epoch).encode())

    def load(self, part: Part, arrays: Mapping[str, Array]) -> None:
        if not self._callback.model.built:
            raise RuntimeError("the model must be built before it can resume. Give it a keras.Input, or call it once.")
        for name, variable in self._variables(part).items():
            dtype = numpy.dtype(variable.dtype)
            data = saved_bytes(arrays, name, int(numpy.prod(variable.shape)) * dtype.itemsize)
            variable.assign(numpy.frombuffer(data, dtype).reshape(variable.shape))
        if part is Part.TRAINING:
            self._callback._next_epoch = int(bytes(arrays[_NEXT_EPOCH].data))

    def _variables(self, part: Part) -> dict[str, Any]:
        # Under JAX, reading `model` is what brings the variables up to date.
        model = self._callback.model
        variables = list(model.weights)
        if part is Part.TRAINING:
            weights = set(map(id, variables))
            seeds = [variable for variable in model.non_trainable_variables if id(variable) not in weights]
            variables = seeds + self._optimizer_variables(model)
        named: dict[str, Any] = {}
        for index, variable in enumerate(variables):
            named[f"{variable.path}#{index}" if variable.path in named else variable.path] = variable
        return named

    @staticmethod
    def _optimizer_variables(model: Any) -> list[Any]:
        if model.optimizer is None:
            return []
        # TensorFlow leaves this to the first step.
        if model.built and not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        return list(model.optimizer.variables)
