"""The engine's samplers and pruners, by way of ask_tell.cpp."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from problems import Params
from workbench import BUILD, toml_value


@dataclass
class Sweep:
    settings: dict[str, Any]
    space: dict[str, dict[str, Any]]
    curves: Callable[[Params], dict[str, list[float]]]
    epochs: int = 1
    # What came of it.
    trials: list[dict[str, list[float]]] = field(default_factory=list)
    ending: dict[str, Any] = field(default_factory=dict)

    def losses(self) -> list[float]:
        return [curves["loss"][-1] for curves in self.trials]


def run(*sweeps: Sweep, can_resume: bool = True) -> Sweep:
    """Each learns from the one before. Gives the last."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.toml") for index in range(len(sweeps))]
        for file, sweep in zip(files, sweeps, strict=True):
            file.write_text(f"sweep = {toml_value({'monitor': 'loss', **sweep.settings, 'parameters': sweep.space})}")
        command = [BUILD / "bin/ask-tell", *([] if can_resume else ["--cannot-resume"]), *files]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
            for sweep in sweeps:
                while "params" in (message := json.loads(driver.stdout.readline())):
                    sweep.trials.append(sweep.curves(message["params"]))
                    print(
                        json.dumps({"epochs": sweep.epochs, "curves": sweep.trials[-1]}), file=driver.stdin, flush=True
                    )
                sweep.ending = message
    return sweeps[-1]
