"""Prints, as JSON, what TensorBoard and safetensors find in a run's folder."""

import json
import sys
from pathlib import Path

from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {
        tag: [{"step": point.step, "value": point.value} for point in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


run = Path(sys.argv[1])
weights = load_file(run / "weights.safetensors")
found = {
    "weights": {name: f"{array.dtype} {array.shape}" for name, array in weights.items()},
    "checkpoint_arrays": len(load_file(next(run.glob("checkpoints/checkpoint-*")))),
    "train": curves(run / "logs" / "train"),
    "validation": curves(run / "logs" / "validation"),
}
print(json.dumps(found))
