"""What freezing a project adds to a submission and to a trial, beside running in place in an empty one."""

import statistics
import sys
import time
from pathlib import Path

from workbench import Workbench, workbench

TRIALS = 100
EXPERIMENT = """
[model]
plugin = "command"
command = ["{python}", "train.py"]
metric_patterns = {{ loss = 'loss=(.+)' }}
in_place = {in_place}
[sweep]
method = "random"
trials = {trials}
max_parallel = 1
parameters."model.args.a" = {{ min = 0.0, max = 1.0 }}
"""


def fill(project: Path) -> None:
    for number in range(2000):
        module = project / f"package/part{number // 20}/module{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(f"VALUE = {number}\n" + "# a line of a module of 8 kB\n" * 280)
    for number in range(100_000):
        label = project / f"data/class{number // 1000}/{number}.json"
        label.parent.mkdir(parents=True, exist_ok=True)
        label.touch()


def timed(bench: Workbench, in_place: bool, trials: int, turn: int) -> tuple[float, float]:
    """Seconds for the submission, and for each trial. The code is new each time, so nothing is found frozen already."""
    (bench.folder / "train.py").write_text(f"open('model.pt', 'w').close()\nprint('loss={turn}')\n")
    began = time.monotonic()
    sweep = bench.submit(EXPERIMENT.format(python=sys.executable, in_place=str(in_place).lower(), trials=trials))
    submitted = time.monotonic()
    bench.engine("wait", sweep)
    return submitted - began, (time.monotonic() - submitted) / trials


def measure(is_large: bool, in_place: bool) -> list[float]:
    with workbench() as bench:
        if is_large:
            fill(bench.folder)
        timed(bench, in_place, 1, 0)
        sweeps = [timed(bench, in_place, TRIALS, turn) for turn in (1, 2, 3)]
        alone = [timed(bench, in_place, 1, turn)[1] for turn in (4, 5, 6)]
    return [statistics.median(times) for times in (*zip(*sweeps, strict=True), alone)]


def main() -> None:
    print(f"| The project | Submission | A trial of {TRIALS} | A first trial |\n|---|---|---|---|")
    for title, is_large, in_place in (
        ("One script, in place", False, True),
        ("One script, frozen", False, False),
        ("2,000 source files beside 100,000 data files, frozen", True, False),
    ):
        print(
            f"| {title} | " + " | ".join(f"{1000 * seconds:.0f} ms" for seconds in measure(is_large, in_place)) + " |"
        )


main()
