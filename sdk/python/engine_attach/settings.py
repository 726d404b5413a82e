"""A script's options, as the engine stores them."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any

from engine_startup.notes import note

from .hooks import speaks_for_run

_SECRET = re.compile(
    r"(?i)(?:^|[_.-])(?:token|secret|password|passwd|pwd|credentials?|api_?key|(?:access|private|wandb|auth)_key|auth|key)$"
)
_PASSWORD_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_LONGEST_TEXT = 1000
_MOST_ITEMS = 200
_MOST_BYTES = 200_000
_DEEPEST = 10
_settings: dict[str, Any] = {}


def record(values: Mapping[str, Any]) -> None:
    """Those of the first script to have any, and not of its children."""
    if not speaks_for_run() or os.environ.setdefault("ENGINE_PARSER", str(os.getpid())) != str(os.getpid()):
        return
    # An option's default is often taken from the environment.
    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET.search(name) and len(value) >= 8 and not os.path.exists(value)
    ]
    _settings.update(_plain(values, "", secrets, 0))
    text = json.dumps(_settings)
    if len(text) <= _MOST_BYTES:
        note("settings", text)


def _plain(value: Any, name: str, secrets: list[str], depth: int) -> Any:
    if value is None or isinstance(value, (bool, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {_text(key): _plain(item, str(key), secrets, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and depth < _DEEPEST:
        return [_plain(item, name, secrets, depth + 1) for item in value[:_MOST_ITEMS]]
    text = _text(getattr(value, "__name__", value) if callable(value) else value)
    # "eos_token" and "label_key" are short.
    is_secret = _SECRET.search(name) and (
        len(text) >= 16 or not name.lower().endswith(("token", "key")) or "api" in name.lower()
    )
    if is_secret or any(secret in text for secret in secrets):
        return "(hidden)"
    return _PASSWORD_IN_ADDRESS.sub("(hidden)@", text)[:_LONGEST_TEXT]


def _text(value: object) -> str:
    return str(value).encode("utf-8", "replace").decode()
