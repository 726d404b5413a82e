"""The conversation with the `command` model, which plugins/models/command/client.hpp describes."""

from __future__ import annotations

import os
from collections.abc import Iterable

from engine_sdk._state import DTYPES, Array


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

    def hear(self) -> tuple[str, str]:
        """The next message: its verb, and the rest."""
        self._flush()
        line = self._incoming.readline()
        if not line:
            raise ConnectionError("the engine has gone.")
        verb, _, rest = line.decode().rstrip("\n").partition(" ")
        return verb, rest

    def send_arrays(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            dtype = DTYPES.index(array.dtype) + 1
            self.tell("array", dtype, len(array.data), len(array.shape), *array.shape, array.name)
            self._flush()
            self._write(array.data)
        self.tell("done")

    def receive_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        while True:
            verb, rest = self.hear()
            if verb == "done":
                return arrays
            dtype, size, rank, rest = rest.split(" ", 3)
            *shape, name = rest.split(" ", int(rank))
            arrays[name] = Array(name, DTYPES[int(dtype) - 1], tuple(map(int, shape)), self._incoming.read(int(size)))

    def _flush(self) -> None:
        self._write("".join(self._unsent).encode())
        self._unsent.clear()

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._outgoing, rest) :]
