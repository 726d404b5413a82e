"""Sees what a script logs to TensorBoard, Weights & Biases or MLflow, which still do all that they did."""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from engine_startup.notes import note

from .hooks import speaks_for_run, wrap, wrap_all

_FRAMEWORKS = ("lightning", "pytorch_lightning", "lightning_fabric", "transformers", "keras")
_TRACKERS = ("engine_attach", "wandb", "mlflow", "tensorboardX", "torch")
_first_to_log: dict[str, str] = {}


def _is_frameworks_own() -> bool:
    """Its logger repeats, under other names, what the engine has from the framework itself."""
    from .fit import Fit

    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _TRACKERS:
        frame = frame.f_back
    caller = frame.f_globals.get("__name__", "").split(".")[0]
    return caller in _FRAMEWORKS and (Fit.has_had_one or Fit.is_scoring)


def _record(tracker: str, metrics: Any, step: Any) -> None:
    from engine_sdk._metrics import row_of

    from .connection import scalars

    if not isinstance(metrics, Mapping) or not speaks_for_run() or _is_frameworks_own():
        return
    # A script may give two trackers the same.
    values = {
        name: value for name, value in scalars(metrics).items() if _first_to_log.setdefault(name, tracker) == tracker
    }
    number = None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        number = int(step) if isinstance(step, float) else operator.index(step)
    if values:
        has_gradients = getattr(sys.modules.get("torch"), "is_grad_enabled", lambda: True)()
        note(
            "tracked" if has_gradients else "validated",
            row_of(number if number is not None and 0 <= number < 1 << 53 else None, values),
        )


def join_tensorboard(module: ModuleType) -> None:
    def add_scalar(
        original: Any, writer: Any, tag: str, scalar_value: Any, global_step: Any = None, *rest: Any, **options: Any
    ) -> Any:
        result = original(writer, tag, scalar_value, global_step, *rest, **options)
        _record("tensorboard", {_name_in(writer, tag): scalar_value}, global_step)
        return result

    def add_scalars(
        original: Any,
        writer: Any,
        main_tag: str,
        tag_scalar_dict: Any,
        global_step: Any = None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        result = original(writer, main_tag, tag_scalar_dict, global_step, *rest, **options)
        _record("tensorboard", {f"{main_tag}/{tag}": value for tag, value in tag_scalar_dict.items()}, global_step)
        return result

    wrap_all([(module.SummaryWriter, "add_scalar", add_scalar), (module.SummaryWriter, "add_scalars", add_scalars)])
    note("source")


def _name_in(writer: Any, tag: str) -> str:
    """Two writers may have one tag, so that TensorBoard draws training and validation in one chart."""
    folder = str(getattr(writer, "log_dir", None) or getattr(writer, "logdir", "")).rstrip("/").rpartition("/")[2]
    is_held_out = folder.lower() in ("val", "valid", "validation", "eval", "dev", "test")
    return f"{folder}/{tag}" if is_held_out and folder.lower() not in tag.lower() else tag


def join_wandb(module: ModuleType) -> None:
    def log(original: Any, data: Any = None, step: Any = None, *rest: Any, **options: Any) -> Any:
        result = original(data, step, *rest, **options)
        _record("wandb", data, data.get("step") if step is None and isinstance(data, Mapping) else step)
        return result

    def init(original: Any, *arguments: Any, **options: Any) -> Any:
        # Only now is there a `log`, and a disabled run has one of its own.
        run = original(*arguments, **options)
        if not getattr(run.log, "is_seen", False):
            wrap(run, "log", log)
            run.log.is_seen = True
        if module.run is run:
            vars(module)["log"] = run.log
        return run

    wrap(module, "init", init)
    note("source")


def join_mlflow(module: ModuleType) -> None:
    def log_metric(original: Any, key: str, value: Any, step: Any = None, *rest: Any, **options: Any) -> Any:
        result = original(key, value, step, *rest, **options)
        _record("mlflow", {key: value}, step)
        return result

    def log_metrics(original: Any, metrics: Any, step: Any = None, *rest: Any, **options: Any) -> Any:
        result = original(metrics, step, *rest, **options)
        _record("mlflow", metrics, step)
        return result

    wrap_all([(module, "log_metric", log_metric), (module, "log_metrics", log_metrics)])
    note("source")
