"""The warm interpreter: it imports a script's libraries once, and each later run of that script is a fork of it.

engine/plugin/warm_interpreter.hpp describes the other side.
"""

from __future__ import annotations

import sys


def main() -> None:
    """Returns only in a fork, once that has run its script."""
    dont_write, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    from .search_path import SearchPath

    # Before anything else is imported, since the project may have a module of any name.
    path = SearchPath()
    from . import script, server

    sys.dont_write_bytecode = dont_write
    script.run(server.serve(path))
