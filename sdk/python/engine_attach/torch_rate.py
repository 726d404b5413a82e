"""`engine set` of the learning rate, for PyTorch's optimizers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def _groups(optimizers: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        group
        for optimizer in optimizers
        for group in optimizer.param_groups
        if group.get("lr") is not None and group["params"]
    ]


def _assign(group: dict[str, Any], rate: float) -> None:
    if hasattr(group["lr"], "fill_"):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate


class PinnedRate:
    """Written before every step, so that it holds whatever the script's schedule does. Groups keep their ratios."""

    def __init__(self) -> None:
        self.value: float | None = None
        self._ratios: dict[int, float] = {}

    def of(self, optimizers: Sequence[Any], *, initial: bool = False) -> float | None:
        groups = _groups(optimizers)
        if self.value is not None or not groups:
            return self.value
        return float(groups[0].get("initial_lr" if initial else "lr", groups[0]["lr"]))

    def pin(self, optimizers: Sequence[Any], rate: float) -> None:
        groups = _groups(optimizers)
        if self.value is None and groups:
            key = "initial_lr" if all("initial_lr" in group for group in groups) else "lr"
            first = float(groups[0][key])
            # By a parameter, since a group is replaced when its optimizer is loaded.
            self._ratios = {id(group["params"][0]): float(group[key]) / first if first else 1 for group in groups}
        self.value = rate
        self.apply(optimizers)

    def apply(self, optimizers: Sequence[Any]) -> None:
        for group in _groups(optimizers) if self.value is not None else ():
            _assign(group, (self.value or 0) * self._ratios.get(id(group["params"][0]), 1))

    def release(self) -> None:
        self.value = None


pinned_rate = PinnedRate()


def start_at(rate: float, optimizers: Sequence[Any], schedulers: Sequence[Any]) -> bool:
    """As if the script had given that rate: its schedule keeps its shape."""
    first = PinnedRate().of(optimizers, initial=True)
    if not first:
        return False
    for group in _groups(optimizers):
        group.update(
            {key: rate * (group[key] / first) for key in ("lr", "initial_lr", "max_lr", "min_lr") if key in group}
        )
    for scheduler in schedulers:
        for part in [scheduler, *getattr(scheduler, "_schedulers", ())]:
            if hasattr(part, "base_lrs"):
                part.base_lrs = [rate * (base / first) for base in part.base_lrs]
    return True
