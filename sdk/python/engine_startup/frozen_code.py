"""Leads to the run's frozen copy where an editable install, or an absolute path, names the project itself."""

from __future__ import annotations

import os
import sys

from .imports import ImportHooks
from .mirror import Mirror
from .stand_in import StandIn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def install(mirror: Mirror, projects: list[str], hooks: ImportHooks) -> None:
    standard_library = os.path.dirname(os.__file__) + "/"
    prefixes = tuple(os.path.join(project, "") for project in projects)

    def frozen(path: str) -> str:
        if (
            not os.path.isabs(path)
            or path.startswith(standard_library)
            or mirror.holds(path)
            or "/site-packages" in path
        ):
            return path
        real = os.path.realpath(path)
        return mirror.root + real if (real + "/").startswith(prefixes) and mirror.has_own(real) else path

    def redirect(spec: ModuleSpec) -> ModuleSpec:
        if not spec.origin or not spec.origin.endswith(".py") or (copy := frozen(spec.origin)) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, copy) or spec

    change_folder = os.chdir

    def chdir(path: Any) -> None:
        change_folder(frozen(os.fspath(path)) if isinstance(path, (str, os.PathLike)) else path)

    script = getattr(sys, "argv", [""])[0]
    if script.endswith(".py") and frozen(script) != script:
        with open("/proc/self/cmdline", "rb") as command:
            words = os.fsdecode(command.read()).split("\0")[:-1]
        os.execv(sys.executable, [frozen(word) if word == script else word for word in words])
    if (here := os.path.realpath(".")) != frozen(here):
        mirror.note("escaped", here)
    StandIn("os", "chdir", chdir)
    sys.path[:] = map(frozen, sys.path)
    hooks.redirect = redirect
