"""What attaching adds to each step of an unedited script, beside the same script with no engine."""

import os
import shutil
import statistics
import subprocess
from pathlib import Path

from workbench import SOURCE, workbench

TURNS = 5
PYTHON = os.environ["BENCH_FRAMEWORKS_PYTHON"]


def step_time(output: str) -> float:
    return float(output.rpartition("step time ")[2].split()[0])


def main() -> None:
    os.environ.update(KERAS_BACKEND="torch", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    print("| Script | By hand | Attached | Added |\n|---|---|---|---|")
    with workbench() as bench:
        shutil.copy(SOURCE / "tests/bench/peers/small_steps.py", bench.folder)
        for framework in ("torch", "lightning", "transformers", "keras"):
            command = [PYTHON, "small_steps.py", framework]
            alone, attached = [], []
            for _ in range(TURNS):
                done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, check=True)
                alone.append(step_time(done.stdout))
                (run,) = bench.engine("run", "--", *command)
                assert run["attached"] and run["step"] >= 3000
                attached.append(step_time(Path(run["dir"], "output.log").read_text()))
            times = statistics.median(alone), statistics.median(attached)
            # By pairs, since the machine's speed drifts.
            added = statistics.median(map(float.__sub__, attached, alone))
            print(f"| {framework} | " + " | ".join(f"{1000 * seconds:.3f} ms" for seconds in (*times, added)) + " |")


main()
