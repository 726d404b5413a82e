"""Tells one fold's training data from another's, without loading any."""

from __future__ import annotations

import zlib
from typing import Any

_ROWS = 8
_DEEPEST = 4


def identity_of(data: Any, depth: int = 0) -> object:
    """Of arrays, and of the datasets that hold them or pick rows. Of anything else it is just the length, or None."""
    if depth > _DEEPEST or data is None or isinstance(data, (int, float, str)):
        return data if depth <= _DEEPEST else None
    if hasattr(data, "shape") and hasattr(data, "tolist"):
        ends = (
            [data.tolist()]
            if not data.shape
            else [rows.reshape(-1)[:64].tolist() for rows in (data[:_ROWS], data[-_ROWS:])]
        )
        return tuple(data.shape), zlib.crc32(repr(ends).encode()) if str(data.dtype) != "object" else 0
    if isinstance(data, dict):
        return [identity_of(value, depth + 1) for value in list(data.values())[:_ROWS]]
    if isinstance(data, (list, tuple)):
        return len(data), [identity_of(item, depth + 1) for item in (*data[:2], *data[-2:])]
    if type(data).__name__ == "DataLoader":
        return identity_of(data.dataset, depth + 1), identity_of(getattr(data.sampler, "indices", None), depth + 1)
    if getattr(data, "_indices", None) is not None and hasattr(data._indices, "column"):
        return identity_of(data._indices.column(0).to_numpy(), depth + 1)
    for part in ("indices", "tensors"):
        if part in getattr(data, "__dict__", {}):
            return identity_of(getattr(data, part), depth + 1)
    try:
        return len(data)
    except (TypeError, ValueError, NotImplementedError):
        return None
