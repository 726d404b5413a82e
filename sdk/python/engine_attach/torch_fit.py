"""What Lightning's and Hugging Face's fits share."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from engine_sdk._run import the_run
from engine_sdk._state import Array, SavedFile
from engine_sdk._tensors import arrays_of, tensor_like

from .attributes import Attributes, by_class
from .fit import Fit
from .torch_rate import pinned_rate

_CHECKPOINT = "fit/checkpoint"
_SAMPLED = 64


def _has_grown(tensor: Any, saved: Array) -> bool:
    """A buffer may as it trains, as a quantization observer's does."""
    is_buffer = not isinstance(tensor, torch.nn.Parameter)
    return is_buffer and str(tensor.dtype) == f"torch.{saved.dtype}" and tuple(tensor.shape) != saved.shape


class TorchFit(Fit):
    def model(self) -> Any:
        raise NotImplementedError

    def optimizers(self) -> list[Any]:
        raise NotImplementedError

    def tensors(self) -> dict[str, Any]:
        state = self.model().state_dict(keep_vars=True)
        return {
            name: value
            for name, value in state.items()
            if torch.is_tensor(value) and value.layout is torch.strided and not value.is_quantized
        }

    def weights(self) -> Iterator[Array]:
        return arrays_of(self.tensors())

    def sample_of_weights(self) -> object:
        lazy = torch.nn.parameter.UninitializedTensorMixin
        trained = [one for one in self.model().parameters() if one.requires_grad and not isinstance(one, lazy)]
        return [one.detach().reshape(-1)[:_SAMPLED].tolist() for one in trained[:1] + trained[-1:]]

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        with torch.no_grad():
            for name, tensor in self.tensors().items():
                if isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin):
                    tensor.materialize(arrays[name].shape)
                elif name in arrays and _has_grown(tensor, arrays[name]):
                    tensor.resize_(arrays[name].shape)
                tensor.copy_(tensor_like(tensor, arrays, name))

    def rate(self) -> float | None:
        return pinned_rate.of(self.optimizers(), initial=self.steps == 0 and self.saved is None)

    def pin_rate(self, rate: float) -> None:
        pinned_rate.pin(self.optimizers(), rate)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        pinned_rate.release()

    def attributes_of(self, callbacks: list[Any]) -> Attributes:
        """With those of the modules: which are in eval mode, a scheduled dropout rate, or a metric's sums."""
        holders = by_class(callbacks)
        modules = {f"module {name}": module for name, module in self.model().named_modules()}
        return Attributes({**holders, **modules}, private=frozenset(holders))

    def frozen(self) -> set[str]:
        return {name for name, parameter in self.model().named_parameters() if not parameter.requires_grad}

    def freeze(self, names: set[str]) -> None:
        for name, parameter in self.model().named_parameters():
            parameter.requires_grad_(name not in names)

    @staticmethod
    def as_file(checkpoint: object) -> Iterator[SavedFile]:
        with tempfile.NamedTemporaryFile(dir=the_run().dir) as file:
            torch.save(checkpoint, file.file)
            file.flush()
            yield SavedFile(_CHECKPOINT, Path(file.name))

    @staticmethod
    def checkpoint_in(arrays: Mapping[str, Array]) -> Any:
        # The run wrote this itself, and a callback's state may hold any object.
        return torch.load(io.BytesIO(arrays[_CHECKPOINT].data), map_location="cpu", weights_only=False)
