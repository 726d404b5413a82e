"""Makes a linked file or folder the run's own before Python writes to it, and lets walks see into linked folders."""

from __future__ import annotations

import _thread
import os
import sys

from .imports import ImportHooks
from .mirror import Mirror
from .stand_in import StandIn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHECKPOINTS = (".ckpt", ".pt", ".pth", ".pth.tar", ".pkl", ".safetensors", ".h5", ".keras", ".msgpack")
# Beyond that many, they are data.
_MOST_NOTED = 100
# SQLite does not say whether it is going to write, and a larger database is taken to be data.
_LARGEST_DATABASE = 64 << 20

# Functions that write from C, C++ or Rust, where no audit hook sees it: module, function, and the path's position and
# keyword.
_NATIVE_WRITERS = (
    ("torch.serialization", "save", 1, "f"),
    ("torch.jit._script", "torch._C.ScriptModule.save", 1, "filename"),
    ("safetensors", "serialize_file", 1, "filename"),
    ("cv2", "imwrite", 0, "filename"),
    ("pyarrow.parquet.core", "ParquetWriter.__init__", 1, "where"),
    ("xgboost.core", "Booster.save_model", 1, "fname"),
    ("lightgbm.basic", "Booster.save_model", 1, "filename"),
    ("h5py._hl.files", "File.__init__", 1, "name"),
)


def _text_of(path: object) -> str:
    """ "" for a descriptor, or an open file."""
    return os.fsdecode(path) if isinstance(path, (str, bytes, os.PathLike)) else ""


class _Guard:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.busy_threads: set[int] = set()
        self.checkpoints_read: set[str] = set()
        self.handlers: dict[str, Callable[..., object]] = {
            "open": self.on_open,
            "os.truncate": lambda path, _: self.before_writing(path),
            "os.chmod": lambda path, _, folder: self.before_writing(path, folder),
            "os.utime": lambda path, *rest: self.before_writing(path, rest[-1]),
            "os.chdir": self.before_writing,
            "subprocess.Popen": lambda _, __, directory, ___: self.before_writing(directory),
            "os.mkdir": self.on_mkdir,
            "os.remove": self.before_naming,
            "os.rmdir": self.before_writing,
            "os.symlink": lambda _, path, folder: self.before_naming(path, folder),
            "os.link": lambda _, path, __, folder: self.before_naming(path, folder),
            "os.rename": self.on_rename,
            "shutil.rmtree": lambda path, folder=None: self.before_writing(path, folder, keeps_content=False),
            "sqlite3.connect": self.on_database,
            # Path.walk passes an object of its own, and follows none.
            "os.walk": lambda top, _, __, follows: self.before_walking(top, follows in (True, 1)),
            "pathlib.Path.walk": lambda top, _, follows: self.before_walking(top, follows),
            "os.fwalk": self.on_fwalk,
            "shutil.copytree": lambda top, _: self.before_walking(top, follows_links=True),
            "pathlib.Path.rglob": lambda top, _: self.before_walking(top),
            "pathlib.Path.glob": lambda top, pattern: self.on_glob(os.path.join(top, pattern), follows_links=False),
            "glob.glob": lambda pattern, recursive: self.on_glob(pattern if recursive else "", follows_links=True),
        }

    def hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers = self.handlers

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self.call(handlers[event], *arguments)

        return audit

    def call(self, handler: Callable[..., object], *arguments: object) -> None:
        """What the handler itself does to files is not audited."""
        thread = _thread.get_ident()
        if thread in self.busy_threads:
            return
        self.busy_threads.add(thread)
        try:
            handler(*arguments)
        finally:
            self.busy_threads.discard(thread)

    def before_naming(self, path: object, folder: int | None = None) -> str:
        """Makes the folders on the way to `path` the run's own, and gives where that leads."""
        text = _text_of(path)
        if not text:
            return ""
        if folder is not None and folder >= 0:
            text = os.path.join(f"/proc/self/fd/{folder}", text)
        # Bytecode is checked against its source, and Python would copy a whole package to write it.
        if "__pycache__" in text:
            return ""
        try:
            return self.mirror.resolve(text, self.mirror.make_own, follows_last=False)
        except FileNotFoundError:
            return ""  # The working folder has been deleted, which the call itself will find.

    def before_writing(self, path: object, folder: int | None = None, *, keeps_content: bool = True) -> None:
        place = self.before_naming(path, folder)
        if self.mirror.original_of(place):
            self.mirror.make_own(place, keeps_content=keeps_content)
        elif os.path.islink(place):
            self.mirror.resolve(place, self.mirror.make_own)

    def on_open(self, path: object, mode: str | None, flags: int) -> None:
        text = _text_of(path)
        if flags & _WRITES:
            if not (flags & os.O_EXCL and os.path.lexists(text)):
                self.before_writing(text, keeps_content=not flags & os.O_TRUNC or os.path.isdir(text))
        elif mode is None and os.path.isdir(text):
            # Whatever is done through its descriptor must be done in here.
            self.before_writing(text)
        elif text.endswith(_CHECKPOINTS) and len(self.checkpoints_read) < _MOST_NOTED:
            self.on_checkpoint_read(text)

    def on_checkpoint_read(self, path: str) -> None:
        links: list[str] = []
        place = self.mirror.resolve(path, links.append)
        if links and place not in self.checkpoints_read and os.path.isfile(place):
            self.checkpoints_read.add(place)
            self.mirror.note("read", place[len(self.mirror.root) :])

    def on_mkdir(self, path: object, _: int, folder: int | None) -> None:
        if not os.path.lexists(_text_of(path)):
            self.before_naming(path, folder)

    def on_rename(self, source: object, target: object, source_folder: int, target_folder: int) -> None:
        # A link that had moved would no longer be cleared up, or watched.
        if self.mirror.original_of(place := self.before_naming(source, source_folder)):
            self.mirror.make_own(place)
        if os.path.isdir(place := self.before_naming(target, target_folder)):
            self.mirror.make_own(place)

    def on_database(self, path: object) -> None:
        text, options = _text_of(path), ""
        if text.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            text, options = unquote(urlsplit(text).path), urlsplit(text).query
        only_reads = any(option in options for option in ("mode=ro", "mode=memory", "immutable=1"))
        is_large = os.path.isfile(text) and os.path.getsize(text) > _LARGEST_DATABASE
        if not only_reads and not is_large and text != ":memory:":
            self.before_writing(text)

    def on_fwalk(self, top: object, _: bool, __: object, follows: bool, folder: int | None) -> None:
        self.before_writing(top, folder)
        self.before_walking(top, follows)

    def on_glob(self, pattern: object, *, follows_links: bool) -> None:
        top, found, _ = _text_of(pattern).partition("**")
        if found:
            while any(letter in top for letter in "*?["):
                top = os.path.dirname(top)
            self.before_walking(top or ".", follows_links)

    def before_walking(self, top: object, follows_links: bool = False) -> None:
        """A walk that follows no links would pass over linked folders, and one that does might go round in circles."""
        links: list[str] = []
        place = self.mirror.resolve(_text_of(top) or ".", links.append)
        pending = [place] if self.mirror.holds(place) and not links and os.path.isdir(place) else []
        while pending:
            with os.scandir(pending.pop()) as listing:
                entries = list(listing)
            for entry in entries:
                if self._opens_for_walk(entry.path, follows_links) if entry.is_symlink() else entry.is_dir():
                    pending.append(entry.path)

    def _opens_for_walk(self, link: str, follows_links: bool) -> bool:
        accessed = os.lstat(link).st_atime
        original = self.mirror.original_of(link)
        is_folder = os.path.isdir(original) and not os.path.islink(original)
        if is_folder and self.mirror.leads_back_here(link):
            if follows_links:
                os.unlink(link)
            return False
        if is_folder and not follows_links:
            self.mirror.make_own(link)
            return True
        os.utime(link, (accessed, 0), follow_symlinks=False)
        return False

    def wrap_writer(self, module: ModuleType, name: str, position: int, keyword: str) -> None:
        import functools

        *owners, attribute = name.split(".")
        owner = functools.reduce(lambda found, part: getattr(found, part, None), owners, module)  # type: ignore[arg-type,return-value]
        write = getattr(owner, attribute, None)
        if write is None:
            return

        @functools.wraps(write)
        def make_own_and_write(*arguments: Any, **options: Any) -> Any:
            path = arguments[position] if len(arguments) > position else options.get(keyword)
            # Of these, only h5py's has a mode, and may just read.
            mode = "w" if keyword != "name" else arguments[2] if len(arguments) > 2 else options.get("mode", "r")
            self.call(self.on_open, path, None, {"r": os.O_RDONLY, "w": os.O_TRUNC}.get(mode, os.O_RDWR))
            return write(*arguments, **options)

        setattr(owner, attribute, make_own_and_write)


def _keep_real_paths_inside(mirror: Mirror, hooks: ImportHooks) -> None:
    """Or a script that resolves `outputs` before it writes there would be led to the project's."""
    outside = os.path.realpath

    def realpath(path: Any, **options: Any) -> Any:
        found = outside(path, **options)
        place = mirror.resolve(_text_of(path))
        if not mirror.holds(place):
            return found
        return os.fsencode(place) if isinstance(found, bytes) else place

    def mend_pathlib(pathlib: ModuleType) -> None:
        resolve = pathlib.Path.resolve
        pathlib.Path.resolve = lambda self, strict=False: resolve(self, strict) and type(self)(realpath(self))

    StandIn("posixpath", "realpath", realpath)
    # From then on, pathlib calls realpath itself.
    if sys.version_info < (3, 10):
        hooks.after_import("pathlib", mend_pathlib)


def _replace_shared_files_in_the_project(mirror: Mirror) -> None:
    """Or writing one atomically would only replace its link."""
    replace = os.replace

    def replace_in_project(src: Any, dst: Any, **folders: Any) -> None:
        link = mirror.resolve(_text_of(dst), follows_last=False) if not folders and os.path.islink(dst) else ""
        if not mirror.holds(link) or mirror.root + os.readlink(link) != link:
            return replace(src, dst, **folders)
        import shutil

        # The two may be on different file systems.
        return replace(shutil.move(src, f"{os.readlink(link)}.{os.getpid()}.new"), os.readlink(link))

    StandIn("os", "replace", replace_in_project)


def install(mirror: Mirror, hooks: ImportHooks) -> None:
    guard = _Guard(mirror)
    for module, *writer in _NATIVE_WRITERS:
        hooks.after_import(module, lambda loaded, writer=writer: guard.wrap_writer(loaded, *writer))  # type: ignore[misc]
    _keep_real_paths_inside(mirror, hooks)
    _replace_shared_files_in_the_project(mirror)
    sys.addaudithook(guard.hook())
