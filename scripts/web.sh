# shellcheck shell=bash disable=SC2154
# The npm package's tools and build. Source common.sh first.

emscripten_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/weft/emscripten
binaryen_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/weft/binaryen

# install_conda PREFIX PROGRAM PACKAGE
install_conda() {
  [[ -x $1/bin/$2 ]] && return
  have micromamba || die "the web build needs emcc (Emscripten 4) on PATH, or micromamba to install it"
  say "installing $3 in $1"
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "$3" >&2
}

# with_emscripten COMMAND...
with_emscripten() {
  if have emcc; then
    "$@"
    return
  fi
  install_conda "$emscripten_prefix" emcc emscripten=4.0.9
  # The Binaryen that comes with it is too old to optimise what it links.
  install_conda "$binaryen_prefix" wasm-opt binaryen=121
  PATH=$PATH:$emscripten_prefix/bin EM_BINARYEN_ROOT=$binaryen_prefix "$@"
}

install_node_packages() {
  local installed=$root/web/node_modules/installed-lock.json
  cmp -s "$root/web/package-lock.json" "$installed" && return
  have npm || install_apt nodejs npm
  say "installing the web tools"
  npm --prefix "$root/web" ci --silent --ignore-scripts --no-audit --no-fund >&2
  cp "$root/web/package-lock.json" "$installed"
}

# npm_run SCRIPT [ARGS...]
npm_run() {
  install_node_packages
  npm --prefix "$root/web" run --silent "$1" -- "${@:2}"
}

# configure_web FOLDER [CMAKE_OPTION...]
configure_web() {
  install_apt_packages
  with_emscripten emcmake cmake -S "$root" -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    --log-level=WARNING "${@:2}" >&2
}

build_web() {
  [[ -e $root/web/build/build.ninja ]] || configure_web "$root/web/build"
  with_emscripten cmake --build "$root/web/build" >&2
  npm_run build >&2
}

# test_web [ARGS...]: the arguments are those of `node --test`, with paths relative to web/.
test_web() {
  build_web
  [[ -n ${WEFT_CHROMIUM:-} ]] || have chromium || install_apt chromium
  if [[ ! -d $root/web/build/models/minilm ]]; then
    install_python "$models_venv" models
    "$models_venv/bin/python" "$root/tests/models/zoo.py" "$root/web/build/models" minilm >&2
  fi
  local argument files=("$root"/web/test/*.test.js)
  for argument; do [[ $argument == -* ]] || files=(); done
  npm_run test "$@" "${files[@]}"
}
