"""An ordinary Lightning script: python train_lightning.py --lr 0.01"""

import argparse

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping
from spirals import CLASSES, spirals
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self, width: int, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(
            nn.Linear(2, width),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, CLASSES),
        )

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("train_loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        logits = self.layers(batch[0])
        self.log("val_loss", nn.functional.cross_entropy(logits, batch[1]), sync_dist=True)
        self.log("val_accuracy", (logits.argmax(1) == batch[1]).float().mean(), sync_dist=True)

    def configure_optimizers(self) -> tuple[list[torch.optim.Optimizer], list[torch.optim.lr_scheduler.LRScheduler]]:
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)]


def loader(rows: int, seed: int, *, shuffle: bool) -> DataLoader:
    return DataLoader(TensorDataset(*map(torch.from_numpy, spirals(rows, seed))), batch_size=64, shuffle=shuffle)


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--devices", type=int, default=1)
args = parser.parse_args()

lightning.seed_everything(0)
model = Classifier(args.width, args.lr)
trainer = lightning.Trainer(
    max_epochs=args.epochs, devices=args.devices, callbacks=[EarlyStopping("val_loss", patience=5)]
)
trainer.fit(model, loader(3200, 0, shuffle=True), loader(800, 1, shuffle=False))
torch.save(model.state_dict(), "model.pt")
