"""Keeps a training loop in step with the engine's. Run and the frameworks' adapters are built on it."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum, IntFlag
from pathlib import Path

from engine_sdk._channel import Channel
from engine_sdk._ranks import Follower, Leader, Order, Peer
from engine_sdk._state import Array, Checkpointer, Part, SavedFile, UnsavedError, read_arrays, write_arrays

# In the run's folder, if an earlier attempt trained without run.epochs().
_OWN_LOOP = ".own-loop"
# And if it called keep_state from within a framework's fit.
KEEPS_OWN_STATE = ".keeps-own-state"
_MEASURED_STEPS = 3
_ON_EVERY_RANK = "Call keep_state, and run.epochs() if the script has it, on every rank."


class Outcome(IntEnum):
    SUSPEND = 0
    FINISH = 1
    FAIL = 2


class Ability(IntFlag):
    """The ABI's ENGINE_PROGRAM_ constants."""

    RESUMES = 1
    RESUMES_EXACTLY = 2
    KEEPS_WEIGHTS = 4
    TAKES_RATE = 8
    FINISHES_EARLY = 16


def is_engine_recent() -> bool:
    """A run keeps the build of the `command` model that it was submitted with, and the first took no notes."""
    return "ENGINE_NOTES" in os.environ


class Session:
    """With no address there is no engine, and nothing waits."""

    def __init__(self, address: str | None, folder: Path, on_set: Callable[[str, float], None]) -> None:
        self.begun = False
        """Whether the script has begun a loop of engine_sdk's."""
        self.is_in_fit = False
        self.is_cut_short = False
        """Whether the engine has ended the fit under way, and not the run."""
        self.is_detached = False
        self.has_batches = False
        self.outcome: Outcome | None = None
        self.epochs_done = 0
        self.batches_done = 0
        self.steps_done = 0
        self.rank, self.size = 0, 1
        self.checkpointer: Checkpointer | None = None
        self.folder = folder
        self._address = address
        self._on_set = on_set
        self._pid = 0
        self._channel: Channel | None = None
        self._leader: Leader | None = None
        self._follower: Follower | None = None
        self._is_ready = False
        self._meetings = 0
        self._postponed: list[Order] = []
        self._announced: str | None = None

    @property
    def is_managed(self) -> bool:
        return self._address is not None

    @property
    def keeps_state(self) -> bool:
        return self.checkpointer is not None and not self.is_in_fit

    @property
    def is_explicit(self) -> bool:
        return self.begun or self.keeps_state

    @property
    def is_before_loop(self) -> bool:
        return self._is_ready and not self.begun

    def keep_and_load(self, checkpointer: Checkpointer) -> None:
        """A loop of the script's own may train before it next calls the engine, so it gets its state at once."""
        if self.is_in_fit:
            (self.folder / KEEPS_OWN_STATE).touch()
            self._leave_fit()
        if self.is_managed and self.is_explicit:
            raise RuntimeError("call keep_state once, before training begins. EngineCallback calls it for Keras.")
        self.checkpointer = checkpointer
        if not self.is_managed:
            return
        self._join_ranks()
        if (self.folder / _OWN_LOOP).exists():
            self.get_ready(0)

    def begin_loop(self, epochs: int) -> None:
        if self.is_managed and self.begun and self.outcome in (None, Outcome.FINISH):
            raise RuntimeError("a run has one loop over run.epochs(), which must come before its other calls.")
        self.begin(epochs)

    def begin(self, epochs: int = 0) -> None:
        if self.begun:
            return
        self._leave_fit()
        self.begun = True
        if self.is_managed and self.keeps_state and epochs == 0:
            (self.folder / _OWN_LOOP).touch()
        if self.is_managed and not self._is_ready:
            self.get_ready(epochs)

    def get_ready(self, epochs: int) -> None:
        """On a resume, this is when state is loaded."""
        self._is_ready = True
        self.is_cut_short = False
        self.connect()
        atexit.register(self._finish_at_exit)
        if self._announced is not None:
            self.announce("" if self.keeps_state or self._meetings else self._announced, self._own_abilities())
        self._meetings = 0
        self.stand_still("ready", int(self.keeps_state), epochs, meets=True)

    def connect(self, *, with_ranks: bool = True) -> None:
        # Only now, so that a process that merely reads parameters, such as a data loader's, never connects.
        self._pid = self._pid or os.getpid()
        if with_ranks:
            self._join_ranks()
        if self.checkpointer is not None and "ENGINE_ATTACH" in os.environ:
            from engine_attach import first_seeds

            first_seeds.keep()
        if self._address is not None and self._channel is None and self.rank == 0:
            self._channel = Channel(self._address)

    def announce(self, what: str, abilities: Ability | None = None, size: int = 0) -> None:
        self._announced = what
        self.tell(
            "attached",
            os.getpid(),
            size or self.size,
            int(self._own_abilities() if abilities is None else abilities),
            what,
        )

    def tell(self, *words: object, at_once: bool = False) -> None:
        if self._channel is not None and os.getpid() == self._pid and not self.is_detached:
            self._channel.tell(*words)
            if at_once:
                self._channel.flush()

    def tell_metrics(self, verb: str, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items() if self.outcome is None else ():
            self.tell(verb, value, name)

    def stand_still(self, *message: object, meets: bool = False) -> Order:
        """Does what the engine asks, until it gives an order to move on, which is returned.

        Where the ranks meet, all do so together. Elsewhere rank 0 stands still alone, and puts off what concerns all.
        """
        if os.getpid() != self._pid or self.outcome is not None or self.is_detached:
            return ["go"]
        point = str(message[0])
        if (self.steps_done < _MEASURED_STEPS or point not in ("step", "tick", "idle")) and "ENGINE_CARD" in os.environ:
            from engine_startup.notes import before_standing_still

            for call in before_standing_still:
                call()
        # An exception from here on leaves the conversation in a state from which nothing may be saved.
        self.outcome = Outcome.FAIL
        if self._channel is not None and not self._leader and not self._postponed:
            # A short way for the usual step: with cold caches, each call costs it microseconds.
            if place := self._channel.ask_to_go(message):
                self._meetings += meets
                self.epochs_done, self.batches_done, self.steps_done = (*map(int, place), 0)[:3]
                self.outcome = None
                return ["go"]
            message = ()
        if self._channel is not None:
            order = self._lead(self._channel, message, point if meets else None)
        else:
            order = self._follow(self._follower, point) if self._follower and meets else ["go"]
        self.outcome = Outcome(int(order[1])) if order[0] == "stop" else None
        if order[0] == "go" and len(order) > 1:
            self.epochs_done, self.batches_done, self.steps_done = (*map(int, order[1].split()), 0)[:3]
        self.is_cut_short = self.is_cut_short or order[0] == "cut"
        self.is_detached = order[0] == "detach"
        if order[0] == "leave":
            self._leave_fit()
        return order

    def _own_abilities(self) -> Ability:
        kept = Ability.RESUMES | Ability.RESUMES_EXACTLY | Ability.KEEPS_WEIGHTS
        return Ability.FINISHES_EARLY | (kept if self.keeps_state else Ability(0))

    def _leave_fit(self) -> None:
        if self.is_in_fit:
            self.is_in_fit, self.checkpointer = False, None
            self.tell("leave")
            if self._leader:
                self._leader.tell("leave")

    def _join_ranks(self) -> None:
        if self._leader or self._follower or not is_engine_recent():
            return
        from engine_startup.notes import rank_and_size

        self.rank, self.size = rank_and_size()
        if self.rank > 0:
            self._follower = Follower("loop")
            self._follower.join()
        elif self.size > 1:
            self._leader = Leader("loop", self.size)

    def _lead(self, channel: Channel, message: tuple[object, ...], point: str | None) -> Order:
        leader = self._leader
        self._meetings += point is not None
        if leader and point and self._meetings == 3 and self.keeps_state:
            self._require_all_ranks(leader)
        if not any(order[0] == "stop" for order in self._postponed):
            if message:
                channel.tell(*message)
            while (order := [*channel.hear()])[0] in ("set", "save", "load"):
                self._obey(channel, order, point)
            if order[0] != "go":
                self._postponed.append(order)
                order = ["go"]
        else:
            order = ["go"]
        if self._postponed and self._are_together(point):
            for postponed in self._take_postponed():
                if postponed[0] not in ("set", "load"):
                    return self._share(postponed)
                self._carry_out(self._share(postponed))
        if leader and point:
            leader.tell("at", point, order)
        return order

    def _take_postponed(self) -> list[Order]:
        postponed, self._postponed = self._postponed, []
        return postponed

    def _are_together(self, point: str | None) -> bool:
        if self._leader is None or self.is_in_fit or point in ("ready", "finish"):
            return True
        self._leader.catch_up()
        return point is not None and all(
            point in peer.attends for peer in self._leader.peers if peer.attends - {"ready"}
        )

    def _share(self, order: Order) -> Order:
        if self._leader and order[0] != "load":
            self._leader.tell(*order)
        return order

    def _obey(self, channel: Channel, order: Order, point: str | None) -> None:
        verb, rest = order
        if verb != "set" and self.checkpointer is None:
            raise ConnectionError(
                f"the engine said {verb!r}, and the script keeps no state. Use the engine's own engine_sdk."
            )
        if verb == "save":
            channel.send_arrays(self._gather(Part(int(rest)), point))
            return
        if verb == "load":
            order.append(channel.receive_arrays())
        if self._are_together(point):
            for postponed in [*self._take_postponed(), order]:
                self._carry_out(self._share(postponed))
        else:
            self._postponed.append(order)
        if verb == "load":
            channel.tell("done")

    def _carry_out(self, order: Order) -> None:
        if order[0] == "set":
            value, key = order[1].split(" ", 1)
            self._on_set(key, float(value))
        elif self.checkpointer is not None:
            part, arrays = Part(int(order[1])), order[2]
            if self._leader:
                self._hand_out(self._leader, part, arrays)
            prefix = f"rank {self.rank}/"
            own = {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
            shared = {name: array for name, array in arrays.items() if not name.startswith("rank ")}
            self.checkpointer.load(
                part, {**shared, **{name: dataclasses.replace(array, name=name) for name, array in own.items()}}
            )

    def _waiting_peers(self, leader: Leader, point: str | None) -> list[Peer]:
        if self.is_in_fit and leader.await_all():
            return leader.peers
        leader.catch_up()
        return [peer for peer in leader.peers if point in peer.attends]

    def _gather(self, part: Part, point: str | None) -> Iterator[Array | SavedFile]:
        """The weights are one for all ranks. Each has its own random state, and may have more."""
        assert self.checkpointer is not None
        leader = self._leader
        if leader is None or part is Part.WEIGHTS:
            yield from self.checkpointer.save(part)
            return
        peers = self._waiting_peers(leader, point)
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            leader.ask(peers, "save", folder)
            try:
                yield from self.checkpointer.save(part)
            finally:
                leader.await_answers(peers)
            for file in sorted(Path(folder).glob("rank *[0-9]")):
                for array in read_arrays(file).values():
                    yield dataclasses.replace(array, name=f"{file.name}/{array.name}")

    def _hand_out(self, leader: Leader, part: Part, arrays: Mapping[str, Array]) -> None:
        resumes = self.is_in_fit or self._meetings <= 1
        if resumes and not leader.await_all():
            raise RuntimeError("the run resumes, and only some of its ranks are there to be loaded. " + _ON_EVERY_RANK)
        peers = [peer for peer in leader.peers if resumes or peer.attends - {"ready"}]
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            write_arrays(Path(folder, "state"), arrays.values())
            leader.ask(peers, "load", int(part), str(Path(folder, "state")))
            leader.await_answers(peers)

    def _require_all_ranks(self, leader: Leader) -> None:
        """DDP copies rank 0's weights only as it is made, so loading there alone leaves the ranks different."""
        from engine_startup.notes import note

        leader.catch_up()
        has_own_loop = (self.folder / _OWN_LOOP).exists()
        if not leader.is_complete or not (has_own_loop or all("ready" in peer.attends for peer in leader.peers)):
            note("warning", "It cannot be paused, since its ranks would differ when it resumed. " + _ON_EVERY_RANK)
            self.announce("", Ability.FINISHES_EARLY | Ability.KEEPS_WEIGHTS)

    def _follow(self, follower: Follower, point: str) -> Order:
        follower.attend(point)
        while order := follower.hear():
            if order[0] == "at":
                if order[1] == point or self.is_in_fit:
                    return list(order[2])
                # It has more batches than rank 0.
                if point == "step" and follower.attends(order[1]):
                    follower.unhear(order)
                    return ["go"]
            elif order[0] == "set":
                self._carry_out(order)
            elif order[0] == "load":
                self._carry_out([*order[:2], read_arrays(Path(order[2]))])
                follower.say("done")
            elif order[0] == "save":
                saved = self.checkpointer.save(Part.TRAINING) if self.checkpointer else ()
                with contextlib.suppress(UnsavedError):
                    write_arrays(Path(order[1], f"rank {self.rank}"), saved)
                follower.say("done")
            else:
                return order
        return ["stop", Outcome.SUSPEND]

    def _finish_at_exit(self) -> None:
        """A script that leaves its loop early has its state saved too, unless an exception ended it."""
        if self.rank == 0 and not hasattr(sys, "last_value"):
            self.stand_still("finish")
