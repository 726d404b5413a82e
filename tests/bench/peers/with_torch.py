"""PyTorch and Optuna. `sweep` prints the best accuracy, and `script` the same by calling train_mlp.py's function.
`empty N` prints the seconds for a trial, and `epoch MODEL BATCH` for an epoch."""

import multiprocessing
import sys
import tempfile
import time
from itertools import pairwise

import fashion
import optuna
import torch
import train_mlp
from torch import nn

GRID = {"width": [32, 64, 128], "batch": [32, 128], "rate": [3e-4, 1e-3, 3e-3, 1e-2]}


def mlp(*widths: int) -> nn.Module:
    hidden = [part for pair in pairwise((784, *widths)) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 10))


def cnn() -> nn.Module:
    blocks = [part for pair in ((1, 16), (16, 32)) for part in (nn.Conv2d(*pair, 3), nn.ReLU(), nn.MaxPool2d(2))]
    return nn.Sequential(nn.Unflatten(1, (1, 28, 28)), *blocks, nn.Flatten(), nn.Linear(800, 10))


def epoch(model: nn.Module, optimizer: torch.optim.Optimizer, x: torch.Tensor, y: torch.Tensor, batch: int) -> float:
    """Gives the validation accuracy."""
    for rows in torch.randperm(fashion.TRAINING_ROWS).split(batch):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    with torch.no_grad():
        guesses = torch.cat([model(part).argmax(1) for part in x[fashion.TRAINING_ROWS :].split(512)])
    return (guesses == y[fashion.TRAINING_ROWS :]).float().mean().item()


def time_epoch(name: str, batch: int) -> float:
    torch.set_num_threads(2)
    x, y = map(torch.from_numpy, fashion.load())
    model = mlp(*fashion.REFERENCE_WIDTHS) if name == "mlp" else cnn()
    optimizer = torch.optim.RMSprop(model.parameters(), 1e-3, alpha=0.9)
    times = []
    for _ in range(fashion.EPOCHS):
        began = time.monotonic()
        epoch(model, optimizer, x, y, batch)
        times.append(time.monotonic() - began)
    return min(times[1:])


def sweep(storage: str, *, calls_script: bool) -> float:
    torch.set_num_threads(1)
    x, y = (torch.empty(0),) * 2 if calls_script else map(torch.from_numpy, fashion.load())

    def objective(trial: optuna.Trial) -> float:
        width, batch, rate = (trial.suggest_categorical(name, values) for name, values in GRID.items())
        if calls_script:
            return train_mlp.train(width, batch, rate)
        model = mlp(width)
        optimizer = torch.optim.Adam(model.parameters(), rate)
        return max(epoch(model, optimizer, x, y, batch) for _ in range(2))

    def work() -> None:
        study = optuna.load_study(study_name="grid", storage=storage, sampler=optuna.samplers.GridSampler(GRID))
        study.optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(24, states=None)])

    study = optuna.create_study(study_name="grid", storage=storage, direction="maximize")
    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return study.best_value


def time_empty_trial(storage: str, trials: int) -> float:
    began = time.monotonic()
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler())
    study.optimize(lambda trial: trial.suggest_float("rate", 0, 1), n_trials=trials)
    return (time.monotonic() - began) / trials


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        match sys.argv[1:]:
            case ["sweep" | "script" as job]:
                print(sweep(f"sqlite:///{folder}/study.db", calls_script=job == "script"))
            case ["empty", trials]:
                print(time_empty_trial(f"sqlite:///{folder}/study.db", int(trials)))
            case ["epoch", name, batch]:
                print(time_epoch(name, int(batch)))
