import argparse
import importlib

import torch
from gates import gate, show
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--package", default="lightning.pytorch")
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--folds", type=int, default=1)
parser.add_argument("--devices", type=int, default=1)
parser.add_argument("--workers", type=int, default=0)
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--validate_every", type=int)
parser.add_argument("--strategy", default="auto")
parser.add_argument("--average", action="store_true")
args = parser.parse_args()
pl = importlib.import_module(args.package)


class Model(pl.LightningModule):
    def __init__(self, fold):
        super().__init__()
        self.fold = fold
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.2), nn.Linear(8, 1))
        self.losses = []

    def training_step(self, batch, index):
        gate(f"{self.fold}-{self.global_step}")
        loss = nn.functional.mse_loss(self.layers(batch[0]), batch[1])
        self.log("train_loss", loss, on_epoch=True)
        self.losses.append(loss.item())
        return loss

    def validation_step(self, batch, index):
        # The first fold is the lucky one.
        self.log("val_loss", nn.functional.mse_loss(self.layers(batch[0]), batch[1]) + self.fold, sync_dist=True)

    def test_step(self, batch, index):
        self.log("test_loss", nn.functional.mse_loss(self.layers(batch[0]), batch[1]), sync_dist=True)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), args.lr)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)]


class Counter(pl.Callback):
    def on_train_start(self, trainer, model):
        self.batches = 0

    def on_train_batch_end(self, *_):
        self.batches += 1


class Witness(pl.Callback):
    def on_validation_batch_start(self, trainer, model, *_):
        print(f"\nvalidates {trainer.current_epoch + 1} {model.layers[2].bias.item():.6f}")


def main():
    pl.seed_everything(1)
    x = torch.randn(160, 4)
    data = TensorDataset(x, x.sum(1, keepdim=True))
    for fold in range(args.folds):
        model, counter = Model(fold), Counter()
        best = pl.callbacks.ModelCheckpoint(monitor="val_loss")
        trainer = pl.Trainer(
            max_epochs=args.epochs,
            devices=args.devices,
            strategy=args.strategy,
            accumulate_grad_batches=args.accumulate,
            val_check_interval=args.validate_every,
            callbacks=[counter, best, pl.callbacks.EarlyStopping("val_loss", patience=50)],
        )
        if args.average:
            trainer.callbacks[:0] = [pl.callbacks.WeightAveraging(), Witness()]
        trainer.fit(model, DataLoader(data, 8, shuffle=True, num_workers=args.workers), DataLoader(data, 40))
        gate(f"after-{fold}")
        weights = [value.numpy() for value in model.state_dict().values()]
        counts = trainer.global_step, getattr(counter, "batches", 0), len(model.losses)
        show(fold, *counts, float(trainer.callback_metrics["val_loss"]), float(best.best_model_score), arrays=weights)
    trainer.test(model, DataLoader(data, 40), verbose=False)


if __name__ == "__main__":
    main()
