"""The conversation of a plain PyTorch loop, which keeps no state."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from typing import Any

from engine_sdk._ranks import Follower, Leader, Order
from engine_sdk._run import the_run
from engine_sdk._session import Ability
from engine_startup.notes import rank_and_size

from .connection import exit_script, may_connect
from .fit import Fit
from .torch_rate import pinned_rate

# The other ranks never wait for rank 0, which could deadlock a loop that is not known. So it names a step to come. On
# a GPU, a rank's Python may be several steps ahead of its card.
_STEPS_TO_STOP = 1
_STEPS_TO_SET = {False: 1, True: 50}


# signal.getsignal looks each answer up in an enum, which takes as long as the rest of a tick.
_handler_of = sys.modules["_signal"].getsignal


class Stepping:
    def __init__(self, optimizers: Callable[[], list[Any]]) -> None:
        self._optimizers = optimizers
        self._run = the_run()
        self._session = self._run._session
        self._is_joined: bool | None = None
        self._steps = 0
        self._rate_told: float | None = None
        self._leader: Leader | None = None
        self._follower: Follower | None = None
        self._agenda: list[Order] = []

    def step(self, optimizer: Any, *, has_new_model: bool) -> None:
        session = self._session
        # A loop that keeps its state can be resumed only where it says so.
        if Fit.current or Fit.has_had_one or session.keeps_state or session.has_batches or session.is_detached:
            return
        if self._is_joined is None:
            self._is_joined = self._join()
        if not self._is_joined:
            return
        self._steps += 1
        if self._follower:
            while order := self._follower.hear(wait=False):
                self._agenda.append(order)
        elif session.outcome is None:
            self._tick(optimizer.param_groups[0].get("lr"), has_new_model)
        elif not session.is_explicit and not self._agenda:
            exit_script(session)
        while self._agenda and self._agenda[0][0] <= self._steps:
            self._carry_out(*self._agenda.pop(0))

    def _join(self) -> bool:
        if not may_connect():
            return False
        rank, size = rank_and_size()
        if rank > 0:
            self._follower = Follower("steps")
            return True
        self._leader = Leader("steps", size) if size > 1 else None
        self._session.connect(with_ranks=False)
        takes_rate = Ability(0) if pinned_rate.of(self._optimizers()) is None else Ability.TAKES_RATE
        self._session.announce(
            f"PyTorch {sys.modules['torch'].__version__}", None if self._session.is_explicit else takes_rate, size
        )
        self._run._pin_rate = self._plan_rate
        return True

    def _tick(self, own_rate: object, has_new_model: bool) -> None:
        session = self._session
        # Reading one that is a tensor waits for the GPU.
        has_changed = isinstance(own_rate, float) and own_rate != self._rate_told
        if (has_changed or self._steps % 50 == 1) and not session.is_explicit:
            rate = pinned_rate.of(self._optimizers(), initial=self._steps == 1)
            if rate is not None and rate != self._rate_told:
                self._rate_told = rate
                session.tell("rate", rate)
        session.stand_still("tick", int(callable(_handler_of(signal.SIGTERM))), *["new-model"] * has_new_model)
        if session.outcome is not None and not session.is_explicit:
            self._agenda.clear()
            self._plan(_STEPS_TO_STOP, "exit", 0)

    def _plan_rate(self, rate: float) -> None:
        self._plan(_STEPS_TO_SET[sys.modules["torch"].cuda.is_initialized()], "rate", rate)

    def _plan(self, notice: int, verb: str, value: float) -> None:
        order = [self._steps + (notice if self._leader else 0), verb, value]
        self._agenda.append(order)
        if self._leader:
            self._leader.tell(*order)

    def _carry_out(self, step: int, verb: str, value: float) -> None:
        if verb == "exit":
            self._agenda.clear()
            exit_script(self._session)
        if step < self._steps:
            raise RuntimeError("this rank has heard of a new learning rate too late, and would differ from the others.")
        pinned_rate.pin(self._optimizers(), value)
