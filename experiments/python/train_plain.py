"""An ordinary PyTorch script, which knows nothing of the engine: an MLP on Fashion-MNIST."""

import argparse
import gzip
from pathlib import Path

import torch
from tqdm import tqdm


def read_idx(file: Path, header: int) -> torch.Tensor:
    return torch.frombuffer(bytearray(gzip.decompress(file.read_bytes())), dtype=torch.uint8, offset=header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("~/.cache/engine/datasets/fashion-mnist"))
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--rows", type=int, default=50_000, help="to train on; the last 10,000 validate")
    args = parser.parse_args()

    torch.manual_seed(0)
    images = read_idx(args.data.expanduser() / "train-images-idx3-ubyte.gz", 16).reshape(-1, 784) / 255
    labels = read_idx(args.data.expanduser() / "train-labels-idx1-ubyte.gz", 8).long()
    model = torch.nn.Sequential(torch.nn.Linear(784, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)
    for epoch in range(1, args.epochs + 1):
        bar = tqdm(torch.randperm(args.rows).split(128), desc=f"Epoch {epoch}")
        for batch in bar:
            loss = torch.nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            bar.set_postfix(loss=loss.item(), refresh=False)
        if epoch % 2 == 0:
            accuracy = (model(images[-10_000:]).argmax(1) == labels[-10_000:]).float().mean()
            print(f"val/acc: {accuracy:.4f}")


if __name__ == "__main__":
    main()
