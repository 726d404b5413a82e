"""The `bilm` plugin's network in PyTorch's own layers, a sentence at a time: bilm_reference.py RUN_FOLDER TEXT.

It prints the loss and then each sentence's vector. nn.LSTM cannot clip, so the run must not either.
"""

import json
import struct
import sys
from pathlib import Path

import torch
from torch.nn import functional

BEGIN, END, WORD_BEGIN, WORD_END, PADDING = range(256, 261)
MAX_CHARS = 8
Weights = dict[str, torch.Tensor]


def read_weights(file: Path) -> Weights:
    data = bytearray(file.read_bytes())
    start = 8 + struct.unpack("<Q", data[:8])[0]
    return {
        name: torch.frombuffer(data[start:][slice(*entry["data_offsets"])], dtype=torch.float32).view(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def encode(weights: Weights, words: list[str]) -> torch.Tensor:
    def pair(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"encoder.{name}.weight"], weights[f"encoder.{name}.bias"]

    spellings = [[BEGIN], *(list(word.encode()[: MAX_CHARS - 2]) for word in words), [END]]
    symbols = torch.tensor([([WORD_BEGIN, *one, WORD_END] + [PADDING] * MAX_CHARS)[:MAX_CHARS] for one in spellings])
    characters = weights["encoder.characters.weight"][symbols].transpose(1, 2)
    x = torch.cat([functional.conv1d(characters, *pair(f"convolutions.{n}")).relu().amax(2) for n in range(2)], 1)
    changed, gate = functional.linear(x, *pair("highways.0")).chunk(2, 1)
    return functional.linear(gate.sigmoid() * changed.relu() + (1 - gate.sigmoid()) * x, *pair("projection"))


def lstm(weights: Weights, name: str, x: torch.Tensor) -> torch.Tensor:
    projection, hidden = weights[f"{name}.weight_hr"].shape
    layer = torch.nn.LSTM(projection, hidden, proj_size=projection)
    state = {f"{key}_l0": weights[f"{name}.{key}"] for key in ("weight_ih", "weight_hh", "weight_hr")}
    layer.load_state_dict({**state, "bias_ih_l0": weights[f"{name}.bias"], "bias_hh_l0": torch.zeros(4 * hidden)})
    return layer(x)[0].detach()


def main() -> None:
    weights = read_weights(Path(sys.argv[1], "best.safetensors"))
    known = json.loads(Path(sys.argv[1], "own-data.json").read_text())["learnt"]["vocabulary"]
    losses, vectors = [], []
    for line in Path(sys.argv[2]).read_text().splitlines():
        tokens = encode(weights, line.split())
        ids = torch.tensor([1, *(2 + known.index(word) if word in known else 0 for word in line.split()), 1])
        halves = []
        for name, x, y in (("forward_lstm", tokens, ids), ("backward_lstm", tokens.flip(0), ids.flip(0))):
            first = lstm(weights, f"{name}.0", x[:-1])
            second = lstm(weights, f"{name}.1", first) + first
            logits = functional.linear(second, weights["softmax.weight"], weights["softmax.bias"])
            losses.append(functional.cross_entropy(logits, y[1:], reduction="none"))
            halves.append((x[:-1] + first + second)[1:].mean(0) / 3)
        vectors.append(torch.cat(halves).tolist())
    print(json.dumps({"loss": torch.cat(losses).mean().item(), "vectors": vectors}))


if __name__ == "__main__":
    main()
