"""Records which Python a run used, and its packages."""

from __future__ import annotations

import os
import sys


def _packages() -> dict[str, str]:
    """By the names of their metadata folders, since reading those would take a second."""
    found: dict[str, str] = {}
    for folder in sys.path:
        for name in os.listdir(folder) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():
            stem, extension = os.path.splitext(name)
            if extension in (".dist-info", ".egg-info") and "-" in stem:
                package, version = stem.split("-")[:2]
                found.setdefault(package.lower().replace("_", "-"), version)
    return dict(sorted(found.items()))


def record() -> None:
    """A launcher's Python comes first and a tool's later, so the first script's wins, or else the first of all."""
    record = os.path.join(os.environ["ENGINE_RUN_DIR"], "python.json")
    is_script = getattr(sys, "argv", [""])[0].endswith((".py", "-m"))
    if os.environ.get("ENGINE_PYTHON_RECORDED") or (not is_script and os.path.exists(record)):
        return
    if is_script:
        os.environ["ENGINE_PYTHON_RECORDED"] = "1"
    # The json module would take ten times as long to import as all of this takes.
    from _json import encode_basestring_ascii as quoted

    folder, name = os.path.split(sys.executable)
    packages = ", ".join(f"{quoted(package)}: {quoted(version)}" for package, version in _packages().items())
    executable = quoted(os.path.join(os.path.realpath(folder), name))
    text = f'{{"executable": {executable}, "version": {quoted(sys.version.split()[0])}, "packages": {{{packages}}}}}\n'
    try:
        with open(f"{record}.{os.getpid()}", "w", encoding="ascii") as file:
            file.write(text)
        os.replace(file.name, record)
    except OSError as error:
        print(f"[engine] The packages could not be recorded: {error}", file=sys.stderr)
