# shellcheck shell=bash
# Sourced by ./dev: turns a finished build into an installation, or into a conda package.

# Prints the conda-forge packages that the programs and the built-in models load.
runtime_packages() {
  grep -hE '^(libtorch|libsqlite|zlib|libcurl|libpng|libjpeg-turbo|ftxui|pugixml|libutf8proc|libzip|libiconv|pcre2|yaml)=' \
    environment/base.txt "environment/libtorch-$(libtorch_flavour).txt"
  echo 'libstdcxx>=14'
}

# stage BUILD_ENVIRONMENT TOOLS_ENVIRONMENT FOLDER: copies the build, with no path left that leads outside FOLDER.
stage() {
  "$1/bin/cmake" --install build --prefix "$3" >/dev/null
  # A conda package finds its libraries in lib, and an installation in lib/engine/runtime/lib.
  "$2/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../lib/engine/runtime/lib:\$ORIGIN/../lib" "$3"/bin/engine{,-worker}
  "$2/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../runtime/lib:\$ORIGIN/../.." "$3"/lib/engine/plugins/*.so
  mkdir -p "$3/share/bash-completion/completions"
  build/bin/engine completion bash >"$3/share/bash-completion/completions/engine"
}

# install_into BUILD_ENVIRONMENT TOOLS_ENVIRONMENT PREFIX
install_into() {
  local runtime=$3/lib/engine/runtime packages
  mapfile -t packages < <(runtime_packages)
  if [ "$(cat "$runtime/.packages" 2>/dev/null)" != "${packages[*]}" ]; then
    say "Installing libtorch and the other libraries in $runtime"
    allow_cuda "$(libtorch_flavour)"
    rm -rf "$runtime"
    "$(find_conda)" create --yes --quiet --prefix "$runtime" --override-channels --channel conda-forge "${packages[@]}" >&2
    echo "${packages[*]}" >"$runtime/.packages"
  fi
  stage "$@"
  say "Installed $3/bin/engine"
}

# make_package BUILD_ENVIRONMENT TOOLS_ENVIRONMENT
make_package() {
  local work=$PWD/build/package packager
  packager=$(environment packager environment/packager.txt)
  rm -rf "$work"
  stage "$1" "$2" "$work/files"
  cat >"$work/recipe.yaml" <<TEXT
package:
  name: engine
  version: "$(build/bin/engine --version | cut -d' ' -f2)"
source:
  path: files
  use_gitignore: false
build:
  string: $(libtorch_flavour)_0
  script: cp -r bin lib share "\$PREFIX"
  dynamic_linking:
    binary_relocation: false
requirements:
  run:
$(runtime_packages | sed -E 's/^([a-z0-9-]+)=([0-9.]+)=(.*)/\1 ==\2 \3/; s/^([a-z0-9-]+)=(.*)/\1 \2.*/; s/>=/ >=/; s/^/    - /')
about:
  summary: Runs deep-learning experiments on the devices you have, packed by their measured memory
TEXT
  "$packager/bin/rattler-build" build --quiet --recipe "$work/recipe.yaml" --output-dir "$work/channel" --test skip --channel conda-forge
  say "To install it: micromamba create -n engine -c file://$work/channel -c conda-forge engine"
}
