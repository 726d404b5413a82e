"""What the engine does in Python before a script starts. It imports none of the script's libraries."""

from __future__ import annotations

import os
import sys

from . import imports, interpreter
from .run_start import deferred


def install() -> None:
    if "ENGINE_RUN_DIR" in os.environ:
        deferred(interpreter.record)()
    hooks = imports.ImportHooks()
    root = os.environ.get("ENGINE_WORK_ROOT", "")
    if os.path.isdir(root):
        from . import copy_on_write, frozen_code, mirror

        view = mirror.Mirror(root)
        deferred(view.follow_run)()
        frozen_code.install(view, os.environ["ENGINE_FROZEN"].split(":"), hooks)
        copy_on_write.install(view, hooks)
    if "ENGINE_ATTACH" in os.environ and sys.version_info[:2] != (3, 8):
        import engine_attach

        engine_attach.install(hooks)
