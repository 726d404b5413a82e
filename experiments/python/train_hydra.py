"""An ordinary Hydra script, whose defaults are in train_hydra.yaml: python train_hydra.py optim.lr=0.01"""

import hydra
import torch
from omegaconf import DictConfig
from spirals import CLASSES, spirals
from torch import nn


@hydra.main(config_path=".", config_name="train_hydra", version_base=None)
def main(config: DictConfig) -> None:
    torch.manual_seed(config.seed)
    width = config.model.width
    model = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, CLASSES))
    optimizer = torch.optim.Adam(model.parameters(), config.optim.lr)
    training, validation = ([*map(torch.from_numpy, spirals(rows, seed))] for rows, seed in ((3200, 0), (800, 1)))
    for epoch in range(1, config.epochs + 1):
        for rows in torch.randperm(3200).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(training[0][rows]), training[1][rows]).backward()
            optimizer.step()
        with torch.no_grad():
            print(f"Epoch {epoch} | Val loss: {nn.functional.cross_entropy(model(validation[0]), validation[1]):.4f}")


if __name__ == "__main__":
    main()
