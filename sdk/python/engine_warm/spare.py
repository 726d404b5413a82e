"""A fork of the warm interpreter, which becomes a run's script if nothing could tell it from a fresh one.

plugins/models/command/process/warm_start.hpp describes the other side.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import sys
import time
from typing import NamedTuple

from engine_startup import run_start

from . import generators, quick_exit
from .libraries import Libraries, UnsafeError
from .process_title import retitle
from .prologue import Prologue
from .search_path import SearchPath


class Template(NamedTuple):
    pid: int
    interpreter: list[str]
    environment: dict[str, str]
    path: SearchPath
    libraries: Libraries
    printed: bytes
    """By the libraries, as they loaded."""
    description: str


class _Launch:
    def __init__(self, message: bytes) -> None:
        self.folder, self.output, umask, self.program, flags, count, *rest = os.fsdecode(message).split("\0")[:-1]
        self.umask = int(umask)
        self.command = rest[: int(count)]
        self.interpreter = [self.program, *self.command[1 : 1 + int(flags)]]
        self.words = self.command[1 + int(flags) :]
        self.environment = dict(entry.partition("=")[::2] for entry in rest[int(count) :])


def first_folder(words: list[str]) -> str:
    """What Python puts first on its search path."""
    return os.getcwd() if words[0] == "-m" else os.path.dirname(os.path.realpath(words[0]))


def _check_installation(template: Template) -> None:
    try:
        template.libraries.check_unchanged()
    except UnsafeError:
        # The next run then starts another.
        if os.path.exists(f"/proc/{template.pid}"):
            os.kill(template.pid, signal.SIGKILL)
        raise


def _take_place(template: Template, launch: _Launch) -> None:
    ours, theirs = template.environment, launch.environment
    differing = {name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)}
    is_hooked_alike = not any(name.startswith("ENGINE_") for name in ours.keys() ^ theirs.keys())
    if launch.interpreter != template.interpreter or not is_hooked_alike:
        raise UnsafeError("its interpreter is started in another way than the warm one")
    template.libraries.check_variables(differing)
    for name in differing:
        os.environ.update({name: theirs[name]}) if name in theirs else os.environ.pop(name, None)
    # Not os.chdir, whose hook is not yet this run's.
    sys.modules["posix"].chdir(launch.folder)

    path = template.path.for_run(first_folder(launch.words), theirs.get("ENGINE_WORK_ROOT", ""))
    loaded = [wanted for wanted in template.libraries.imports if wanted.module != "torch._dynamo"]
    wanted = [wanted for wanted in Prologue(launch.words, path).imports if wanted.module != "torch._dynamo"]
    if wanted[: len(loaded)] != loaded:
        raise UnsafeError("its imports are not those that the warm interpreter has loaded")
    template.libraries.check_unhidden(path)
    sys.path[:] = path


def _start_afresh() -> None:
    """What libraries take from a process as they load."""
    modules = sys.modules
    generators.reseed()
    if "multiprocessing.process" in modules:
        process = modules["multiprocessing.process"]
        vars(process)["ORIGINAL_DIR"] = os.getcwd()
        process.current_process().authkey = os.urandom(32)
    if "tempfile" in modules:
        vars(modules["tempfile"])["tempdir"] = None
    if (config := modules.get("torch._dynamo.config")) and config.debug_dir_root == "/torch_compile_debug":
        setattr(config, "debug_dir_root", os.path.abspath("torch_compile_debug"))  # noqa: B010
    if "logging" in modules:
        started = vars(modules["logging"])
        started["_startTime"] = time.time_ns() if isinstance(started["_startTime"], int) else time.time()


def become_run(template: Template, worker: socket.socket) -> list[str]:
    os.setpgid(0, 0)
    try:
        # While the worker starts.
        _check_installation(template)
        with worker.makefile("rb") as stream:
            if not (message := stream.read()):
                os._exit(0)
        launch = _Launch(message)
        _take_place(template, launch)
        output = os.open(launch.output, os.O_WRONLY)
    except Exception as why:
        with contextlib.suppress(OSError):
            worker.sendall(b"-" + str(why).encode(errors="replace"))
        os._exit(0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.umask(launch.umask)
    sys.argv[:] = ["-m", *launch.words[2:]] if launch.words[0] == "-m" else launch.words
    vars(sys)["orig_argv"] = launch.command
    retitle(launch.command, launch.environment)
    _start_afresh()
    quick_exit.begin()
    worker.sendall(b"+" + template.description.encode(errors="replace"))
    worker.close()
    os.write(2, template.printed)
    run_start.start()
    generators.repeat_draws(template.libraries.draws)
    return launch.words
