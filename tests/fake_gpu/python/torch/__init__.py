"""As much of PyTorch as the engine touches on a GPU, with a caching allocator over the simulated card."""

import random
from types import SimpleNamespace

import card

default_generator = SimpleNamespace(manual_seed=random.seed)
_state = SimpleNamespace(is_initialized=False, fraction=1.0, in_use=0, reserved=0, peak=0)


def initial_seed():
    return 1


def _set_fraction(fraction, _device):
    _state.fraction = fraction


def _lazy_init():
    if not _state.is_initialized:
        _C._cuda_init()
        _state.is_initialized = True


def allocate(in_use, cached=0):
    """Holds that many GiB, and as much of the cache as the cap allows. At the cap, PyTorch gives up its cache first."""
    _lazy_init()
    cap = int(_state.fraction * card.size())
    if in_use * card.GIB > cap:
        raise RuntimeError("torch.OutOfMemoryError: CUDA out of memory.")
    reserved = min(int((in_use + cached) * card.GIB), cap)
    card.take((reserved + card.CONTEXT) / card.GIB)
    _state.reserved, _state.peak = reserved, max(_state.peak, reserved)


_C = SimpleNamespace(_cuda_init=lambda: card.take(card.CONTEXT / card.GIB), _cuda_setMemoryFraction=_set_fraction)
cuda = SimpleNamespace(
    is_initialized=lambda: _state.is_initialized,
    device_count=lambda: 1,
    get_device_properties=lambda _: SimpleNamespace(total_memory=card.size()),
    get_per_process_memory_fraction=lambda: _state.fraction,
    set_per_process_memory_fraction=lambda fraction: (_lazy_init(), _C._cuda_setMemoryFraction(fraction, 0)),
    memory_stats_as_nested_dict=lambda _: {
        "reserved_bytes": {"all": {"current": _state.reserved, "peak": _state.peak}}
    },
)
