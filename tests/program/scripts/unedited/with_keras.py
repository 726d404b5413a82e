import argparse

import keras
import numpy
from gates import gate, show

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.02)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--folds", type=int, default=1)
parser.add_argument("--explicit", action="store_true")
parser.add_argument("--average", action="store_true")
args = parser.parse_args()


class Counter(keras.callbacks.Callback):
    def __init__(self, fold):
        super().__init__()
        self.fold = fold

    def on_train_begin(self, logs=None):
        self.batches = 0

    def on_train_batch_begin(self, batch, logs=None):
        gate(f"{self.fold}-{self.batches}")
        self.batches += 1

    def on_test_batch_begin(self, batch, logs=None):
        gate(f"{self.fold}-validating-{self.batches}")


class Witness(keras.callbacks.Callback):
    def on_test_batch_begin(self, batch, logs=None):
        epoch = int(self.model.optimizer.iterations.numpy()) // 20
        print(f"\nvalidates {epoch} {self.model.get_weights()[-1].item():.6f}")


keras.utils.set_random_seed(1)
x = numpy.random.normal(size=(160, 4)).astype("float32")
for fold in range(args.folds):
    model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(args.lr, use_ema=args.average, ema_momentum=0.9), "mse")
    counter, stopping = Counter(fold), keras.callbacks.EarlyStopping(patience=50, restore_best_weights=True)
    callbacks = [counter, stopping, keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.8)]
    if args.average:
        callbacks += [keras.callbacks.SwapEMAWeights(), Witness()]
    if args.explicit:
        from engine_sdk.keras import EngineCallback

        callbacks.append(EngineCallback())
    # The first fold is the lucky one.
    validation = x, x.sum(1) + 3 * fold
    history = model.fit(x, x.sum(1), 8, args.epochs, 2, callbacks, validation_data=validation, validation_batch_size=40)
    gate(f"after-{fold}")
    counts = int(model.optimizer.iterations.numpy()), counter.batches, len(history.history["loss"])
    show(fold, *counts, history.history["loss"][-1], stopping.best, arrays=model.get_weights())
model.evaluate(x, x.sum(1), verbose=0)
