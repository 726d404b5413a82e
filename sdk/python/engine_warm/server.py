"""Loads what a script imports first, and then makes a worker and its spare for each of the plugin host's requests."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import fcntl
import gc
import os
import signal
import socket
import sys
import tempfile
from typing import NoReturn

from . import quick_exit
from .libraries import Libraries, UnsafeError
from .prologue import Import, Prologue, may_configure_compiler
from .search_path import SearchPath, is_installed
from .spare import Template, become_run, first_folder

_STREAM, _SPARE = 3, 4
_CLONE = {"x86_64": 56, "aarch64": 220, "ppc64le": 120}
_CLONE_PARENT = 0x8000
_LIMIT = "ENGINE_WARM_IMPORTS"


def _environment_of(pid: int | str) -> dict[str, str]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0") if entry)


def _check_start_up() -> None:
    if not hasattr(sys, "stdlib_module_names"):
        raise UnsafeError("a warm interpreter needs Python 3.10")
    if os.uname().machine not in _CLONE:
        raise UnsafeError(f"there are no warm interpreters on {os.uname().machine}")
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") or ""
        is_own = file and not is_installed(file) and not is_installed(os.path.realpath(file))
        if is_own or name == "usercustomize":
            raise UnsafeError(f"{os.path.basename(file)} runs as Python starts")


def _load(path: SearchPath, environment: dict[str, str], limit: int) -> tuple[Libraries, str]:
    """Also gives what kept it from loading more of the script's, if anything."""
    _check_start_up()
    words, folder, root = sys.argv[1:], os.getcwd(), os.environ.get("ENGINE_WORK_ROOT", "")
    prologue = Prologue(words, path.for_run(first_folder(words), root), reads_on=True)
    if not prologue.imports:
        raise UnsafeError(prologue.end if prologue.later else "it does not begin by importing a well-known library")
    leaves_compiler = may_configure_compiler(root or folder)
    libraries = Libraries(path.installed)
    os.chdir("/")
    try:
        for wanted in prologue.imports[:limit]:
            libraries.load(wanted)
        if "torch._C" in sys.modules and not leaves_compiler and limit > len(prologue.imports):
            libraries.load(Import("torch._dynamo", variables=tuple(prologue.variables)))
    except UnsafeError as why:
        if not libraries.imports:
            raise
        # Those before it are still worth having.
        os.chdir(folder)
        os.set_inheritable(_STREAM, True)
        _write_to_pipe()
        os.execve(sys.executable, _command(), {**environment, _LIMIT: f"{len(libraries.imports)} {why}"})
    if "torch._C" in sys.modules and "ENGINE_ATTACH" in os.environ:
        # As the first step of a plain loop would.
        __import__("engine_attach.stepping")
    libraries.finish()
    return libraries, "" if sys.modules.keys() >= set(prologue.later) else prologue.end


def _command() -> list[str]:
    return list(getattr(sys, "orig_argv", ()))


def _write_to(descriptor: int) -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream:
            stream.flush()
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


def _write_to_pipe() -> None:
    """Python asks only once whether its streams can seek, and a run's cannot."""
    _write_to(os.pipe()[1])


def _become_worker(host: int, stream: int, to_spare: socket.socket, spare: int) -> NoReturn:
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _SPARE + 1) for descriptor in (stream, to_spare.fileno())]
    os.dup2(copies[0], _STREAM)
    os.dup2(copies[1], _SPARE)
    os.execve(f"/proc/{host}/exe", ["engine-worker", "--warm", str(spare)], _environment_of(host))


def _fork_pair(host: int, requests: socket.socket, stream: int) -> socket.socket | None:
    """The worker is the plugin host's child, and the spare is the worker's. Only the spare gets a socket."""
    words = (_CLONE[os.uname().machine], _CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0)
    if worker := ctypes.PyDLL(None).syscall(*map(ctypes.c_long, words)):
        requests.send(str(worker).encode())
        return None
    try:
        requests.close()
        os.setsid()
        to_spare, to_worker = socket.socketpair()
        if spare := os.fork():
            _become_worker(host, stream, to_spare, spare)
    except BaseException:
        os._exit(1)
    to_spare.close()
    return to_worker


def serve(path: SearchPath) -> list[str]:
    """Returns only in a spare that has become a run, with the words that name its script."""
    host, server = os.getppid(), os.getpid()
    # Before the libraries register theirs, so that it is the last.
    atexit.register(quick_exit.after_exit_handlers)
    requests = socket.socket(fileno=_STREAM)
    requests.set_inheritable(False)
    environment = _environment_of("self")
    environment.pop(_LIMIT, None)
    with tempfile.TemporaryFile() as printed:
        _write_to(os.dup(printed.fileno()))
    tempfile.tempdir = None
    limit, _, why_no_more = os.environ.pop(_LIMIT, str(sys.maxsize)).partition(" ")
    try:
        libraries, in_the_way = _load(path, environment, int(limit))
    except Exception as error:
        why = str(error) if isinstance(error, UnsafeError) else f"the warm interpreter failed: {error!r}"
        requests.send(why.encode(errors="replace")[:1000])
        os._exit(0)
    loaded = ", ".join(dict.fromkeys(wanted.module.partition(".")[0] for wanted in libraries.imports))
    why_no_more = why_no_more or in_the_way
    description = f"with {loaded} loaded" + (why_no_more and f", and no more, as {why_no_more}")
    with open("/proc/self/fd/1", "rb") as output:
        _write_to(os.open(os.devnull, os.O_WRONLY))
        del environment["ENGINE_WARM"]
        template = Template(
            server, _command()[: _command().index("-c")], environment, path, libraries, output.read(), description
        )
    # A fork's collector would otherwise write to every object, and so copy every page.
    gc.collect()
    gc.freeze()
    with contextlib.suppress(ConnectionError):
        requests.send(b"ready")
        while streams := socket.recv_fds(requests, 1, 1)[1]:
            os.set_inheritable(streams[0], False)
            to_worker = _fork_pair(host, requests, streams[0])
            os.close(streams[0])
            if to_worker:
                return become_run(template, to_worker)
    atexit._run_exitfuncs()
    os._exit(0)
