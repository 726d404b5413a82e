"""A fork exits as Python does for all that it has made, and leaves the warm interpreter's libraries standing.

Taking PyTorch apart would take 0.4 s, and do nothing that the end of the process does not.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import io
import os
import sys
import weakref


_libc = ctypes.PyDLL(None)
_libc.strdup.restype = ctypes.c_void_p
_shared: set[str] = set()
_status: list[int] = []


class _LastToGo:
    """Python clears `sys` after every other module. What it would do next is to free its own memory, page by page."""

    def __init__(self, status: int) -> None:
        self._calls = (gc.collect, _libc.exit, status)

    def __del__(self) -> None:
        collect, leave, status = self._calls
        collect()
        leave(status)


def begin() -> None:
    """In the fork. C's exit handlers run in reverse order, so the script's come before these, and the libraries' never."""
    _shared.update(sys.modules.keys() - {"sys", "builtins", "__main__", "__mp_main__"})
    # Such as PyTorch's for each of its operators, and the one that removes a library's temporary folder.
    for finalizer in vars(weakref.finalize)["_registry"].values():
        finalizer.atexit = False
    _libc.on_exit(_libc._exit, None)
    at_exit = _libc["__cxa_atexit"]
    at_exit(_libc.fflush, None, None)
    openmp_file = _libc.strdup(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}".encode())
    at_exit(_libc.unlink, ctypes.c_void_p(openmp_file), None)


def expect(status: int) -> None:
    _status.append(status)


def after_exit_handlers() -> None:
    if not _shared:
        return
    gc.collect()
    # Python would come to a file that only a library holds by taking that library apart.
    for file in [made for made in gc.get_objects() if issubclass(type(made), (io.TextIOWrapper, io.BufferedWriter))]:
        with contextlib.suppress(OSError, ValueError):
            file.flush()
    standing = [sys.modules.pop(name) for name in _shared & sys.modules.keys()]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(standing))
    for module in list(sys.modules.values()):
        # A library may hold a module's globals through one of its functions. Python clears those if the module lives too.
        if type(module) is type(sys) and module.__dict__.get("__name__") not in ("sys", "builtins"):
            module.__dict__["__itself__"] = module
    if _status:
        vars(sys)["last_to_go"] = _LastToGo(_status[0])
