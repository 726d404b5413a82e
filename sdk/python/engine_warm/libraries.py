"""Loads libraries, and remembers all that their loading depended on."""

from __future__ import annotations

import contextlib
import ctypes
import os
import random
import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

from engine_startup.imports import ImportHooks

from .generators import draws_since
from .prologue import Import, own_spec
from .search_path import is_installed

# Read from C, or found by their prefix, where there is no seeing it.
_NATIVE_VARIABLES = (
    "ATEN_", "C10_", "CUBLAS_", "CUDA", "CUDNN_", "DNNL_", "FSSPEC_", "GLIBC_", "GLOG_", "GOMP_", "HOME", "JAX_",
    "KMP_", "LANG", "LC_", "LD_", "MALLOC_", "MKL_", "NCCL_", "NPY_", "OMP_", "ONEDNN_", "OPENBLAS_", "PATH",
    "PYTHON", "PYTORCH_", "TF_", "TMPDIR", "TORCH", "TQDM_", "TZ", "XLA_",
)  # fmt: skip
_CUDA_ERROR_NOT_INITIALIZED = 3
_OWN_DESCRIPTORS = 4
_SETTINGS_FILES = (("keras.src.backend.config", "_config_path"),)
_DECOY = "ENGINE_DECOY"


class UnsafeError(Exception):
    """A fork would not be what a fresh interpreter is. It says why, as a clause."""


def _mapped_files() -> set[str]:
    with open("/proc/self/maps", "rb") as mappings:
        return {
            os.fsdecode(line[line.index(b" /") + 1 : -1]) for line in mappings if b" /" in line and b" r-xp " in line
        }


def _has_threads() -> bool:
    if len(os.listdir("/proc/self/task")) > 1:
        # OpenBLAS ends its threads before a fork, and starts them again when it needs them.
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) > 1


def _has_started_driver() -> bool:
    drivers = [file for file in _mapped_files() if os.path.basename(file).startswith("libcuda.so")]
    count = ctypes.byref(ctypes.c_int())
    return any(ctypes.CDLL(file).cuDeviceGetCount(count) != _CUDA_ERROR_NOT_INITIALIZED for file in drivers)


def _open_file() -> str:
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            target = os.readlink(f"/proc/self/fd/{descriptor}")
            if int(descriptor) >= _OWN_DESCRIPTORS and target not in (os.devnull, "/dev/urandom"):
                return target
    return ""


def _stamp(file: bytes) -> int:
    try:
        status = os.stat(file)
    except OSError:
        return 0
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))


def _listing(folder: str) -> set[str]:
    return set(os.listdir(folder)) - {"__pycache__"} if os.path.isdir(folder) else set()


class Libraries:
    def __init__(self, folders: list[str]) -> None:
        self.imports: list[Import] = []
        self._hooks = next(finder for finder in sys.meta_path if isinstance(finder, ImportHooks))
        self._listings = {folder: _listing(folder) for folder in folders}
        # Flat, since a fork copies every page on which it touches an object.
        self._files = b""
        self._stamps = array("q")
        self.draws = 0
        self._variables_read: set[str] = set()
        self._names: set[str] = set()
        self._missing: set[str] = set()

    def load(self, wanted: Import) -> None:
        before = {variable.name: os.environ.get(variable.name) for variable in wanted.variables}
        for name, value, is_default in wanted.variables:
            os.environ[name] = os.environ.get(name, value) if is_default else value
        state = random.getstate()
        try:
            with self._watching():
                module = __import__(wanted.module, fromlist=wanted.names)
                # transformers loads a class when it is asked for.
                for name in set(wanted.names) - {"*"}:
                    getattr(module, name)
        except Exception as error:
            raise UnsafeError(f"importing {wanted.module} fails: {error}") from error
        # The script will set them itself.
        for name, former in before.items():
            os.environ.pop(name, None) if former is None else os.environ.update({name: former})
        for name in sorted(self._variables_read):
            path = dict(variable[:2] for variable in wanted.variables).get(name) or os.environ.get(name)
            if name.endswith(("HOME", "DIR", "CACHE", "RC")) and path and not path.startswith(("/", "~")):
                raise UnsafeError(f"{name} is a relative path, which {wanted.module} reads as it loads")
        draws = draws_since(state)
        # The script may have set its seed by the time that it would load the compiler.
        if draws is None or (draws and wanted.module == "torch._dynamo"):
            raise UnsafeError(f"importing {wanted.module} draws random numbers")
        self.draws += draws
        if _has_started_driver():
            raise UnsafeError(f"importing {wanted.module} starts the CUDA driver, which a fork cannot use")
        if _has_threads():
            raise UnsafeError(f"importing {wanted.module} starts threads, which a fork would lose")
        if file := _open_file():
            raise UnsafeError(f"importing {wanted.module} leaves {file} open, which forks would share")
        self.imports.append(wanted)

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        environ: Any = type(os.environ)
        read, redirect = environ.__getitem__, self._hooks.redirect
        own: list[str] = []
        readings: Counter[str] = Counter()
        os.environ[_DECOY] = ""
        present = set(os.environ)

        def note_reading(variables: Any, name: Any) -> Any:
            readings[os.fsdecode(name)] += 1
            return read(variables, name)

        def refuse_own_code(spec: ModuleSpec) -> ModuleSpec:
            if spec.has_location and "." not in spec.name and not is_installed(spec.origin or ""):
                own.append(spec.name)
                raise ImportError(f"it looks for {spec.name}, which is the project's")
            return spec

        environ.__getitem__, self._hooks.redirect = note_reading, refuse_own_code
        try:
            yield
        finally:
            environ.__getitem__, self._hooks.redirect = read, redirect
            del os.environ[_DECOY]
        # A library that goes through them all reads the decoy too.
        self._variables_read |= {
            name for name, count in readings.items() if count > readings[_DECOY] or name not in present
        }
        if own:
            raise ImportError(f"it looks for {own[0]}, which is the project's")

    def finish(self) -> None:
        # Not by getattr, at which a lazy module would load.
        files = {vars(module).get("__file__") for module in list(sys.modules.values()) if isinstance(module, type(sys))}
        files |= {vars(sys.modules[module]).get(name) for module, name in _SETTINGS_FILES if module in sys.modules}
        paths = [os.fsencode(file) for file in files | _mapped_files() if isinstance(file, str) and os.path.isabs(file)]
        self._files, self._stamps = b"\0".join(paths), array("q", map(_stamp, paths))
        self._names = {name.partition(".")[0] for name in sys.modules} - {"__main__", "sitecustomize"}
        self._missing = self._hooks.missing() - {"sitecustomize", "usercustomize"}

    def check_unchanged(self) -> None:
        changed = [folder for folder, listing in self._listings.items() if _listing(folder) != listing]
        stamped = zip(self._files.split(b"\0"), self._stamps)
        changed += [os.fsdecode(file) for file, stamp in stamped if _stamp(file) != stamp]
        if changed:
            raise UnsafeError(f"{changed[0]} has changed since the warm interpreter loaded it")

    def check_variables(self, differing: set[str]) -> None:
        for name in sorted(differing):
            is_read = name in self._variables_read or name.startswith(_NATIVE_VARIABLES)
            if is_read and not name.startswith("ENGINE_"):
                raise UnsafeError(
                    f"its {name} differs from the warm interpreter's, and libraries read that as they load"
                )

    def check_unhidden(self, path: list[str]) -> None:
        if "matplotlib" in self._names and os.path.exists("matplotlibrc"):
            raise UnsafeError("matplotlib reads its matplotlibrc as it loads")
        present = {entry.partition(".")[0] for folder in path if not is_installed(folder) for entry in _listing(folder)}
        for name in sorted(present & (self._names | self._missing)):
            if own_spec(name, path):
                raise UnsafeError(f"it has a module of its own named {name}, which libraries would import")
