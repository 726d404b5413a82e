"""A script's state, in the form that the engine keeps: named arrays."""

from __future__ import annotations

import json
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Protocol

# In the order of the ABI's ENGINE_DTYPE_ constants, which count from 1.
DTYPES = ("uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "bool")


class Part(IntEnum):
    WEIGHTS = 0
    TRAINING = 1


@dataclass(frozen=True)
class Array:
    name: str
    dtype: str
    shape: tuple[int, ...]
    data: bytes | memoryview

    @staticmethod
    def blob(name: str, data: bytes | memoryview) -> Array:
        return Array(name, "uint8", (len(data),), data)

    @staticmethod
    def of(name: str, dtype: str, shape: Iterable[int], data: bytes | memoryview) -> Array:
        """A type that the engine lacks, such as complex64, is kept as its bytes."""
        return Array(name, dtype, tuple(shape), data) if dtype in DTYPES else Array.blob(name, data)


@dataclass(frozen=True)
class SavedFile:
    """A blob that is never read into memory. Its name has no spaces."""

    name: str
    path: Path


def saved_bytes(arrays: Mapping[str, Array], name: str, size: int) -> bytearray:
    """The content of the array that was saved for something of this name and size."""
    if name not in arrays or len(arrays[name].data) != size:
        problem = "has another size or type in" if name in arrays else "is not in"
        raise ValueError(f"'{name}' {problem} the checkpoint. Undo the change to the model, or start a new run.")
    return bytearray(arrays[name].data)


def write_arrays(path: Path, arrays: Iterable[Array | SavedFile], *, durably: bool = False) -> None:
    """For another rank or a later attempt: their bytes, an index in JSON, and its size. The file appears whole."""
    partial = path.with_name(path.name + ".new")
    path.parent.mkdir(parents=True, exist_ok=True)
    index = []
    with partial.open("wb") as file:
        for array in arrays:
            start = file.tell()
            if isinstance(array, SavedFile):
                with array.path.open("rb") as source:
                    shutil.copyfileobj(source, file)
                index.append([array.name, "uint8", [file.tell() - start], start, file.tell()])
            else:
                file.write(array.data)
                index.append([array.name, array.dtype, list(array.shape), start, file.tell()])
        file.write(file.write(json.dumps(index).encode()).to_bytes(8, "little"))
        if durably:
            file.flush()
            os.fsync(file.fileno())
    partial.replace(path)


def read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    index = json.loads(bytes(content[-8 - int.from_bytes(content[-8:], "little") : -8]))
    return {name: Array(name, dtype, tuple(shape), content[start:end]) for name, dtype, shape, start, end in index}


class UnsavedError(Exception):
    """An unedited script's state cannot be saved, which is no reason to end its training."""


class Checkpointer(Protocol):
    def save(self, part: Part) -> Iterable[Array | SavedFile]: ...

    def load(self, part: Part, arrays: Mapping[str, Array]) -> None: ...


@dataclass(frozen=True)
class FileCheckpointer:
    """State that the script writes to one file. There is no telling its weights from the rest, so all is weights."""

    write: Callable[[Path], object]
    read: Callable[[Path], object]
    file_name: str
    scratch: Path

    def save(self, part: Part) -> Iterator[SavedFile]:
        if part is not Part.WEIGHTS:
            return
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            path = Path(folder, self.file_name)
            self.write(path)
            if not path.is_file():
                raise FileNotFoundError(
                    f"keep_state's save did not write the file {path}. If it adds an extension, give it in file_name."
                )
            yield SavedFile("state", path)

    def load(self, part: Part, arrays: Mapping[str, Array]) -> None:
        if part is not Part.WEIGHTS:
            return
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            path = Path(folder, self.file_name)
            path.write_bytes(arrays["state"].data)
            self.read(path)
