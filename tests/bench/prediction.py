"""Whether a long prediction slows down or grows: the time of a round and the memory, for each tenth of 5,000."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from workbench import BUILD

ROUNDS = 5000
BATCH = 32
CLASSES = 10
EXPERIMENT = f"""
[model]
plugin = "sequential"
layers = [
  {{ type = "conv2d", filters = 32, kernel_size = 3, activation = "relu" }},
  {{ type = "max_pooling2d" }},
  {{ type = "conv2d", filters = 32, kernel_size = 3, activation = "relu" }},
  {{ type = "flatten" }},
  {{ type = "dense", units = {CLASSES} }},
]
[data]
source = "synthetic"
synthetic = {{ shape = [1, 28, 28], rows = {ROUNDS * BATCH}, classes = {CLASSES} }}
[fit]
batch_size = {BATCH}
max_steps = 1
"""


def watch(pid: int, output: Path) -> list[tuple[int, float, int]]:
    """Gives the rounds done, the time and the worker's own kilobytes, from outside it, until it is gone."""
    samples = []
    while True:
        try:
            kilobytes = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])
        except (OSError, IndexError):
            return samples
        if output.exists():
            samples.append((output.stat().st_size // (BATCH * CLASSES * 4), time.monotonic(), kilobytes))
        time.sleep(0.01)


def main() -> None:
    engine = str(BUILD / "bin/engine")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.toml").write_text(EXPERIMENT)
        environment = {**os.environ, "ENGINE_HOME": f"{folder}/home", "XDG_CACHE_HOME": f"{folder}/cache"}

        def run(*words: str) -> Any:
            command = [engine, *words, "--json"]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            return json.loads(done.stdout)

        try:
            run("run", "a.toml")
            run("predict", "1", "--data", "synthetic", "--out", "out.npy", "--detach")
            while (shown := run("show", "2"))["pid"] is None and shown["state"] in ("queued", "running"):
                time.sleep(0.01)
            samples = watch(shown["pid"], Path(folder, "out.npy"))
            run("wait", "2")
        finally:
            run("shutdown")

    for start in range(0, ROUNDS, ROUNDS // 10):
        first, *_, last = (sample for sample in samples if start < sample[0] < start + ROUNDS // 10)
        each = 1000 * (last[1] - first[1]) / (last[0] - first[0])
        print(f"rounds {start + 1:4} to {start + ROUNDS // 10:4}: {each:.2f} ms each, {last[2] / 1024:.1f} MiB")


if __name__ == "__main__":
    main()
