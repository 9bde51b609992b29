#!/usr/bin/env bash
# usage: rpath.sh CMAKE READELF BUILD_DIR
# No program or library, built or installed, may look for libraries in the working directory, as an empty or relative
# entry of its RPATH makes it do.
set -euo pipefail
cmake=$1 readelf=$2 build=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$cmake" --install "$build" --prefix "$work/installed" >/dev/null

status=0
while read -r file; do
  rpath=$({ "$readelf" -d "$file" 2>/dev/null || true; } | sed -n 's/.*(R\(UN\)\?PATH).*\[\(.*\)\]$/\2:/p')
  if [[ :$rpath =~ :[^/$] ]]; then echo "$file has the RPATH ${rpath%:}" && status=1; fi
done < <(find "$build" "$work/installed" -name CMakeFiles -prune -o -type f \( -perm -u+x -o -name '*.so*' \) -print)

cd "$work"
for library in $("$readelf" -d "$build/bin/dt2" | sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p'); do echo "not a library" >"$library"; done
"$build/bin/dt2" --version
installed/bin/dt2 --version
exit $status
