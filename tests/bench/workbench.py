"""What the benchmarks share."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
BUILD = SOURCE / "build"


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


class Workbench:
    """The real program, in a folder and an ENGINE_HOME of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def engine(self, *words: str) -> Any:
        command = [BUILD / "bin/engine", words[0], "--json", *words[1:]]
        environment = {
            **os.environ,
            "ENGINE_HOME": str(self.folder / "home"),
            "ENGINE_SHARED_DIR": str(self.folder / "shared"),
        }
        with tempfile.TemporaryFile("w+") as progress:
            done = subprocess.run(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=progress)
        if done.returncode != 0:
            raise RuntimeError(f"engine {' '.join(words)}: {done.stdout.decode()[-2000:]}")
        return json.loads(done.stdout)

    def submit(self, experiment: str, *words: str) -> str:
        """Gives the id of the run or the sweep."""
        (self.folder / "experiment.toml").write_text(experiment)
        submitted = self.engine("run", "experiment.toml", "--detach", *words)
        return str((submitted["sweeps"] + submitted["runs"])[0])


@contextmanager
def workbench(config: str = "") -> Iterator[Workbench]:
    folder = Path(tempfile.mkdtemp())
    # Not between turns: for minutes after many files are deleted, ext4 without a journal is slow to make new ones.
    atexit.register(shutil.rmtree, folder)
    (folder / "home").mkdir(0o700)
    (folder / "home/config.toml").write_text(config)
    bench = Workbench(folder)
    try:
        yield bench
    finally:
        bench.engine("shutdown")
