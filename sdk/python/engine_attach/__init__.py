"""Joins the frameworks and trackers of a script that knows nothing of the engine, as the script imports them.

Each has a module here, which is loaded only then. If it cannot join, it says so and leaves the script as it is.
"""

from __future__ import annotations

import os
import sys

from engine_startup.run_start import deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

    from engine_startup.imports import ImportHooks

# After the import of the first, that function of that module here is given it.
_JOINERS = (
    ("random", "first_seeds", "join_random"),
    ("numpy.random", "first_seeds", "join_numpy"),
    ("torch", "first_seeds", "join_torch"),
    ("argparse", "arguments", "join_argparse"),
    ("hydra.core.utils", "arguments", "join_hydra"),
    ("torch.optim.optimizer", "torch_loop", "join"),
    ("torch.distributed.rendezvous", "ports", "join_rendezvous"),
    ("torch.distributed.launcher.api", "ports", "join_launcher"),
    ("lightning.pytorch", "lightning", "join"),
    ("pytorch_lightning", "lightning", "join"),
    ("transformers.trainer", "transformers", "join"),
    ("keras", "keras", "join"),
    ("torch.utils.tensorboard.writer", "trackers", "join_tensorboard"),
    ("tensorboardX.writer", "trackers", "join_tensorboard"),
    ("wandb", "trackers", "join_wandb"),
    ("mlflow.tracking.fluent", "trackers", "join_mlflow"),
)
_JOINERS_ON_A_GPU = (("torch", "card", "join_torch"), ("tensorflow", "card", "ask"), ("jax", "card", "ask"))
_LAUNCHERS = ("torchrun", "accelerate", "deepspeed", "fabric", "torch.distributed.run", "torch.distributed.launch")


def install(hooks: ImportHooks) -> None:
    for framework in ("torch", "keras"):
        hooks.after_import(framework, _claim_training)
    for imported, module, function in _JOINERS + (_JOINERS_ON_A_GPU if "ENGINE_CARD" in os.environ else ()):
        hooks.after_import(imported, _joiner(module, function))


def is_launcher() -> bool:
    with open("/proc/self/cmdline", "rb") as command:
        words = os.fsdecode(command.read()).split("\0")
    program = words[words.index("-m") + 1] if "-m" in words[:3] else os.path.basename(sys.argv[0])
    return program in _LAUNCHERS or program.startswith("accelerate")


@deferred
def _claim_training(_: ModuleType) -> None:
    """The programs that a training script starts are its helpers, unless they are its ranks."""
    if not is_launcher():
        os.environ.setdefault("ENGINE_TRAINER", str(os.getpid()))


def _joiner(module: str, function: str) -> Callable[[ModuleType], None]:
    def join(imported: ModuleType) -> None:
        dont_write, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            getattr(__import__(f"{__name__}.{module}", fromlist=[function]), function)(imported)
        except Exception as error:
            from .hooks import decline

            decline(imported.__name__, f"{type(error).__name__}: {error}")
        finally:
            sys.dont_write_bytecode = dont_write

    return join
