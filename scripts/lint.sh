#!/usr/bin/env bash
# Runs every lint, the quick ones first, and fails at the end if any did. Given C++ files, it
# runs only clang-format and clang-tidy, on those.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

failed=()

# check NAME COMMAND...
check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

tidy() {
  printf '%s\0' "$@" |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$root/build/lint" --quiet --extra-arg=-fno-caret-diagnostics
}

install_python "$lint_venv" lint
PATH=$lint_venv/bin:$PATH
install_apt_packages
# clang-tidy needs a compile command for each file, not for each folder.
cmake -S "$root" -B "$root/build/lint" -G Ninja -DWEFT_UNITY_BUILD=OFF --log-level=WARNING >&2

if (($# > 0)); then
  mapfile -t cpp_files < <(realpath "$@")
  translation_units=("${cpp_files[@]}")
  cd "$root"
else
  cd "$root"
  mapfile -t cpp_files < <(sources '*.cpp' '*.h')
  mapfile -t translation_units < <(sources '*.cpp')
  mapfile -t typed_python < <(sources '*.py' ':!:*/test_*.py' ':!:*/conftest.py')
  mapfile -t shell_files < <(sources '*.sh' dev .ci/run)
  install_python "$models_venv" models
  check includes python3 scripts/check_includes.py "${cpp_files[@]}"
  check shellcheck shellcheck "${shell_files[@]}"
  check "ruff format" ruff format --check --quiet
  check "ruff check" ruff check --quiet
  check mypy mypy --python-executable "$models_venv/bin/python" "${typed_python[@]}"
fi
check clang-format clang-format --dry-run --Werror "${cpp_files[@]}"
check clang-tidy tidy "${translation_units[@]}"

((${#failed[@]} == 0)) || die "failed:$(printf ' [%s]' "${failed[@]}")"
