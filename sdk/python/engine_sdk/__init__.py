"""Lets the engine stop, pause, tune and sweep a training script. Outside the engine, the script runs unchanged.

run = engine_sdk.current_run()
for epoch in run.epochs(10):
    for batch in run.batches(loader):
        run.track(loss=train_on(batch))
    run.report(val_loss=validate())
"""

from engine_sdk._run import Run, current_run

__all__ = ["Run", "current_run"]
