"""What argparse or Hydra ended up with, and whether the experiment's `args` are among it."""

from __future__ import annotations

import sys

from engine_startup.notes import note

from . import is_launcher
from .hooks import plan, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any

_NOT_THE_SCRIPTS = ("hydra", "torch", "accelerate", "deepspeed", "wandb", "mlflow", "tensorboard", "pip", "_pytest")
# With one of these, what argparse leaves over may be read from sys.argv.
_OTHER_PARSERS = ("absl.flags", "fire", "omegaconf", "sacred", "tyro", "docopt", "typer", "optparse", "getopt")
_PASS_ON = 'Have its launcher pass on its arguments last, as "$@".'
_NO = ("false", "no", "off", "0", "n", "f", "none", "")
_parsers: list[Any] = []


def join_argparse(module: ModuleType) -> None:
    def parse(original: Any, parser: Any, args: Any = None, namespace: Any = None) -> Any:
        # A subcommand's parser is called from within.
        is_outermost = not _parsers
        _parsers.append(parser)
        given = list(sys.argv[1:] if args is None else args)
        try:
            parsed, left = original(parser, None if args is None else list(given), namespace)
            parsers = _parsers[:]
        finally:
            if is_outermost:
                _parsers.clear()
        if not is_outermost or not hasattr(parsed, "__dict__") or not _is_the_scripts():
            return parsed, left
        from .settings import record

        record(vars(parsed))
        unclaimed = [
            name
            for name, flag, words in plan()["arguments"]
            if not _judge(name, flag, words, parsers, given, parsed, left)
        ]
        return parsed, _Leftovers(left, unclaimed) if unclaimed else left

    wrap(module.ArgumentParser, "parse_known_args", parse)


def _is_the_scripts() -> bool:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in ("argparse", "engine_attach"):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").split(".")[0] not in _NOT_THE_SCRIPTS and not is_launcher()


def _action_for(option: str, parsers: list[Any]) -> Any:
    actions = {string: action for parser in parsers for string, action in parser._option_string_actions.items()}
    abbreviated = [action for string, action in actions.items() if string.startswith(option)]
    return actions.get(option) or (abbreviated[0] if len(abbreviated) == 1 else None)


def _judge(
    name: str,
    flag: bool | None,
    words: list[str],
    parsers: list[Any],
    given: list[str],
    parsed: Any,
    left: list[str],
) -> bool:
    """False if the parser has passed it over."""
    from . import unread

    key, values = f"model.args.{name}", vars(parsed)
    is_plain = type(parsed) is sys.modules["argparse"].Namespace
    if words and words[0] in left:
        if not _may_be_read_elsewhere():
            note("unclaimed", f"{key}\tits parser has no option {words[0].split('=')[0]}, and passes it over.")
        return False
    option = name if name.startswith("-") else f"--{name}"
    action = _action_for(option, parsers)
    if not words and action is not None and option not in action.option_strings:
        action = None
    place = action.dest if action else name.lstrip("-").replace("-", "_")
    if place not in values or (action is None and words):
        return True
    problem = (
        _flags_problem(option, flag, action, values[place], parsers)
        if flag is not None
        else _values_problem(option, words, action, values[place], given)
    )
    if problem:
        note("missed", f"{key}\t{problem}")
    elif is_plain and _only_stores(action) and unread.is_in_doubt(option, place) and not _may_be_read_elsewhere():
        unread.await_reading(key, place)
    else:
        note("arrived", key)
    return True


def _only_stores(action: Any) -> bool:
    """Another action, or a type of the script's own, may act as it parses."""
    kinds = ("_StoreAction", "_StoreTrueAction", "_StoreFalseAction", "BooleanOptionalAction")
    return type(action).__name__ in kinds and action.type in (None, str, int, float)


def _flags_problem(option: str, flag: bool, action: Any, value: Any, parsers: list[Any]) -> str:
    if action is not None and action.nargs == 0 and action.const is not None:
        is_on = value == action.const
    else:
        is_on = (str(value).lower() not in _NO) != (
            action is not None and action.nargs == 0 and option.startswith("--no-")
        )
    if is_on == flag:
        return ""
    if flag:
        return f"it is true, and the script has {_shown(value, option)}. {_PASS_ON}"
    if getattr(action, "type", None) is bool:
        return f"{option} has type=bool, which takes any text for true. Give it action=argparse.BooleanOptionalAction."
    opposite = f"no-{option.lstrip('-')}"
    remedy = (
        f"Vary {opposite} instead."
        if _action_for(f"--{opposite}", parsers)
        else 'If it takes a value, set model.arg_style = "--name=value".'
    )
    return f"a false is left out, and the script's default for {option} is {_shown(value, option)}. {remedy}"


def _values_problem(option: str, words: list[str], action: Any, value: Any, given: list[str]) -> str:
    text = words[-1].removeprefix(f"{option}=")
    is_one_value = len(words) <= 2 and action.nargs is None and type(action).__name__ == "_StoreAction"
    if is_one_value and action.type is bool and value and text.lower() in _NO:
        return f"{option} has type=bool, which takes {text!r} for true. Give it action=argparse.BooleanOptionalAction."
    if is_one_value and action.type in (None, str, int, float):
        try:
            has_arrived = str(value) == str((action.type or str)(text))
        except ValueError:
            has_arrived = False
    else:
        has_arrived = all(word in given for word in words) or str(value) == text
    return (
        "" if has_arrived else f"it is {_shown(text, option)}, and the script has {_shown(value, option)}. {_PASS_ON}"
    )


def _shown(value: Any, option: str) -> str:
    from .settings import shown

    return str(shown(value, option))


def _may_be_read_elsewhere() -> bool:
    import linecache

    source = "".join(linecache.getlines(getattr(sys.modules["__main__"], "__file__", "")))
    return (
        "argv" in source
        or any(
            f"{keyword} {module.split('.')[0]}" in source for module in _OTHER_PARSERS for keyword in ("import", "from")
        )
        or "omegaconf" in sys.modules
    )


class _Leftovers(list):  # type: ignore[type-arg]
    """What parse_known_args gives back. A script that reads it may well find its arguments there."""

    def __init__(self, words: list[str], names: list[str]) -> None:
        super().__init__(words)
        self._names = names

    def __iter__(self) -> Iterator[str]:
        self._note_read()
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        self._note_read()
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return list, (list(self),)

    def _note_read(self) -> None:
        # Another parser will say for itself.
        if not _parsers and sys._getframe(2).f_globals.get("__name__", "").split(".")[0] not in (
            "argparse",
            "engine_attach",
        ):
            for name in self._names:
                note("arrived", f"model.args.{name}")


def join_hydra(module: ModuleType) -> None:
    def run_job(original: Any, task_function: Any, *rest: Any, **options: Any) -> Any:
        def task(config: Any) -> Any:
            from .settings import record

            # Resolving would run the script's resolvers, and read the environment.
            record(sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False))
            for name, _, words in plan()["arguments"]:
                why = f"Hydra was not given it. {_PASS_ON}"
                is_given = all(word in sys.argv for word in words) and words
                note(*(("arrived", f"model.args.{name}") if is_given else ("missed", f"model.args.{name}\t{why}")))
            return task_function(config)

        return original(task, *rest, **options)

    wrap(module, "run_job", run_job)
