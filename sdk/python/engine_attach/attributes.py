"""The plain data that a script keeps on its callbacks and modules, which no framework's checkpoint has."""

from __future__ import annotations

import collections
import copy

import sys
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

Saved = dict[str, dict[str, Any]]

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_MUTABLE = (list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict, collections.Counter)
# Beyond these, what was there when training began is taken to be data, and no state.
_MOST_BYTES = 1 << 20
_MOST_ITEMS = 10_000
_DEEPEST = 8
_MISSING = object()


def _is_array(value: Any) -> bool:
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        return not value.dtype.hasobject and not isinstance(value, numpy.memmap)
    return torch is not None and type(value) is torch.Tensor and value.layout is torch.strided


def _is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) in _SCALARS or _is_array(value):
        return True
    if depth == _DEEPEST or type(value) not in (*_MUTABLE, tuple):
        return False
    if getattr(value, "default_factory", None) not in (None, list, int, float, dict, set):
        return False
    return all(_is_plain(item, depth + 1) for item in (value.items() if isinstance(value, dict) else value))


class Attributes:
    """Saves those that may have changed since it was made. The rest are as the script sets them, which may be edited."""

    def __init__(self, holders: Mapping[str, Any], *, private: frozenset[str] = frozenset()) -> None:
        """Names that begin with an underscore are taken only from the holders in `private`."""
        self._holders = holders
        self._private = private
        self._constants: dict[tuple[str, str], Any] = {}

    def mark_unchanged(self) -> None:
        for holder, name, value in self._all():
            if type(value) in (*_SCALARS, tuple):
                self._constants[holder, name] = lambda now, was=value: now is was
            elif type(value) in _MUTABLE and len(value) > _MOST_ITEMS:
                self._constants[holder, name] = lambda now, was=(id(value), len(value)): (
                    id(now) == was[0] and len(now) == was[1]
                )
            elif _is_array(value) and value.nbytes > _MOST_BYTES:
                self._constants[holder, name] = lambda now, was=weakref.ref(value): now is was()

    def capture(self, *, with_scalars: bool = False) -> Saved:
        saved: Saved = {}
        for holder, name, value in self._all():
            is_constant = self._constants.get((holder, name), lambda now: False)(value)
            if (not is_constant or (with_scalars and type(value) in _SCALARS)) and _is_plain(value):
                saved.setdefault(holder, {})[name] = value
        return saved

    def restore(self, saved: Saved) -> None:
        for holder, values in saved.items():
            attributes = vars(self._holders[holder]) if holder in self._holders else {}
            for name, value in values.items():
                now = attributes.get(name, _MISSING)
                if now is not _MISSING and not _is_plain(now):
                    continue
                # In place, since the script may hold the same list under another name.
                if type(now) is type(value) and type(value) in _MUTABLE:
                    now.clear()
                    (now.update if hasattr(now, "update") else now.extend)(value)
                else:
                    attributes[name] = copy.copy(value) if type(value) in _MUTABLE else value

    def _all(self) -> Iterator[tuple[str, str, Any]]:
        for holder, held in self._holders.items():
            for name, value in getattr(held, "__dict__", {}).items():
                if holder in self._private or not name.startswith("_") or name == "_update_count":
                    yield holder, name, value


def by_class(callbacks: list[Any]) -> dict[str, Any]:
    """Names that stay the same when other callbacks come or go."""
    counts: collections.Counter[str] = collections.Counter()
    named = {}
    for callback in callbacks:
        kind = type(callback).__qualname__
        counts[kind] += 1
        named[f"{kind} {counts[kind]}"] = callback
    return named


def is_scripts_own(callback: Any) -> bool:
    """Those of libraries, such as loggers and progress bars, keep what belongs to this process."""
    libraries = (
        "lightning",
        "pytorch_lightning",
        "transformers",
        "keras",
        "wandb",
        "mlflow",
        "tqdm",
        "engine_sdk",
        "engine_attach",
    )
    return type(callback).__module__.split(".")[0] not in libraries
