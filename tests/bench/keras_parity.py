"""What the reference MLP learns in ten epochs, here and in Keras, over ten seeds or as many as are given."""

import json
import os
import shutil
import statistics
import subprocess
import sys

from workbench import SOURCE, workbench

SEEDS = int(sys.argv[1]) if sys.argv[1:] else 10
FIGURES = {
    "Training loss": lambda history: history["loss"][-1],
    "Training accuracy": lambda history: history["accuracy"][-1],
    "Best validation accuracy": lambda history: max(history["val_accuracy"]),
}


def summary(values: list[float]) -> str:
    return f"{statistics.mean(values):.4f} ± {statistics.stdev(values) / len(values) ** 0.5:.4f}"


with workbench() as bench:
    shutil.copy(SOURCE / "experiments/mlp.toml", bench.folder)
    runs = bench.engine("run", "mlp.toml", "--set", f"sweep.repeats={SEEDS}")
    epochs = [bench.engine("metrics", str(run["id"])) for run in runs]
here = [{name: [epoch[name] for epoch in run] for name in run[0]} for run in epochs]
command = [os.environ["BENCH_KERAS_PYTHON"], SOURCE / "tests/bench/peers/with_keras.py", "curves", str(SEEDS)]
in_keras = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
print("| Mean ± standard error | Here | Keras |\n|---|---|---|")
for name, figure in FIGURES.items():
    print(f"| {name} | {summary(list(map(figure, here)))} | {summary(list(map(figure, in_keras)))} |")
