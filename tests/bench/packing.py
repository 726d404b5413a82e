"""Times the same runs on one GPU, one at a time and packed by their measured footprints.

usage: packing.py ENGINE DATA
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 8
SLOTS = (1, 2, 4, 8, None)
SCRIPT = Path(__file__).resolve().parents[1] / "gpu/train.py"
MODELS = {
    "small MLP": (
        "{ type = 'flatten' }, { type = 'dense', units = 256, activation = 'relu' }",
        "batch_size = 64\nmax_steps = 6000",
    ),
    "wide CNN": (
        "{ type = 'conv2d', filters = 256, kernel_size = 3, activation = 'relu' },"
        "{ type = 'conv2d', filters = 256, kernel_size = 3, activation = 'relu' },"
        "{ type = 'global_average_pooling2d' }",
        "batch_size = 512\nmax_steps = 300",
    ),
}


def network(data: str, layers: str, fit: str) -> str:
    return (
        f"[model]\nplugin = 'sequential'\nlayers = [{layers}, {{ type = 'dense', units = 10 }}]\n"
        f"[data]\nsource = {json.dumps(data)}\n[fit]\nepochs = 1000\n{fit}\n"
    )


def script(batch: int, epochs: int) -> str:
    return (
        "[model]\nplugin = 'command'\ncommand = ['python3', 'train.py']\n"
        f"args = {{ batch = {batch}, epochs = {epochs}, seed = '{{seed}}' }}\n"
    )


def time_runs(engine: str, experiment: str, slots: int | None) -> tuple[float, int]:
    """Gives the seconds that the whole command took, and one run's footprint in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        home.mkdir()
        (home / "config.toml").write_text(f"[[devices]]\nname = 'cuda:0'\nslots = {slots}\n" if slots else "")
        shutil.copy(SCRIPT, folder)
        Path(folder, "a.toml").write_text(
            f"{experiment}[resources]\ndevice = 'cuda:0'\n[sweep.parameters]\nseed = {list(range(RUNS))}\n"
        )
        environment = {**os.environ, "ENGINE_HOME": str(home), "ENGINE_SHARED_DIR": "none"}

        def run(*words: str) -> bytes:
            command = [engine, *words, "--json"]
            return subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout

        try:
            began = time.monotonic()
            runs = json.loads(run("run", "a.toml"))
            return time.monotonic() - began, runs[0]["memory"]["measured"]
        finally:
            run("shutdown")


def main() -> None:
    engine, data = sys.argv[1:]
    experiments = {name: network(data, *model) for name, model in MODELS.items()}
    experiments |= {"light PyTorch script": script(8, 100), "heavy PyTorch script": script(2048, 10)}
    for name, experiment in experiments.items():
        results = [time_runs(engine, experiment, slots) for slots in SLOTS]
        times = ", ".join(
            f"{slots or 'as measured'} at once {seconds:.1f} s"
            for slots, (seconds, _) in zip(SLOTS, results, strict=True)
        )
        print(f"{RUNS} runs of a {name}, {results[0][1] / 2**20:.0f} MiB each: {times}", flush=True)


if __name__ == "__main__":
    main()
