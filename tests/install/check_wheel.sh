#!/usr/bin/env bash
# In a new virtual environment, with no checkout, conda environment or compiler on the PATH: sweep a script, show it
# in `engine ui`, and drive it from Python.
# usage: check_wheel.sh PYTHON WHEEL
set -euo pipefail
scratch=$(mktemp -d)
[ "$(stat -c %s "$2")" -lt 30000000 ] || { echo "$2 is over 30 MB" >&2 && exit 1; }
"$1" -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --no-index --disable-pip-version-check "$2"
for program in "$scratch"/venv/bin/engine{,-worker} "$scratch"/venv/lib/engine/plugins/*.so; do
  # Nothing but the C library may come from outside it.
  if ldd "$program" | grep '=>' | grep -v "=> $scratch/" | grep -vE '^\s(libc|libm|libdl|libpthread|librt|libresolv|libutil)\.so'; then exit 1; fi
done
cp "$(dirname "$0")/wheel_user.py" "$scratch"
mkdir "$scratch/project"
cd "$scratch/project"
as_a_user() { env -i HOME="$scratch" PATH="$scratch/venv/bin" ENGINE_SHARED_DIR=none "$@"; }
trap 'as_a_user engine shutdown --force >/dev/null; rm -rf "$scratch"' EXIT
as_a_user python ../wheel_user.py
echo "The wheel works."
