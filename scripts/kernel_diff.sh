#!/usr/bin/env bash
# Diffs the kernels generated for a fixed corpus at two revisions. Like diff, it exits with 1 if
# they differ and with 2 on trouble.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

scratch=$(mktemp -d)
status=2
trap 'rm -rf "$scratch"; exit $status' EXIT

# write_corpus BUILD_FOLDER SIDE
write_corpus() {
  mkdir "$scratch/$2"
  "$(find "$1" -type f -name kernel_corpus -print -quit)" "$scratch/$2" >&2
}

# write_corpus_at COMMIT SIDE. Both sides use one tree, so the second rebuilds only what differs.
write_corpus_at() {
  local tree=$scratch/tree
  say "building kernel_corpus at $(git -C "$root" log -1 --format='%h (%s)' "$1")"
  if [[ ! -d $tree ]]; then
    git clone --quiet --shared --no-checkout "$root" "$tree"
    ln -s "$root/.deps" "$tree/.deps"
  fi
  git -C "$tree" checkout --quiet --detach "$1"
  cmake -S "$tree" -B "$tree/build" -G Ninja -DCMAKE_BUILD_TYPE=Dev --log-level=WARNING >&2
  cmake --build "$tree/build" --target kernel_corpus >&2
  write_corpus "$tree/build" "$2"
}

commit_of() {
  git -C "$root" rev-parse --quiet --verify "$1^{commit}" || die "'$1' is not a revision"
}

(($# <= 2)) || die "usage: ./dev kernel-diff [REV_A [REV_B]]"
commit_a=$(commit_of "${1:-HEAD}")
commit_b=$(if (($# == 2)); then commit_of "$2"; fi)

install_apt_packages
mkdir -p "$root/.deps"
write_corpus_at "$commit_a" a
if [[ -n $commit_b ]]; then
  write_corpus_at "$commit_b" b
else
  build kernel_corpus
  write_corpus "$root/build" b
fi

cd "$scratch"
if diff --recursive --unified --new-file --color=auto a b; then
  status=0
  say "the kernels are the same"
else
  status=$?
fi
