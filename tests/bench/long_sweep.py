"""Whether a sweep of 10,000 empty trials slows down, and how quickly `engine ls` answers meanwhile and afterwards."""

import statistics
import time

from workbench import Workbench, workbench

TRIALS = 10_000
# The score is the rate itself, which gives TPE something to learn.
SWEEP = f"""
[model]
plugin = "replay"
[sweep]
monitor = "learning_rate"
mode = "min"
trials = {TRIALS}
[sweep.parameters]
"optimizer.learning_rate" = {{ min = 1e-5, max = 1.0, log = true }}
seed = {{ min = 0, max = 1000 }}
"model.steps_per_epoch" = [1, 2, 3]
"""


def timed_ls(bench: Workbench) -> tuple[float, bool]:
    """Gives the milliseconds that it took, and whether the last trial has ended."""
    began = time.monotonic()
    runs = bench.engine("ls")
    is_over = len(runs) > 0 and runs[-1]["id"] == TRIALS and runs[-1]["ended_at"] is not None
    return 1000 * (time.monotonic() - began), is_over


def main() -> None:
    for method in ("random", "tpe"):
        with workbench() as bench:
            sweep = bench.submit(SWEEP, "--set", f"sweep.method={method}")
            during, is_over = [], False
            while not is_over:
                time.sleep(0.5)
                taken, is_over = timed_ls(bench)
                during.append(taken)
            runs = bench.engine("wait", sweep)
            after = statistics.median(timed_ls(bench)[0] for _ in range(9))
        first, last = (part[-1]["ended_at"] - part[0]["submitted_at"] for part in (runs[:1000], runs[-1000:]))
        print(
            f"{method}: the first thousand {first:.2f} s, the last {last:.2f} s, {last / first:.2f} times as long. "
            f"ls: median {statistics.median(during):.0f} ms, at worst {max(during):.0f} ms, afterwards {after:.0f} ms",
            flush=True,
        )


if __name__ == "__main__":
    main()
