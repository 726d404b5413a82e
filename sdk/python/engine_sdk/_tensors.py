"""PyTorch's tensors as the engine's arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from engine_sdk._state import Array, saved_bytes


def arrays_of(tensors: Mapping[str, Any]) -> Iterator[Array]:
    for name, tensor in tensors.items():
        data = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data
        yield Array.of(name, str(tensor.dtype).removeprefix("torch."), tensor.shape, data)


def tensor_like(tensor: Any, arrays: Mapping[str, Array], name: str) -> Any:
    data = saved_bytes(arrays, name, tensor.numel() * tensor.element_size())
    return torch.frombuffer(data, dtype=tensor.dtype).reshape(tensor.shape) if data else tensor
