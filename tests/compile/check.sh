#!/usr/bin/env bash
# usage: check.sh CXX FLAGS...
# What a user's compiler says: nothing of the documented calls, and one error for each usual mistake.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
compile=("$@" -std=c++20 -fsyntax-only -fdiagnostics-color=never)

"${compile[@]}" -Wall -Wextra -Wpedantic -Werror options.cpp ../../examples/{quickstart,losses,samplers,training}.cpp

expected=$(sed -n 's|.*// error: ||p' mistakes.cpp)
[[ $("$1" --version) != *clang* ]] || compile+=(-ferror-limit=0)
errors=$(LC_ALL=C "${compile[@]}" mistakes.cpp 2>&1 | grep -E '^[^ ]+ error: ' || true)
if ! diff <(sort <<<"$expected") <(grep -oFf <(echo "$expected") <<<"$errors" | sort) ||
  (($(wc -l <<<"$errors") != $(wc -l <<<"$expected"))); then
  printf 'mistakes.cpp does not give just the errors that it marks, but:\n%s\n' "$errors"
  exit 1
fi
