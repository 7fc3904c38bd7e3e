# shellcheck shell=bash disable=SC2154
# Builds with Clang's sanitizers, for the tests that need no GPU, the thread tests and the fuzzers.

clang_version=19
host_tests=(base formats graph_{ir,ops,reference} compiler_{kernel,render,schedule} onnx)

# build_sanitized address|thread TARGET...
build_sanitized() {
  local folder=$root/build/$1-sanitizer
  install_apt_packages
  if ! have "clang++-$clang_version" || ! have "llvm-symbolizer-$clang_version"; then
    install_apt {clang,llvm}-"$clang_version" "libclang-rt-$clang_version-dev"
  fi
  [[ -e $folder/build.ninja ]] ||
    cmake -S "$root" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Dev -DWEFT_UNITY_BUILD=ON \
      -DCMAKE_CXX_COMPILER="clang++-$clang_version" -DWEFT_SANITIZE="$1" --log-level=WARNING >&2
  cmake --build "$folder" --target "${@:2}" >&2
}

# run_sanitized address|thread FOLDER...
run_sanitized() {
  local folders=("${@:2}")
  build_sanitized "$1" "${folders[@]/#/test_}"
  # Vulkan's validation layer has leaks and races of its own.
  WEFT_VULKAN_VALIDATE=0 run_ctest "$root/build/$1-sanitizer" "${folders[@]}"
}

# fuzz NAME [LIBFUZZER_ARGS...]: what it finds stays in build/fuzz/NAME, for the next time.
fuzz() {
  local folder=$root/build/fuzz/$1
  build_sanitized address "fuzz_$1"
  mkdir -p "$folder/corpus"
  "$root/build/address-sanitizer/tests/fuzz/fuzz_$1" -artifact_prefix="$folder/" \
    -max_total_time=600 "${@:2}" "$folder/corpus"
}

# Only shows that they work. With one seed and a new corpus, a failure here is no matter of luck.
try_fuzzers() {
  local program corpus=$root/build/fuzz/trial
  build_sanitized address fuzzers
  for program in "$root"/build/address-sanitizer/tests/fuzz/fuzz_*; do
    say "${program##*/}"
    rm -rf "$corpus" && mkdir -p "$corpus"
    "$program" -seed=1 -runs=1000 -verbosity=0 -print_funcs=0 -artifact_prefix="$corpus-" "$corpus"
  done
}

# Python is not built with ASan, so the runtime is preloaded, and what Python leaks is not reported.
run_provider_sanitized() {
  local compiler=clang++-$clang_version
  build_python
  build_sanitized address weft_provider
  LD_PRELOAD="$("$compiler" "-print-file-name=libclang_rt.asan-$(uname -m).so") libstdc++.so.6" \
    ASAN_OPTIONS=detect_leaks=0 WEFT_VULKAN_VALIDATE=0 \
    WEFT_TEST_PROVIDER=$root/build/address-sanitizer/libonnxruntime_providers_weft.so \
    "$models_venv/bin/python" -m pytest --quiet --capture=sys -k 'not 2_gb and not llama' \
    "$root"/tests/provider/test_{sessions,bound_caches}.py
}

test_sanitizers() {
  run_sanitized address "${host_tests[@]}"
  run_provider_sanitized
  try_fuzzers
  TSAN_OPTIONS=suppressions=$root/tests/model/threads/suppressions.txt \
    run_sanitized thread model_threads
}
