"""Prints the mean squared error of PCA on Fashion-MNIST's last tenth, fitted to the rest. usage: pca_error.py SIZE"""

import gzip
import os
import sys
from pathlib import Path

import numpy as np

name = "datasets/fashion-mnist/train-images-idx3-ubyte.gz"
cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
file = next(path for path in (cache / "engine" / name, Path("/usr/share", name)) if path.exists())
pixels = np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
train, held_out = np.split(pixels - pixels[:54000].mean(0), [54000])
basis = np.linalg.eigh(train.T @ train)[1][:, -int(sys.argv[1]) :]
print(np.mean((held_out - held_out @ basis @ basis.T) ** 2))
