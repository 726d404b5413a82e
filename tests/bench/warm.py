"""Sweeps of unedited scripts, forked from a warm interpreter. Name some of: sweep, lightning, start, memory."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from speed import peer
from workbench import SOURCE, Workbench, workbench

TURNS = 3
TORCH, FRAMEWORKS = os.environ["BENCH_TORCH_PYTHON"], os.environ["BENCH_FRAMEWORKS_PYTHON"]
GRID = ("--sweep", "width=32,64,128", "--sweep", "batch=32,128", "--sweep", "rate=3e-4,1e-3,3e-3,1e-2")


def warmth(is_warm: bool) -> tuple[str, str]:
    return "--set", f"model.warm={str(is_warm).lower()}"


def script_sweep(python: str, script: str, is_warm: bool) -> float:
    with workbench() as bench:
        for name in (script, "fashion.py"):
            shutil.copy(SOURCE / "tests/bench/peers" / name, bench.folder)
        began = time.monotonic()
        runs = bench.engine("run", *GRID, "--set", "sweep.monitor=val_accuracy", *warmth(is_warm), "--", python, script)
        assert sum(run["program_start"].startswith("warm") for run in runs) == (23 if is_warm else 0)
        return time.monotonic() - began


def optuna(job: str) -> float:
    began = time.monotonic()
    peer("torch", job)
    return time.monotonic() - began


def compare(jobs: dict[str, Callable[[], float]], turns: int = TURNS) -> None:
    times = [{name: job() for name, job in jobs.items()} for _ in range(turns)]
    medians = {name: statistics.median(turn[name] for turn in times) for name in jobs}
    for name, seconds in medians.items():
        print(f"  {name}: {seconds:.1f} s, {seconds / medians['warm']:.2f} times the warm sweep's", flush=True)


def sweep() -> None:
    compare(
        {
            "warm": lambda: script_sweep(TORCH, "train_mlp.py", True),
            "Optuna, calling the script's function": lambda: optuna("script"),
            "Optuna, loading the data only once": lambda: optuna("sweep"),
            "fresh": lambda: script_sweep(TORCH, "train_mlp.py", False),
        }
    )


def lightning() -> None:
    script = "train_mlp_lightning.py"
    compare({name: lambda name=name: script_sweep(FRAMEWORKS, script, name == "warm") for name in ("warm", "fresh")}, 1)


def sweep_of(bench: Workbench, source: str, trials: int, *words: str) -> list[dict]:
    (bench.folder / "script.py").write_text(source)
    points = ",".join(map(str, range(trials)))
    return bench.engine("run", "--sweep", f"trial={points}", *words, "--", TORCH, "script.py")


def start() -> None:
    for is_warm in (True, False):
        with workbench("[[devices]]\nname = 'cpu'\nslots = 1") as bench:
            source = "import time\nimport torch\nprint('at', time.time())\nprint('val_loss=1')\ntime.sleep(0.1)\n"
            delays = [
                float(Path(run["dir"], "output.log").read_text().split("\nat ")[1].split()[0]) - run["started_at"]
                for run in sweep_of(bench, source, 22 if is_warm else 6, *warmth(is_warm))[1:]
            ]
        median, most = 1000 * statistics.median(delays), 1000 * max(delays)
        print(f"  {'warm' if is_warm else 'fresh'}: median {median:.0f} ms, most {most:.0f}")


def anonymous_memory_under(pid: int) -> int:
    """Each page is counted once, whoever shares it."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:])
    children = [
        child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return int(fields["Pss_Anon"].split()[0]) + sum(anonymous_memory_under(int(child)) for child in children)


def memory() -> None:
    source = "import time\nimport torch\ntorch.optim.SGD([torch.zeros(1)])\nprint('idle now')\ntime.sleep(600)\n"
    for is_warm in (True, False):
        with workbench("[[devices]]\nname = 'cpu'\nslots = 8") as bench:
            sweep_of(bench, source, 8, "--detach", "--set", "resources.memory=1GiB", *warmth(is_warm))
            while sum("idle now" in log.read_text() for log in bench.folder.glob("runs/**/output.log")) < 8:
                time.sleep(0.2)
            worker = bench.engine("show", "1")["pid"]
            host = int(Path(f"/proc/{worker}/stat").read_text().rpartition(") ")[2].split()[1])
            print(f"  {'warm' if is_warm else 'fresh'}: {anonymous_memory_under(host) / 1024:.0f} MiB for eight")
            bench.engine("stop", "s1")


for job in (sweep, lightning, start, memory):
    if job.__name__ in (sys.argv[1:] or [job.__name__]):
        print(job.__name__, flush=True)
        job()
