#!/usr/bin/env bash
# In an empty folder, does what a new user of an installed engine would: new, build, run, stop, resume.
# usage: check.sh PREFIX. CMake and a compiler must be on the PATH.
set -euo pipefail
export PATH=$1/bin:$PATH
scratch=$(mktemp -d)
export ENGINE_HOME=$scratch/home ENGINE_SHARED_DIR=none
trap 'engine shutdown >/dev/null; rm -rf "$scratch"' EXIT
cd "$scratch"

# Does what `engine new` prints, all but the last command, which is the run.
build_new() { engine new "$@" | sed -n 's/^  \(cmake .*\)/\1/p' | bash -e >/dev/null; }
# shows COMMAND... TEXT
shows() { [[ $("${@:1:$#-1}") == *"${*: -1}"* ]]; }

build_new callback goal
shows engine run goal/experiment.toml "completed (good_enough)"

# A hook that would never run fails the build.
fails_with() { ! output=$(cmake --build goal/build 2>&1) && [[ $output == *"$1"* ]]; }
cp goal/goal.cpp goal.cpp
sed 's/on_epoch_end/on_epoch_ended/' goal.cpp >goal/goal.cpp
fails_with "'on_epoch_ended'"
sed 's/^\( *void on_epoch_end\)/private:\1/; s/^\( *\(bool on_command\|void save\)\)/public:\1/' goal.cpp >goal/goal.cpp
fails_with "'on_epoch_end' must be public"
test -f "$1/share/engine/docs/tutorial.md"

build_new model net
test ! -e net/build/engine-torch
engine plugins --test net/build/net.so
engine run net/experiment.toml --detach --set fit.epochs=8
for _ in $(seq 600); do
  if shows engine metrics net --json val_accuracy; then break; fi
  sleep 0.1
done
shows engine stop net "stopped (user)"
engine resume net
engine wait net
shows engine show net "epoch 8/8, step 3000"
shows engine show net "2 attempts"

printf '[model]\nplugin = "command"\ncommand = ["python3", "-c", "import engine_sdk"]\n' >script.toml
engine run script.toml >/dev/null
shows engine export net --curves "val_accuracy"
echo "The installation in $1 works."
