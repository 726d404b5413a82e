"""A DDP loop, for torchrun. With --sdk it calls engine_sdk on every rank, or with --sdk first on rank 0 alone."""

import argparse
import os

import torch
from gates import gate, show
from torch import distributed, nn

parser = argparse.ArgumentParser()
parser.add_argument("--sdk", nargs="?", const="all")
parser.add_argument("--fail", action="store_true")
args = parser.parse_args()

distributed.init_process_group("gloo")
rank = distributed.get_rank()
torch.manual_seed(rank)
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.2), nn.Linear(8, 1)))
optimizer = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9)
data = torch.randn(20, 8, 4)
epochs, batches, run = range(1, 4), iter, None
if args.sdk == "all" or (args.sdk and rank == 0):
    import engine_sdk.torch

    run = engine_sdk.current_run()
    engine_sdk.torch.keep_state(model.module, optimizer)
    epochs, batches = run.epochs(3), run.batches

try:
    for epoch in epochs:
        for index, batch in batches(list(enumerate(data))):
            gate(f"0-{20 * (epoch - 1) + index}")
            if args.fail and rank == 1 and epoch == 2:
                raise ValueError("rank 1 has no data")
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(batch), batch.sum(1, keepdim=True))
            loss.backward()
            optimizer.step()
        if run and rank == 0 and not run.interrupted:
            run.report(val_loss=1 / epoch)
        elif rank == 0:
            print(f"epoch {epoch}: val_loss={1 / epoch}")
finally:
    weights = [value.numpy() for value in model.state_dict().values()]
    if not (run and run.interrupted):
        show(optimizer.param_groups[0]["lr"], arrays=weights)
        print(f"port {os.environ['MASTER_PORT']}.")
distributed.destroy_process_group()
