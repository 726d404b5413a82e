"""Keras on TensorFlow. `MODEL BATCH` prints the seconds for an epoch."""

import sys
import time

import fashion
import keras
from keras import layers

name, batch = sys.argv[1], int(sys.argv[2])
if name == "mlp":
    body = [layers.Dense(width, "relu") for width in fashion.REFERENCE_WIDTHS]
else:
    blocks = [part for n in (16, 32) for part in (layers.Conv2D(n, 3, activation="relu"), layers.MaxPooling2D())]
    body = [layers.Reshape((28, 28, 1)), *blocks, layers.Flatten()]
model = keras.Sequential([keras.Input((784,)), *body, layers.Dense(10)])
model.compile("rmsprop", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
ends: list[float] = []
timer = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.monotonic()))
model.fit(*fashion.load(), batch, fashion.EPOCHS, 0, [timer], validation_split=0.3, validation_batch_size=512)
print(min(ends[index] - ends[index - 1] for index in range(1, len(ends))))
