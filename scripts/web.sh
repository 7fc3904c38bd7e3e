# shellcheck shell=bash disable=SC2154
# The npm package's tools and build. Source common.sh first.

emscripten_prefix=$tools_folder/emscripten
binaryen_prefix=$tools_folder/binaryen

# with_emscripten COMMAND...
with_emscripten() {
  if have emcc; then
    "$@"
    return
  fi
  have micromamba || die "the web build needs emcc (Emscripten 4) on PATH, or micromamba to install it"
  install_conda "$emscripten_prefix" bin/emcc emscripten=4.0.9
  # The Binaryen that comes with it is too old to optimise what it links.
  install_conda "$binaryen_prefix" bin/wasm-opt binaryen=121
  PATH=$PATH:$emscripten_prefix/bin EM_BINARYEN_ROOT=$binaryen_prefix "$@"
}

# install_node_packages FOLDER
install_node_packages() {
  local installed=$1/node_modules/installed-lock.json
  cmp -s "$1/package-lock.json" "$installed" && return
  have npm || install_apt nodejs npm
  say "installing npm packages in $1"
  npm --prefix "$1" ci --silent --ignore-scripts --no-audit --no-fund >&2
  cp "$1/package-lock.json" "$installed"
}

install_chromium() {
  [[ -n ${WEFT_CHROMIUM:-} ]] || have chromium || install_apt chromium
}

# npm_run SCRIPT [ARGS...]
npm_run() {
  install_node_packages "$root/web"
  npm --prefix "$root/web" run --silent "$1" -- "${@:2}"
}

# configure_web FOLDER [CMAKE_OPTION...]
configure_web() {
  install_apt_packages
  with_emscripten emcmake cmake -S "$root" -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    --log-level=WARNING "${@:2}" >&2
}

# build_web [TARGET...]: the package, and other CMake targets beside it.
build_web() {
  [[ -e $root/web/build/build.ninja ]] || configure_web "$root/web/build"
  with_emscripten cmake --build "$root/web/build" --target weft weft-core weft-llm "$@" >&2
  npm_run build >&2
}

run_web() {
  build_web
  [[ $* == --no-serve ]] || exec node "$root/web/demo/serve.js" "$@"
}

# make_test_models NAME SCRIPT [FILE...]: runs the script, unless it and the files are as last time.
make_test_models() {
  local folder=$root/web/build/models/$1
  cat "${@:2}" | cmp -s - "$folder/recipe.txt" && return
  install_python "$models_venv" models
  rm -rf "$folder"
  PYTHONPATH=$root:$root/tests/llm "$models_venv/bin/python" "$2" "$folder" >&2
  cat "${@:2}" >"$folder/recipe.txt"
}

# test_web [ARGS...]: the arguments are those of `node --test`, with paths relative to web/.
test_web() {
  build_web op_suite
  install_chromium
  if [[ ! -d $root/web/build/models/minilm ]]; then
    install_python "$models_venv" models
    PYTHONPATH=$root "$models_venv/bin/python" "$root/tests/models/zoo.py" \
      "$root/web/build/models" minilm >&2
  fi
  install_node_packages "$root/web/test/transformers"
  local models=$root/tests/models
  make_test_models hub "$models/hub_repositories.py"
  make_test_models node "$models/node_cases_for_web.py" "$models"/node_cases*.py \
    "$root/tests/onnx/node-case-failures.txt"
  make_test_models llm "$root/web/test/language_models.py" "$root/tests/llm/checkpoints.py"
  local argument files=("$root"/web/test/*.test.js)
  for argument; do [[ $argument == -* ]] || files=(); done
  if [[ ${WEFT_BROWSER:-} == firefox ]]; then
    test_in_firefox "$@" "${files[@]}"
  else
    npm_run test "$@" "${files[@]}"
    (($# > 0)) || test_in_firefox test/{images,load,run,webgpu,weights}.test.js
  fi
}

test_in_firefox() {
  { have firefox-esr && have xvfb-run; } || install_apt firefox-esr xvfb xauth libgl1-mesa-dri
  WEFT_BROWSER=firefox xvfb-run --auto-servernum npm --prefix "$root/web" run --silent test -- "$@"
}

bench_web() {
  build_web
  install_chromium
  install_node_packages "$root/web/bench"
  install_python "$models_venv" models
  local module=bench.web
  if [[ ${1:-} == llm ]]; then
    module=bench.web_llm
    shift
  fi
  PYTHONPATH=$root "$models_venv/bin/python" -m "$module" "$@"
}
