"""Lets a test hold a script at a chosen point, and shows what the script ended with."""

import os
import time
import zlib
from pathlib import Path


def gate(name):
    """Waits while the file gates/NAME is there, in the folder that GATES names."""
    file = Path(os.environ.get("GATES", "/nowhere"), str(name))
    if file.exists():
        print(f"at gate {name}.", flush=True)
    while file.exists():
        time.sleep(0.01)


def show(*facts, arrays=()):
    # In one write, since several ranks may print at once.
    words = ["result", *facts, zlib.crc32(b"".join(array.tobytes() for array in arrays))]
    os.write(1, ("\n" + " ".join(map(str, words)) + "\n").encode())
