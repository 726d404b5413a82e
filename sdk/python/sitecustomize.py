"""Python runs this as it starts, in any program of a run. It must parse in every version of Python."""

import os
import sys


def _run_the_one_it_hides():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    path = sys.path[:]
    this = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in path if os.path.abspath(folder) != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this
    finally:
        sys.path[:] = path + [folder for folder in sys.path if folder not in path]


if sys.version_info >= (3, 8) and "engine_startup" not in sys.modules:
    # Where a launcher has replaced PYTHONPATH, this file is reached through a link.
    _client = os.path.dirname(os.path.realpath(__file__))
    if _client not in sys.path:
        sys.path.append(_client)
    # The hook's bytecode goes in the engine's own folder, and compiling it would slow every start.
    _dont_write, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        import engine_startup

        engine_startup.install()
    finally:
        sys.dont_write_bytecode = _dont_write
_run_the_one_it_hides()
