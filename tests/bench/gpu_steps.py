"""A training step of each of the GPU kit's models, beside the same in PyTorch, eager and compiled.

usage: gpu_steps.py ENGINE DATA [DEVICE]
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from packing import MODELS, network
from torch import nn

ENGINE, DATA, DEVICE = [*sys.argv[1:], "cuda:0"][:3]
ROWS = 10_000
STEPS = 200 if DEVICE != "cpu" else 3
TWINS = {
    "small MLP": (64, lambda: [nn.Flatten(), nn.Linear(784, 256), nn.ReLU()]),
    "wide CNN": (
        512 if DEVICE != "cpu" else 16,
        lambda: [
            nn.Conv2d(1, 256, 3),
            nn.ReLU(),
            nn.Conv2d(256, 256, 3),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        ],
    ),
}


def in_engine(layers: str, batch: int, more: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        fit = f"batch_size = {batch}\nsteps_per_epoch = {STEPS}\nmax_steps = {3 * STEPS}\n{more}"
        Path(folder, "a.toml").write_text(network(DATA, layers, fit))
        environment = {**os.environ, "ENGINE_HOME": f"{folder}/home", "ENGINE_SHARED_DIR": "none"}

        def run(*words: str) -> bytes:
            return subprocess.run([ENGINE, *words], cwd=folder, env=environment, capture_output=True, check=True).stdout

        try:
            run("run", "a.toml", "--device", DEVICE)
            return min(epoch["seconds"] for epoch in json.loads(run("metrics", "1", "--json"))[1:]) / STEPS
        finally:
            run("shutdown")


def in_pytorch(layers: list[nn.Module], batch: int, *, is_compiled: bool) -> float:
    """With its data on the card already, which the engine's is not."""
    model = nn.Sequential(*layers, nn.Linear(256, 10)).to(DEVICE)
    forward = torch.compile(model) if is_compiled else model
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.rand(ROWS, 1, 28, 28, device=DEVICE), torch.randint(10, (ROWS,), device=DEVICE)
    times = []
    for _ in range(3):
        began = time.monotonic()
        for rows in torch.randint(ROWS, (STEPS, batch), device=DEVICE):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(forward(images[rows]), labels[rows])
            loss.backward()
            optimizer.step()
        loss.item()
        times.append((time.monotonic() - began) / STEPS)
    return min(times[1:])


for name, (batch, twin) in TWINS.items():
    fastest = "precision = 'tf32'\ndeterministic = false"
    figures = {
        "engine": in_engine(MODELS[name][0], batch, ""),
        "engine, tf32 and not deterministic": in_engine(MODELS[name][0], batch, fastest),
    }
    figures["PyTorch"] = in_pytorch(twin(), batch, is_compiled=False)
    try:
        figures["PyTorch, compiled"] = in_pytorch(twin(), batch, is_compiled=True)
    except RuntimeError as error:
        print(f"torch.compile does not work here: {str(error).splitlines()[0]}")
    print(
        f"A step of a {name}: " + "; ".join(f"{who} {1000 * seconds:.2f} ms" for who, seconds in figures.items()),
        flush=True,
    )
