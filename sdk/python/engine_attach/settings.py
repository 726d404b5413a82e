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
    r"(?:^|_)(?:secrets?|pass|password|passwd|pwd|credentials?|auth|webhook|api_?(?:key|token)s?)(?:$|_)"
)
# So are "eos_token" and "label_key", but their values are short.
_SECRET_IF_LONG = re.compile(r"(?:token|key)s?$")
_LONG = 16
_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])[^=&\s]*(?:token|key|secret|sig|pass)[^&\s]*", re.IGNORECASE)
_LONGEST_TEXT = 1000
_MOST_ITEMS = 200
_MOST_BYTES = 200_000
_DEEPEST = 10
_settings: dict[str, Any] = {}


def record(values: Mapping[str, Any]) -> None:
    """Those of the first script to have any, and not of its children."""
    if not speaks_for_run() or os.environ.setdefault("ENGINE_PARSER", str(os.getpid())) != str(os.getpid()):
        return
    _settings.update(shown(values))
    text = json.dumps(_settings)
    if len(text) <= _MOST_BYTES:
        note("settings", text)


def shown(value: Any, name: str = "") -> Any:
    """As JSON can hold it, and without what looks like a secret."""
    # An option's default is often taken from the environment.
    secrets = [
        text
        for key, text in os.environ.items()
        if len(text) >= 8 and _is_secret(key, text.ljust(_LONG)) and not os.path.exists(text)
    ]
    return _plain(value, name, secrets, 0)


def _is_secret(name: str, text: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    return bool(_SECRET.search(words) or (_SECRET_IF_LONG.search(words) and len(text) >= _LONG))


def _plain(value: Any, path: str, secrets: list[str], depth: int) -> Any:
    if value is None or isinstance(value, (bool, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {_text(key): _plain(item, f"{path}.{key}", secrets, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and depth < _DEEPEST:
        return [_plain(item, path, secrets, depth + 1) for item in value[:_MOST_ITEMS]]
    text = _text(getattr(value, "__name__", value) if callable(value) else value)
    if _is_secret(path, text) or any(secret in text for secret in secrets):
        return "(hidden)"
    return _IN_ADDRESS.sub("(hidden)", text)[:_LONGEST_TEXT]


def _text(value: object) -> str:
    return str(value).encode("utf-8", "replace").decode()
