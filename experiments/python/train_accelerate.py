"""An ordinary loop on Accelerate: accelerate launch --num_processes 2 train_accelerate.py"""

import argparse

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from spirals import CLASSES, spirals
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=5)
args = parser.parse_args()

accelerator = Accelerator(cpu=not torch.cuda.is_available())
set_seed(0)
model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, CLASSES))
loader = DataLoader(TensorDataset(*map(torch.from_numpy, spirals(3200, seed=0))), batch_size=32, shuffle=True)
model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters(), args.lr), loader)
points, classes = (torch.from_numpy(array).to(accelerator.device) for array in spirals(800, seed=1))

for epoch in range(1, args.epochs + 1):
    for inputs, targets in loader:
        optimizer.zero_grad()
        accelerator.backward(nn.functional.cross_entropy(model(inputs), targets))
        optimizer.step()
    with torch.no_grad():
        accelerator.print(f"epoch {epoch}: val_loss {nn.functional.cross_entropy(model(points), classes):.4f}")
