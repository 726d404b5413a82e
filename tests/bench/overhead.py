"""What the engine itself costs: for each batch, to stop a run, for many runs' data, and over a long run."""

import ctypes
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jobs
from workbench import Workbench, workbench

FIVE_CALLBACKS = """callbacks = [
  { plugin = "early_stopping", monitor = "loss" }, { plugin = "reduce_lr_on_plateau", monitor = "loss" },
  { plugin = "csv_logger" }, { plugin = "time_limit", limit = "1h" }, { plugin = "stop_file", path = "STOP" },
]
"""
ENDLESS = "[fit]\nepochs = 100000"


def once_running(bench: Workbench, run: str) -> Any:
    began_at = bench.engine("show", run)["step"]
    while (shown := bench.engine("show", run))["step"] <= began_at:
        time.sleep(0.02)
    return shown


def long_run() -> float:
    """Gives the seconds for a step."""
    with workbench() as bench:
        run = bench.submit(jobs.network(jobs.dense(32), "[fit]\nepochs = 10\nsteps_per_epoch = 10000", 0))
        memory = bench.engine("wait", run)[0]["memory"]
        tenths = [epoch["seconds"] for epoch in bench.engine("metrics", run)]
    print(
        f"100,000 steps: the first tenth {tenths[0]:.2f} s, the last {tenths[-1]:.2f} s; "
        f"{memory['measured'] / 2**20:.1f} MiB after three steps, and {memory['peak'] / 2**20:.1f} at most"
    )
    return statistics.median(tenths) / 10_000


def loop(real_step: float) -> None:
    steps = 5_000_000
    with workbench() as bench:
        model = f"[model]\nplugin = 'replay'\nsteps_per_epoch = {steps}\nmetrics.loss = [1]\n[fit]\nepochs = 3"
        run = bench.submit(FIVE_CALLBACKS + model)
        bench.engine("wait", run)
        step = statistics.median(epoch["seconds"] for epoch in bench.engine("metrics", run)) / steps
    print(f"The loop and five callbacks: {1e9 * step:.0f} ns, {step / real_step:.2%} of {1e6 * real_step:.0f} us")


def stopping() -> None:
    libc, file_created = ctypes.CDLL(None), 0x100
    delays = []
    with workbench("[[devices]]\nname = 'cpu'\nslots = 3") as bench, ThreadPoolExecutor() as pool:
        for _ in range(2):
            once_running(bench, bench.submit(jobs.network(jobs.LAYERS["mlp"], ENDLESS)))
        run = bench.submit(f"[model]\nplugin = 'replay'\nsteps_per_epoch = 1000000\nstep_time = '5ms'\n{ENDLESS}")
        for _ in range(200):
            checkpoints = Path(once_running(bench, run)["dir"], "checkpoints")
            watch = libc.inotify_init()
            libc.inotify_add_watch(watch, bytes(checkpoints), file_created)
            began = time.monotonic()
            stopped = pool.submit(bench.engine, "stop", run)
            os.read(watch, 4096)
            delays.append(1000 * (time.monotonic() - began))
            os.close(watch)
            stopped.result()
            bench.engine("resume", run)
    p99 = statistics.quantiles(delays, n=100)[-1]
    print(
        f"From `engine stop` to saving, with 5 ms batches: median {statistics.median(delays):.0f} ms, p99 {p99:.0f} ms"
    )


def share_of_data(pid: int) -> int:
    """The process's proportional share of the decoded data's pages, in KiB."""
    total, is_data = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if "-" in line.split()[0]:
            is_data = "/engine/decoded/" in line
        elif is_data and line.startswith("Pss:"):
            total += int(line.split()[1])
    return total


def sharing() -> None:
    with workbench("[[devices]]\nname = 'cpu'\nslots = 64") as bench:
        bench.submit(jobs.network(jobs.dense(), ENDLESS + "\nbatch_size = 512", 0) + jobs.seeds(64))
        runs = []
        while sum(run["epoch"] > 0 for run in runs) < 64:
            time.sleep(1)
            runs = bench.engine("ls")
        data = sum(share_of_data(run["pid"]) for run in runs) / 1024
        private = statistics.median(run["memory"]["peak"] for run in runs) / 2**20
    print(
        f"64 runs hold {data:.0f} MiB of data between them, of which one copy is 45, and {private:.0f} MiB each besides"
    )


if __name__ == "__main__":
    loop(long_run())
    stopping()
    sharing()
