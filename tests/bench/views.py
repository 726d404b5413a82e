"""How quick `engine top`, `ui` and `export` are with 10,000 runs and a curve of a million points."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

from workbench import BUILD, SOURCE, Workbench, workbench

QUERIES: dict[str, dict[str, Any]] = {
    "a page of runs": {"op": "find", "sort": "state", "limit": 50},
    "sorted by a metric": {"op": "find", "sort": "metrics.val_loss", "limit": 50},
    "filtered": {"op": "find", "search": "net val_loss<0.3", "limit": 50},
    "the long curve": {"op": "curves", "targets": ["1"]},
    "a tenth of it": {"op": "curves", "targets": ["1"], "from": 650_000, "to": 750_000},
    "the timeline": {"op": "holdings"},
}


def milliseconds(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    return 1000 * (time.perf_counter() - began)


def queries(bench: Workbench) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(bench.folder / "home/control.sock"))
        stream = connection.makefile("rwb")
        stream.readline()

        def ask(request: dict[str, Any]) -> None:
            stream.write(json.dumps(request).encode() + b"\n")
            stream.flush()
            assert b'"result"' in stream.readline()[:30]

        for name, request in QUERIES.items():
            times = [milliseconds(lambda request=request: ask(request)) for _ in range(9)]
            print(f"socket: {name}: {statistics.median(times):.0f} ms")


def top(bench: Workbench) -> None:
    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(bench.folder / "tmux"), *words]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def step(name: str, words: list[str], awaited: str) -> None:
        began = time.perf_counter()
        tmux(*words)
        while awaited not in tmux("capture-pane", "-p"):
            assert time.perf_counter() - began < 60
        print(f"top: {name}: {1000 * (time.perf_counter() - began):.0f} ms")

    try:
        step("start", ["new-session", "-d", "-x", "80", "-y", "24", str(BUILD / "bin/engine"), "top"], "net-10000")
        step("the last run, with its long curve", ["send-keys", "End"], "9.0000")
        step("filter", ["send-keys", "/", "net-777"], "1 of 11")
    finally:
        tmux("kill-server")


def page() -> None:
    script = [os.environ["ENGINE_TEST_NODE"], str(SOURCE / "tests/browser/crowded.ts")]
    found = {"ENGINE_TEST_CHROMIUM": shutil.which("chromium") or "", "ENGINE_TEST_PROGRAM": str(BUILD / "bin/engine")}
    for name, taken in json.loads(subprocess.check_output(script, env={**os.environ, **found})).items():
        print(f"page: {name}: {taken} ms")


def main() -> None:
    with workbench() as bench:
        os.environ["ENGINE_HOME"] = str(bench.folder / "home")
        subprocess.run([BUILD / "bin/fill-home", "home/engine.db", "10000", "1000000"], cwd=bench.folder, check=True)
        bench.engine("devices")
        queries(bench)
        print(f"export: the runs: {milliseconds(lambda: bench.engine('export', '--out', 'a.csv')):.0f} ms")
        taken = milliseconds(lambda: bench.engine("export", "1", "--curves", "--out", "b.csv"))
        print(f"export: the long curve: {taken:.0f} ms")
        if shutil.which("tmux"):
            top(bench)
        if shutil.which("chromium") and "ENGINE_TEST_NODE" in os.environ:
            page()


if __name__ == "__main__":
    main()
