"""A run's view of the file system: frozen copies, the run's own files, and links to the project's other files."""

from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The engine's links begin with this, unless they are `shared`.
_PRIVATE = "/./"
_MOST_LINKS = 40
_WORTH_A_WARNING = 256 << 20


def _target_of(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def _exchange(new: str, link: str) -> None:
    """A folder cannot be renamed onto a link, and other threads may be reading through that one."""
    try:
        import ctypes

        here, exchange = -100, 2
        is_done = ctypes.CDLL(None).renameat2(here, os.fsencode(new), here, os.fsencode(link), exchange) == 0
    except (ImportError, AttributeError):
        is_done = False
    os.unlink(new if is_done else link)
    if not is_done:
        os.rename(new, link)


class Mirror:
    def __init__(self, root: str) -> None:
        self.root = root

    def follow_run(self) -> None:
        self.root = os.environ["ENGINE_WORK_ROOT"]

    def note(self, kind: str, path: str) -> None:
        """For the engine, which reads these when the run has ended."""
        with open(f"{self.root}/.engine/{kind}", "ab") as notes:
            notes.write(os.fsencode(path) + b"\0")

    def holds(self, path: str) -> bool:
        return path.startswith(self.root + "/")

    def original_of(self, path: str) -> str:
        """Where one of the engine's private links leads. "" for any other path."""
        target = _target_of(path) if self.holds(path) else ""
        return target[2:] if target.startswith(_PRIVATE) else ""

    def has_own(self, path: str) -> bool:
        """Whether the project's `path` is in here itself, and not through a link."""
        links: list[str] = []
        return (
            os.path.exists(self.root + path) and self.holds(self.resolve(self.root + path, links.append)) and not links
        )

    def resolve(self, path: str, on_link: Callable[[str], None] | None = None, *, follows_last: bool = True) -> str:
        """As os.path.realpath, but it stays in here at a private link. `on_link` hears of each on the way."""
        pending = os.path.join("" if os.path.isabs(path) else os.getcwd(), path).split("/")[::-1]
        place = ""
        links = 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                place = place.rpartition("/")[0]
                continue
            parent, place = place, f"{place}/{name}"
            is_last = all(rest in ("", ".") for rest in pending)
            target = _target_of(place) if (follows_last or not is_last) and links < _MOST_LINKS else ""
            if target.startswith(_PRIVATE) and self.holds(place):
                if on_link:
                    on_link(place)
            elif target:
                links += 1
                place = "" if os.path.isabs(target) else parent
                pending += target.split("/")[::-1]
        return place or "/"

    def make_own(self, link: str, *, keeps_content: bool = True) -> None:
        """Puts a copy of a file in the place of a private link, or a folder that has a link for each entry."""
        if not self.original_of(link):
            return
        import fcntl

        # Several ranks may come to one link at once.
        lock = os.open(self.root, os.O_RDONLY)
        try:
            if not os.path.exists(link):
                return
            _lock_if_possible(fcntl.flock, lock, fcntl.LOCK_EX)
            if original := self.original_of(link):
                self._replace(link, original, keeps_content)
        finally:
            os.close(lock)

    def _replace(self, link: str, original: str, keeps_content: bool) -> None:
        status = os.stat(original)
        new = f"{self.root}/.engine/new-{os.getpid()}-{os.urandom(4).hex()}"
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(new)
            for name in os.listdir(original) if keeps_content else ():
                if name != "__pycache__":
                    os.symlink(f"/.{original}/{name}", f"{new}/{name}")
                    # The engine knows by a link's access time whether it was used.
                    os.utime(f"{new}/{name}", (0, 0), follow_symlinks=False)
            _exchange(new, link)
        elif stat.S_ISREG(status.st_mode):
            if keeps_content:
                import shutil

                if status.st_size > _WORTH_A_WARNING:
                    print(
                        f"[engine] {original} is opened for writing, so this run gets a copy of its own. "
                        "To spare that, open it read-only, or name it in model.shared.",
                        file=sys.stderr,
                    )
                shutil.copy2(original, new)
            else:
                os.close(os.open(new, os.O_CREAT | os.O_WRONLY, stat.S_IMODE(status.st_mode)))
            os.replace(new, link)

    def leads_back_here(self, link: str) -> bool:
        """As the link to `runs` does, in which a walk would never end."""
        original = self.original_of(link)
        return bool(original) and self.root.startswith(os.path.join(_real_path(original), ""))


_real_path = os.path.realpath


def _lock_if_possible(flock: Callable[[int, int], None], descriptor: int, kind: int) -> None:
    try:
        flock(descriptor, kind)
    except OSError:
        return  # Some network file systems cannot lock a folder.
