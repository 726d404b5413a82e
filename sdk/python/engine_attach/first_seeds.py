"""A script that resumes runs from its top again. Unseeded, it would split its data anew, and validate on rows that it
has trained on. So the global generators start as they did in its first attempt.
"""

from __future__ import annotations

import marshal
import os
import sys

from engine_startup.notes import rank_and_size
from engine_startup.run_start import deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

_as_imported: dict[str, Any] = {}


def _file() -> str:
    return os.path.join(os.environ["ENGINE_RUN_DIR"], f".first-seeds-{rank_and_size()[0]}")


def _of_first_attempt(name: str) -> Any:
    """Other processes must go on differing from this one."""
    if not os.path.exists(_file()):
        return None
    with open(_file(), "rb") as file, open("/proc/self/cmdline", "rb") as command:
        script, states = marshal.load(file)
        is_worker = b"--multiprocessing-fork" in command.read()
    is_helper = os.environ.get("ENGINE_TRAINER", str(os.getpid())) != str(os.getpid()) and rank_and_size()[0] == 0
    is_that_script = sys.argv[0] in (script, "-m") or os.path.basename(sys.argv[0]) == os.path.basename(script)
    return states.get(name) if is_that_script and not is_worker and not is_helper else None


@deferred
def join_random(module: ModuleType) -> None:
    if state := _of_first_attempt("random"):
        module.setstate(state)
    _as_imported["random"] = module.getstate()


@deferred
def join_numpy(module: ModuleType) -> None:
    if state := _of_first_attempt("numpy"):
        module.set_state(state)
    kind, keys, *rest = module.get_state()
    _as_imported["numpy"] = (kind, keys.tolist(), *rest)


@deferred
def join_torch(module: ModuleType) -> None:
    if seed := _of_first_attempt("torch"):
        module.default_generator.manual_seed(seed)
    _as_imported["torch"] = module.initial_seed()


def keep() -> None:
    """For a script that can resume."""
    if _as_imported and not os.path.exists(_file()):
        with open(_file() + ".new", "wb") as file:
            marshal.dump((sys.argv[0], _as_imported), file)
        os.replace(file.name, _file())
