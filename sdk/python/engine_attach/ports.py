"""Gives a job on one machine the run's own port, in place of the one that every copy of its script would take."""

from __future__ import annotations

import contextlib
import os
from types import ModuleType
from typing import Any

from .hooks import STOPPED_MARKER, TERMINATED, wrap

# From here up, the kernel has handed the port out as a free one.
_FIRST_EPHEMERAL = 32768


def _is_this_machine(host: str) -> bool:
    return host in ("localhost", "0.0.0.0", "::1", "[::1]", os.uname().nodename) or host.startswith("127.")


def _print_aside() -> None:
    """Into the log as before, but not to be read for metrics, which rank 0 prints too."""
    with contextlib.suppress(KeyError, OSError, ValueError):
        read, unread = os.environ["ENGINE_OUTPUT"].split(":")
        if os.path.samestat(os.fstat(1), os.stat(read)):
            with open(unread, "wb") as aside:
                os.dup2(aside.fileno(), 1)


def join_rendezvous(module: ModuleType) -> None:
    """For init_process_group after os.environ["MASTER_PORT"] = "12355", or with a tcp:// address."""

    def create_store(original: Any, host: str, port: int, rank: int, *rest: Any, **options: Any) -> Any:
        if rank > 0:
            _print_aside()
        # Under torchrun, that has chosen.
        if _is_this_machine(host) and port < _FIRST_EPHEMERAL and "TORCHELASTIC_RUN_ID" not in os.environ:
            port = int(os.environ["ENGINE_PORT"])
        return original(host, port, rank, *rest, **options)

    wrap(module, "_create_c10d_store", create_store)


def join_launcher(module: ModuleType) -> None:
    """For torchrun, and for Accelerate, which tells it 29500."""

    def launch(original: Any, config: Any, *rest: Any, **options: Any) -> Any:
        host, colon, port = config.rdzv_endpoint.rpartition(":")
        host = host if colon else port or "localhost"
        if config.max_nodes == 1 and port != "0" and _is_this_machine(host):
            config.rdzv_endpoint = f"{host}:{os.environ['ENGINE_PORT']}"
        results = original(config, *rest, **options)
        marker = os.path.join(os.environ["ENGINE_RUN_DIR"], STOPPED_MARKER.format(os.getpid()))
        if os.path.exists(marker):
            os.remove(marker)
            raise SystemExit(TERMINATED)
        return results

    wrap(module, "launch_agent", launch)
