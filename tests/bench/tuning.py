"""The "auto" method and pruner beside Optuna, on real tables and learning curves. A place is a rank among all."""

import argparse
import random
import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import ask_tell
import numpy as np
import with_optuna
from problems import Params
from tuning_tasks import Table, task_at

TRIALS = 50
BUDGETS = (250, 500, 1000)


def table_sweep(table: Table, seed: int, trials: int = TRIALS, method: str = "auto") -> ask_tell.Sweep:
    return ask_tell.Sweep(
        {"method": method, "seed": seed, "trials": trials}, table.space, lambda params: {"loss": [table.loss(params)]}
    )


def curves_place(file: Path, method: str, epochs: int, seed: int) -> int:
    task = task_at(file)
    if method in with_optuna.PRUNERS:
        # The lowest loss that it saw, though it were a pruned trial's. For the engine, only the winner's counts.
        return task.place(min(with_optuna.on_curves(file, method, BUDGETS[-1], seed)[:epochs]))
    settings = {"method": "auto", "pruner": "auto", "seed": seed, "epochs": epochs}
    sweep = ask_tell.Sweep(settings, task.space, lambda params: {"loss": task.curve(params)}, task.epochs)
    ending = ask_tell.run(sweep, can_resume=method == "auto").ending
    if ending["epochs"] > epochs:
        raise RuntimeError(f"it spent {ending['epochs']} epochs of {epochs}")
    return task.place(np.inf if ending["winner"] is None else ending["winner"])


def table_place(file: Path, method: str, seed: int) -> int:
    table = task_at(file)
    if method.startswith("optuna-"):
        return table.place(min(with_optuna.on_table(file, method.removeprefix("optuna-"), TRIALS, seed))[0])
    return table.place(min(ask_tell.run(table_sweep(table, seed, method=method)).losses()))


def hypervolume(file: Path, method: str, seed: int) -> float:
    table = task_at(file)
    if method.startswith("optuna-"):
        return table.hypervolume(with_optuna.on_two_objectives(file, method.removeprefix("optuna-"), TRIALS, seed))
    settings = {"method": method, "seed": seed, "trials": TRIALS, "monitor": ["loss", "size"], "mode": ["min", "min"]}
    sweep = ask_tell.Sweep(
        settings, table.space, lambda params: {"loss": [table.loss(params)], "size": [table.size(params)]}
    )
    return table.hypervolume([point["scores"] for point in ask_tell.run(sweep).ending["front"]])


def sibling_of(file: Path) -> Table:
    """The next table of its family: the same space, on other data."""
    family = sorted(file.parent.glob(file.name.split("-")[0] + "-*"))
    return task_at(family[(family.index(file) + 1) % len(family)])


def earlier_sweep(file: Path, kind: str, seed: int) -> ask_tell.Sweep:
    table = sibling_of(file)
    sweep = table_sweep(table, seed + 1000)
    shuffler = random.Random(seed)
    swaps = {
        name: dict(zip(given["values"], shuffler.sample(given["values"], len(given["values"])), strict=True))
        for name, given in table.space.items()
    }

    def curves(params: Params) -> dict[str, list[float]]:
        if kind == "unrelated":
            params = {name: swaps[name][value] for name, value in params.items()}
        return {"loss": [-table.loss(params) if kind == "opposite" else table.loss(params)]}

    sweep.curves = curves
    return sweep


def places_after_learning(file: Path, kind: str, seed: int) -> list[int]:
    """After each trial."""
    table = task_at(file)
    earlier = [] if kind == "nothing" else [earlier_sweep(file, kind, seed)]
    losses = ask_tell.run(*earlier, table_sweep(table, seed, TRIALS * 3 // 2)).losses()
    return [table.place(loss) for loss in accumulate(losses, min)]


def print_row(name: str, cells: Iterable[Any], style: str = "") -> None:
    print(f"{name:36}" + "".join(f"{cell:>14{style}}" for cell in cells), flush=True)


class Report:
    def __init__(self, options: argparse.Namespace, pool: ProcessPoolExecutor) -> None:
        self.options = options
        self.pool = pool

    def files(self, folder: str) -> list[Path]:
        """The methods were developed on every other task, and the rest were held out."""
        files = sorted((self.options.data / folder).glob("*.csv.gz"))
        return {"development": files[::2], "held-out": files[1::2], "all": files}[self.options.tasks]

    def over_seeds(self, measure: Callable[..., Any], *arguments: Any) -> list[Any]:
        first = self.options.first_seed
        return list(self.pool.map(partial(measure, *arguments), range(first, first + self.options.seeds)))

    def compare(
        self, title: str, folder: str, methods: list[str], cell: Callable[[Path, str], float], style: str
    ) -> None:
        methods = [method for method in methods if method in (self.options.methods or methods)]
        print_row(f"\n{title:36}", methods)
        rows = []
        for file in self.files(folder):
            rows.append([cell(file, method) for method in methods])
            print_row(file.name.removesuffix(".csv.gz"), rows[-1], style)
        print_row("geometric mean", map(statistics.geometric_mean, zip(*rows, strict=True)), style)

    def curves(self) -> None:
        def cell(epochs: int, file: Path, method: str) -> float:
            return statistics.geometric_mean(self.over_seeds(curves_place, file, method, epochs))

        for epochs in self.options.epochs:
            methods = ["auto", "no-resume", *with_optuna.PRUNERS]
            self.compare(f"Place after {epochs} epochs", "curves", methods, partial(cell, epochs), ".1f")

    def tables(self) -> None:
        def cell(file: Path, method: str) -> float:
            return statistics.geometric_mean(self.over_seeds(table_place, file, method))

        self.compare(
            f"Place after {TRIALS} trials", "tables", ["auto", "tpe", "gp", "optuna-tpe", "optuna-gp"], cell, ".1f"
        )

    def front(self) -> None:
        def cell(file: Path, method: str) -> float:
            return statistics.mean(self.over_seeds(hypervolume, file, method))

        self.compare(
            f"Hypervolume after {TRIALS} trials", "tables", ["auto", "optuna-tpe", "optuna-nsga2"], cell, ".3f"
        )

    def transfer(self) -> None:
        kinds = self.options.methods or ["nothing", "related", "unrelated", "opposite"]
        logs = {
            file: {kind: np.log(self.over_seeds(places_after_learning, file, kind)).mean(axis=0) for kind in kinds}
            for file in self.files("tables")
        }
        rows = {file.name.removesuffix(".csv.gz"): row for file, row in logs.items()}
        rows["all"] = {kind: np.mean([row[kind] for row in logs.values()], axis=0) for kind in kinds}
        for trials in (TRIALS // 5, TRIALS // 2, TRIALS):
            print_row(f"\n{f'Trials to the place of {trials}, learning':36}", kinds)
            for name, row in rows.items():
                reached = [np.flatnonzero(row[kind] <= row["nothing"][trials - 1]) for kind in kinds]
                print_row(name, (found[0] + 1 if len(found) else f"over {TRIALS * 3 // 2}" for found in reached))


def main() -> None:
    parts = ["curves", "tables", "front", "transfer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has tables/ and curves/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tasks", choices=["development", "held-out", "all"], default="held-out")
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--epochs", type=int, nargs="+", default=BUDGETS)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for part in options.parts:
            getattr(Report(options, pool), part)()


if __name__ == "__main__":
    main()
