"""An ordinary Keras script: python train_keras.py --lr 0.01"""

import argparse

import keras
from spirals import CLASSES, spirals

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.001)
parser.add_argument("--units", type=int, default=64)
parser.add_argument("--epochs", type=int, default=20)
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
model.compile(keras.optimizers.Adam(args.lr), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(*spirals(4000, seed=0), batch_size=64, epochs=args.epochs, validation_split=0.2, verbose=2)
model.save_weights("model.weights.h5")
