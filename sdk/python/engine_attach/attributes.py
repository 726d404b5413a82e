"""The plain data that a script keeps on its callbacks and modules, which no framework's checkpoint has."""

from __future__ import annotations

import collections
import copy
import sys
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

Saved = dict[str, dict[str, Any]]

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_MUTABLE = (list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict, collections.Counter)
# Beyond these it is usually data, and is saved only if it has changed.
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


def _stamp(value: Any) -> object:
    """Stays the same while the value does. None for one that costs less to save than to follow."""
    if type(value) in _SCALARS:
        return type(value), value
    if type(value) in (*_MUTABLE, tuple) and len(value) > _MOST_ITEMS:
        return id(value), len(value)
    if type(value) is tuple:
        stamps = tuple(map(_stamp, value))
        return None if None in stamps else stamps
    if not _is_array(value) or value.nbytes <= _MOST_BYTES:
        return None
    if hasattr(value, "data_ptr"):
        return id(value), value.data_ptr(), 0 if value.is_inference() else value._version
    return value.shape, zlib.crc32(value.ravel(order="K").view("uint8"))


class Attributes:
    """Saves those that may have changed in training. The rest are as the script sets them, which may be edited."""

    def __init__(self, holders: Mapping[str, Any], *, private: frozenset[str] = frozenset()) -> None:
        """Names that begin with an underscore are taken only from the holders in `private`."""
        self._holders = holders
        self._private = private
        self._at_start: dict[tuple[str, str], object] = {}

    def mark_unchanged(self) -> None:
        self._at_start = {(holder, name): _stamp(value) for holder, name, value in self._all()}

    def capture(self, *, with_scalars: bool = False) -> Saved:
        saved: Saved = {}
        for holder, name, value in self._all():
            stamp = _stamp(value)
            has_changed = stamp is None or stamp != self._at_start.get((holder, name))
            if (has_changed or (with_scalars and type(value) in _SCALARS)) and _is_plain(value):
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

    def are_all_plain(self) -> bool:
        """Of the holders in `private`, which are callbacks."""
        return all(_is_plain(value) for holder, _, value in self._all() if holder in self._private)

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
