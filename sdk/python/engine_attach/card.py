"""A script on a GPU asks for its card before it makes a context. PyTorch's allocator is then read, and capped.

plugins/models/command/process/card_link.hpp describes the other side.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import struct
import threading
import time

from engine_startup.notes import before_standing_still
from engine_startup.run_start import deferred

from .hooks import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

_ANSWER = struct.Struct("QQ")
_PERIOD = 0.1


def _tell(*words: object) -> None:
    pipe = os.open(os.environ["ENGINE_CARD"].split(":")[0], os.O_WRONLY)
    try:
        os.write(pipe, (" ".join(map(str, words)) + "\n").encode())
    finally:
        os.close(pipe)


def _answer() -> tuple[int, int]:
    """Whether it may use its cards, and its cap."""
    with open(os.environ["ENGINE_CARD"].split(":")[1], "rb") as file:
        may_use, cap = _ANSWER.unpack(file.read().ljust(_ANSWER.size, b"\0"))
    return may_use, cap


@deferred
def ask(_: object = None) -> None:
    """TensorFlow and JAX may make a context at any moment, so they ask as they are imported."""
    # In a container it cannot reach the engine.
    with contextlib.suppress(OSError):
        _tell("asks")
        while not _answer()[0]:
            time.sleep(0.01)


def join_torch(torch: ModuleType) -> None:
    if not hasattr(torch._C, "_cuda_init"):
        return

    def initialize(original: Any) -> None:
        ask()
        original()
        allocator.start()

    def set_fraction(_: Any, fraction: float, device: int) -> None:
        allocator.set_own_fraction(device, fraction)

    allocator = _Allocator(torch)
    wrap(torch._C, "_cuda_init", initialize)
    wrap(torch._C, "_cuda_setMemoryFraction", set_fraction)
    _promise_to_ask()


@deferred
def _promise_to_ask() -> None:
    with contextlib.suppress(OSError):
        _tell("asks_first")


class _Allocator:
    def __init__(self, torch: ModuleType) -> None:
        self._cuda = torch.cuda
        self._set_fraction = torch._C._cuda_setMemoryFraction
        self._lock = threading.RLock()
        self._pid = 0
        self._own_fractions: dict[int, float] = {}
        self._caps: dict[int, int] = {}
        self._told: tuple[int, ...] = ()

    def start(self) -> None:
        self._pid = os.getpid()
        before_standing_still.append(self._exchange)
        atexit.register(self._stop)
        threading.Thread(target=self._follow, name="engine-card", daemon=True).start()

    def set_own_fraction(self, device: int, fraction: float) -> None:
        """The lower of the script's own cap and the engine's holds."""
        with self._lock:
            self._own_fractions[device] = fraction
            self._apply(device, self._caps.get(device, 0))

    def _apply(self, device: int, cap: int) -> None:
        fraction = cap / self._cuda.get_device_properties(device).total_memory if cap else 1.0
        self._set_fraction(min(fraction, self._own_fractions.get(device, 1.0)), device)
        self._caps[device] = cap

    def _stop(self) -> None:
        """A thread that is inside PyTorch would abort an interpreter that is shutting down."""
        if os.getpid() == self._pid:
            self._exchange()
            with self._lock:
                self._pid = 0

    def _follow(self) -> None:
        while self._pid:
            self._exchange()
            time.sleep(_PERIOD)

    def _exchange(self) -> None:
        if os.getpid() != self._pid or not self._cuda.is_initialized():
            return
        with self._lock, contextlib.suppress(OSError, RuntimeError):
            if not self._pid:
                return
            cap = _answer()[1]
            held = peak = 0
            for device in range(self._cuda.device_count()):
                reserved = self._cuda.memory_stats_as_nested_dict(device).get("reserved_bytes", {}).get("all", {})
                held, peak = max(held, reserved.get("current", 0)), max(peak, reserved.get("peak", 0))
                # Capping another rank's card would make a context there.
                if reserved.get("peak") and cap != self._caps.get(device, 0):
                    self._apply(device, cap)
            if peak and (held, peak, cap) != self._told:
                _tell("holds", self._pid, held, peak, cap)
                self._told = (held, peak, cap)
