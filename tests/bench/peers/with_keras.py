"""Keras on TensorFlow. `MODEL BATCH` prints the seconds for an epoch. `curves N` prints, as JSON, the
reference MLP's history in that many runs."""

import json
import sys
import time

import fashion
import keras
from keras import layers


def compiled(name: str) -> keras.Model:
    if name == "mlp":
        body = [layers.Dense(width, "relu") for width in fashion.REFERENCE_WIDTHS]
    else:
        blocks = [part for n in (16, 32) for part in (layers.Conv2D(n, 3, activation="relu"), layers.MaxPooling2D())]
        body = [layers.Reshape((28, 28, 1)), *blocks, layers.Flatten()]
    model = keras.Sequential([keras.Input((784,)), *body, layers.Dense(10)])
    model.compile("rmsprop", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    return model


def fit(name: str, batch: int, epochs: int, callbacks: list[keras.callbacks.Callback]) -> dict[str, list[float]]:
    return (
        compiled(name).fit(*data, batch, epochs, 0, callbacks, validation_split=0.3, validation_batch_size=512).history
    )


data = fashion.load()
if sys.argv[1] == "curves":
    # Unseeded: after keras.utils.set_random_seed, TensorFlow takes the rows in the same order in every epoch.
    print(json.dumps([fit("mlp", 512, 10, []) for _ in range(int(sys.argv[2]))]))
else:
    ends: list[float] = []
    timer = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.monotonic()))
    fit(sys.argv[1], int(sys.argv[2]), fashion.EPOCHS, [timer])
    print(min(ends[index] - ends[index - 1] for index in range(1, len(ends))))
