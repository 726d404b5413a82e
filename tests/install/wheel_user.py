"""What someone does first after `pip install`. check_wheel.sh runs it."""

import base64
import json
import os
import socket
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import engine_sdk


def engine(*words, status=0):
    done = subprocess.run(["engine", *words], capture_output=True, text=True)
    assert done.returncode == status, done
    return done.stdout + done.stderr


def ask_the_page(url, request, awaited):
    """Sends a request over the page's WebSocket, and reads until `awaited` has come."""
    address = urllib.parse.urlsplit(url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(
            f"GET /socket?{address.query} HTTP/1.1\r\nHost: {address.netloc}\r\nOrigin: http://{address.netloc}\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        heard = connection.recv(4096)
        assert heard.startswith(b"HTTP/1.1 101"), heard
        message = json.dumps(request).encode()
        connection.sendall(bytes([0x81, 0x80 | len(message), 0, 0, 0, 0]) + message)
        while awaited not in heard:
            more = connection.recv(65536)
            assert more, heard
            heard += more


Path("train.py").write_text("""
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
lr = parser.parse_args().lr
for epoch in range(3):
    print(f"epoch {epoch} val_loss={abs(lr - 0.01) + 1 / (epoch + 1)}")
""")
engine("run", "--sweep", "lr=0.001,0.01,0.1", "--monitor", "val_loss", "--", "python", "train.py")
assert engine_sdk.get("s1").best()["params"] == {"model.args.lr": 0.01}

with subprocess.Popen(["engine", "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
    try:
        url = server.stdout.readline().split()[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        assert b"<script" in opener.open(url).read()
        ask_the_page(url, {"id": 1, "op": "find", "sweep": "s1"}, b'"total":3')
    finally:
        server.terminate()

again = engine_sdk.get("s1").rerun()
assert again.wait()["state"] == "completed"
assert len(again.curves()) == 9

Path("net.toml").write_text("[model]\nplugin = 'sequential'\n")
assert "./dev install" in engine("run", "net.toml", status=2)
