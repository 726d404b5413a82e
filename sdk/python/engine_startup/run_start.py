"""A warm interpreter imports libraries before it belongs to any run. What concerns a run waits until one starts."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_has_started = os.environ.pop("ENGINE_WARM", None) is None
_waiting: list[Callable[[], None]] = []


def deferred(action: Callable[..., None]) -> Callable[..., None]:
    def now_or_later(*arguments: Any) -> None:
        if _has_started:
            action(*arguments)
        else:
            _waiting.append(lambda: action(*arguments))

    return now_or_later


def start() -> None:
    global _has_started
    _has_started = True
    while _waiting:
        _waiting.pop(0)()
