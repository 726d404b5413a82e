"""Fashion-MNIST's training set as the engine splits it, and the jobs that the peers share."""

import gzip
import os
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "engine/datasets/fashion-mnist")
TRAINING_ROWS = 42_000
REFERENCE_WIDTHS = (512, 256, 128, 32)
EPOCHS = 3


def load() -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FOLDER / name).read_bytes()), np.uint8, offset=header)

    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return images.astype(np.float32) / 255, read("train-labels-idx1-ubyte.gz", 8).astype(np.int64)
