"""A PyTorch loop that can be stopped, resumed and tuned. It also runs by itself: python train_torch.py"""

import engine_sdk
import engine_sdk.torch
import torch
from spirals import CLASSES, spirals
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

run = engine_sdk.current_run()
seed = run.param("seed", 0)
units = run.param("model.args.units", 64)
# The script sees only the card that the engine gave it.
device = "cuda" if torch.cuda.is_available() else "cpu"

torch.manual_seed(seed)
model = nn.Sequential(
    nn.Linear(2, units), nn.ReLU(), nn.Dropout(0.05), nn.Linear(units, units), nn.ReLU(), nn.Linear(units, CLASSES)
).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=run.param("optimizer.learning_rate", 1e-3))
engine_sdk.torch.keep_state(model, optimizer)
run.on_change("optimizer.learning_rate", lambda rate: optimizer.param_groups[0].update(lr=rate))

order = torch.Generator()
training = TensorDataset(*map(torch.from_numpy, spirals(4000, seed=0)))
loader = DataLoader(training, batch_size=run.param("fit.batch_size", 64), shuffle=True, generator=order)
val_points, val_labels = (torch.from_numpy(array).to(device) for array in spirals(1000, seed=1))

for epoch in run.epochs(10):
    # An order that follows from the epoch alone lets a resumed run skip exactly the batches that it has seen.
    order.manual_seed(seed * 100_000 + epoch)
    model.train()
    for points, labels in run.batches(loader):
        loss = nn.functional.cross_entropy(model(points.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        run.track(loss=loss.item())

    model.eval()
    with torch.no_grad():
        logits = model(val_points)
    val_accuracy = (logits.argmax(1) == val_labels).float().mean().item()
    print(f"epoch {epoch}: val_accuracy={val_accuracy:.3f}")
    run.report(val_loss=nn.functional.cross_entropy(logits, val_labels), val_accuracy=val_accuracy)
