"""Reads which libraries a script imports before it does anything that could change how they load. It runs nothing."""

from __future__ import annotations

import ast
import functools
import importlib.util
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import NamedTuple

from .search_path import is_installed

_PRELOADED = {
    "numpy", "scipy", "pandas", "sklearn", "PIL", "torch", "torchvision", "torchaudio", "torchmetrics", "lightning",
    "pytorch_lightning", "transformers", "accelerate", "keras", "tensorflow", "jax",
}  # fmt: skip
# These are left to the script, and do not mind coming after the others.
_PASSED_OVER = {
    "absl", "albumentations", "attr", "attrs", "click", "cv2", "datasets", "diffusers", "einops", "engine_sdk",
    "evaluate", "fire", "flax", "gymnasium", "h5py", "huggingface_hub", "hydra", "joblib", "lightgbm", "loguru",
    "matplotlib", "mlflow", "omegaconf", "optax", "optuna", "peft", "pydantic", "requests", "rich", "safetensors",
    "seaborn", "skimage", "tensorboardX", "timm", "tokenizers", "toml", "tqdm", "typer", "typing_extensions",
    "tyro", "wandb", "xgboost", "yaml",
}  # fmt: skip
_INERT_DECORATORS = ("dataclass", "dataclasses.dataclass", "staticmethod", "classmethod", "property")
_INERT_CALLS = re.compile(
    r"dataclass(es\..+)?|field|bool|dict|float|frozenset|int|len|list|max|min|range|set|sorted|str|tuple|zip|print"
    r"|(pathlib\.)?Path(\.home|\.cwd)?|os\.(path\.\w+|environ\.get|getenv|getcwd|cpu_count)|math\.\w+|re\.compile"
    r"|(typing\.)?(TypeVar|NewType)|(collections\.)?namedtuple|(enum\.)?auto|(logging\.)?getLogger|time\.\w+"
    r"|(argparse\.)?ArgumentParser|\w*parser\.(add_argument|parse_args)"
)
_INERT_METHODS = ("absolute", "expanduser", "format", "joinpath", "lower", "resolve", "split", "strip", "upper")
_COMPILER_SETTING = re.compile(
    rb"TORCH_?DYNAMO|INDUCTOR_|TORCH_(COMPILE|LOGS|TRACE|CACHING)|TRITON_|SYMPY_|\bCXX\b|TMPDIR"
)
_TEXT_FILES = (".py", ".env", ".yaml", ".yml", ".toml", ".json", ".cfg", ".ini")
_MOST_ENTRIES = 20_000
_LARGEST_TEXT = 1 << 20


class Variable(NamedTuple):
    name: str
    value: str
    is_default: bool


class Import(NamedTuple):
    module: str
    names: tuple[str, ...] = ()
    variables: tuple[Variable, ...] = ()
    """That the script has set by then."""


@functools.cache
def _parse(source: bytes) -> list[ast.stmt]:
    return ast.parse(source).body


def _is_inert(node: ast.AST) -> bool:
    """It only gives names to values."""
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        named = (part.func if isinstance(part, ast.Call) else part for part in node.decorator_list)
        if any(ast.unparse(decorator) not in _INERT_DECORATORS for decorator in named):
            return False
        if not isinstance(node, ast.ClassDef):
            parts = [node.args]
    elif isinstance(node, ast.Call):
        # As in Path(__file__).resolve(), whose inner call is judged below.
        is_chained = isinstance(node.func, ast.Attribute) and node.func.attr in _INERT_METHODS
        if not is_chained and not _INERT_CALLS.fullmatch(ast.unparse(node.func)):
            return False
    elif isinstance(node, (ast.Attribute, ast.Subscript)):
        if not isinstance(node.ctx, ast.Load):
            return False
    elif isinstance(node, ast.stmt) and not isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass)):
        return False
    return all(map(_is_inert, parts))


def _is_skipped(statement: ast.stmt, is_main: bool) -> bool:
    if not isinstance(statement, ast.If) or statement.orelse:
        return False
    test = ast.unparse(statement.test)
    return test in ("TYPE_CHECKING", "typing.TYPE_CHECKING") or (test == "__name__ == '__main__'" and not is_main)


def _variable_set_by(statement: ast.stmt) -> Variable | None:
    parts: list[ast.expr] = []
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        target = statement.targets[0]
        if isinstance(target, ast.Subscript) and ast.unparse(target.value) == "os.environ":
            parts = [target.slice, statement.value]
    elif isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        parts = call.args if ast.unparse(call.func) == "os.environ.setdefault" else []
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    return Variable(texts[0], texts[1], isinstance(statement, ast.Expr)) if len(texts) == len(parts) == 2 else None


def own_spec(name: str, path: list[str]) -> ModuleSpec | None:
    """Of a top-level module, if it is a person's own."""
    if name in sys.builtin_module_names:
        return None
    spec = PathFinder.find_spec(name, path)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return spec if place and not is_installed(place) else None


class Prologue:
    """Of `python WORDS`, with that search path."""

    def __init__(self, words: list[str], path: list[str], *, reads_on: bool = False) -> None:
        self.imports: list[Import] = []
        self.end = ""
        """What came in the way."""
        self.later: list[str] = []
        """The libraries after that, if it `reads_on`."""
        self._path = path
        self._reads_on = reads_on
        self._main_module = words[1] if words[0] == "-m" else ""
        self.variables: list[Variable] = []
        self._has_passed_over = False
        self._seen: set[str] = set()
        if words[0] == "-m":
            self._import(words[1], ("__main__",))
        else:
            self._read(words[0], "", is_main=True)

    def _read(self, file: str, package: str, *, is_main: bool) -> None:
        name = os.path.basename(file)
        try:
            with open(file, "rb") as source:
                statements = _parse(source.read())
        except (OSError, SyntaxError, ValueError, RecursionError):
            self.end = self.end or f"{name} cannot be read as Python"
            return
        for statement in statements:
            if self.end and not self._reads_on:
                return
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self._import(alias.name, ())
            elif isinstance(statement, ast.ImportFrom) and (package or not statement.level):
                base = package.rsplit(".", statement.level - 1)[0] if statement.level else ""
                module = ".".join(filter(None, (base, statement.module)))
                self._import(module, tuple(alias.name for alias in statement.names))
            # What was passed over may have loaded a library without it.
            elif (variable := _variable_set_by(statement)) and not self._has_passed_over:
                self.variables.append(variable)
            elif not self.end and not _is_skipped(statement, is_main) and not _is_inert(statement):
                self.end = f"line {statement.lineno} of {name} may change how the libraries after it load"

    def _import(self, module: str, names: tuple[str, ...]) -> None:
        top, *rest = module.split(".")
        spec = own_spec(top, self._path)
        if spec is None and top not in sys.modules and (found := importlib.util.find_spec(top)) and found.has_location:
            # As an editable install is found.
            spec = None if is_installed(found.origin or "") else found
        if spec is not None:
            self._follow(spec, top, rest, names)
        elif top in _PRELOADED and self.end:
            self.later.append(top)
        elif top in _PRELOADED:
            self.imports.append(Import(module, names, tuple(self.variables)))
        elif top in _PASSED_OVER:
            self._has_passed_over = True
        elif top not in getattr(sys, "stdlib_module_names", ()):
            self.end = self.end or f"importing {top} may change how other libraries load"

    def _follow(self, spec: ModuleSpec, module: str, rest: list[str], names: tuple[str, ...]) -> None:
        folders = spec.submodule_search_locations
        if spec.origin and module not in self._seen:
            self._seen.add(module)
            package = module if folders else module.rpartition(".")[0]
            self._read(spec.origin, package, is_main=module.removesuffix(".__main__") == self._main_module)
        for part in rest[:1] or names:
            if folders and (inner := PathFinder.find_spec(part, list(folders))):
                self._follow(inner, f"{module}.{part}", rest[1:], names if rest else ())


def may_configure_compiler(folder: str) -> bool:
    """torch._dynamo reads its settings as it loads, which a script leaves to its first optimizer."""
    pending = [folder]
    seen = 0
    while pending and seen < _MOST_ENTRIES:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                seen += 1
                if entry.is_dir(follow_symlinks=False):
                    if not entry.name.startswith(".engine") and entry.name not in (".git", "site-packages", "runs"):
                        pending.append(entry.path)
                elif entry.name.endswith(_TEXT_FILES) and entry.is_file(follow_symlinks=False):
                    with open(entry, "rb") as file:
                        if _COMPILER_SETTING.search(file.read(_LARGEST_TEXT)):
                            return True
    return bool(pending)
