#!/usr/bin/env bash
# The GPU kit. Builds the models against this machine's pip PyTorch, then runs the hardware tests and the
# benchmarks. It needs CMake, a C++20 compiler, the CUDA headers and an idle NVIDIA card, and no network.
#
#   ./run.sh [build] [test] [bench]     all three by default
set -euo pipefail
kit=$(dirname "$(readlink -f "$0")")
steps=" ${*:-build test bench} "
export XDG_CACHE_HOME=$kit/cache ENGINE_TEST_DATA=$kit/data
# The programs' own libraries come last, after all that the machine has set.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$kit/libraries
echo "$kit/source" >"$kit/build/tests/source-directory"

if [[ $steps == *" build "* ]]; then
  nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
  torch=$(env -u LD_LIBRARY_PATH python3 -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])')
  env -u LD_LIBRARY_PATH cmake -S "$kit/source" -B "$kit/models" -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$torch" -DENGINE_BUILD_PROGRAMS=OFF
  env -u LD_LIBRARY_PATH cmake --build "$kit/models" --parallel "$(nproc)" --target sequential two_headed
  cp "$kit/models/lib/engine/plugins/sequential.so" "$kit/build/lib/engine/plugins"
  cp "$kit/models/tests/plugins/two_headed.so" "$kit/build/tests/plugins"
fi
status=0
if [[ $steps == *" test "* ]]; then "$kit/build/bin/engine-tests" '[gpu]' --order decl --durations yes || status=$?; fi
if [[ $steps == *" bench "* ]]; then
  for name in gpu_steps packing; do python3 "$kit/source/tests/bench/$name.py" "$kit/build/bin/engine" "$kit/data"; done
fi
exit "$status"
