"""Ray Tune, reusing actors. `N` prints the seconds for an empty trial, without Ray's start-up.

Ray's defaults call out, so this refuses to run anywhere but in a network namespace that has only loopback.
"""

import fcntl
import os
import socket
import struct
import sys
import tempfile
import time

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("run this under `unshare --net --map-root-user`")
SET_INTERFACE_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray  # noqa: E402
from ray import tune  # noqa: E402

trials = int(sys.argv[1])
with tempfile.TemporaryDirectory() as folder:
    ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1", _temp_dir=folder)
    began = time.monotonic()
    results = tune.Tuner(
        lambda config: {"loss": config["rate"]},
        param_space={"rate": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
        run_config=tune.RunConfig(storage_path=folder, verbose=0),
    ).fit()
    taken = time.monotonic() - began
    ray.shutdown()
if results.num_errors > 0:
    sys.exit("some trials failed")
print(taken / trials)
