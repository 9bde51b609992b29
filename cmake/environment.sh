# Sourced by ./run: creates the build environment and the peers' Python environment inside the checkout.

environment=$root/.env
peers=$root/.peers

# Prints a conda-compatible program, fetching micromamba if there is none.
installer() {
  local name platform
  for name in micromamba mamba conda "$root/.tools/micromamba"; do
    command -v "$name" && return
  done
  case $(uname -m) in
    x86_64) platform=linux-64 ;;
    *) platform=linux-$(uname -m) ;;
  esac
  mkdir -p "$root/.tools"
  curl -fsSL -o "$root/.tools/download" \
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" || return
  chmod +x "$root/.tools/download"
  mv "$root/.tools/download" "$root/.tools/micromamba"
  echo "$root/.tools/micromamba"
}

# The copy of the package list is written last, so an interrupted installation starts again.
use_environment() {
  export CXX
  CXX=$environment/bin/$(uname -m)-conda-linux-gnu-g++
  if ! cmp -s "$root/environment.yml" "$environment/environment.yml"; then
    local conda
    conda=$(installer)
    echo "Creating the build environment in $environment" >&2
    rm -rf "$environment" "$root/build"
    "$conda" env create --yes --quiet --prefix "$environment" --file "$root/environment.yml" >&2
    if nvidia-smi -L >/dev/null 2>&1 && ! "$root/cmake/try_nvcc.sh" nvcc "$CXX" >/dev/null; then
      local driver cuda=13.0
      driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n '1s/\..*//p')
      [[ ! $driver =~ ^[0-9]+$ ]] || ((driver >= 580)) || cuda=12.8  # CUDA 13 needs driver 580.
      "$conda" install --yes --quiet --prefix "$environment" --override-channels --channel conda-forge \
        "cuda-version=$cuda" cuda-nvcc libcublas-dev >&2
    fi
    cp "$root/environment.yml" "$environment/environment.yml"
  fi
  export PATH=$environment/bin:$PATH
}

use_peers() {
  cmp -s "$root/bench/requirements.txt" "$peers/requirements.txt" && return
  echo "Installing the peers in $peers" >&2
  "$environment/bin/python" -m venv --clear "$peers"
  "$peers/bin/python" -m pip install --quiet --requirement "$root/bench/requirements.txt" >&2
  cp "$root/bench/requirements.txt" "$peers/requirements.txt"
}
