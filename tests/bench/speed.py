"""The engine and its peers on the same jobs, taking turns. Each figure is a median."""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jobs
from workbench import workbench

EMPTY_TRIALS = 1000
TINY_TRIALS = 300


def peer(script: str, *words: object) -> float:
    python = os.environ[f"BENCH_{script.upper()}_PYTHON"]
    command = [python, str(Path(__file__).parent / "peers" / f"with_{script}.py"), *map(str, words)]
    if script == "ray":
        command = ["unshare", "--net", "--map-root-user", *command]
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1])


def whole_command(experiment: str) -> tuple[float, Any]:
    """The seconds that `engine run` takes with no supervisor up, and its runs."""
    with workbench() as bench:
        (bench.folder / "a.toml").write_text(experiment)
        began = time.monotonic()
        runs = bench.engine("run", "a.toml")
        return time.monotonic() - began, runs


def engine_sweep() -> float:
    # The peer is not seeded either, and the best of 24 moves by a point from one seed to the next.
    seconds, runs = whole_command(f"seed = {random.randrange(1000)}\n{jobs.REFERENCE_SWEEP}")
    print(f"  the engine's best accuracy: {max(run['best']['metrics']['val_accuracy'] for run in runs):.4f}")
    return seconds


def optuna_sweep() -> float:
    began = time.monotonic()
    print(f"  Optuna's best accuracy: {peer('torch', 'sweep'):.4f}")
    return time.monotonic() - began


def engine_trial(experiment: str, count: int) -> float:
    return whole_command(experiment + jobs.seeds(count))[0] / count


def engine_epoch(model: str, batch: int) -> float:
    more = f"[optimizer]\ntype = 'rmsprop'\n[fit]\nepochs = 3\nbatch_size = {batch}\n[resources]\nthreads = 2"
    with workbench() as bench:
        run = bench.submit(jobs.network(jobs.LAYERS[model], more))
        bench.engine("wait", run)
        return min(epoch["seconds"] for epoch in bench.engine("metrics", run)[1:])


def epoch_job(model: str, batch: int) -> dict[str, Callable[[], float]]:
    return {
        "engine": partial(engine_epoch, model, batch),
        "PyTorch": partial(peer, "torch", "epoch", model, batch),
        "Keras": partial(peer, "keras", model, batch),
    }


JOBS = {
    "sweep": {"engine": engine_sweep, "Optuna": optuna_sweep},
    "empty": {
        "engine": partial(engine_trial, "model.plugin = 'replay'\n", EMPTY_TRIALS),
        "Optuna": partial(peer, "torch", "empty", EMPTY_TRIALS),
    },
    "tiny": {
        "engine": partial(engine_trial, jobs.network(jobs.dense(), "[fit]\nmax_steps = 1", 0), TINY_TRIALS),
        "Ray": partial(peer, "ray", TINY_TRIALS),
    },
    "mlp512": epoch_job("mlp", 512),
    "mlp64": epoch_job("mlp", 64),
    "cnn64": epoch_job("cnn", 64),
}


def sync_latency() -> float:
    times = []
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(101):
            began = time.monotonic()
            file.write(bytes(4096))
            os.fdatasync(file)
            times.append(time.monotonic() - began)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    options = parser.parse_args()
    print(f"A synced write of 4 KiB takes {1000 * sync_latency():.2f} ms.")
    for name in options.jobs:
        contestants = {who: job for who, job in JOBS[name].items() if who == "engine" or not options.alone}
        rounds = [{who: job() for who, job in contestants.items()} for _ in range(options.rounds)]
        medians = {who: statistics.median(times[who] for times in rounds) for who in contestants}
        figures = (f"{who} {seconds:.3g} s ({seconds / medians['engine']:.2f}x)" for who, seconds in medians.items())
        print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
