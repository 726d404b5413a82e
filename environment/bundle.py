"""Gives a staged engine the libraries that it loads from a conda environment, with their licences.

usage: bundle.py BUILD_ENVIRONMENT ENVIRONMENT FOLDER
"""

import json
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

PATCHELF = Path(sys.executable).with_name("patchelf")
NEWEST_GLIBC = (2, 28)
OF_GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt|libresolv|libutil|ld-linux.*)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def bundle(build_environment: Path, environment: Path, folder: Path) -> None:
    tools = build_environment / "bin" / f"{platform.machine()}-conda-linux-gnu-"
    libraries = folder / "lib/engine/runtime/lib"
    libraries.mkdir(parents=True)
    sources: set[Path] = set()
    waiting = [*folder.glob("bin/*"), *folder.glob("lib/engine/plugins/*.so")]
    while waiting:
        binary = waiting.pop()
        versions = re.findall(r"\bGLIBC_(\d+)\.(\d+)", output_of(f"{tools}readelf", "--version-info", binary))
        if any((int(major), int(minor)) > NEWEST_GLIBC for major, minor in versions):
            sys.exit(f"{binary.name} needs a glibc newer than 2.28")
        for name in output_of(PATCHELF, "--print-needed", binary).split():
            if OF_GLIBC.match(name) or (libraries / name).exists():
                continue
            source = (environment / "lib" / name).resolve(strict=True)
            sources.add(source)
            output_of(f"{tools}strip", "--strip-debug", "-o", libraries / name, source)
            waiting.append(libraries / name)
    copy_licences(environment, sources, folder / "share/engine/licenses")


def copy_licences(environment: Path, sources: set[Path], target: Path) -> None:
    names = {str(source.relative_to(environment.resolve())) for source in sources}
    # GCC's libraries keep theirs in the environment.
    shutil.copytree(environment / "share/licenses", target)
    lines = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if names.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"]) / "info/licenses"
        if texts.is_dir():
            shutil.copytree(texts, target / package["name"])
    (target / "bundled.txt").write_text("".join(lines))


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
