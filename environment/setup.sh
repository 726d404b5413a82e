# shellcheck shell=bash
# Sourced by ./dev: makes the conda-forge environments and fetches the demo's data, in a cache outside the clone.

cache=${ENGINE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/engine-dev}

say() { printf '==> %s\n' "$*" >&2; }
die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

find_conda() {
  command -v micromamba || command -v mamba || command -v conda ||
    die "micromamba, mamba or conda must be on the PATH. micromamba is one file and needs no root:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# environment NAME FILE...: prints the prefix of an environment that holds what the files list, making it if need be.
environment() {
  local name=$1 prefix conda file arguments=()
  shift
  prefix=$cache/$name-$(cat "$@" | sha256sum | cut -c1-10)
  if [ ! -e "$prefix/.complete" ]; then
    conda=$(find_conda) || exit 1
    for file; do arguments+=(--file "$file"); done
    mkdir -p "$cache"
    (
      flock 9
      [ -e "$prefix/.complete" ] && exit 0
      say "Installing the $name environment in $prefix"
      rm -rf "$prefix"
      "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${arguments[@]}" >&2 &&
        touch "$prefix/.complete"
    ) 9>"$prefix.lock" || die "the $name environment could not be installed"
  fi
  echo "$prefix"
}

# Prints cpu, cuda12 or cuda13. CUDA 13 needs driver 580 and dropped the cards before compute capability 7.5.
libtorch_flavour() {
  if [ -n "${ENGINE_LIBTORCH:-}" ]; then
    [[ $ENGINE_LIBTORCH =~ ^(cpu|cuda12|cuda13)$ ]] || die "ENGINE_LIBTORCH must be cpu, cuda12 or cuda13"
    echo "$ENGINE_LIBTORCH"
    return
  fi
  { nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null || true; } | awk -F', *' '
    $1 + 0 >= 525 { cards++; if ($1 + 0 < 580 || $2 + 0 < 7.5) old = 1 }
    END { print !cards ? "cpu" : old ? "cuda12" : "cuda13" }'
}

# Lets a CUDA build be installed where there is no card, such as a login node.
allow_cuda() {
  case $1 in
    cuda12) export CONDA_OVERRIDE_CUDA=12.9 ;;
    cuda13) export CONDA_OVERRIDE_CUDA=13.0 ;;
  esac
}

build_environment() {
  allow_cuda "$1"
  environment "$1" environment/base.txt "environment/libtorch-$1.txt"
}

tools_environment() { environment tools environment/tools.txt; }

node_environment() { environment node environment/node.txt; }

# Installs the web page's npm packages in the cache, and links them into the clone. It fails where npm cannot fetch them.
link_web_packages() {
  local web=engine/ui/web node packages link
  packages=$cache/web-$(cat $web/package-lock.json environment/node.txt | sha256sum | cut -c1-10)
  if [ ! -e "$packages/.complete" ]; then
    node=$(node_environment) || return 1
    (
      flock 9
      [ -e "$packages/.complete" ] && exit 0
      say "Installing the web page's packages in $packages"
      mkdir -p "$packages" && cp $web/{package.json,package-lock.json,.npmrc} "$packages" && cd "$packages" &&
        PATH=$node/bin:$PATH npm ci --loglevel=error --no-audit --no-fund --no-update-notifier --fetch-retries=1 \
          --fetch-retry-mintimeout=1000 --fetch-timeout=60000 >&2 && touch .complete
    ) 9>"$packages.lock" || return 1
  fi
  for link in {$web,tests/browser}/node_modules; do
    # A real folder is the developer's own.
    if [ -L "$link" ] || [ ! -e "$link" ]; then ln -sfn "$packages/node_modules" "$link"; fi
  done
}

# Without apt, or if this fails, the engine downloads the files from their publisher on first use.
fetch_fashion_mnist() {
  local target=${XDG_CACHE_HOME:-$HOME/.cache}/engine/datasets/fashion-mnist scratch
  if [ -d "$target" ] || ! command -v apt-get >/dev/null; then return; fi
  say "Fetching Fashion-MNIST from Debian's dataset-fashion-mnist"
  mkdir -p "$(dirname "$target")"
  scratch=$(mktemp -d "$target.XXXXXX")
  mkdir -p "$scratch/lists/partial" "$scratch/cache"
  # Package lists of our own: the system's may be missing, and updating them needs root.
  local apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")
  if (cd "$scratch" && { "${apt[@]}" update || true; } && "${apt[@]}" download dataset-fashion-mnist && dpkg -x ./*.deb root); then
    mv -T "$scratch/root/usr/share/datasets/fashion-mnist" "$target"
  else
    say "apt does not offer it; the engine will download it when it is first used"
  fi
  rm -rf "$scratch"
}
