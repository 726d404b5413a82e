"""Optuna on the search benchmarks. It is slow, so what it found is kept in the build folder."""

import functools
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import optuna
from problems import PROBLEMS, Params
from tuning_tasks import task_at
from workbench import BUILD

warnings.simplefilter("ignore")
optuna.logging.set_verbosity(optuna.logging.ERROR)

SAMPLERS = {
    "tpe": lambda seed: optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True, constant_liar=True),
    "gp": lambda seed: optuna.samplers.GPSampler(seed=seed),
    # With its default population of 50, so short a search would be a random one.
    "nsga2": lambda seed: optuna.samplers.NSGAIISampler(seed=seed, population_size=10),
}
PRUNERS = {
    "asha": lambda epochs: optuna.pruners.SuccessiveHalvingPruner(min_resource=1),
    "hyperband": lambda epochs: optuna.pruners.HyperbandPruner(min_resource=1, max_resource=epochs),
    "median": lambda epochs: optuna.pruners.MedianPruner(),
}


def kept(search: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(search)
    def recall(*arguments: Any) -> Any:
        name = "-".join([search.__name__, *(Path(str(argument)).name for argument in arguments)])
        file = BUILD / f"optuna-{optuna.__version__}" / f"{name}.json"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(search(*arguments)))
        return json.loads(file.read_text())

    return recall


def suggest(trial: optuna.Trial, space: dict[str, dict[str, Any]]) -> Params:
    params: Params = {}
    for name, given in space.items():
        if any(params.get(parent) != value for parent, value in given.get("when", {}).items()):
            continue
        values = given.get("values")
        if values is None:
            draw = trial.suggest_int if isinstance(given["min"], int) else trial.suggest_float
            options = {key: given[key] for key in ("step", "log") if key in given}
            params[name] = draw(name, given["min"], given["max"], **options)
        elif isinstance(values[0], str):
            params[name] = trial.suggest_categorical(name, values)
        else:
            # A scale, as the engine takes it.
            params[name] = values[trial.suggest_int(name, 0, len(values) - 1)]
    return params


def search(space: dict[str, Any], scores: Callable[[Params], list[float]], sampler: str, trials: int, seed: int) -> Any:
    """Each trial's scores, in order."""
    objectives = len(scores(suggest(optuna.create_study().ask(), space)))
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed), directions=["minimize"] * objectives)
    study.optimize(lambda trial: scores(suggest(trial, space)), n_trials=trials)
    return [trial.values for trial in study.trials]


@kept
def on_function(name: str, sampler: str, trials: int, seed: int) -> Any:
    problem = PROBLEMS[name]
    return search(problem.space, lambda params: [problem.loss(params)], sampler, trials, seed)


@kept
def on_table(file: Path, sampler: str, trials: int, seed: int) -> Any:
    table = task_at(file)
    return search(table.space, lambda params: [table.loss(params)], sampler, trials, seed)


@kept
def on_two_objectives(file: Path, sampler: str, trials: int, seed: int) -> Any:
    table = task_at(file)
    return search(table.space, lambda params: [table.loss(params), table.size(params)], sampler, trials, seed)


@kept
def on_curves(file: Path, pruner: str, epochs: int, seed: int) -> list[float]:
    """The loss of each epoch that it trained, in order."""
    task = task_at(file)
    # Hyperband deals trials into brackets by the study's name.
    study = optuna.create_study(
        sampler=SAMPLERS["tpe"](seed), pruner=PRUNERS[pruner](task.epochs), study_name=str(seed)
    )
    losses: list[float] = []

    def train(trial: optuna.Trial) -> float:
        curve = task.curve(suggest(trial, task.space))
        for epoch, loss in enumerate(curve, 1):
            losses.append(loss if math.isfinite(loss) else math.inf)
            trial.report(loss, epoch)
            if not math.isfinite(loss) or (epoch < len(curve) and trial.should_prune()):
                raise optuna.TrialPruned
        return min(curve)

    while len(losses) < epochs:
        study.optimize(train, n_trials=1)
    return losses[:epochs]
