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
_CLOSING_ORDER: dict[type, int] = {io.TextIOWrapper: 0, io.BufferedWriter: 2, io.BufferedRandom: 2, io.FileIO: 3}


class _LastToGo:
    """Python clears `sys` after every other module. What it would do next is to free its own memory, page by page."""

    def __init__(self, status: int) -> None:
        self._status = status

    def __del__(self) -> None:
        gc.collect()
        # Python would come to what only a library holds by taking that library apart.
        held = [made for made in gc.get_objects() if hasattr(type(made), "__del__") and made is not self]
        for made in sorted(held, key=lambda made: _CLOSING_ORDER.get(type(made), 1)):
            ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(made))
        _libc.exit(self._status)


def begin() -> None:
    """In the fork. C's exit handlers run in reverse order: the script's, then these, and never the libraries'."""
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
    """After an exception, whose status is Python's to choose, the rest is left to it."""
    if not _status:
        gc.unfreeze()
        return
    gc.collect()
    # HDF5 would close its files in an exit handler of its own.
    hdf5 = getattr(sys.modules.get("h5py"), "File", None)
    for file in [made for made in gc.get_objects() if type(made) is hdf5] if hdf5 else ():
        with contextlib.suppress(Exception):
            file.close()
    standing = [sys.modules.pop(name) for name in _shared & sys.modules.keys()]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(standing))
    for module in list(sys.modules.values()):
        # A library may hold a module's globals through a function. Python clears those only if the module lives too.
        if type(module) is type(sys) and module.__dict__.get("__name__") not in ("sys", "builtins"):
            module.__dict__["__itself__"] = module
    vars(sys)["last_to_go"] = _LastToGo(_status[0])
