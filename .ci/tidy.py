"""Runs clang-tidy on a build's sources, and remembers which passed so that they are not checked again unchanged.

usage: tidy.py BUILD_DIR COMPILER_PREFIX CACHE_DIR [ONLY_THIS_FILE_NAME]
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
INCLUDE = re.compile(rb'^#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
# These two hold nothing but a library's own source.
NOT_OURS = {"asio.cpp", "boost_json.cpp"}


def flags_for_clang(command: str, prefix: Path) -> list[str]:
    """GCC's command line without its precompiled header and its warnings, and with its standard library."""
    words = iter(shlex.split(command)[1:])
    flags = []
    for word in words:
        if word in ("-include", "-o", "-c"):
            next(words)
        elif not word.startswith("-W"):
            flags.append(word)
    gcc = next(prefix.glob("lib/gcc/*/*"))
    triple = gcc.parent.name
    return [*flags, f"--target={triple}", f"--sysroot={prefix / triple / 'sysroot'}", f"--gcc-install-dir={gcc}"]


@functools.cache
def contents(path: Path) -> bytes:
    return path.read_bytes()


def project_files(source: Path, folders: list[Path]) -> set[Path]:
    """The source, and every header of the project that it may include."""
    found = {source}
    waiting = [source]
    while waiting:
        current = waiting.pop()
        for name in INCLUDE.findall(contents(current)):
            for folder in (current.parent, *folders):
                header = folder / name.decode()
                if header not in found and header.is_file():
                    found.add(header)
                    waiting.append(header)
    return found


def fingerprint(source: Path, flags: list[str]) -> str:
    files = project_files(source, [Path(flag[2:]) for flag in flags if flag.startswith("-I")])
    files.update(config for folder in source.parents if (config := folder / ".clang-tidy").is_file())
    # The environments' paths hold their own hashes, and the clone's path does not matter.
    digest = hashlib.sha256(f"{CLANG_TIDY} {source} {flags}".replace(str(ROOT), "").encode())
    for file in sorted(files):
        digest.update(contents(file))
    return digest.hexdigest()


def passes(source: Path, flags: list[str], cache: Path) -> bool:
    stamp = cache / fingerprint(source, flags)
    if stamp.exists():
        return True
    command = [str(CLANG_TIDY), "--quiet", str(source), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build, prefix, cache = map(Path, sys.argv[1:4])
    only = sys.argv[4:]
    cache.mkdir(parents=True, exist_ok=True)
    jobs: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        is_ours = source.suffix in (".c", ".cpp") and source.name not in NOT_OURS
        if is_ours and (not only or source.name in only):
            jobs.setdefault(source, flags_for_clang(entry["command"], prefix))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: passes(source, jobs[source], cache), jobs))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
