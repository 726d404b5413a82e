"""Made-up data for the examples: points on three interleaved spirals."""

import numpy
from numpy.typing import NDArray

CLASSES = 3


def spirals(count: int, seed: int) -> tuple[NDArray[numpy.float32], NDArray[numpy.int64]]:
    random = numpy.random.default_rng(seed)
    labels = random.integers(CLASSES, size=count)
    radius = random.uniform(0.1, 1, count)
    angle = 2 * numpy.pi * labels / CLASSES + 5 * radius + random.normal(0, 0.3, count)
    points = 2 * radius[:, None] * numpy.stack([numpy.cos(angle), numpy.sin(angle)], axis=1)
    return points.astype(numpy.float32), labels
