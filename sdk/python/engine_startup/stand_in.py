"""Replaces one of the standard library's functions."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class StandIn:
    """Unlike a plain function, it is pickled by the name that it has taken, and is never bound as a method."""

    def __init__(self, module: str, name: str, function: Callable[..., Any]) -> None:
        self.__module__ = module
        self.__name__ = self.__qualname__ = name
        self._function = function
        setattr(sys.modules[module], name, self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._function(*arguments, **options)

    def __reduce__(self) -> str:
        return self.__name__
