#!/usr/bin/env bash
# usage: try_nvcc.sh NVCC CXX. Succeeds if that nvcc compiles C++20 with that host compiler, and otherwise prints its
# first error. Each nvcc refuses the compilers that came after it: those of CUDA 12.0 to 12.6 refuse g++ 14.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '#include <concepts>\n__global__ void kernel() {}\n' >"$work/trial.cu"
"$1" -ccbin "$2" -std=c++20 -arch=sm_80 -c "$work/trial.cu" -o "$work/trial.o" >"$work/log" 2>&1 && exit
{ grep -i error "$work/log" || cat "$work/log"; } | sed -n '1{s/.*#error -- //; s/ The nvcc flag.*//; p}'
exit 1
