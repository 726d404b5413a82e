"""Real search problems, from a folder that has tables/*.csv.gz and curves/*.csv.gz. See docs/search.md."""

import csv
import gzip
from functools import cache
from pathlib import Path

import numpy as np
from problems import Params, real

# TaskSet drew each of these evenly on a log scale.
ADAM_RANGES = {
    "learning_rate": (1e-8, 10),
    "one_minus_beta1": (1e-4, 1),
    "one_minus_beta2": (1e-6, 1),
    "epsilon": (1e-10, 1e3),
    "l1": (1e-8, 10),
    "l2": (1e-8, 10),
    "linear_decay": (1e-7, 1e-4),
    "exponential_decay": (1e-6, 1e-3),
}


def rows_of(file: Path) -> list[list[str]]:
    with gzip.open(file, "rt") as text:
        return list(csv.reader(text))


class Table:
    """The final loss of every point of a finite space."""

    def __init__(self, file: Path) -> None:
        header, *rows = rows_of(file)
        *columns, losses = zip(*rows, strict=True)
        self.space = {}
        for index, (name, column) in enumerate(zip(header, columns, strict=False)):
            columns[index] = [float(cell) for cell in column] if column[0][0].isdigit() else column
            self.space[name] = {"values": sorted(set(columns[index]))}
        self.losses = dict(zip(zip(*columns, strict=True), map(float, losses), strict=True))
        self.ranked = np.sort(list(self.losses.values()))
        sizes = [self.size(dict(zip(self.space, point, strict=True))) for point in self.losses]
        self.ideal = np.array([self.ranked[0], min(sizes)])
        self.reference = np.array([np.median(self.ranked), max(sizes)])

    def loss(self, params: Params) -> float:
        return self.losses[tuple(params[name] for name in self.space)]

    def place(self, loss: float) -> int:
        return int(np.searchsorted(self.ranked, loss)) + 1

    @staticmethod
    def size(params: Params) -> float:
        """The second objective: the logarithm of about how many weights the network has."""
        if "depth" in params:
            return np.log(params["width"] * (20 + (params["depth"] - 1) * params["width"]))
        if "units_1" in params:
            return np.log(params["units_1"] * (20 + params["units_2"]))
        return np.log(3 + sum(9 if edge == "conv3" else 1 for edge in params.values() if "conv" in edge))

    def hypervolume(self, scores: list[tuple[float, float]]) -> float:
        """The share of the box from the ideal point to the median loss and the largest size that `scores` dominate."""
        volume, lowest = 0.0, 1.0
        for loss, size in sorted(map(tuple, (np.array(scores) - self.ideal) / (self.reference - self.ideal))):
            if loss < 1 and size < lowest:
                volume += (1 - loss) * (lowest - size)
                lowest = size
        return volume


class Curves:
    """Learning curves of 1,000 settings of Adam. A point has the curve of the nearest setting."""

    def __init__(self, file: Path) -> None:
        self.space = {name: real(*ends, log=True) for name, ends in ADAM_RANGES.items()}
        numbers = np.array([[float(cell or "nan") for cell in row] for row in rows_of(file)[1:]])
        settings, self.curves = np.hsplit(numbers, [len(self.space)])
        settings[:, 1:3] = 1 - settings[:, 1:3]
        self.spans = np.diff(np.log(list(ADAM_RANGES.values()))).ravel()
        self.settings = np.log(settings) / self.spans
        self.epochs = self.curves.shape[1]
        self.ranked = np.sort(np.where(np.isfinite(self.curves), self.curves, np.inf).min(axis=1))

    def curve(self, params: Params) -> list[float]:
        """It ends at its first value that is not finite, as a run that diverges does."""
        point = np.log([params[name] for name in self.space]) / self.spans
        curve = self.curves[np.square(self.settings - point).sum(axis=1).argmin()]
        blown = np.flatnonzero(~np.isfinite(curve))
        return curve[: blown[0] + 1 if len(blown) else None].tolist()

    def place(self, loss: float) -> int:
        return int(np.searchsorted(self.ranked, loss)) + 1


@cache
def task_at(file: Path) -> Table | Curves:
    return Curves(file) if file.parent.name == "curves" else Table(file)
