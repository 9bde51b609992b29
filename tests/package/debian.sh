#!/usr/bin/env bash
# usage: debian.sh [NVCC...]. Runs check.sh with nothing but the system's own tools and libraries.
set -euo pipefail

for needed in /usr/bin/{cmake,g++,git,ninja} /usr/include/{xtensor,xtensor-blas,xsimd}; do
  [[ -e $needed ]] || { echo "Skipped: there is no $needed." && exit 77; }
done
exec env -i PATH=/usr/bin:/bin "$(dirname "${BASH_SOURCE[0]}")/check.sh" /usr/bin/cmake /usr/bin/g++ "" "$@"
