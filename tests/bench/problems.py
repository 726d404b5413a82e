"""Functions to minimise, each with its space, as [sweep.parameters] would have it, and its known minimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Params = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    space: dict[str, dict[str, Any]]
    loss: Callable[[Params], float]
    minimum: float


def branin(p: Params) -> float:
    x, y = p["x"], p["y"]
    valley = y - 5.1 * x * x / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


HARTMANN_WELLS = (
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381)),
)


def hartmann6(p: Params) -> float:
    return -sum(
        depth * math.exp(-sum(widths[i] * (p[f"x{i}"] - centre[i]) ** 2 for i in range(6)))
        for depth, widths, centre in HARTMANN_WELLS
    )


def log_rosenbrock(p: Params) -> float:
    x = [math.log10(p[f"x{i}"]) + 3 for i in range(3)]
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(2))


def mixed_ackley(p: Params) -> float:
    offsets = {"a": 2.0, "b": 0.0, "c": -3.0, "d": 1.0}
    x = [p["x"] - 1.3, p["y"] + 0.7, p["n"] - 2, offsets[p["first"]], offsets[p["second"]]]
    radius = math.sqrt(sum(v * v for v in x) / len(x))
    ripple = sum(math.cos(2 * math.pi * v) for v in x) / len(x)
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(ripple)


def tree(p: Params) -> float:
    """After Jenatton et al. (2017): each leaf has a variable of its own, and shares one with its sibling."""
    leaf = p["left"] if p["branch"] == "left" else p["right"]
    return p[leaf] ** 2 + {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}[leaf] + p[f"{p['branch']}_shared"]


def network(p: Params) -> float:
    """Shaped like a validation loss: the best rate depends on the optimizer and the batch, and a high one blows up."""
    best_rate, handicap = {"adam": (-3.0, 0.0), "rmsprop": (-3.3, 0.02), "sgd": (-1.5, 0.05)}[p["optimizer"]]
    excess = math.log10(p["rate"]) - best_rate - 0.15 * math.log2(p["batch"] / 64)
    return (
        handicap
        + (0.05 * excess**2 if excess < 1.5 else 10.0**excess)
        + 0.01 * math.log2(p["width"] / 300) ** 2
        + 0.005 * math.log2(p["batch"] / 64) ** 2
        + 0.5 * (p["dropout"] - 0.2) ** 2
        + 0.004 * (math.log10(p["decay"]) + 4) ** 2
    )


def real(low: float, high: float, **more: Any) -> dict[str, Any]:
    return {"min": float(low), "max": float(high), **more}


PROBLEMS = {
    "branin": Problem({"x": real(-5, 10), "y": real(0, 15)}, branin, 5 / (4 * math.pi)),
    "hartmann6": Problem({f"x{i}": real(0, 1) for i in range(6)}, hartmann6, -3.3223680114),
    "log_rosenbrock": Problem({f"x{i}": real(1e-5, 1e-1, log=True) for i in range(3)}, log_rosenbrock, 0),
    "mixed_ackley": Problem(
        {
            "x": real(-5, 5),
            "y": real(-5, 5),
            "n": {"min": -5, "max": 10},
            "first": {"values": list("abcd")},
            "second": {"values": list("dcba")},
        },
        mixed_ackley,
        0,
    ),
    "tree": Problem(
        {
            "branch": {"values": ["left", "right"]},
            "left": {"values": ["a", "b"], "when": {"branch": "left"}},
            "right": {"values": ["c", "d"], "when": {"branch": "right"}},
            **{f"{side}_shared": real(0, 1, when={"branch": side}) for side in ("left", "right")},
            **{leaf: real(-1, 1, when={"left" if leaf in "ab" else "right": leaf}) for leaf in "abcd"},
        },
        tree,
        0.1,
    ),
    "network": Problem(
        {
            "optimizer": {"values": ["sgd", "adam", "rmsprop"]},
            "rate": real(1e-5, 1, log=True),
            "decay": real(1e-7, 1e-1, log=True),
            "width": {"min": 16, "max": 2048, "log": True},
            "batch": {"min": 16, "max": 512, "step": 16},
            "dropout": real(0, 0.7, step=0.1),
        },
        network,
        0,
    ),
}
