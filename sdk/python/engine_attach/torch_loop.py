"""A plain PyTorch loop: its optimizer's steps are the run's, and it is stopped and given its rate between them."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .hooks import is_known
from .torch_rate import pinned_rate

if TYPE_CHECKING:
    from .stepping import Stepping


def join(module: ModuleType) -> None:
    if not is_known("PyTorch", sys.modules["torch.version"].__version__, (2, 0), 2):
        return
    loop = _Loop()
    module.register_optimizer_step_pre_hook(loop.before_step)
    module.register_optimizer_step_post_hook(loop.after_step)


def _is_compiling() -> bool:
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_compiling", None)
    return is_compiling is not None and bool(is_compiling())


class _Loop:
    def __init__(self) -> None:
        self._lead: weakref.ref[Any] | None = None
        self._since_lead: weakref.WeakSet[Any] = weakref.WeakSet()
        self._is_alone = True
        self._all: weakref.WeakSet[Any] = weakref.WeakSet()
        self._stepping: dict[int, Stepping] = {}

    def before_step(self, optimizer: Any, *_: object) -> None:
        if pinned_rate.value is not None and not _is_compiling():
            pinned_rate.apply([optimizer])

    def after_step(self, optimizer: Any, *_: object) -> None:
        if _is_compiling() or threading.get_ident() != threading.main_thread().ident or not self._counts(optimizer):
            return
        pid = os.getpid()
        if pid not in self._stepping:
            from .stepping import Stepping

            self._stepping[pid] = Stepping(self._optimizers)
        self._stepping[pid].step(optimizer)

    def _optimizers(self) -> list[Any]:
        lead = self._lead() if self._lead else None
        return sorted(self._all, key=lambda optimizer: optimizer is not lead)

    def _counts(self, optimizer: Any) -> bool:
        """Of several, as in a GAN or with a wrapper, the first counts, until another steps twice without it."""
        lead = self._lead() if self._lead else None
        if lead is optimizer and self._is_alone:
            return True
        self._all.add(optimizer)
        if lead is not optimizer and lead is not None and optimizer not in self._since_lead:
            self._since_lead.add(optimizer)
            self._is_alone = False
            return False
        self._lead = weakref.ref(optimizer)
        self._since_lead.clear()
        self._is_alone = True
        return True
