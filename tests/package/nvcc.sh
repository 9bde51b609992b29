#!/usr/bin/env bash
# usage: nvcc.sh CMAKE CXX PREFIX_PATH NVCC
# Configures lt::dt2 with an nvcc that refuses the host compiler, and then with one that accepts it.
set -euo pipefail
cmake=$1 cxx=$2 prefixes=$3
PATH=$(dirname "$4"):$PATH
root=$(dirname "${BASH_SOURCE[0]}")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CUDACXX CUDAARCHS

configure() {
  "$cmake" -G Ninja -S "$root" -B "$work" -DCMAKE_CXX_COMPILER="$cxx" "-DCMAKE_PREFIX_PATH=$prefixes" \
    -DLT_BUILD_DT2=ON -DLT_BUILD_TRAINER=OFF -DLT_BUILD_TESTS=OFF 2>&1 | tee "$work/log"
}

# The compiler claims a version from the future, as g++ 14 is to CUDA 12.6.
NVCC_APPEND_FLAGS='-Xcompiler=-U__GNUC__ -Xcompiler=-D__GNUC__=99' configure | grep -A 2 '^Building for the CPU only'
grep -q 'unsupported GNU version' "$work/log"
if grep -E 'cuda\.cu|DT2_WITH_CUDA' "$work/compile_commands.json"; then exit 1; fi

# Jetson Orin needs the PTX of compute_80.
configure | grep 'The CUDA compiler identification'
grep -o 'arch=compute_80,code=\[compute_80,sm_80\]' "$work/compile_commands.json"
