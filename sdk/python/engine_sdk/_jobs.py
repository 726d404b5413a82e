"""Submitting runs and sweeps, steering them and reading their results."""

from __future__ import annotations

import json
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union, cast

from engine_sdk._control import EngineError, UsageError, call, command

__all__ = ["EngineError", "Job", "UsageError", "get", "ls", "submit"]

Row = dict[str, Any]
Named = Union["Job", str, int]


def _toml(value: Any, key: str) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Real):
        return repr(int(value) if isinstance(value, numbers.Integral) else float(value))
    if isinstance(value, Job):
        value = value.id
    if isinstance(value, (str, os.PathLike)):
        return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, Mapping):
        return "{" + ", ".join(_entries(value, f"{key}.")) + "}"
    if isinstance(value, (list, tuple, range)):
        return "[" + ", ".join(_toml(item, key) for item in value) + "]"
    raise UsageError(f"{key}: an experiment cannot hold {value!r}. Give text, a number, a list or a dict.", 2)


def _entries(table: Mapping[str, Any], path: str = "") -> list[str]:
    return [f"{_toml(str(key), path)} = {_toml(value, f'{path}{key}')}" for key, value in table.items()]


def _assignments(settings: Mapping[str, Any] | None) -> list[str]:
    if not isinstance(settings or {}, Mapping):
        raise UsageError(f'`set` takes a dict, such as {{"seed": 1}}, and not {settings!r}.', 2)
    return [f"{key}={_toml(value, key)}" for key, value in (settings or {}).items()]


def _options(settings: Mapping[str, Any] | None, after: Named | Iterable[Named] = ()) -> list[str]:
    awaited = after if isinstance(after, Iterable) and not isinstance(after, str) else [after]
    return [
        "--detach",
        *(f"--set={assignment}" for assignment in _assignments(settings)),
        *(f"--after={one.id if isinstance(one, Job) else one}" for one in awaited),
    ]


def _jobs_in(submitted: Row) -> list[Job]:
    return [Job(str(one)) for one in [*submitted["runs"], *submitted["sweeps"]]]


class Job:
    """A run or a sweep. It holds only its id, so whatever it gives is fresh."""

    def __init__(self, id: str) -> None:
        self.id = id

    def __repr__(self) -> str:
        return f"engine_sdk.get({self.id!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def _call(self, operation: str, **body: Any) -> Row:
        return cast(Row, call(operation, targets=[self.id], **body))

    def show(self) -> Row:
        """As `engine show --json`."""
        return self._call("show")

    @property
    def state(self) -> str:
        """Such as "queued", "running", "completed" or "failed"."""
        return str(self._call("show", top=0)["state"])

    def wait(self, timeout: float | None = None, *, check: bool = False) -> Row:
        """Returns as `engine wait` does, and gives `show()`. An interrupt or a TimeoutError leaves the runs going.

        With `check`, it raises EngineError unless the run or the sweep has completed.
        """
        self._call("wait", timeout=timeout)
        shown = self.show()
        if check and shown["state"] != "completed":
            message = f"{self.id} {shown['name']}: {shown['state']} ({shown['reason']}). {shown['message']}"
            raise EngineError(message.strip(), 1 if "failed" in (shown["state"], shown["blocked"]) else 3)
        return shown

    def best(self) -> Row:
        """A sweep's winner, as `engine best --json`."""
        return self._call("best")

    def rows(self, *, settings: bool = False) -> list[Row]:
        """A row for each run, as `engine export`. pandas.DataFrame takes them."""
        return cast(list[Row], command("export", [self.id, *(["--settings"] if settings else [])]))

    def curves(self, *, steps: bool = False) -> list[Row]:
        """A row for each epoch of each run, or for each logged step, as `engine export --curves`."""
        return cast(list[Row], command("export", [self.id, "--steps" if steps else "--curves"]))

    def logs(self) -> str:
        """What a run has printed."""
        return str(command("logs", [self.id])["text"])

    def stop(self, *, force: bool = False) -> None:
        """Returns when its processes are gone."""
        self._call("stop", force=force)

    def early_stop(self) -> None:
        self._call("early-stop")

    def pause(self) -> None:
        self._call("pause")

    def resume(self, set: Mapping[str, Any] | None = None, *, refreeze: bool = False) -> None:
        """With `refreeze`, it goes on with the project's code as it now is."""
        words = [f"--set={assignment}" for assignment in _assignments(set)]
        command("resume", [self.id, *words, *(["--refreeze"] if refreeze else [])])

    def set(self, settings: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """As `engine set`: `job.set({"optimizer.learning_rate": 1e-4})`, or `job.set(note="warm-up helps")`."""
        self._call("set", set=_assignments({**(settings or {}), **more}))

    def rerun(self, set: Mapping[str, Any] | None = None) -> Job:
        """Submits it again, on the code and settings that it had."""
        return _jobs_in(command("rerun", [self.id, *_options(set)]))[0]

    def evaluate(self, data: str | os.PathLike[str] | None = None) -> list[Job]:
        """Submits `engine evaluate`, which waits for this to complete: a run, or one for each of a winner's seeds."""
        words = [] if data is None else [f"--data={os.fspath(data)}"]
        return _jobs_in(command("evaluate", [self.id, "--detach", *words]))

    def clean(self, keep_best: int | None = None, *, dry_run: bool = False) -> Row:
        """As `engine clean --json`."""
        return self._call("clean", keep_best=None if keep_best is None else int(keep_best), dry_run=dry_run)


def submit(
    experiment: str | os.PathLike[str] | Mapping[str, Any] | Sequence[str],
    set: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    after: Named | Iterable[Named] = (),
) -> Job:
    """Checks and queues a run or a sweep, as `engine run --detach`.

    `experiment` is a TOML file, a dict with the same keys, or a command such as `["python", "train.py"]`.
    """
    options = [*_options(set, after), *([f"--name={name}"] if name else [])]
    if isinstance(experiment, Mapping):
        return _jobs_in(command("run", [*options, "-"], "\n".join(_entries(experiment))))[0]
    if isinstance(experiment, (str, os.PathLike)):
        file = os.fspath(experiment)
        if file.endswith((".py", ".sh")):
            raise UsageError(f'{file} is a script. Give its command as a list, such as ["python", "{file}"].', 2)
        return _jobs_in(command("run", [*options, f"./{file}" if file.startswith("-") else file]))[0]
    if experiment and str(experiment[0]).endswith(".toml"):
        raise UsageError("a list is a command. Submit each file by itself.", 2)
    return _jobs_in(command("run", [*options, "--", *map(str, experiment)]))[0]


def get(name: str | int) -> Job:
    """A run or a sweep: 12, "s3", or a name in this project."""
    return Job(str(call("show", targets=[str(name)], top=0)["id"]))


def ls(filter: str = "") -> list[Row]:
    """Every run that matches, as `engine ls --all --json`: `ls("tag:baseline val_loss<0.3")`."""
    return cast(list[Row], command("ls", ["--all", "--", filter] if filter else ["--all"]))
