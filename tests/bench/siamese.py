"""The full-size siamese example: what the engine measures, against its private memory as seen from outside."""

import time
from pathlib import Path

from workbench import SOURCE, workbench

GIB = 2**30
VARIANTS = {
    "as it is": [],
    "from its saved weights": ["--set", "init.weights=run:1:last"],
    "recomputing": ["--set", "fit.recompute=true"],
}


def private_memory(pid: int) -> int | None:
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return None
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Private_Dirty:"))


def main() -> None:
    with workbench() as bench:
        for name, words in VARIANTS.items():
            run = bench.submit((SOURCE / "experiments/large/siamese.toml").read_text(), *words)
            while (pid := bench.engine("show", run)["pid"]) is None:
                time.sleep(0.05)
            peak = 0
            while (now := private_memory(pid)) is not None:
                peak = max(peak, now)
                time.sleep(0.1)
            ended = bench.engine("wait", run)[0]
            print(
                f"{name}: measured {ended['memory']['measured'] / GIB:.2f} GiB, peak {peak / GIB:.2f} GiB, "
                f"{ended['step_time']:.1f} s a step",
                flush=True,
            )


if __name__ == "__main__":
    main()
