"""A script's state, in the form that the engine keeps: named arrays."""

from __future__ import annotations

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
