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


if sys.version_info >= (3, 8):  # noqa: UP036
    import engine_startup

    engine_startup.install()
_run_the_one_it_hides()
