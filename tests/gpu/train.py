"""A small CNN on random images, for the GPU kit. With --sdk it can pause and resume; without, it is unedited."""

import argparse
import hashlib
import os
import time

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--batch", type=int, default=256)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--device", default="cuda")
parser.add_argument("--sdk", action="store_true")
parser.add_argument("--load_until", help="It makes no context until this file is there")
parser.add_argument("--fill_after", help="Once this file is there, its cache grows as far as it is let")
options = parser.parse_args()

while options.load_until and not os.path.exists(options.load_until):
    time.sleep(0.05)
torch.manual_seed(options.seed)
torch.backends.cudnn.deterministic = True
layers = [nn.Conv2d(1, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(64 * 24 * 24, 10)]
model = nn.Sequential(*layers).to(options.device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images = torch.rand(options.batch, 1, 28, 28).to(options.device)
labels = torch.randint(10, (options.batch,)).to(options.device)

epochs = range(options.epochs)
if options.sdk:
    import engine_sdk

    run = engine_sdk.current_run()
    run.keep_state(
        save=lambda path: torch.save(model.state_dict(), path),
        load=lambda path: model.load_state_dict(torch.load(path)),
    )
    epochs = run.epochs(options.epochs)

for epoch in epochs:
    for _ in range(options.steps):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
    if options.fill_after and os.path.exists(options.fill_after):
        # Each is larger than the last, so none fits a block that the cache has.
        for mebibytes in range(256, 1024, 16):
            torch.empty(mebibytes << 20, dtype=torch.uint8, device=options.device)
    if options.sdk:
        run.report(val_loss=loss.item())
    else:
        print(f"epoch {epoch + 1} val_loss={loss.item():.6f}")

weights = b"".join(str(tensor.flatten()[:1000].tolist()).encode() for tensor in model.state_dict().values())
print("weights", hashlib.sha256(weights).hexdigest())
