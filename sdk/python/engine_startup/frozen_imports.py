"""Has the project's modules come from the run's frozen copy, though an editable install or a path names the project."""

from __future__ import annotations

import os
import sys

from .imports import ImportHooks
from .mirror import Mirror

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


def install(mirror: Mirror, projects: list[str], hooks: ImportHooks) -> None:
    installed = (os.path.dirname(os.__file__) + "/", mirror.root + "/")
    prefixes = tuple(os.path.join(project, "") for project in projects)

    def frozen(path: str) -> str:
        if not os.path.isabs(path) or path.startswith(installed) or "/site-packages" in path:
            return path
        real = os.path.realpath(path)
        return mirror.root + real if (real + "/").startswith(prefixes) and mirror.has_own(real) else path

    def redirect(spec: ModuleSpec) -> ModuleSpec:
        if not spec.origin or not spec.origin.endswith(".py") or (copy := frozen(spec.origin)) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, copy) or spec

    sys.path[:] = map(frozen, sys.path)
    hooks.redirect = redirect
