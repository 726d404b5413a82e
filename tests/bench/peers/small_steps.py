"""3,000 steps of a tiny model in one framework. It prints the mean time of a step, after the first 100."""

import sys
import time
from typing import Any

import torch

ROWS, BATCH = 12_000, 4
inputs = torch.randn(ROWS, 4)
data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
moments: list[float] = []


def mark(*_: Any, **__: Any) -> None:
    moments.append(time.perf_counter())


def with_torch() -> None:
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for x, y in torch.utils.data.DataLoader(data, BATCH):
        mark()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()


def with_lightning() -> None:
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch: Any) -> torch.Tensor:
            mark()
            loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
            self.log("loss", loss)
            return loss

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 0.01)

    lightning.Trainer(max_epochs=1, enable_progress_bar=False).fit(Model(), torch.utils.data.DataLoader(data, BATCH))


def with_transformers() -> None:
    import transformers

    class Model(torch.nn.Linear):
        def forward(self, x: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
            mark()
            return {"loss": torch.nn.functional.mse_loss(super().forward(x), labels)}

    options = transformers.TrainingArguments(
        "output", per_device_train_batch_size=BATCH, num_train_epochs=1, save_strategy="no", disable_tqdm=True
    )
    transformers.Trainer(Model(4, 1), options, train_dataset=[{"x": x, "labels": y} for x, y in data]).train()


def with_keras() -> None:
    import keras

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    marker = keras.callbacks.LambdaCallback(on_train_batch_end=mark)
    model.fit(*(tensor.numpy() for tensor in data.tensors), BATCH, verbose=0, callbacks=[marker])


globals()[f"with_{sys.argv[1]}"]()
print("step time", (moments[-1] - moments[100]) / (len(moments) - 101))
