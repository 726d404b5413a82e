"""Lightning's Trainer.fit, under either of its package names.

Its callbacks are called before its loop has counted a step, and its own resume within an epoch starts the data again.
So this joins the loop itself: it saves Lightning's checkpoint between two steps, and puts the loop back exactly there.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from engine_sdk._state import Array, SavedFile
from engine_sdk._tensors import tensor_like
from engine_startup.notes import note

from . import random_state
from .attributes import Attributes, is_scripts_own
from .fit import Fit, scored
from .hooks import is_known, wrap_all
from .torch_fit import TorchFit
from .torch_rate import start_at

_WHOLE_MODEL_STRATEGIES = ("SingleDeviceStrategy", "DDPStrategy")


def _is_known(package: str) -> bool:
    return is_known("Lightning", sys.modules[package].__version__, (2, 2), 2)


def join(module: ModuleType) -> None:
    package = module.__name__
    if not _is_known(package):
        return

    def part(name: str) -> Any:
        path, _, kind = name.rpartition(".")
        return getattr(sys.modules[f"{package}.{path}"], kind)

    fit_loop, epoch_loop = part("loops.fit_loop._FitLoop"), part("loops.training_epoch_loop._TrainingEpochLoop")
    validation_loop = part("loops.evaluation_loop._EvaluationLoop")
    logger = part("trainer.connectors.logger_connector.logger_connector._LoggerConnector")
    checkpoints = part("trainer.connectors.checkpoint_connector._CheckpointConnector")
    wrap_all(
        [
            (module.Trainer, "_run", functools.partial(_run, package)),
            (module.Trainer, "_run_stage", _run_stage),
            (checkpoints, "_restore_modules_and_callbacks", _restore_modules),
            (module.Trainer, "_run_sanity_check", _while_fitting(LightningFit.check_sanity)),
            (fit_loop, "run", _while_fitting(LightningFit.run_epochs)),
            (fit_loop, "on_run_start", _while_fitting(LightningFit.start)),
            (fit_loop, "on_advance_start", _while_fitting(LightningFit.start_epoch)),
            (fit_loop, "on_advance_end", _while_fitting(LightningFit.end_epoch)),
            (epoch_loop, "reset", _while_fitting(LightningFit.reset_counts)),
            (epoch_loop, "on_run_start", _while_fitting(LightningFit.start_batches)),
            (epoch_loop, "on_advance_end", _while_fitting(LightningFit.end_batch)),
            (validation_loop, "on_run_start", _while_fitting(LightningFit.start_validation)),
            (validation_loop, "on_run_end", _while_fitting(LightningFit.end_validation)),
            (
                part("trainer.connectors.data_connector._DataLoaderSource"),
                "dataloader",
                _while_fitting(LightningFit.request_loader),
            ),
            (part("loops.fetchers._DataFetcher"), "__iter__", _while_fitting(LightningFit.start_loading)),
            (logger, "update_train_step_metrics", _while_fitting(LightningFit.log_step)),
            (logger, "update_eval_epoch_metrics", _while_fitting(LightningFit.log_validation)),
            (logger, "update_train_epoch_metrics", _while_fitting(LightningFit.log_epoch)),
        ]
    )
    note("source")


def _run(package: str, original: Any, trainer: Any, *arguments: Any, **options: Any) -> Any:
    """It is called in each rank's own process."""
    run = functools.partial(original, trainer, *arguments, **options)
    if trainer.state.fn in ("test", "validate"):
        return scored(run, lambda results: {name: value for result in results or () for name, value in result.items()})
    if trainer.state.fn != "fit" or Fit.current is not None or not _is_known(package):
        return run()
    with LightningFit(trainer, sys.modules[package].__version__):
        return run()


def _fit_of(trainer: Any) -> LightningFit | None:
    return Fit.current if isinstance(Fit.current, LightningFit) and Fit.current.trainer is trainer else None


def _restore_modules(original: Any, connector: Any, *arguments: Any, **options: Any) -> Any:
    """By now the ranks know each other."""
    fit = _fit_of(connector.trainer)
    # The Tuner tries some steps, and takes them back.
    is_tuning = any(getattr(callback, "_early_exit", False) for callback in connector.trainer.callbacks)
    if fit and not is_tuning and fit.open(connector.trainer.world_size) and fit.saved:
        return fit.restore_checkpoint(connector)
    return original(connector, *arguments, **options)


def _run_stage(original: Any, trainer: Any) -> Any:
    if fit := _fit_of(trainer):
        fit.is_running = True
    return original(trainer)


def _while_fitting(method: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(original: Any, part: Any, *arguments: Any, **options: Any) -> Any:
        fit = Fit.current
        if isinstance(fit, LightningFit) and fit.is_running and fit.is_active and fit.has(part):
            return method(fit, functools.partial(original, part, *arguments, **options))
        return original(part, *arguments, **options)

    return wrapper


class LightningFit(TorchFit):
    """Each hook is given the call that it stands in for."""

    def __init__(self, trainer: Any, version: str) -> None:
        super().__init__(f"Lightning {version}")
        self.trainer = trainer
        self.is_running = False
        self._loop = trainer.fit_loop
        self._to_restore: dict[str, Any] = {}
        self._is_mid_epoch = False
        self._has_started = self._has_stepped = False
        self._attributes = Attributes({})
        self._given_loader: Any = None
        self._first_epoch = 0
        self._random: dict[str, random_state.RandomState] = {}
        self._earlier_sums: dict[str, tuple[Any, Any]] = {}

    def has(self, part: Any) -> bool:
        return (
            part is self.trainer
            or getattr(part, "trainer", None) is self.trainer
            or part is self._loop._data_fetcher
            or part is self._loop._data_source
        )

    def model(self) -> Any:
        return self.trainer.lightning_module

    def optimizers(self) -> list[Any]:
        return list(self.trainer.optimizers)

    def can_keep_state(self) -> bool:
        """With FSDP or DeepSpeed, no rank has the whole model."""
        return type(self.trainer.strategy).__name__ in _WHOLE_MODEL_STRATEGIES

    def shared_state(self, is_leader: bool) -> Iterator[Array | SavedFile]:
        checkpoint = self.trainer._checkpoint_connector.dump_checkpoint(False)
        if not is_leader:
            return
        # The script gives these again, and they may be any object.
        for key in ("hyper_parameters", "datamodule_hyper_parameters", "hparams_type"):
            checkpoint.pop(key, None)
        # The engine has the weights, unless a callback has put others in their place.
        state = checkpoint["state_dict"]
        for name, tensor in self.tensors().items():
            if getattr(state.get(name), "data_ptr", lambda: None)() == tensor.data_ptr():
                state[name] = None
        yield from self.as_file(checkpoint)

    def own_state(self) -> dict[str, Any]:
        trainer, results = self.trainer, self._loop.epoch_loop._results
        sums = {
            key: (one.value, getattr(one, "cumulated_batch_size", None))
            for key, one in results.items()
            if self._is_a_sum(one)
        }
        return {
            "is_mid_epoch": self._is_mid_epoch,
            "first_epoch": self._first_epoch,
            "random": {**self._random, "now": random_state.capture(self._loaders())},
            "attributes": self._attributes.capture(with_scalars=self.is_ending),
            "frozen": self.frozen(),
            "should_stop": trainer.should_stop and not self.is_cut_short,
            "accumulate": trainer.accumulate_grad_batches,
            "sums": sums if self._is_mid_epoch else {},
            "metrics": {
                name: dict(getattr(trainer._logger_connector, name))
                for name in ("_callback_metrics", "_logged_metrics")
            },
        }

    def restore_checkpoint(self, connector: Any) -> None:
        assert self.saved is not None
        self._to_restore, checkpoint = self.saved.own, self.checkpoint_in(self.saved.arrays)
        self.load_weights(self.saved.weights)
        for name, tensor in self.tensors().items():
            if checkpoint["state_dict"].get(name, 0) is None:
                checkpoint["state_dict"][name] = tensor_like(tensor, self.saved.weights, name)
        # Or it would forget its best checkpoint, since each start logs to another version_N.
        for callback in self.trainer.checkpoint_callbacks:
            if folder := checkpoint["callbacks"].get(callback.state_key, {}).get("dirpath"):
                callback.dirpath = folder
        connector._loaded_checkpoint = checkpoint
        connector.restore_model()
        connector.restore_datamodule()
        connector.restore_callbacks()

    def check_sanity(self, call: Any) -> None:
        if not self.saved:
            call()

    def run_epochs(self, call: Any) -> None:
        self._attributes = self.attributes_of([one for one in self.trainer.callbacks if is_scripts_own(one)])
        self._first_epoch = self._to_restore.get("first_epoch", self.trainer.current_epoch)
        if self.saved:
            self._forget_restart(self._loop)
            self._is_mid_epoch = self._to_restore["is_mid_epoch"]
            self.trainer.should_stop = self._to_restore["should_stop"]
        schedulers = [config.scheduler for config in self.trainer.lr_scheduler_configs]
        self.start_at_experiments_rate(lambda rate: start_at(rate, self.optimizers(), schedulers))
        if self.is_replay and self._data_source_is_fixed():
            self.recognize(self._loop._data_source.dataloader())
        if not self.is_replay:
            call()
        if self.saved and not self.is_replay and not self._has_started:
            # It was paused after its last step.
            self._loop.on_run_start()
            self._restore_rest()
            self._loop.on_run_end()
        self._restore_rest()
        self.end()

    def start(self, call: Any) -> None:
        call()
        self._has_started = True
        self._attributes.mark_unchanged()
        if self._data_source_is_fixed():
            self.recognize(self._given_loader)
        trainer = self.trainer
        steps = (
            math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
            if math.isfinite(trainer.num_training_batches)
            else 0
        )
        limits = [trainer.max_epochs - self._first_epoch] if (trainer.max_epochs or -1) > 0 else []
        if trainer.max_steps > 0 and steps:
            limits.append(math.ceil(trainer.max_steps / steps) - self._first_epoch)
            steps = min(steps, trainer.max_steps)
        self.begin(max(min(limits, default=0), 0), steps, trainer.current_epoch)

    def start_epoch(self, call: Any) -> None:
        if self.is_cut_short:
            self._restore_rest()
            raise StopIteration
        if not self._is_mid_epoch:
            self._restore_rest()
            call()
            return
        # This epoch's hooks have run. Only a progress bar needs its own again.
        set_epoch = sys.modules[type(self._loop).__module__]._set_sampler_epoch
        for loader in self._loaders():
            set_epoch(loader, self.trainer.current_epoch)
        if bar := self.trainer.progress_bar_callback:
            bar.on_train_epoch_start(self.trainer, self.model())

    def reset_counts(self, call: Any) -> None:
        if not self._is_mid_epoch:
            call()

    def start_loading(self, call: Any) -> Any:
        self._random["at_iter"] = random_state.capture(self._loaders())
        return call()

    def start_batches(self, call: Any) -> None:
        call()
        if self._is_mid_epoch:
            # A sampler draws its order when the loader starts, or at its first batch.
            random_state.restore(self._to_restore["random"]["at_iter"], self._loaders())
            iter(self._loop._data_fetcher)
            random_state.restore(self._to_restore["random"]["at_first_batch"], self._loaders())
        self._random["at_first_batch"] = random_state.capture(self._loaders())
        for _ in range(self._loop.epoch_loop.batch_progress.current.ready if self._is_mid_epoch else 0):
            next(self._loop._data_fetcher, None)
        self._restore_rest()
        self._is_mid_epoch = True

    def log_step(self, call: Any) -> None:
        call()
        self._add_earlier_sums()
        epoch_loop = self._loop.epoch_loop
        if not epoch_loop._should_accumulate() and (self.is_trace_due() or epoch_loop._is_training_done):
            self.trace(self.trainer._logger_connector.metrics["log"])

    def start_validation(self, call: Any) -> None:
        self.before_validation()
        call()

    def end_validation(self, call: Any) -> Any:
        if self.trainer.validating:
            self.during_validation()
        return call()

    def log_validation(self, call: Any) -> Any:
        logged = call()
        if self.trainer.validating:
            self.report(self.trainer._logger_connector.metrics["callback"])
        return logged

    def log_epoch(self, call: Any) -> None:
        self.report(self.trainer._logger_connector.metrics["callback"])
        call()

    def end_batch(self, call: Any) -> None:
        """It follows the validation, if one was due."""
        call()
        epoch_loop = self._loop.epoch_loop
        self._has_stepped = not epoch_loop._should_accumulate()
        if self._has_stepped and not epoch_loop.done:
            self._has_stepped = False
            self.sync(has_stepped=True)
            if self.is_cut_short:
                self._stop_within_epoch()

    def _stop_within_epoch(self) -> None:
        """As Lightning stops by itself: it validates, and ends the epoch, so that its checkpoints are written."""
        trainer = self.trainer
        trainer.should_stop, self._loop.min_epochs, self._loop.epoch_loop.min_steps = True, 0, None
        if not self.was_cut_at_report and trainer.enable_validation:
            trainer.validating = True
            self._loop.epoch_loop.val_loop.run()
            trainer.training = True

    def end_epoch(self, call: Any) -> None:
        call()
        self._is_mid_epoch = False
        has_stepped, self._has_stepped = self._has_stepped, False
        self.sync(has_stepped=has_stepped, ends_epoch=True)

    def request_loader(self, call: Any) -> Any:
        self._given_loader = call()
        return self._given_loader

    def _data_source_is_fixed(self) -> bool:
        return not self.trainer.reload_dataloaders_every_n_epochs

    def _loaders(self) -> list[Any]:
        return list(self._loop._combined_loader.flattened) if self._loop._combined_loader is not None else []

    def _forget_restart(self, loop: Any) -> None:
        vars(loop).update(_restarting=False, _loaded_from_state_dict=False, _resuming_from_checkpoint=False)
        for inner in ("epoch_loop", "val_loop", "automatic_optimization", "manual_optimization"):
            if inner in vars(loop):
                self._forget_restart(getattr(loop, inner))

    def _restore_rest(self) -> None:
        """After the hooks that start a fit, which may reset it."""
        own, self._to_restore = self._to_restore, {}
        if not own:
            return
        self._attributes.restore(own["attributes"])
        self.freeze(own["frozen"])
        self.trainer.accumulate_grad_batches = own["accumulate"]
        self._earlier_sums = own["sums"]
        for name, metrics in own["metrics"].items():
            getattr(self.trainer._logger_connector, name).update(metrics)
        random_state.restore(own["random"]["now"], self._loaders())

    @staticmethod
    def _is_a_sum(result: Any) -> bool:
        return bool(
            result.is_tensor
            and result.meta.on_epoch
            and (result.meta.is_mean_reduction or result.meta.is_sum_reduction)
        )

    def _add_earlier_sums(self) -> None:
        """Those of self.log(on_epoch=True), which exist again once a step has logged them."""
        results = self._loop.epoch_loop._results
        for key in self._earlier_sums.keys() & results.keys():
            value, count = self._earlier_sums.pop(key)
            results[key].value = results[key].value + value
            if count is not None:
                results[key].cumulated_batch_size = results[key].cumulated_batch_size + count
