"""Runs a script as `python` itself would."""

from __future__ import annotations

import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

from . import quick_exit


def _show_only(traceback: TracebackType | None) -> None:
    hook = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = show


def _new_main() -> dict[str, Any]:
    """The warm interpreter's is out of the collector's sight, and so would never close the script's files."""
    former, main = sys.modules["__main__"], ModuleType("__main__")
    vars(main).update(vars(former))
    sys.modules.update({name: main for name in ("__main__", "__mp_main__") if sys.modules.get(name) is former})
    if "dill._dill" in sys.modules:
        vars(sys.modules["dill._dill"])["_main_module"] = main
    return vars(main)


def run(words: list[str]) -> None:
    names = _new_main()
    try:
        if words[0] == "-m":
            vars(runpy)["_run_module_as_main"](words[1])
        else:
            file = os.path.join(os.getcwd(), words[0])
            names.update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
            with open(file, "rb") as source:
                text = source.read()
            exec(compile(text, file, "exec", dont_inherit=True), names)
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            quick_exit.expect((leaving.code or 0) % 256)
        raise
    except BaseException as error:
        _show_only(error.__traceback__ and error.__traceback__.tb_next)
        raise
    quick_exit.expect(0)
