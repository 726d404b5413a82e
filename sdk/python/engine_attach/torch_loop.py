"""A plain PyTorch loop: its optimizer's steps are the run's, and it is stopped and given its rate between them."""

from __future__ import annotations

import gc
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

# Beyond this they are not folds, but the inner loops of meta-learning.
_MOST_MODELS = 25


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
        self._trained: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._models = 0
        self._has_new_model = False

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
        has_new_model, self._has_new_model = self._has_new_model, False
        self._stepping[pid].step(optimizer, has_new_model=has_new_model)

    def _meet(self, optimizer: Any) -> None:
        """One that trains other parameters, when the earlier optimizers are gone, has begun another fold."""
        parameters = {id(one): one for group in optimizer.param_groups for one in group["params"]}
        if self._models < _MOST_MODELS and not any(key in self._trained for key in parameters):
            self._models += 1
            if self._all:
                gc.collect()
            self._has_new_model = self._models > 1 and not self._all
        self._trained.update(parameters)
        self._all.add(optimizer)

    def _optimizers(self) -> list[Any]:
        lead = self._lead() if self._lead else None
        return sorted(self._all, key=lambda optimizer: optimizer is not lead)

    def _counts(self, optimizer: Any) -> bool:
        """Of several, as in a GAN or with a wrapper, the first counts, until another steps twice without it."""
        if self._is_alone and self._lead is not None and self._lead() is optimizer:
            return True
        if optimizer not in self._all:
            self._meet(optimizer)
        lead = self._lead() if self._lead else None
        if lead is not optimizer and lead is not None and optimizer not in self._since_lead:
            self._since_lead.add(optimizer)
            self._is_alone = False
            return False
        self._lead = weakref.ref(optimizer)
        self._since_lead.clear()
        self._is_alone = True
        return True
