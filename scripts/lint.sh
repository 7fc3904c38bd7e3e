#!/usr/bin/env bash
# Runs every lint, the quick ones first, and fails at the end if any did. Given C++ files, it
# runs only clang-format and clang-tidy, on those.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/web.sh
source "$root/scripts/web.sh"
# shellcheck source=scripts/other_systems.sh
source "$root/scripts/other_systems.sh"

failed=()

# check NAME COMMAND...
check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

# tidy BUILD_FOLDER "COMPILER_FLAGS" FILE...
tidy() {
  local flags
  read -ra flags <<<"-fno-caret-diagnostics $2"
  flags+=("-I$root/include") # For what is built only against an installed copy.
  printf '%s\0' "${@:3}" | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$1" --quiet \
    --config-file="$root/.clang-tidy" "${flags[@]/#/--extra-arg=}"
}

# Most of a file's time goes to the standard headers, so the whole tree is checked a folder at a
# time, as it is built. What the build leaves out of its units is checked alone.
tidy_by_folder() {
  local folder=$root/build/lint-folders units alone
  cmake -S "$root" -B "$folder" -G Ninja -DWEFT_UNITY_BUILD=ON -DWEFT_BUILD_PYTHON=ON \
    --log-level=WARNING >&2 || return
  mapfile -t units < <(grep -oP '"file": "\K[^"]+/Unity/[^"]+' "$folder/compile_commands.json")
  mapfile -t alone < <(grep -vxFf <(grep -ohP '#include "\K[^"]+' "${units[@]}") <(realpath -s "$@"))
  tidy "$folder" "" "${units[@]}" "${alone[@]}"
}

tidy_by_file() {
  cmake -S "$root" -B "$root/build/lint" -G Ninja -DWEFT_UNITY_BUILD=OFF -DWEFT_BUILD_PYTHON=ON \
    --log-level=WARNING >&2 && tidy "$root/build/lint" "" "$@"
}

# Files that only Emscripten compiles are checked with its headers and for its target.
tidy_web() {
  configure_web "$root/web/build/lint" -DWEFT_UNITY_BUILD=OFF &&
    tidy "$root/web/build/lint" "$(with_emscripten em++ --cflags -fwasm-exceptions)" "$@"
}

# Likewise with mingw-w64's, whose C++ library Clang does not find by itself.
tidy_windows() {
  configure_windows "$root/build/lint-windows" -DWEFT_UNITY_BUILD=OFF || return
  local library
  library=$(x86_64-w64-mingw32-g++-posix -print-file-name=include/c++)
  tidy "$root/build/lint-windows" "-isystem$library -isystem$library/x86_64-w64-mingw32" "$@"
}

install_python "$lint_venv" lint
PATH=$lint_venv/bin:$PATH
install_apt_packages

if (($# > 0)); then
  tidy_native=tidy_by_file
  mapfile -t cpp_files < <(realpath "$@")
  translation_units=("${cpp_files[@]}")
  cd "$root"
else
  tidy_native=tidy_by_folder
  cd "$root"
  mapfile -t cpp_files < <(sources '*.cpp' '*.h')
  mapfile -t translation_units < <(sources '*.cpp')
  mapfile -t typed_python < <(sources '*.py' ':!:*/test_*.py' ':!:*/conftest.py')
  mapfile -t shell_files < <(sources '*.sh' dev .ci/run)
  install_python "$models_venv" models
  install_python "$models_venv" pytest
  check includes python3 scripts/check_includes.py "${cpp_files[@]}"
  check shellcheck shellcheck "${shell_files[@]}"
  check "ruff format" ruff format --check --quiet
  check "ruff check" ruff check --quiet
  check biome npm_run lint
  check tsc npm_run typecheck
  check mypy mypy --python-executable "$models_venv/bin/python" "${typed_python[@]}"
fi
check clang-format clang-format --dry-run --Werror "${cpp_files[@]}"

native_units=()
web_units=()
windows_units=()
for file in "${translation_units[@]}"; do
  case ${file#"$root"/} in
    web/* | *_web.cpp) web_units+=("$file") ;;
    *windows* | *wine* | */gl/absent/*) windows_units+=("$file") ;;
    *) native_units+=("$file") ;;
  esac
done
((${#native_units[@]} == 0)) || check clang-tidy "$tidy_native" "${native_units[@]}"
((${#web_units[@]} == 0)) || check "clang-tidy, for the web" tidy_web "${web_units[@]}"
((${#windows_units[@]} == 0)) || check "clang-tidy, for Windows" tidy_windows "${windows_units[@]}"

((${#failed[@]} == 0)) || die "failed:$(printf ' [%s]' "${failed[@]}")"
