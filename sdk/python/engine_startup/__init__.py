"""What the engine does in Python before a script starts. It imports none of the script's libraries."""

from __future__ import annotations

import os
import sys

from . import imports, interpreter


def install() -> None:
    if run_dir := os.environ.get("ENGINE_RUN_DIR"):
        interpreter.record(run_dir)
    hooks = imports.ImportHooks()
    root = os.environ.get("ENGINE_WORK_ROOT", "")
    if os.path.isdir(root):
        from . import copy_on_write, frozen_code, mirror

        view = mirror.Mirror(root)
        frozen_code.install(view, os.environ["ENGINE_FROZEN"].split(":"), hooks)
        copy_on_write.install(view, hooks)
    if "ENGINE_ATTACH" in os.environ and sys.version_info[:2] != (3, 8):
        import engine_attach

        engine_attach.install(hooks)
