"""What a script does to the simulated card that it was given. The driver is loaded at the first call."""

import ctypes
import functools
import os
import time

CONTEXT = 300 << 20
GIB = 1 << 30


@functools.cache
def _driver():
    driver = ctypes.CDLL("libcuda.so.1")
    driver.fake_take.restype = ctypes.c_char_p
    driver.fake_size.restype = ctypes.c_uint64
    return driver


def _index():
    return ctypes.c_size_t(int(os.environ["CUDA_VISIBLE_DEVICES"].split(",")[0].removeprefix("GPU-fake-")))


def size():
    return _driver().fake_size(_index())


def take(gibibytes, busy=0):
    """In all, with the context."""
    if error := _driver().fake_take(_index(), ctypes.c_uint64(int(gibibytes * GIB)), busy):
        raise RuntimeError(error.decode())


def work(seconds):
    """Takes longer on a card that is oversubscribed."""
    time.sleep(seconds * max(1, _driver().fake_busy(_index()) / 100))


def wait_for(name):
    while not os.path.exists(os.path.join(os.environ["GATES"], name)):
        time.sleep(0.02)
