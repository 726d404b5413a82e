"""Keeps the state of a PyTorch training loop."""

from __future__ import annotations

import functools
import io
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch  # type: ignore[import-not-found, unused-ignore]

from engine_sdk._run import current_run
from engine_sdk._state import Array, Part, SavedFile
from engine_sdk._tensors import arrays_of, tensor_like

__all__ = ["Stateful", "keep_state"]

_TRAINING_STATE = "torch/training"


class Stateful(Protocol):
    """A module, an optimizer, a scheduler, a gradient scaler, or anything like them."""

    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


def keep_state(model: Stateful, *others: Stateful) -> None:
    """Gives the run pause, resume and best weights. Call it before training begins, on every rank.

    The model's state_dict is the run's weights. The others, and PyTorch's random state, are kept for resuming.
    """
    current_run()._session.keep_and_load(_TorchCheckpointer(model, others))


@dataclass(frozen=True)
class _TorchCheckpointer:
    model: Stateful
    others: tuple[Stateful, ...]

    def save(self, part: Part) -> Iterator[Array | SavedFile]:
        if part is Part.WEIGHTS:
            yield from arrays_of(self._model_state(tensors=True))
            return
        uses_cuda = torch.cuda.is_initialized()  # type: ignore[no-untyped-call, unused-ignore]
        state = {
            "model": self._model_state(tensors=False),
            "others": [other.state_dict() for other in self.others],
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state_all() if uses_cuda else [],
        }
        with tempfile.NamedTemporaryFile(dir=current_run().dir) as file:
            torch.save(state, file.file)
            file.flush()
            yield SavedFile(_TRAINING_STATE, Path(file.name))

    def load(self, part: Part, arrays: Mapping[str, Array]) -> None:
        if part is Part.WEIGHTS:
            weights = self._model_state(tensors=True)
            self._update_model({name: tensor_like(tensor, arrays, name) for name, tensor in weights.items()})
            return
        # The script wrote this itself, and a scheduler's state may hold any object.
        state = torch.load(io.BytesIO(arrays[_TRAINING_STATE].data), map_location="cpu", weights_only=False)
        if len(state["others"]) != len(self.others):
            raise ValueError("keep_state was given other objects when the checkpoint was made. Start a new run.")
        self._update_model(state["model"])
        for index, other in enumerate(self.others):
            other.load_state_dict(state["others"][index])
        restore_random = functools.partial(_set_random_state, state["random"], state["cuda_random"])
        restore_random()
        # A DataLoader draws from it as it starts, and its transforms for the batches that are skipped.
        current_run()._after_skipping = restore_random

    def _model_state(self, *, tensors: bool) -> dict[str, Any]:
        return {name: value for name, value in self.model.state_dict().items() if torch.is_tensor(value) == tensors}

    def _update_model(self, changes: Mapping[str, Any]) -> None:
        state = self.model.state_dict()
        state.update(changes)
        self.model.load_state_dict(state)


def _set_random_state(cpu: Any, cuda: list[Any]) -> None:
    torch.set_rng_state(cpu)
    torch.cuda.set_rng_state_all(cuda[: torch.cuda.device_count()])
