"""Finds an option that a script parses and then never reads, as when a constant stands in its place."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from engine_startup.notes import note

_BUILT_NAME = r"""getattr\(\s*[\w.]+\s*,\s*(?:f['"]|['"][^'"]*['"]\s*[+%.])"""
# Dynamo cannot trace the watch.
_COMPILES = r"torch\.compile|\.compile\(\s*(?:\)|fullgraph|mode|backend)"
_ALL_AT_ONCE = ("__dict__", "__reduce_ex__", "_get_kwargs")
_keys_by_attribute: dict[str, str] = {}


def is_in_doubt(option: str, attribute: str) -> bool:
    """Whether the frozen code declares it, and nowhere names it again, not even in a branch that this run skips."""
    name = re.escape(attribute)
    use = re.compile(rf"""\.{name}\b|['"]{name}['"]|{_BUILT_NAME}|{_COMPILES}""".encode())
    is_declared = False
    for path in _sources() if "ENGINE_WORK_ROOT" in os.environ else ():
        with open(path, "rb") as file:
            source = file.read()
        if use.search(source):
            return False
        is_declared = is_declared or option.encode() in source
    return is_declared


def await_reading(key: str, attribute: str) -> None:
    """A library may yet read it, or the script may hand on all of its options at once."""
    namespace = sys.modules["argparse"].Namespace

    def read(self: object, name: str) -> Any:
        if (name in _ALL_AT_ONCE or name in _keys_by_attribute) and _is_the_scripts_read():
            for found in list(_keys_by_attribute) if name in _ALL_AT_ONCE else [name]:
                note("arrived", _keys_by_attribute.pop(found))
            if not _keys_by_attribute:
                del namespace.__getattribute__
        return object.__getattribute__(self, name)

    note("unclaimed", f"{key}\tit is parsed, and nothing reads args.{attribute}. Is a fixed value used instead?")
    _keys_by_attribute[attribute] = key
    namespace.__getattribute__ = read


def _is_the_scripts_read() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").split(".")[0] not in ("argparse", "engine_attach")


def _sources() -> Iterator[str]:
    """The main script first, which mostly settles it."""
    if os.path.isfile(main := getattr(sys.modules["__main__"], "__file__", "")):
        yield main
    root = os.environ["ENGINE_WORK_ROOT"]
    pending = [root + project for project in os.environ["ENGINE_FROZEN"].split(":")]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.name.endswith(".py") and entry.is_file(follow_symlinks=False):
                    yield entry.path
