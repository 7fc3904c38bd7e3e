#!/usr/bin/env bash
# Reformats the C++, the Python and the TypeScript with the versions that the lints use.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/web.sh
source "$root/scripts/web.sh"

install_python "$lint_venv" lint
cd "$root"
sources '*.cpp' '*.h' | xargs -d '\n' "$lint_venv/bin/clang-format" -i
"$lint_venv/bin/ruff" check --quiet --select I --fix
"$lint_venv/bin/ruff" format --quiet
npm_run format
