"""The Fashion-MNIST sweep of experiments/sweeps/search.toml, with its pruner and without."""

import argparse

from workbench import SOURCE, workbench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    experiment = (SOURCE / "experiments/sweeps/search.toml").read_text()
    for seed in parser.parse_args().seeds:
        results = []
        for pruner in ("auto", "none"):
            with workbench() as bench:
                sweep = bench.submit(experiment, "--set", f"seed={seed}", "--set", f"sweep.pruner={pruner}")
                bench.engine("wait", sweep)
                shown = bench.engine("show", sweep)
                epochs = sum(run["epoch"] for run in shown["runs"])
                results.append(
                    f"{pruner} {bench.engine('best', sweep)['mean']:.4f} in {epochs} epochs, {shown['seconds']:.0f} s"
                )
        print(f"seed {seed}: " + "; ".join(results), flush=True)


if __name__ == "__main__":
    main()
