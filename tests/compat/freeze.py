"""Stores a workspace as this build writes it, for later builds to open. Run it once, for a release with a new format.

usage: freeze.py tests/compat/releaseN

That holds experiments/ already. Each is run in turn; `stop_at_step` leaves one to be resumed.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"


def freeze(release: Path, project: Path, home: Path) -> None:
    def engine(*words: str) -> Any:
        command = [BUILD / "bin/engine", *words, "--json"]
        done = subprocess.run(
            command, cwd=project, env={**os.environ, "ENGINE_HOME": str(home)}, stdout=subprocess.PIPE
        )
        return json.loads(done.stdout)

    def portable(text: str) -> str:
        return text.replace(str(project), "/PROJECT").replace(str(BUILD), "/BUILD")

    shutil.copytree(release / "experiments", project)
    for file in sorted(project.glob("*.toml")):
        engine("run", file.name)
    runs = [{**run, "curve": engine("metrics", str(run["id"]))} for run in engine("ls", "--all")]
    engine("shutdown")

    (release / "runs.json").write_text(portable("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n"))
    with closing(sqlite3.connect(home / "engine.db")) as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        lines = [*database.iterdump(), f"PRAGMA user_version = {version};\n"]
    (release / "engine.sql").write_text(portable("\n".join(lines)))
    shutil.copytree(project / "runs", release / "folders")
    for file in [*release.glob("folders/*/experiment.toml"), *release.glob("folders/*/params.json")]:
        file.write_text(portable(file.read_text()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        freeze(Path(sys.argv[1]), Path(folder, "project"), Path(folder, "home"))
