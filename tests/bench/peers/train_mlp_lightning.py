"""One point of the reference sweep, as an ordinary Lightning script."""

import argparse

import fashion
import lightning
import torch
from torch import nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler, TensorDataset

parser = argparse.ArgumentParser()
for name, kind in (("width", int), ("batch", int), ("rate", float)):
    parser.add_argument(f"--{name}", type=kind)
options = parser.parse_args()


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(784, options.width), nn.ReLU(), nn.Linear(options.width, 10))

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("val_accuracy", (self.layers(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), options.rate)


x, y = map(torch.from_numpy, fashion.load())
train, held_out = (
    TensorDataset(x[rows], y[rows]) for rows in (slice(fashion.TRAINING_ROWS), slice(fashion.TRAINING_ROWS, None))
)
lightning.Trainer(max_epochs=2, logger=False, enable_checkpointing=False, enable_progress_bar=False).fit(
    Classifier(),
    DataLoader(train, None, sampler=BatchSampler(RandomSampler(train), options.batch, False)),
    DataLoader(held_out, None, sampler=BatchSampler(SequentialSampler(held_out), 512, False)),
)
