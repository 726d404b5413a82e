"""One point of the reference sweep, as an ordinary PyTorch script."""

import argparse

import fashion
import torch
from torch import nn


def train(width: int, batch: int, rate: float) -> float:
    x, y = map(torch.from_numpy, fashion.load())
    model = nn.Sequential(nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 10))
    optimizer = torch.optim.Adam(model.parameters(), rate)
    best = 0.0
    for epoch in (1, 2):
        for rows in torch.randperm(fashion.TRAINING_ROWS).split(batch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            guesses = torch.cat([model(part).argmax(1) for part in x[fashion.TRAINING_ROWS :].split(512)])
        accuracy = (guesses == y[fashion.TRAINING_ROWS :]).float().mean().item()
        print(f"epoch {epoch} val_accuracy={accuracy:.4f}")
        best = max(best, accuracy)
    return best


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, kind in (("width", int), ("batch", int), ("rate", float)):
        parser.add_argument(f"--{name}", type=kind)
    train(**vars(parser.parse_args()))
