#!/usr/bin/env bash
# usage: check.sh CMAKE CXX PREFIX_PATH [NVCC]
# Builds and runs user/ outside the checkout: on an installed package, and through FetchContent with lt::native.
set -euo pipefail
cmake=$1 cxx=$2 prefixes=$3
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$here/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

quietly() {
  "$@" >log 2>&1 || { cat log && return 1; }
}

configure() {
  quietly "$cmake" -G Ninja -DCMAKE_CXX_COMPILER="$cxx" "-DCMAKE_PREFIX_PATH=$work/moved;$prefixes" "$@"
}

# usage: try NAME NVCC [CMAKE ARGS...]
try() {
  local nvcc=$2
  echo "$1, with $("$cxx" --version | sed 1q)"
  configure -S user -B "$1" "${@:3}" ${nvcc:+"-DCMAKE_CUDA_COMPILER=$nvcc" "-DCMAKE_CUDA_HOST_COMPILER=$cxx"}
  quietly "$cmake" --build "$1" --parallel 2
  "$1/quickstart"
  [[ -z $nvcc ]] || "$1/on_gpu"
}

cp -r "$here/user" user
cp "$root/examples/quickstart.cpp" user

# A repository of the files as they are now, committed or not.
export GIT_CONFIG_GLOBAL=/dev/null
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
mkdir lt
cp -r "$root"/{CMakeLists.txt,LICENSE,cmake,include} lt
git -C lt init --quiet --initial-branch=main
git -C lt add .
git -C lt -c user.name=lt -c user.email=lt@example.invalid commit --quiet --message=lt
try FetchContent "" -DLT_URL="file://$work/lt" -DLT_LINK=lt::native

# The package must need neither its source nor the place it was installed to.
configure -S lt -B lt/build -DLT_BUILD_TRAINER=OFF -DLT_BUILD_TESTS=OFF
quietly "$cmake" --install lt/build --prefix "$work/installed"
mv installed moved
rm -rf lt
try find_package "${4:-}" -DLT_LINK=lt::lt
