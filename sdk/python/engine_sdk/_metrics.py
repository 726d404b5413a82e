"""Metrics as the engine takes them: a printable name, and one number."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_COUNTED = ("epoch", "step", "seconds")
_LONGEST_NAME = 200


def is_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and name.isprintable()
        and name not in _COUNTED
        and 0 < len(name.encode()) <= _LONGEST_NAME
    )


def number_of(name: str, value: Any) -> float:
    try:
        # PyTorch warns at float() of a tensor that has a gradient.
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"the metric '{name}' must be one number, and is a {type(value).__name__}.") from error


def checked(metrics: Mapping[str, Any]) -> dict[str, float]:
    for name in metrics:
        if not is_name(name):
            raise ValueError(
                f"{name!r} cannot be a metric's name: it must be printable, in up to {_LONGEST_NAME} bytes; the engine "
                "counts epoch, step and seconds itself."
            )
    return {name: number_of(name, value) for name, value in metrics.items()}


def row_of(step: int | None, metrics: Mapping[str, float]) -> str:
    """Without a step, the engine counts."""
    return "\t".join([str(-1 if step is None else step), *(f"{value} {name}" for name, value in metrics.items())])
