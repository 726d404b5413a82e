"""Median regret after 100 trials, of the engine's samplers and of Optuna's multivariate TPE and Gaussian process."""

import argparse
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import ask_tell
import with_optuna
from problems import PROBLEMS

TRIALS = 100
METHODS = ("random", "sobol", "tpe", "optuna-tpe", "gp", "optuna-gp", "auto")


def regret(name: str, method: str, seed: int) -> float:
    problem = PROBLEMS[name]
    if method.startswith("optuna-"):
        losses = [loss for (loss,) in with_optuna.on_function(name, method.removeprefix("optuna-"), TRIALS, seed)]
    else:
        settings = {"method": method, "seed": seed, "trials": TRIALS}
        losses = ask_tell.run(
            ask_tell.Sweep(settings, problem.space, lambda params: {"loss": [problem.loss(params)]})
        ).losses()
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
