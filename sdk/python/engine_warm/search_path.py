"""Tells installed libraries from a person's own code, which the warm interpreter must never import."""

from __future__ import annotations

import os
import sys

_CLIENT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_STANDARD = os.path.dirname(os.__file__)
_ZIPPED = f"python{sys.version_info[0]}{sys.version_info[1]}.zip"


def is_installed(path: str) -> bool:
    path += "/"
    is_in_run = path.startswith(os.environ.get("ENGINE_WORK_ROOT", "\0"))
    is_package = not is_in_run and ("/site-packages/" in path or "/dist-packages/" in path)
    return is_package or path.startswith((_STANDARD + "/", _CLIENT + "/")) or path.endswith(f"/{_ZIPPED}/")


class SearchPath:
    """Takes a person's own folders off sys.path, and gives each run its own."""

    def __init__(self) -> None:
        self._root = os.environ.get("ENGINE_WORK_ROOT", "")
        self._whole = [entry for entry in sys.path if entry]
        self.installed = [entry for entry in self._whole if is_installed(entry)]
        sys.path[:] = self.installed

    def for_run(self, first: str, root: str) -> list[str]:
        """`first` is the script's folder. Libraries may have added entries at either end."""
        added = [entry for entry in sys.path if entry not in self.installed]
        leading = [entry for entry in added if sys.path.index(entry) < sys.path.index(self.installed[0])]
        moved = [root + entry[len(self._root) :] if entry.startswith(self._root) else entry for entry in self._whole]
        firsts = [] if getattr(sys.flags, "safe_path", False) else [first]
        return leading + firsts + moved + [entry for entry in added if entry not in leading]
