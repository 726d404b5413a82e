"""How rank 0, which alone talks to the engine, has the other ranks do the same at the same step.

It is a socket of its own, since a collective would make every step wait for the GPU, and must be called by all.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from typing import Any

Order = list[Any]

_LONGEST = 1 << 16
_MOST_KEPT = 1000
_TIME_TO_JOIN = 120


def address_of(purpose: str) -> str:
    """An abstract socket's, which needs no file system and goes with its process."""
    run = os.environ["ENGINE_CHANNEL"] + os.environ["ENGINE_RUN_DIR"]
    return f"\0engine-{hashlib.sha256(os.fsencode(run)).hexdigest()[:32]}-{purpose}"


def _is_this_users(peer: socket.socket) -> bool:
    _, user, _ = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.getuid())


@dataclass
class Peer:
    link: socket.socket
    attends: set[str] = field(default_factory=set)
    """The kinds of point in the loop at which it waits for rank 0. A script may call report() on rank 0 alone."""

    def listen(self, flags: int) -> bool:
        """Until it says that it is done, or has nothing more to say."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while message := self.link.recv(_LONGEST, flags).decode():
                if message == "done":
                    return True
                self.attends.add(message)
        return False


class Leader:
    def __init__(self, purpose: str, size: int) -> None:
        self.peers: list[Peer] = []
        self._expected = size - 1
        self._said: list[bytes] = []
        self._lock = threading.Lock()
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind(address_of(purpose))
        listener.listen(size)
        listener.setblocking(True)
        # A rank may come when this one is already waiting for it in a collective.
        self._admitting = threading.Thread(target=self._admit, args=[listener], daemon=True)
        self._admitting.start()

    @property
    def is_complete(self) -> bool:
        return len(self.peers) >= self._expected

    def catch_up(self) -> None:
        for peer in self.peers:
            peer.listen(socket.MSG_DONTWAIT)

    def await_all(self) -> bool:
        self._admitting.join(_TIME_TO_JOIN)
        return self.is_complete

    def tell(self, *order: object) -> None:
        message = json.dumps(order).encode()
        with self._lock:
            if not self.is_complete and len(self._said) < _MOST_KEPT:
                self._said.append(message)
            for peer in self.peers:
                self._send(peer, message)

    def ask(self, peers: list[Peer], *order: object) -> None:
        for peer in peers:
            self._send(peer, json.dumps(order).encode())

    def await_answers(self, peers: list[Peer]) -> None:
        if not all(peer.listen(0) for peer in peers):
            raise ConnectionError("another rank has ended.")

    def _admit(self, listener: socket.socket) -> None:
        with listener:
            while not self.is_complete:
                link, _ = listener.accept()
                link.setblocking(True)
                with self._lock:
                    if _is_this_users(link):
                        peer = Peer(link)
                        for message in self._said:
                            self._send(peer, message)
                        self.peers.append(peer)

    @staticmethod
    def _send(peer: Peer, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            try:
                peer.link.send(message, socket.MSG_DONTWAIT)
            except BlockingIOError:
                # One that takes no part in the loop never reads.
                peer.listen(socket.MSG_DONTWAIT)
                if peer.attends - {"ready"}:
                    peer.link.send(message)


class Follower:
    def __init__(self, purpose: str) -> None:
        self._address = address_of(purpose)
        self._link: socket.socket | None = None
        self._attends: set[str] = set()
        self._unread: Order | None = None

    def try_to_join(self) -> socket.socket | None:
        if self._link is None:
            link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            if link.connect_ex(self._address) == 0 and _is_this_users(link):
                link.setblocking(True)
                self._link = link
            else:
                link.close()
        return self._link

    def join(self) -> socket.socket:
        while (link := self.try_to_join()) is None:
            time.sleep(0.01)
        return link

    def attend(self, point: str) -> None:
        if point not in self._attends:
            self._attends.add(point)
            self.say(point)

    def attends(self, point: str) -> bool:
        return point in self._attends

    def say(self, word: str) -> None:
        with contextlib.suppress(ConnectionError):
            self.join().send(word.encode())

    def hear(self, *, wait: bool = True) -> Order | None:
        """None if rank 0 has gone or, without `wait`, has said nothing."""
        order, self._unread = self._unread, None
        if order is None and (link := self.join() if wait else self.try_to_join()):
            with contextlib.suppress(BlockingIOError, ConnectionError):
                message = link.recv(_LONGEST, 0 if wait else socket.MSG_DONTWAIT)
                order = json.loads(message) if message else None
        return order

    def unhear(self, order: Order) -> None:
        self._unread = order
