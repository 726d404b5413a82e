"""Writes the weights of a Keras Sequential model as the `sequential` model takes them. Needs keras and safetensors.

usage: from_keras.py MODEL.keras WEIGHTS.safetensors
"""

import sys

import keras
import numpy
from safetensors.numpy import save_file

NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def convert(model: keras.Sequential) -> dict[str, numpy.ndarray]:
    arrays = {}
    # Keras flattens an image pixel by pixel, and PyTorch channel by channel: where each of our features is in theirs.
    order = None
    for layer in model.layers:
        if isinstance(layer, keras.layers.Flatten) and len(layer.input.shape) == 4:
            order = numpy.arange(layer.output.shape[1]).reshape(layer.input.shape[1:]).transpose(2, 0, 1).ravel()
        for variable, array in zip(layer.weights, layer.get_weights(), strict=True):
            if order is not None and variable.name != "bias":
                array = array[order]
            if variable.name == "kernel":
                array = array.transpose(3, 2, 0, 1) if array.ndim == 4 else array.T
            arrays[f"{layer.name}.{NAMES.get(variable.name, variable.name)}"] = numpy.ascontiguousarray(array)
        if isinstance(layer, keras.layers.BatchNormalization):
            arrays[f"{layer.name}.num_batches_tracked"] = numpy.zeros((), "int64")
        if isinstance(layer, keras.layers.Dense):
            order = None
    return arrays


if __name__ == "__main__":
    save_file(convert(keras.models.load_model(sys.argv[1])), sys.argv[2])
