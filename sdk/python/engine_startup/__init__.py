"""What the engine does in Python before a script starts. It imports none of the script's libraries."""

from __future__ import annotations

import os

from . import interpreter


def install() -> None:
    if run_dir := os.environ.get("ENGINE_RUN_DIR"):
        interpreter.record(run_dir)
    root = os.environ.get("ENGINE_WORK_ROOT", "")
    if not os.path.isdir(root):
        return
    from . import copy_on_write, frozen_code, imports, mirror

    view = mirror.Mirror(root)
    hooks = imports.ImportHooks()
    frozen_code.install(view, os.environ["ENGINE_FROZEN"].split(":"), hooks)
    copy_on_write.install(view, hooks)
