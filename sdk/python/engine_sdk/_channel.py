"""The conversation with the `command` model, which plugins/models/command/conversation/client.hpp describes."""

from __future__ import annotations

import mmap
import os
import tempfile
from collections.abc import Iterable

from engine_sdk._state import DTYPES, Array, SavedFile, UnsavedError

_PIECE = 1 << 20


class Channel:
    def __init__(self, address: str) -> None:
        incoming, outgoing = address.split(":")
        try:
            self._incoming = os.fdopen(os.open(incoming, os.O_RDONLY), "rb")
            self._outgoing = os.open(outgoing, os.O_WRONLY)
        except OSError as error:
            raise ConnectionError(
                "cannot reach the engine. The script must run on its machine, as its user, and outside any container."
            ) from error
        # Not a buffered file, which a forked data loader would flush a second time.
        self._unsent: list[str] = []

    def tell(self, *words: object) -> None:
        """Says it with the next message that is answered."""
        self._unsent.append(" ".join(map(str, words)) + "\n")

    def flush(self) -> None:
        self._write("".join(self._unsent).encode())
        self._unsent.clear()

    def hear(self) -> tuple[str, str]:
        """The next message: its verb, and the rest."""
        self.flush()
        line = self._incoming.readline()
        if not line:
            raise ConnectionError("the engine has gone.")
        verb, _, rest = line.decode().rstrip("\n").partition(" ")
        return verb, rest

    def ask_to_go(self, message: tuple[object, ...]) -> list[bytes] | None:
        """The words after "go". Any other answer is left to be heard."""
        self.tell(*message)
        self.flush()
        return self._incoming.readline().split()[1:] if self._incoming.peek(1)[:1] == b"g" else None

    def send_arrays(self, arrays: Iterable[Array | SavedFile]) -> None:
        try:
            for array in arrays:
                if isinstance(array, SavedFile):
                    self._send_file(array)
                else:
                    self._send_array(array)
        except UnsavedError as error:
            self.tell("done", *str(error).split())
        else:
            self.tell("done")

    def receive_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        while True:
            verb, rest = self.hear()
            if verb == "done":
                return arrays
            dtype, size, rank, rest = rest.split(" ", 3)
            *shape, name = rest.split(" ", int(rank))
            arrays[name] = Array(name, DTYPES[int(dtype) - 1], tuple(map(int, shape)), self._receive_bytes(int(size)))

    def _send_file(self, saved: SavedFile) -> None:
        # A run keeps the build of the `command` model that it was submitted with, and the first took no files.
        if "ENGINE_CLIENT_PROTOCOL" not in os.environ:
            self._send_array(Array.blob(saved.name, saved.path.read_bytes()))
            return
        # By its descriptor, since a path may hold a line break.
        with saved.path.open("rb") as file:
            self.tell("file", saved.name, f"/proc/{os.getpid()}/fd/{file.fileno()}")
            self.hear()

    def _send_array(self, array: Array) -> None:
        self.tell("array", DTYPES.index(array.dtype) + 1, len(array.data), len(array.shape), *array.shape, array.name)
        self.flush()
        self._write(array.data)

    def _receive_bytes(self, size: int) -> bytes | memoryview:
        """Many are kept in a file, so that loading needs no second copy of the state in memory."""
        if size <= 16 * _PIECE:
            return self._incoming.read(size)
        with tempfile.TemporaryFile(dir=os.environ["ENGINE_RUN_DIR"]) as file:
            for start in range(0, size, _PIECE):
                file.write(self._incoming.read(min(_PIECE, size - start)))
            file.flush()
            return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))

    def _write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._outgoing, rest) :]
