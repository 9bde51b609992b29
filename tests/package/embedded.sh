#!/usr/bin/env bash
# usage: embedded.sh CMAKE CXX BUILD_DIR
# Installs a finished build, builds embedded/ on it outside the checkout, and compares its triplets with dt2 predict's.
set -euo pipefail
cmake=$1 cxx=$2 build=$3
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$cmake" --install "$build" --prefix "$work/installed" >/dev/null
mv installed moved
cp -r "$here/embedded" source
"$cmake" -G Ninja -S source -B built -DCMAKE_CXX_COMPILER="$cxx" -DCMAKE_PREFIX_PATH="$work/moved"
"$cmake" --build built
if ldd built/embedded | grep -E 'lib(hdf5|curl|mpi|onnxruntime)'; then
  echo "lt::dt2 must not need these." && exit 1
fi

# The same picture as a PNG and as bare pixels: red and green above blue and white.
cp "$here/../dt2/images/plain.png" frame.png
{
  printf 'P6 32 16 255\n'
  for _ in {1..8}; do printf '\377\0\0%.0s' {1..16} && printf '\0\377\0%.0s' {1..16}; done
  for _ in {1..8}; do printf '\0\0\377%.0s' {1..16} && printf '\377\377\377%.0s' {1..16}; done
} >frame.ppm

relations='{"subject": 0, "predicate": "beside", "object": 1}, {"subject": 0, "predicate": "above", "object": 2}'
scene() {
  echo '{"image": '"$1"', "file": "frame.png", "entities": [{"label": "red", "box": [0, 0, 16, 8], "score": 0.5},' \
    '{"label": "green", "box": [16, 0, 32, 8]}, {"label": "'"$2"'", "box": [0, 8, 16, 16]}], "relations": ['"$3"']}'
}
for image in 1 2 3; do scene $image blue "$relations"; done >train.jsonl
scene 4 "never seen" "" >frame.jsonl
moved/bin/dt2 train train.jsonl --out run --backbone tiny --crop-size 8 --epochs 1 --rounds 1
moved/bin/dt2 predict run frame.jsonl --task sgdet --out predicted.jsonl
grep -o '"subject":[^}]*' predicted.jsonl | tr -d '"' | awk -F '[:,]' '{ printf "%s %s %s %.17g\n", $2, $4, $6, $8 }' >expected

printf '%s\n' '0 0 16 8 0.5 red' '16 0 32 8 1 green' '0 8 16 16 1 never seen' >boxes
built/embedded run/model.safetensors frame.ppm <boxes | diff expected -
[[ $(wc -l <expected) == 12 ]]
# An error crosses the library's border as an exception.
(built/embedded frame.png frame.ppm <boxes 2>&1 || [[ $? == 2 ]]) | grep '^frame.png: '
