# shellcheck shell=bash
# Sourced by ./dev: turns a finished build into an installation, a wheel or conda packages.
# The core is all that needs no libtorch: the programs, the script runner, the callbacks and the page.

core_packages() {
  grep -hE '^(libsqlite|zlib|libcurl|libpng|libjpeg-turbo|ftxui|libutf8proc|libzip|libiconv|pcre2|yaml)=' environment/base.txt
  echo 'libstdcxx>=14'
}

model_packages() { grep -hE '^(libtorch|pugixml)=' environment/base.txt "environment/libtorch-$(libtorch_flavour).txt"; }

version_of() { "$1/bin/engine" --version | cut -d' ' -f2; }

# stage BUILD_ENVIRONMENT BUILD_DIRECTORY CORE_FOLDER [MODELS_FOLDER]: copies the build, with no path left that leads outside it.
stage() {
  local patchelf plugin
  patchelf=$(tools_environment)/bin/patchelf
  "$1/bin/cmake" --install "$2" --prefix "$3" --component Unspecified >/dev/null
  # A conda package finds its libraries in lib, and the others in lib/engine/runtime/lib.
  "$patchelf" --force-rpath --set-rpath "\$ORIGIN/../lib/engine/runtime/lib:\$ORIGIN/../lib" "$3"/bin/engine{,-worker}
  "$patchelf" --force-rpath --set-rpath "\$ORIGIN/../runtime/lib:\$ORIGIN/../.." "$3"/lib/engine/plugins/*.so
  mkdir -p "$3/share/bash-completion/completions"
  "$2/bin/engine" completion bash >"$3/share/bash-completion/completions/engine"

  if [ -n "${4:-}" ]; then "$1/bin/cmake" --install "$2" --prefix "$4" --component libtorch >/dev/null; fi
  [ "${4:-}" != "$3" ] || return 0
  for plugin in "$3"/lib/engine/plugins/*.so; do
    [[ $("$patchelf" --print-needed "$plugin") == *libc10* ]] || continue
    if [ -n "${4:-}" ]; then install -D -t "$4/lib/engine/plugins" "$plugin"; fi
    rm "$plugin"
  done
}

# stage_core BUILD_ENVIRONMENT BUILD_DIRECTORY FOLDER: the core, with the libraries that it loads and their licences.
stage_core() {
  local libraries
  stage "$@"
  # The system's libcurl knows where its certificates are. Without conda's, SQLite comes without 33 MB of ICU.
  core_packages | grep -v '^libcurl=' >"$2/bundled.txt"
  libraries=$(environment bundled "$2/bundled.txt")
  "$(tools_environment)/bin/python" environment/bundle.py "$1" "$libraries" "$3"
}

# install_core BUILD_ENVIRONMENT BUILD_DIRECTORY PREFIX
install_core() {
  [ ! -e "$3/lib/engine/runtime/.packages" ] || die "$3 has an engine with libtorch. Leave out --without-libtorch, or choose another PREFIX"
  rm -rf "$2/core"
  stage_core "$1" "$2" "$2/core"
  mkdir -p "$3"
  # A running program's files are replaced, and never written to.
  cp -R --remove-destination "$2/core/." "$3"
  say "Installed $3/bin/engine, without libtorch"
}

# install_into BUILD_ENVIRONMENT PREFIX
install_into() {
  local runtime=$2/lib/engine/runtime packages
  mapfile -t packages < <(core_packages && model_packages)
  if [ "$(cat "$runtime/.packages" 2>/dev/null)" != "${packages[*]}" ]; then
    say "Installing libtorch and the other libraries in $runtime"
    allow_cuda "$(libtorch_flavour)"
    rm -rf "$runtime"
    "$(find_conda)" create --yes --quiet --prefix "$runtime" --override-channels --channel conda-forge "${packages[@]}" >&2
    echo "${packages[*]}" >"$runtime/.packages"
  fi
  stage "$1" build "$2" "$2"
  say "Installed $2/bin/engine"
}

# make_wheel BUILD_ENVIRONMENT BUILD_DIRECTORY. pip puts its `data` in the environment as an installation has it.
make_wheel() {
  local work=$PWD/build/package/wheel name
  name=engine-$(version_of "$2")
  rm -rf "$work" build/package/*.whl
  stage_core "$1" "$2" "$work/$name.data/data"
  mv "$work/$name.data/data/bin" "$work/$name.data/scripts"
  cp -R "$work/$name.data/data/lib/engine/python/engine_sdk" "$work"
  mkdir "$work/$name.dist-info"
  cat >"$work/$name.dist-info/METADATA" <<TEXT
Metadata-Version: 2.1
Name: engine
Version: $(version_of "$2")
Summary: Runs and sweeps training scripts on the devices you have, packed by their measured memory
Requires-Python: >=3.9
Classifier: Typing :: Typed
TEXT
  printf 'Wheel-Version: 1.0\nGenerator: dev\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_28_%s\n' "$(uname -m)" >"$work/$name.dist-info/WHEEL"
  "$(tools_environment)/bin/python" -m wheel pack --dest-dir build/package "$work" >/dev/null
  say "To install it: pip install $(echo "$PWD"/build/package/*.whl)"
}

as_requirements() { sed -E 's/^([a-z0-9-]+)=([0-9.]+)=(.*)/\1 ==\2 \3/; s/^([a-z0-9-]+)=(.*)/\1 \2.*/; s/>=/ >=/; s/^/        - /'; }

# make_conda_packages BUILD_ENVIRONMENT
make_conda_packages() {
  local work=$PWD/build/package packager version
  packager=$(environment packager environment/packager.txt)
  version=$(version_of build)
  rm -rf "$work"/{files,channel}
  stage "$1" build "$work/files/core" "$work/files/models"
  cat >"$work/recipe.yaml" <<TEXT
recipe:
  name: engine
  version: "$version"
source:
  path: files
  use_gitignore: false
about:
  summary: Runs deep-learning experiments on the devices you have, packed by their measured memory
outputs:
  - package:
      name: engine-sdk
    build:
      noarch: python
      script: mkdir "\$PREFIX/site-packages" && cp -r core/lib/engine/python/engine_sdk "\$PREFIX/site-packages"
    requirements:
      run:
        - python >=3.9
  - package:
      name: engine-core
    build:
      script: cp -r core/* "\$PREFIX"
      dynamic_linking:
        binary_relocation: false
    requirements:
      run:
        - engine-sdk ==$version
$(core_packages | as_requirements)
  - package:
      name: engine
    build:
      string: $(libtorch_flavour)_0
      script: cp -r models/* "\$PREFIX"
      dynamic_linking:
        binary_relocation: false
    requirements:
      run:
        - engine-core ==$version
$(model_packages | as_requirements)
TEXT
  "$packager/bin/rattler-build" build --quiet --recipe "$work/recipe.yaml" --output-dir "$work/channel" --test skip --no-include-recipe \
    --channel conda-forge
  say "To install it: micromamba create -n engine -c file://$work/channel -c conda-forge engine, or engine-core for no libtorch"
}
