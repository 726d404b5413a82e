"""The way to the supervisor: its control socket, and the `engine` program, which starts it and reads files."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_REVISION = 2
_SECONDS_TO_RESTART = 10.0
_REPEATABLE = {"wait", "stop", "pause", "show", "best", "metrics"}


class EngineError(Exception):
    """What the command would have printed. `status` is the exit status that it would have had."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class UsageError(EngineError):
    """A bad argument or a bad experiment. Nothing was submitted or changed."""


def _error(found: dict[str, Any]) -> EngineError:
    return (UsageError if found["status"] == 2 else EngineError)(found["message"], found["status"])


def _program() -> str:
    # A notebook's kernel often runs with its environment not activated.
    here = Path(__file__).resolve()
    places = [str(above / "bin") for above in here.parents[3:5]] + [sysconfig.get_path("scripts")]
    found = shutil.which("engine", path=os.pathsep.join([*places, *os.get_exec_path()]))
    if found is None:
        raise EngineError("there is no `engine` beside this Python or on the PATH. Install its wheel.")
    return found


def command(verb: str, words: Sequence[str], text: str = "") -> Any:
    """Runs `engine VERB --json WORDS`. Its warnings and notices go to standard error."""
    done = subprocess.run(
        [_program(), verb, "--json", *words], input=text, capture_output=True, encoding="utf-8", errors="replace"
    )
    try:
        result = json.loads(done.stdout)
    except ValueError:
        raise EngineError(done.stderr.strip() or f"`engine {verb}` ended with status {done.returncode}.") from None
    if isinstance(result, dict) and "error" in result:
        raise _error(result["error"])
    print(done.stderr, end="", file=sys.stderr)
    return result


def _home() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    usual = (state if state.is_absolute() else Path.home() / ".local/state") / "engine"
    return Path(os.environ.get("ENGINE_HOME") or usual)


def _ask(request: dict[str, Any], deadline: float | None) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        # Through a descriptor, since a socket's path may have only 107 bytes.
        home = os.open(_home(), os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{home}/control.sock")
        finally:
            os.close(home)
        with connection.makefile("rb") as lines:
            for line in lines:
                message = json.loads(line)
                if message.get("event") == "hello":
                    if message.get("revision", 0) < _REVISION:
                        raise EngineError(f"{_home()} is served by an older engine. `engine shutdown` ends it.")
                    connection.sendall(json.dumps({"id": 1, **request}).encode() + b"\n")
                    connection.settimeout(None if deadline is None else max(deadline - time.monotonic(), 0.05))
                elif "error" in message:
                    raise _error(message["error"])
                elif "result" in message:
                    return message["result"]
    raise ConnectionResetError


def _umask() -> int:
    # os.umask would change it for a moment, under other threads.
    return int(Path("/proc/self/status").read_text().split("Umask:")[1].split()[0], 8)


def call(operation: str, timeout: float | None = None, **body: Any) -> Any:
    """Makes one request, on a connection of its own. So an interrupt leaves nothing half read."""
    caller = {"directory": os.getcwd(), "environment": dict(os.environ), "umask": _umask()}
    deadline = None if timeout is None else time.monotonic() + timeout
    absent_until = 0.0
    starts = 0
    while True:
        try:
            return _ask({"op": operation, "caller": caller, **body}, deadline)
        except socket.timeout:
            raise TimeoutError(f"still waiting after {timeout} seconds. The runs go on.") from None
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() < absent_until:
                time.sleep(0.02)
                continue
            starts += 1
            if starts > 3:
                raise EngineError(f"the supervisor of {_home()} cannot be reached from this machine.") from None
            command("ls", ["--state", "running"])
        except ConnectionError:
            if operation not in _REPEATABLE:
                raise EngineError(
                    "the supervisor ended before it answered. If it crashed, its runs train on."
                ) from None
            absent_until = time.monotonic() + _SECONDS_TO_RESTART
