"""Hugging Face's Trainer.train, which resumes through its own resume_from_checkpoint."""

from __future__ import annotations

import contextlib
import functools
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from engine_sdk._run import the_run
from engine_sdk._state import Array, SavedFile
from engine_startup.notes import note

from . import random_state
from .attributes import Attributes, is_scripts_own
from .fit import Fit, scored
from .hooks import is_known, wrap, wrap_all
from .torch_fit import TorchFit
from .torch_rate import start_at

_SPEEDS = ("_runtime", "_per_second", "_preparation_time", "total_flos")
_STEPS_TO_WATCH = 3
_HOOKED = (
    "set_initial_training_values",
    "_maybe_log_save_evaluate",
    "_load_from_checkpoint",
    "_load_rng_state",
    "_load_optimizer_and_scheduler",
)


def _is_known() -> bool:
    return is_known("transformers", sys.modules["transformers"].__version__, (4, 49), 5)


def _without_speeds(metrics: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (metrics or {}).items() if not name.endswith(_SPEEDS)}


def join(module: ModuleType) -> None:
    if not _is_known():
        return
    for name in _HOOKED:
        getattr(module.Trainer, name)

    def evaluate(original: Any, *arguments: Any, **options: Any) -> Any:
        call = functools.partial(original, *arguments, **options)
        return scored(call, lambda result: _without_speeds(getattr(result, "metrics", result)))

    wrap_all(
        [
            (module.Trainer, "train", _train),
            (module.Trainer, "evaluate", evaluate),
            (module.Trainer, "predict", evaluate),
            (module.CallbackHandler, "call_event", _call_event),
            (module, "skip_first_batches", _skip_batches),
        ]
    )
    note("source")


def _train(
    original: Any, trainer: Any, resume_from_checkpoint: Any = None, trial: Any = None, *rest: Any, **options: Any
) -> Any:
    def train(checkpoint: Any) -> Any:
        return original(trainer, checkpoint, trial, *rest, **options)

    # With a trial, it is a search of its own.
    if Fit.current is not None or trial is not None or not _is_known():
        return train(resume_from_checkpoint)
    fit = TrainerFit(trainer)
    with fit:
        return (
            fit.train(train, resume_from_checkpoint)
            if fit.open(trainer.args.world_size)
            else train(resume_from_checkpoint)
        )


def _skip_batches(original: Any, loader: Any, *arguments: Any, **options: Any) -> Any:
    """Before version 5, the rest of any epoch would come in the first epoch's order."""
    rest = original(loader, *arguments, **options)
    if isinstance(Fit.current, TrainerFit) and Fit.current.saved and hasattr(rest, "set_epoch"):
        rest.set_epoch(loader.iteration)
    return rest


def _call_event(original: Any, handler: Any, event: str, *arguments: Any, **options: Any) -> Any:
    """As a callback that always comes last, and that the script cannot see."""
    control = original(handler, event, *arguments, **options)
    fit = Fit.current
    if isinstance(fit, TrainerFit) and fit.is_active and handler is fit.trainer.callback_handler:
        getattr(fit, event, lambda **_: None)(**options)
    return control


class TrainerFit(TorchFit):
    def __init__(self, trainer: Any) -> None:
        super().__init__(f"transformers {sys.modules['transformers'].__version__}")
        self.trainer = trainer
        self._attributes = Attributes({})
        self._to_restore: dict[str, Any] = {}
        self._epochs = self._steps_per_epoch = 0
        self._has_stepped = self._ends_epoch = self._has_ended = False
        self._random_at_epoch: random_state.RandomState = {}
        self._before_loading: object = None
        self._quiet_loads: int | None = 0
        self._loss_sum: Any = 0
        self._best_checkpoint: str | None = None

    def model(self) -> Any:
        return self.trainer.model

    def optimizers(self) -> list[Any]:
        return [self.trainer.optimizer] if self.trainer.optimizer is not None else []

    def can_keep_state(self) -> bool:
        """With FSDP or DeepSpeed, no rank has the whole model."""
        is_split = self.trainer.is_deepspeed_enabled or self.trainer.is_fsdp_enabled
        return not is_split and all(
            type(tensor).__name__ in ("Tensor", "Parameter") and not tensor.is_meta
            for tensor in self.tensors().values()
        )

    def tensors(self) -> dict[str, Any]:
        if not hasattr(self.model(), "peft_config"):
            return super().tensors()
        # An adapter's base model is large, and does not change.
        trained = {name: value for name, value in self.model().named_parameters() if value.requires_grad}
        return {**trained, **{name: value for name, value in self.model().named_buffers() if ".running_" in name}}

    def shared_state(self, is_leader: bool) -> Iterator[Array | SavedFile]:
        if not is_leader:
            return
        yield from self.as_file([self.trainer.optimizer.state_dict(), self.trainer.lr_scheduler.state_dict()])
        with tempfile.TemporaryDirectory(dir=the_run().dir) as folder:
            getattr(self.trainer, "_save_scaler", lambda _: None)(folder)
            self.trainer.state.save_to_json(str(Path(folder, "trainer_state.json")))
            for file in Path(folder).iterdir():
                yield SavedFile(f"fit/files/{file.name}", file)

    def own_state(self) -> dict[str, Any]:
        trainer = self.trainer
        return {
            "random": {"at_epoch": self._random_at_epoch, "now": random_state.capture()},
            "attributes": self._attributes.capture(with_scalars=self.is_ending),
            "frozen": self.frozen(),
            "is_exact": self.is_exact,
            "should_stop": trainer.control.should_training_stop and not self.is_cut_short,
            "losses": (float(self._loss_sum), trainer._total_loss_scalar, trainer._globalstep_last_logged),
        }

    def train(self, call: Any, checkpoint: Any) -> Any:
        with contextlib.ExitStack() as stack:
            self._hook(stack, "set_initial_training_values", self._plan)
            self._hook(stack, "_maybe_log_save_evaluate", self._after_step)
            self.recognize(self.trainer.train_dataset)
            if self.saved:
                checkpoint = self._prepare_resume(stack)
            result = call(checkpoint)
        if self.is_replay and self.saved:
            self.load_weights(self.saved.weights)
            self.trainer.state.log_history[:] = self.trainer.state.log_history[:-1]
            self.trainer.state.best_model_checkpoint = self._best_checkpoint
            result = type(result)(*self.saved.own["result"])
        self.end(tuple(result))
        return result

    def on_train_begin(self) -> None:
        callbacks = self.trainer.callback_handler.callbacks
        self._attributes = self.attributes_of(
            [one for one in callbacks if is_scripts_own(one) or type(one).__name__ == "EarlyStoppingCallback"]
        )
        self._attributes.mark_unchanged()
        state = self.trainer.state
        if not self._steps_per_epoch:
            # A subclass has a loop of its own.
            self._epochs, self._steps_per_epoch = state.num_train_epochs, max(state.max_steps, 1)
            self.give_up_state()
        state.num_train_epochs = self._epochs
        scheduler = getattr(self.trainer.lr_scheduler, "scheduler", self.trainer.lr_scheduler)
        self.start_at_experiments_rate(lambda rate: start_at(rate, self.optimizers(), [scheduler]))
        if self.is_replay:
            # Or it would delete every other checkpoint, a later fit's too.
            self._best_checkpoint, state.best_model_checkpoint = state.best_model_checkpoint, None
        if own := self._to_restore:
            self._attributes.restore(own["attributes"])
            self.freeze(own["frozen"])
            self.is_exact = own["is_exact"]
            _, self.trainer._total_loss_scalar, self.trainer._globalstep_last_logged = own["losses"]
            random_state.restore(own["random"]["now"])
        # Of a stream, there is no telling how many passes max_steps will take.
        epochs = self._epochs if self._epochs < sys.maxsize else 0
        self.begin(epochs, min(self._steps_per_epoch, state.max_steps), int(state.epoch or 0))

    def on_epoch_begin(self) -> None:
        if self._to_restore and self.trainer.state.global_step % self._steps_per_epoch:
            random_state.restore(self._to_restore["random"]["at_epoch"])
        self._random_at_epoch = random_state.capture()
        self._before_loading = None

    def on_step_begin(self) -> None:
        if self._quiet_loads is not None and self._before_loading is not None:
            self._watch_loading()

    def on_step_end(self) -> None:
        self._has_stepped = True

    def on_epoch_end(self) -> None:
        self._ends_epoch = True

    def on_log(self, logs: dict[str, Any]) -> None:
        metrics = _without_speeds(logs)
        if "train_runtime" in logs:
            return
        if any(name.endswith("_runtime") for name in logs):
            # One before the first step scores the model as it came.
            if self.trainer.state.global_step > 0:
                self.report(metrics)
        elif self._has_stepped:
            self.trace(metrics, "log")
        else:
            self.report(metrics)

    def _hook(self, stack: contextlib.ExitStack, name: str, wrapper: Any) -> None:
        """On the trainer itself, since a subclass may have its own."""
        before = vars(self.trainer).get(name)
        wrap(self.trainer, name, wrapper)
        stack.callback(lambda: vars(self.trainer).update({name: before}) if before else delattr(self.trainer, name))

    def _prepare_resume(self, stack: contextlib.ExitStack) -> str:
        assert self.saved is not None
        saved, trainer = self.saved, self.trainer
        self._to_restore = saved.own
        self._has_ended = self.is_replay or saved.own["should_stop"]
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=the_run().dir))
        for name, array in saved.arrays.items():
            if name.startswith("fit/files/"):
                Path(folder, name.removeprefix("fit/files/")).write_bytes(array.data)
        # Its own would rename keys as it saves, and pass over those that it then cannot find.
        self._hook(stack, "_load_from_checkpoint", lambda *_, **__: self.load_weights(saved.weights))
        # And cannot load an optimizer on several CPU ranks.
        self._hook(stack, "_load_optimizer_and_scheduler", lambda *_: self._load_optimizer(saved.arrays))
        self._hook(stack, "_load_rng_state", lambda *_: random_state.restore(saved.own["random"]["now"]))
        for name in ("eval_on_start", "ignore_data_skip"):
            stack.callback(setattr, trainer.args, name, getattr(trainer.args, name))
            setattr(trainer.args, name, False)
        return folder

    def _load_optimizer(self, arrays: Mapping[str, Array]) -> None:
        for holder, state in zip((self.trainer.optimizer, self.trainer.lr_scheduler), self.checkpoint_in(arrays)):
            holder.load_state_dict(state)

    def _plan(self, original: Any, *arguments: Any, **options: Any) -> tuple[Any, ...]:
        self._epochs, self._steps_per_epoch, *rest = original(*arguments, **options)
        return (0 if self._has_ended else self._epochs, self._steps_per_epoch, *rest)

    def _after_step(self, original: Any, loss_sum: Any, *arguments: Any, **options: Any) -> Any:
        """Where Trainer saves its own checkpoints: after each step, and again after each epoch."""
        if own := self._to_restore:
            self._to_restore = {}
            loss_sum += own["losses"][0]
        result = original(loss_sum, *arguments, **options)
        self._loss_sum, control = loss_sum, self.trainer.control
        is_last = (
            self.trainer.state.global_step % self._steps_per_epoch == 0
            or control.should_training_stop
            or control.should_epoch_stop
        )
        if self._ends_epoch or not is_last:
            has_stepped, ends_epoch = self._has_stepped, self._ends_epoch
            self._has_stepped = self._ends_epoch = False
            self.sync(has_stepped=has_stepped, ends_epoch=ends_epoch)
        if self.is_cut_short and not control.should_training_stop:
            control.should_training_stop = True
            # Cut short within an epoch, it is still validated.
            control.should_evaluate = not self.was_cut_at_report and self.trainer.args.eval_strategy != "no"
        if self._quiet_loads is not None:
            self._before_loading = random_state.fingerprint()
        return result

    def _watch_loading(self) -> None:
        """Trainer skips batches without loading them, and loads ahead. So it is exact if loading draws nothing."""
        assert self._quiet_loads is not None
        trainer = self.trainer
        is_indexed = hasattr(trainer.train_dataset, "__getitem__") and hasattr(trainer.train_dataset, "__len__")
        # A subclass, a collator or a callback may hold what is not saved, such as an averaged model.
        holders = trainer, trainer.data_collator
        has_no_own_state = not any(is_scripts_own(one) and getattr(one, "__dict__", None) for one in holders)
        is_plain = (
            is_indexed
            and trainer.args.dataloader_num_workers == 0
            and has_no_own_state
            and self._attributes.are_all_plain()
        )
        is_quiet = is_plain and random_state.fingerprint() == self._before_loading
        self._quiet_loads = self._quiet_loads + 1 if is_quiet else None
        if self._quiet_loads == _STEPS_TO_WATCH:
            self._quiet_loads = None
            self.is_exact = True
            self.announce()
