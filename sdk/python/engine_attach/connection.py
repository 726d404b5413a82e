"""The one process of a run that may talk to the engine, and what it may say."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import os
import socket
from collections.abc import Mapping
from typing import Any, NoReturn

from engine_sdk._metrics import is_name, number_of
from engine_sdk._ranks import address_of
from engine_sdk._session import Session
from engine_startup.notes import rank_and_size

from .hooks import STOPPED_MARKER, TERMINATED, is_trainer, warn

# The engine takes 1000, and some scripts log one for every layer.
_MOST_NAMES = 900
_ROOM_FOR_VALIDATION = 90
_names: set[str] = set()


def may_connect() -> bool:
    """Of scripts that a shell runs side by side, it is the first to train."""
    return is_trainer() and (rank_and_size()[0] > 0 or _claim(os.getpid()) is not None)


@functools.cache
def _claim(_pid: int) -> socket.socket | None:
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(address_of("trainer"))
        # A container, or another user, cannot reach the engine.
        os.stat(os.environ["ENGINE_CHANNEL"].split(":")[0])
    except OSError:
        holder.close()
        return None
    return holder


def scalars(metrics: Mapping[Any, Any] | None, prefix: str = "") -> dict[str, float]:
    """Those that can be metrics. A framework logs images too, and a number for each class."""
    found: dict[str, float] = {}
    for key, value in (metrics or {}).items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            found.update(scalars(value, name + "."))
        elif is_name(name) and not isinstance(value, (str, bytes)):
            with contextlib.suppress(TypeError):
                found[name] = number_of(name, value)
    for name in found.keys() - _names:
        if len(_names) < _MOST_NAMES + (_ROOM_FOR_VALIDATION if name.lower().startswith(("val", "eval")) else 0):
            _names.add(name)
        else:
            del found[name]
            warn(f"It logs more than {_MOST_NAMES} metrics, and the rest are not recorded.")
    return found


def exit_script(session: Session) -> NoReturn:
    """As SIGTERM would, so that `python train.py && python export.py` goes no further, but with its clean-up run."""
    session.tell("exiting", at_once=True)
    # torchrun and Lightning would take that status for a rank's crash, so it is left to their own process.
    is_under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    if is_under_torchrun:
        (session.folder / STOPPED_MARKER.format(os.getppid())).touch()
    is_watched = is_under_torchrun or (rank_and_size()[0] > 0 and multiprocessing.parent_process() is None)
    raise SystemExit(0 if is_watched else TERMINATED)
