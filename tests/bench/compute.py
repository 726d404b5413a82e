"""A sweep of scripts on the CPU with no config.toml, beside the same with each fixed number of slots."""

import os
import statistics
import sys
import time

from workbench import workbench

TURNS = 3
CORES = len(os.sched_getaffinity(0))
SCRIPT = """import multiprocessing, sys, time
def work(count):
    return sum(index * index for index in range(count))
kind = sys.argv[1]
for epoch in range(10):
    if kind == "waits":
        work(100_000)
        time.sleep(0.4)
    elif kind == "one":
        work(3_000_000)
    else:
        with multiprocessing.get_context("fork").Pool() as pool:
            pool.map(work, [3_000_000] * pool._processes)
    print(f"val_loss={1 / (epoch + 1)}")
"""
WORK = {
    "Mostly waits": ("waits", 16 * CORES, (CORES, 4 * CORES, 8 * CORES, 16 * CORES)),
    "Fills one core": ("one", 4 * CORES, (1, CORES, 4 * CORES)),
    "Fills every core": ("all", 6, (1, 2, 6)),
}


def time_sweep(kind: str, trials: int, slots: int | None) -> tuple[float, int]:
    """Gives the seconds for the whole command, and the most trials that ran at once."""
    with workbench(f"[[devices]]\nname = 'cpu'\nslots = {slots}" if slots else "") as bench:
        (bench.folder / "train.py").write_text(SCRIPT)
        began = time.monotonic()
        values = ",".join(map(str, range(trials)))
        runs = bench.engine("run", "--sweep", f"n={values}", "--", sys.executable, "train.py", kind)
        at_once = max(sum(one["started_at"] <= run["started_at"] < one["ended_at"] for one in runs) for run in runs)
        return time.monotonic() - began, at_once


def main() -> None:
    print(
        "| Each trial | Trials | With no config | Most at once | Fixed slots | Against the best |\n" + "|---" * 6 + "|"
    )
    for name, (kind, trials, choices) in WORK.items():
        turns = [{slots: time_sweep(kind, trials, slots) for slots in (None, *choices)} for _ in range(TURNS)]
        seconds = {slots: statistics.median(turn[slots][0] for turn in turns) for slots in turns[0]}
        measured, at_once = seconds.pop(None), max(turn[None][1] for turn in turns)
        fixed = "; ".join(f"{slots}: {taken:.1f} s" for slots, taken in seconds.items())
        ratio = measured / min(seconds.values())
        print(f"| {name} | {trials} | {measured:.1f} s | {at_once} | {fixed} | {ratio:.2f} |", flush=True)


main()
