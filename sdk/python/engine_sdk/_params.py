"""A run's experiment, as its script reads it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

_MISSING = object()


class Params:
    """Notes each key that is read in the run's folder, so that a sweep can tell when a value never reached the script.

    A file serves every process of the script, where only one of them talks to the engine.
    """

    def __init__(self, tree: dict[str, Any], folder: Path | None) -> None:
        self._tree = tree
        self._record = folder / ".params-read" if folder else None
        self._noted: set[str] = set()
        self._note("model")

    def whole(self) -> dict[str, Any]:
        self._note("*")
        return self._tree

    def get(self, key: str, default: Any) -> Any:
        self._note(key)
        value = _find(self._tree, key.split("."))
        return default if value is _MISSING else value

    def was_read(self, key: str) -> bool:
        return any(noted == "*" or f"{key}.".startswith(f"{noted}.") for noted in self._noted)

    def change(self, key: str, value: float) -> None:
        section, name = key.split(".", 1)
        self._tree.setdefault(section, {})[name] = value

    def _note(self, key: str) -> None:
        if self._record and key not in self._noted:
            self._noted.add(key)
            with self._record.open("a", encoding="utf-8") as record:
                record.write(key + "\n")


def _find(holder: Any, parts: list[str]) -> Any:
    """A key may hold dots itself, as "optim.lr" in model.args does."""
    if not parts:
        return holder
    if isinstance(holder, list) and parts[0].isdigit() and int(parts[0]) < len(holder):
        return _find(holder[int(parts[0])], parts[1:])
    for count in range(1, len(parts) + 1 if isinstance(holder, dict) else 0):
        key = ".".join(parts[:count])
        if key in holder and (value := _find(holder[key], parts[count:])) is not _MISSING:
            return value
    return _MISSING
