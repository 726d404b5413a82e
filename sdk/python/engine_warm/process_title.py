"""Gives a fork its own command line and environment in /proc, where ps, nvidia-smi and trackers read them."""

from __future__ import annotations

import ctypes
import os
import struct

_PR_SET_MM, _PR_SET_MM_MAP = 35, 14
# The kernel's struct prctl_mm_map.
_MEMORY_MAP = struct.Struct("=12QIi")
_libc = ctypes.CDLL(None)
_libc.sbrk.restype = _libc.malloc.restype = ctypes.c_void_p


def _keep(words: list[str]) -> tuple[int, int]:
    text = os.fsencode("".join(word + "\0" for word in words))
    start = _libc.malloc(len(text))
    ctypes.memmove(start, text, len(text))
    return start, start + len(text)


def retitle(command: list[str], environment: dict[str, str]) -> None:
    """A kernel without checkpoint and restore refuses, and goes on showing the warm interpreter's."""
    texts = (*_keep(command), *_keep([f"{name}={value}" for name, value in environment.items()]))
    with open("/proc/self/stat", "rb") as file:
        fields = dict(enumerate(file.read().rpartition(b") ")[2].split(), start=3))
    code, data, heap, stack = ((int(fields[at]) for at in places) for places in ((26, 27), (45, 46), (47,), (28,)))
    layout = _MEMORY_MAP.pack(*code, *data, *heap, _libc.sbrk(ctypes.c_long(0)), *stack, *texts, 0, 0, -1)
    _libc.prctl(_PR_SET_MM, ctypes.c_ulong(_PR_SET_MM_MAP), layout, ctypes.c_ulong(len(layout)), ctypes.c_ulong(0))
