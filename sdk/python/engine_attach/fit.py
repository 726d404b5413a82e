"""One fit of any framework, in step with the engine.

plugins/models/command/conversation/fits.hpp describes the other side.
"""

from __future__ import annotations

import dataclasses
import json
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from engine_sdk._metrics import row_of
from engine_sdk._run import LEARNING_RATE, the_run
from engine_sdk._session import KEEPS_OWN_STATE, Ability, is_engine_recent
from engine_sdk._state import Array, Part, SavedFile, UnsavedError, read_arrays, write_arrays
from engine_startup.notes import note, rank_and_size

from . import random_state
from .connection import exit_script, may_connect, scalars
from .data_identity import identity_of
from .hooks import plan, speaks_for_run, warn

Result = TypeVar("Result")

_OWN = "fit/own"
# Before the names of the weights that train on, where a checkpoint's own are those that were validated.
_TRAINED = "fit/trained/"
_UNLIMITED_EPOCHS = 1_000_000


@dataclasses.dataclass
class Saved:
    weights: Mapping[str, Array]
    arrays: Mapping[str, Array]
    own: dict[str, Any]
    """This rank's, as Fit.own_state gave it."""


class Fit:
    """A framework's adapter calls `open`, `begin`, `sync` at each point that it can resume from, and `end`."""

    current: ClassVar[Fit | None] = None
    has_had_one: ClassVar[bool] = False
    is_scoring: ClassVar[bool] = False
    _has_taken_rate: ClassVar[bool] = False

    def __init__(self, what: str, *, is_explicit: bool = False) -> None:
        self.what = what
        self.saved: Saved | None = None
        """What the adapter is to restore."""
        self.is_replay = False
        """It had ended in an earlier attempt, so it takes the state that it left, and does not train."""
        self.is_exact = False
        """Whether a resume is sure to leave no trace on the result."""
        self.is_ending = False
        self.steps = 0
        self._is_explicit = is_explicit
        self._run = the_run()
        self._session = self._run._session
        self._is_open = self._has_begun = self._keeps = False
        self._number = 0
        self._loaded: dict[Part, Mapping[str, Array]] = {}
        self._pending: dict[str, float] = {}
        self._rate_told: float | None = None
        self._epochs_recorded = 0
        self._log_every = 0
        self._early_rate: float | None = None
        self._result: object = None
        self._identity: object = None
        self._sample: object = None
        self._validated: list[Array] = []
        self.was_cut_at_report = False

    # What an adapter provides.

    def can_keep_state(self) -> bool:
        return True

    def weights(self) -> Iterable[Array]:
        raise NotImplementedError

    def sample_of_weights(self) -> object:
        """Enough of those that train to tell whether others have been put in their place."""
        raise NotImplementedError

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        raise NotImplementedError

    def shared_state(self, is_leader: bool) -> Iterable[Array | SavedFile]:
        """The framework's checkpoint. It is called on every rank, and only rank 0 gives any."""
        raise NotImplementedError

    def own_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def rate(self) -> float | None:
        """None if it cannot be set."""
        raise NotImplementedError

    def pin_rate(self, rate: float) -> None:
        raise NotImplementedError

    # What an adapter calls.

    def __enter__(self) -> Fit:
        Fit.current = self
        return self

    def __exit__(self, *_: object) -> None:
        # Nothing here may keep the model alive into the next fold.
        Fit.current = None
        if self.is_active:
            self._session.is_in_fit, self._session.checkpointer = False, None
            self._run._pin_rate = lambda rate: None

    @property
    def is_active(self) -> bool:
        return self._is_open and self._session.is_in_fit and not self._session.is_detached

    @property
    def is_cut_short(self) -> bool:
        return self.is_active and self._run.ended

    @property
    def is_stopped(self) -> bool:
        """The whole run. Only under EngineCallback does the script get to see that."""
        return self._session.outcome is not None

    def open(self, ranks: int = 1) -> bool:
        """False if the script is to be left as it is."""
        session = self._session
        if session.is_explicit or (session.folder / KEEPS_OWN_STATE).exists() or not may_connect():
            return False
        # One that a rank makes by itself, as for a probe after the job's own.
        if ranks != rank_and_size()[1] and not self._is_explicit:
            return False
        if session.outcome is not None and self._is_explicit:
            sys.exit(0)
        self._exit_if_stopped()
        self._is_open = session.is_in_fit = Fit.has_had_one = True
        session.checkpointer, session.is_cut_short = self, False
        self._run._pin_rate = self._pin_when_begun
        session.connect()
        if not is_engine_recent():
            return self._open_in_first_release()
        order = session.stand_still("fit", int(self._is_explicit), meets=True)
        self._exit_if_stopped()
        if order[0] in ("train", "replay", "reopen"):
            number, _, keeps = order[1].partition(" ")
            self._number, self._keeps, self.is_replay = (
                int(number),
                keeps != "0" and self.can_keep_state(),
                order[0] == "replay",
            )
        if order[0] in ("replay", "reopen"):
            self._read_what_it_left()
        self._take_loaded()
        return self.is_active

    def start_at_experiments_rate(self, apply: Callable[[float], bool]) -> None:
        """If the script never sees that rate, it is for the framework to take. `apply` says whether it could."""
        is_owed = Fit._has_taken_rate or (
            plan().get("rate") is not None and not self._run._params.was_read(LEARNING_RATE)
        )
        # As it was submitted, and not as an earlier fit's callbacks have left it.
        rate = self._submitted().get("optimizer", {}).get("learning_rate")
        if rate is not None and not self.saved and (is_owed or self._is_explicit) and apply(float(rate)):
            Fit._has_taken_rate = is_owed and not self._is_explicit
            self._run.param(LEARNING_RATE)

    def recognize(self, data: object) -> None:
        """Fits are matched by their count, which misleads if the script now skips a fold that it has finished."""
        self._identity = identity_of(data)
        if self.saved is None or self.saved.own.get("identity", self._identity) == self._identity:
            return
        problem = f"fit {self._number} has other training data than when it began"
        if not self.is_replay:
            warn(f"As it resumes, {problem}. If its split is random, give that a seed.")
            return
        raise RuntimeError(
            f"the run cannot resume: {problem}. Have the script call fit() for its finished folds too, "
            "and seed its split. Or give model.resume_args = [], for it to resume by itself."
        )

    def give_up_state(self) -> None:
        self._keeps = False

    def begin(self, epochs: int = 0, steps_per_epoch: int = 0, first_epoch: int = 0) -> None:
        if self._has_begun or not self.is_active or self.is_replay:
            return
        self._has_begun = True
        if self._early_rate is not None:
            self.pin_rate(self._early_rate)
        if not is_engine_recent():
            return
        settings = self._submitted()["fit"]
        self._log_every = settings.get("log_every", 0)
        if self.saved and 0 < epochs <= first_epoch and epochs < settings["epochs"] < _UNLIMITED_EPOCHS:
            warn(f"fit.epochs cannot lengthen the script's own {epochs} epochs, so this fit trains no further.")
        self.announce()
        self._tell_rate()
        self._session.stand_still("begun", int(self._keeps), epochs, steps_per_epoch, meets=True)
        self._exit_if_stopped()
        # A script that resumes itself may go back further than the engine has recorded.
        self._epochs_recorded = 0 if self._keeps else self._session.epochs_done - first_epoch

    def announce(self) -> None:
        abilities = Ability.FINISHES_EARLY | (Ability(0) if self.rate() is None else Ability.TAKES_RATE)
        if self._keeps:
            abilities |= (
                Ability.RESUMES | Ability.KEEPS_WEIGHTS | (Ability.RESUMES_EXACTLY if self.is_exact else Ability(0))
            )
        self._session.announce(self.what, abilities)

    def is_trace_due(self) -> bool:
        """For the step under way, and as for a plugin: reading a metric waits for the GPU."""
        step = self._session.steps_done + 1
        usual = 1 if step <= 10 else 10 if step <= 500 else 50 if step <= 100_000 else 500
        return step % (self._log_every or usual) == 0 and self._session.rank == 0

    def trace(self, metrics: Mapping[str, Any] | None, verb: str = "trace") -> None:
        """Metrics of the step under way."""
        if self._is_listened_to() and is_engine_recent() and (values := scalars(metrics)):
            self._session.tell(verb, row_of(self._session.steps_done + 1, values))

    def before_validation(self) -> None:
        self._sample = self.sample_of_weights() if self._keeps else None

    def during_validation(self) -> None:
        """A callback may swap in averaged weights to be validated. Those have the score, so they are the ones saved."""
        if self._keeps and self._session.rank == 0 and self.sample_of_weights() != self._sample:
            self._validated = [dataclasses.replace(array, data=bytes(array.data)) for array in self.weights()]

    @property
    def has_swapped_weights(self) -> bool:
        return bool(self._validated)

    def report(self, metrics: Mapping[str, Any] | None) -> None:
        """Metrics of a validation or an epoch, for the next `sync` or, in a fit that is cut short, for its `end`."""
        if self._is_listened_to() or (self.is_cut_short and self.steps > 0 and not self.was_cut_at_report):
            self._pending.update(scalars(metrics))

    def sync(self, *, has_stepped: bool, ends_epoch: bool = False) -> None:
        session = self._session
        if not self._is_listened_to():
            self._epochs_recorded -= ends_epoch
            return
        self.steps += has_stepped
        self._loaded.clear()
        if self._pending or ends_epoch:
            self._tell_rate()
        if self._pending:
            session.tell_metrics("metric", self._pending)
            self._pending = {}
            if is_engine_recent():
                session.stand_still("report", *["in-batch"] * has_stepped)
                self.was_cut_at_report = session.is_cut_short
        if has_stepped and not session.is_cut_short:
            session.stand_still("step", *["last"] * ends_epoch, meets=True)
        if not session.is_cut_short and (not has_stepped or (ends_epoch and not is_engine_recent())):
            session.stand_still("epoch" if ends_epoch else "idle", meets=True)
        self._validated = []
        self._exit_if_stopped()

    def end(self, result: object = None) -> None:
        """Call it when all state has been restored, and the framework has done what it does at the end."""
        session = self._session
        self.begin()
        if not self.is_active or session.outcome is not None:
            return
        if self.is_replay and self.saved:
            random_state.restore(self.saved.own["random_at_end"])
            return
        self._loaded.clear()
        self.is_ending, self._result, self._validated = True, result, []
        if not is_engine_recent():
            session.stand_still("finish")
            return
        if self._keeps:
            self._leave_state()
        session.tell_metrics("metric", self._pending)
        session.stand_still("fit_end", meets=True)
        self._exit_if_stopped()

    # What the session calls.

    def save(self, part: Part) -> Iterator[Array | SavedFile]:
        is_leader = self._session.rank == 0
        try:
            if self._loaded:
                # It has not trained since, and may not have restored all of this yet.
                yield from (array for name, array in self._loaded[part].items() if is_leader or name == _OWN)
            elif part is Part.WEIGHTS:
                yield from self._validated or self.weights()
            elif self.steps > 0 or self.saved or self.is_ending:
                for array in self.weights() if self._validated else ():
                    yield dataclasses.replace(array, name=_TRAINED + array.name)
                yield from self.shared_state(is_leader)
                own = {**self.own_state(), "identity": self._identity}
                if self.is_ending:
                    own.update(result=self._result, random_at_end=random_state.capture())
                yield Array.blob(_OWN, pickle.dumps(own))
        except OSError:
            raise
        except Exception as error:
            self._keeps = False
            raise UnsavedError(f"{type(error).__name__}: {error}") from error

    def load(self, part: Part, arrays: Mapping[str, Array]) -> None:
        if not self._has_begun or self._loaded:
            self._loaded[part] = arrays
        if not self._has_begun:
            return
        # The experiment's best weights.
        self._validated = []
        self.load_weights(arrays)
        if self.is_ending and self._session.rank == 0:
            write_arrays(self._file("weights"), arrays.values(), durably=True)

    def _submitted(self) -> Any:
        return json.loads((self._session.folder / "params.json").read_bytes())

    def _is_listened_to(self) -> bool:
        return self._has_begun and self.is_active and not self._run.ended and self._epochs_recorded <= 0

    def _exit_if_stopped(self) -> None:
        if self._session.outcome is not None and not self._is_explicit:
            exit_script(self._session)

    def _pin_when_begun(self, rate: float) -> None:
        self._early_rate = rate
        if self._has_begun:
            self.pin_rate(rate)

    def _tell_rate(self) -> None:
        if is_engine_recent() and (rate := self.rate()) is not None and rate != self._rate_told:
            self._rate_told = rate
            self._session.tell("rate", rate)

    def _file(self, name: str) -> Path:
        return self._session.folder / "checkpoints" / f"fit-{self._number}" / name

    def _leave_state(self) -> None:
        try:
            write_arrays(self._file(f"rank-{self._session.rank}"), self.save(Part.TRAINING), durably=True)
            if self._session.rank == 0:
                write_arrays(self._file("weights"), self.weights(), durably=True)
        except UnsavedError as error:
            note("warning", f"Its state cannot be saved, so from here on it cannot be paused: {error}")
            self.announce()

    def _read_what_it_left(self) -> None:
        own = self._file(f"rank-{self._session.rank}")
        try:
            self._loaded[Part.WEIGHTS] = read_arrays(self._file("weights"))
            self._loaded[Part.TRAINING] = {
                **read_arrays(self._file("rank-0")),
                **(read_arrays(own) if own.exists() else {}),
            }
        except (OSError, ValueError) as error:
            raise RuntimeError(
                f"the run cannot resume without what fit {self._number} left: {error}. Start a new run."
            ) from None

    def _take_loaded(self) -> None:
        arrays = self._loaded.get(Part.TRAINING)
        # With no arrays, it had not trained.
        if arrays:
            own = pickle.loads(arrays[_OWN].data) if _OWN in arrays else {}
            trained = {name[len(_TRAINED) :]: array for name, array in arrays.items() if name.startswith(_TRAINED)}
            self.saved = Saved(trained or self._loaded[Part.WEIGHTS], arrays, own)
        else:
            self._loaded.clear()

    def _open_in_first_release(self) -> bool:
        """A stored run of EngineCallback keeps its `command` model, which knows one loop and no fits."""
        self._keeps = True
        self._session.stand_still("ready", 1, 0)
        self._take_loaded()
        return True


def scored(evaluate: Callable[[], Result], metrics_in: Callable[[Result], Mapping[str, Any] | None]) -> Result:
    """Notes what a framework scores outside any fit, as on a test set."""
    if Fit.current is not None or Fit.is_scoring:
        return evaluate()
    Fit.is_scoring = True
    try:
        result = evaluate()
    finally:
        Fit.is_scoring = False
    for name, value in scalars(metrics_in(result)).items() if speaks_for_run() else ():
        note("scored", value, name)
    return result
