# shellcheck shell=bash disable=SC2154
# Tests with other makers' drivers and shader compilers, as far as they work without their GPUs.
# Source common.sh and web.sh first.

# with_driver MANIFEST COMMAND...
with_driver() { VK_DRIVER_FILES=$1 VK_ICD_FILENAMES=$1 "${@:2}"; }

manifest_of() { compgen -G "/usr/share/vulkan/icd.d/$1_icd*.json"; }

# Even a fast path that Weft would do without must pass here.
passes_self_test() {
  local report
  report=$(WEFT_CACHE_DIR=off "$root/build/weft" devices --test)
  grep -q '(vulkan, ' <<<"$report" || die "no Vulkan adapter was found"
  ! grep FAIL <<<"$report" || die "a check failed"
}

# with_each_driver COMMAND...
with_each_driver() {
  local width
  for width in 128 512; do
    say "lavapipe, with subgroups of $((width / 32))"
    LP_NATIVE_VECTOR_WIDTH=$width with_driver "$(manifest_of lvp)" "$@"
  done
  say SwiftShader
  install_chromium
  with_driver /usr/lib/chromium/vk_swiftshader_icd.json "$@"
}

# The loader hides a driver that calls itself a portability one, as MoltenVK does, unless asked.
test_portability_driver() {
  local manifest=$root/build/portability_icd.json
  sed 's/"ICD": {/& "is_portability_driver": true,/; s/"1\.0\.0"/"1.0.1"/' "$(manifest_of lvp)" >"$manifest"
  with_driver "$manifest" "$root/build/weft" run "$root/examples/digits/digits.onnx" \
    --input "$root/examples/digits/three.png" --device vulkan >/dev/null
}

write_corpus_shaders() {
  build corpus_shaders
  rm -rf "$root/build/shaders"
  "$root/build/tests/corpus_shaders" "$root/build/shaders"
}

# Phones compute mediump in float16, so glslang must find it only within `unpack_halves`.
test_glsl_precision() {
  have glslangValidator || install_apt glslang-tools
  local shader tree
  for shader in "$root"/build/shaders/*.frag; do
    tree=$(glslangValidator -i "$shader") || die "$tree"
    ! grep -E 'mediump|lowp' <<<"$tree" | grep -v unpackHalf2x16 || die "$shader has low precision"
  done
}

test_translations() {
  local naga=$tools_folder/naga shader
  [[ -x $naga/bin/naga ]] || cargo install naga-cli --version ^29 --locked --debug --root "$naga"
  for shader in "$root"/build/shaders/*.wgsl; do
    # naga has the subgroup functions, but refuses their directive.
    sed -i '/^enable subgroups;/d' "$shader"
    "$naga/bin/naga" --metal-version 2.3 --shader-model 60 "$shader" "$shader".{metal,hlsl} ||
      die "naga cannot translate $shader"
  done
}

# test_amd_spills [MODEL...]: AMD's real compiler, on the corpus or on these ONNX files.
test_amd_spills() {
  build build_pipelines
  local family statistics
  for family in vega10 navi21 gfx1100; do
    statistics=$root/build/radv-$family.txt
    WEFT_CACHE_DIR=off RADV_FORCE_FAMILY=$family RADV_DEBUG=shaderstats,nocache \
      with_driver "$(manifest_of radeon)" "$root/build/tests/build_pipelines" "$@" 2>"$statistics" ||
      die "$(tail -n 1 "$statistics")"
    awk -v family="$family" '/^kernel / { kernel = $2 }
      /^Scratch size:/ { ++count; if ($3 > 0) { print family ": " kernel " spills"; failed = 1 } }
      END { print family ": " count " kernels"; exit failed || !count }' "$statistics"
  done
}

test_other_drivers() {
  build weft
  with_each_driver passes_self_test
  test_portability_driver
  write_corpus_shaders
  test_glsl_precision
}
