#!/usr/bin/env bash
# Packs build/gpu-kit.tar.gz from a finished build: the programs with their libraries, the sources of all that uses
# libtorch, and Fashion-MNIST's test set. usage: pack.sh ENVIRONMENT DATA_FOLDER
set -euo pipefail
prefix=$1 data=$2 kit=build/gpu-kit
rm -rf "$kit"
mkdir -p "$kit"/{build/bin,build/lib/engine/plugins,build/tests/plugins,libraries,source,data}

cp build/bin/{engine,engine-worker,engine-tests} "$kit/build/bin"
cp build/lib/engine/plugins/*.so "$kit/build/lib/engine/plugins"
cp -rL build/lib/engine/python "$kit/build/lib/engine"
rm "$kit"/build/lib/engine/plugins/{sequential,adversarial_autoencoder,bilm,efficientdet}.so
ldd "$kit"/build/bin/* "$kit"/build/lib/engine/plugins/command.so | awk -v prefix="$prefix/" 'index($3, prefix) == 1 { print $3 }' | sort -u | xargs cp -L -t "$kit/libraries"
"$prefix/bin/$(uname -m)-conda-linux-gnu-strip" "$kit"/build/bin/* "$kit"/libraries/{libstdc++,libgcc_s}*
cp -r --parents CMakeLists.txt sdk plugins tests/CMakeLists.txt tests/torch tests/bench tests/gpu/train.py "$kit/source"
cp "$data"/t10k-* "$kit/data"
cp tests/gpu/run.sh "$kit"

tar -czf "$kit.tar.gz" -C build gpu-kit
rm -rf "$kit"
size=$(stat -c %s "$kit.tar.gz")
echo "$kit.tar.gz: $((size / 1000000)) MB. Unpack it on a machine with a GPU, and run gpu-kit/run.sh."
[ "$size" -lt 50000000 ]
