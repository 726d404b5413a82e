"""Sees each import, without changing who finds or loads it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class ImportHooks:
    def __init__(self) -> None:
        self.redirect: Callable[[ModuleSpec], ModuleSpec] = lambda spec: spec
        self._after: dict[str, list[Callable[[ModuleType], None]]] = {}
        self._finding: set[str] = set()
        self._missing: dict[str, list[object]] = {}
        sys.meta_path.insert(0, self)

    def after_import(self, name: str, action: Callable[[ModuleType], None]) -> None:
        """The action comes before any other module has taken a name from that one."""
        self._after.setdefault(name, []).append(action)
        if name in sys.modules:
            action(sys.modules[name])

    def missing(self) -> set[str]:
        return set(self._missing)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Another finder may ask all the others too.
        if name in self._finding:
            return None
        # Python looks again for what is not found here, and Trainer asks for missing modules at every step.
        places = [*(sys.path if path is None else path), *sys.meta_path]
        if self._missing.get(name) == places and name not in self._after:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec is None:
            self._missing[name] = places
            return None
        spec = self.redirect(spec)
        if name in self._after and spec.loader is not None:
            self._follow_loading(spec.loader, name)
        return spec

    def _follow_loading(self, loader: object, name: str) -> None:
        load = getattr(loader, "exec_module", None)
        if load is None or isinstance(loader, type):
            return

        def load_and_act(module: ModuleType) -> None:
            load(module)
            for action in self._after[name] if module.__name__ == name else ():
                action(module)

        vars(loader)["exec_module"] = load_and_act
