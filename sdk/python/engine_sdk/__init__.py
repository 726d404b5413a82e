"""Lets the engine stop, pause, tune and sweep a training script. Outside the engine, the script runs unchanged.

    run = engine_sdk.current_run()
    for epoch in run.epochs(10):
        for batch in run.batches(loader):
            run.track(loss=train_on(batch))
        run.report(val_loss=validate())

It also submits runs and reads their results, for notebooks and pipelines.

    sweep = engine_sdk.submit("sweep.toml")
    sweep.wait()
    sweep.best()
"""

from typing import TYPE_CHECKING

from engine_sdk._run import Run, current_run

__all__ = ["EngineError", "Job", "Run", "UsageError", "current_run", "get", "ls", "submit"]

if TYPE_CHECKING:
    from engine_sdk._jobs import EngineError, Job, UsageError, get, ls, submit
else:
    # Every trial imports this package, and needs none of these.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'engine_sdk' has no attribute {name!r}")
        from engine_sdk import _jobs

        return getattr(_jobs, name)

    def __dir__():
        return __all__
