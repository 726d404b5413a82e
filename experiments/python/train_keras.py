"""An ordinary Keras script with one callback added. It also runs by itself: python train_keras.py"""

import argparse

import keras
from engine_sdk.keras import EngineCallback
from spirals import CLASSES, spirals

parser = argparse.ArgumentParser()
parser.add_argument("--units", type=int, default=64)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

keras.utils.set_random_seed(args.seed)
model = keras.Sequential(
    [
        keras.Input((2,)),
        keras.layers.Dense(args.units, activation="relu"),
        keras.layers.Dense(args.units, activation="relu"),
        keras.layers.Dense(CLASSES, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(
    *spirals(4000, seed=0), batch_size=64, epochs=20, validation_split=0.2, verbose=2, callbacks=[EngineCallback()]
)
