"""A Keras model's variables and learning rate, as the engine saves and sets them."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy

from engine_sdk._state import Array, saved_bytes

from .fit import Fit


class KerasVariables(Fit):
    def __init__(self, model: Any, *, is_explicit: bool) -> None:
        super().__init__(f"Keras {sys.modules['keras'].__version__}", is_explicit=is_explicit)
        self._model = model
        self._pinned: float | None = None
        self._ratios: list[float] = []

    def weights(self) -> Iterator[Array]:
        return arrays_of(_named(self._synced().weights))

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        assign(_named(self._synced().weights), arrays)

    def sample_of_weights(self) -> object:
        return [array.data for array in arrays_of(_named(self._synced().trainable_weights[-1:]))]

    def rate(self) -> float | None:
        """A schedule is compiled into the step."""
        optimizers = self._optimizers()
        inner = [getattr(optimizer, "inner_optimizer", optimizer) for optimizer in optimizers]
        if not all(hasattr(getattr(optimizer, "_learning_rate", None), "assign") for optimizer in inner):
            return None
        return _rate_of(optimizers[0]) if self._pinned is None else self._pinned

    def pin_rate(self, rate: float) -> None:
        self._pinned = rate
        self._assign_rate(rate)

    def _assign_rate(self, rate: float) -> bool:
        if self.rate() is None:
            return False
        optimizers = self._optimizers()
        first = _rate_of(optimizers[0])
        self._ratios = self._ratios or [_rate_of(optimizer) / first if first else 1 for optimizer in optimizers]
        for optimizer, ratio in zip(optimizers, self._ratios):
            optimizer.learning_rate = rate * ratio
        return True

    def _own_optimizers(self) -> dict[str, Any]:
        """As a GAN has them, beside a compiled one that it never uses."""
        model, kind = self._synced(), sys.modules["keras"].optimizers.Optimizer
        return {name: one for name, one in vars(model).items() if isinstance(one, kind) and one is not model.optimizer}

    def _all_optimizers(self) -> dict[str, Any]:
        return {**self._own_optimizers(), "optimizer": self._model.optimizer}

    def _optimizers(self) -> list[Any]:
        return list(self._own_optimizers().values()) or [self._model.optimizer]

    def _synced(self) -> Any:
        """Under JAX, the variables are behind the training's own state until then."""
        getattr(self._model, "jax_state_sync", lambda: None)()
        return self._model

    def _training_variables(self) -> dict[str, Any]:
        model = self._synced()
        weights = set(map(id, model.weights))
        seeds = [variable for variable in model.non_trainable_variables if id(variable) not in weights]
        own = {
            f"{name}/{index}": variable
            for name, optimizer in self._own_optimizers().items()
            for index, variable in enumerate(optimizer.variables)
        }
        return {**_named(seeds + list(model.optimizer.variables)), **own}

    def _metric_variables(self) -> dict[str, Any]:
        return {f"keras/metrics/{index}": variable for index, variable in enumerate(self._synced().metrics_variables)}


def _rate_of(optimizer: Any) -> float:
    return float(f"{float(optimizer.learning_rate.numpy()):.7g}")


def _named(variables: list[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for index, variable in enumerate(variables):
        named[f"{variable.path}#{index}" if variable.path in named else variable.path] = variable
    return named


def arrays_of(variables: Mapping[str, Any]) -> Iterator[Array]:
    for name, variable in variables.items():
        values = numpy.asarray(variable.numpy(), dtype=variable.dtype)
        yield Array.of(name, variable.dtype, values.shape, values.tobytes())


def assign(variables: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    for name, variable in variables.items():
        dtype = numpy.dtype(variable.dtype)
        data = saved_bytes(arrays, name, int(numpy.prod(variable.shape)) * dtype.itemsize)
        variable.assign(numpy.frombuffer(data, dtype).reshape(variable.shape))
