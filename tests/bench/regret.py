"""Median regret after 100 trials, of the engine's samplers and of Optuna's with their default settings."""

import argparse
import json
import statistics
import subprocess
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from problems import PROBLEMS, Params, Problem
from workbench import BUILD, toml_value

TRIALS = 100
METHODS = ("random", "sobol", "tpe", "optuna-tpe", "gp", "optuna-gp")


def engine_losses(problem: Problem, method: str, seed: int) -> list[float]:
    parameters = "".join(f"{name} = {toml_value(values)}\n" for name, values in problem.space.items())
    losses = []
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(f"[sweep]\nmethod = '{method}'\nseed = {seed}\ntrials = {TRIALS}\n[sweep.parameters]\n{parameters}")
        file.flush()
        command = [BUILD / "bin/ask-tell", file.name]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sampler:
            for line in sampler.stdout:
                losses.append(problem.loss(json.loads(line)))
                print(losses[-1], file=sampler.stdin, flush=True)
    return losses


def optuna_losses(problem: Problem, method: str, seed: int) -> list[float]:
    import optuna

    def objective(trial: Any) -> float:
        params: Params = {}
        for name, given in problem.space.items():
            if any(params.get(parent) != value for parent, value in given.get("when", {}).items()):
                continue
            if "values" in given:
                params[name] = trial.suggest_categorical(name, given["values"])
            else:
                suggest = trial.suggest_int if isinstance(given["min"], int) else trial.suggest_float
                options = {key: given[key] for key in ("step", "log") if key in given}
                params[name] = suggest(name, given["min"], given["max"], **options)
        return problem.loss(params)

    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = {"optuna-tpe": optuna.samplers.TPESampler, "optuna-gp": optuna.samplers.GPSampler}[method]
    study = optuna.create_study(sampler=sampler(seed=seed))
    study.optimize(objective, n_trials=TRIALS)
    return [trial.value for trial in study.trials]


def regret(name: str, method: str, seed: int) -> float:
    problem = PROBLEMS[name]
    losses = (optuna_losses if method.startswith("optuna") else engine_losses)(problem, method, seed)
    if len(losses) != TRIALS:
        raise RuntimeError(f"{method} ran {len(losses)} trials of {name}")
    return min(losses) - problem.minimum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--optuna-gp-seeds", type=int, default=5, help="it is far slower than the rest")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    print("".join(f"{heading:16}" for heading in ("", *options.methods)))
    with ProcessPoolExecutor() as pool:
        for name in options.problems:
            print(f"{name:16}", end="")
            for method in options.methods:
                count = options.optuna_gp_seeds if method == "optuna-gp" else options.seeds
                seeds = range(options.first_seed, options.first_seed + count)
                print(f"{statistics.median(pool.map(partial(regret, name, method), seeds)):<16.2g}", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
