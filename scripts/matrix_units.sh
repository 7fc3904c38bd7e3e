# shellcheck shell=bash disable=SC2154
# Tests of the kernels for matrix units. Source common.sh first.

# Debian's software driver, validation layer and SPIR-V tools predate cooperative matrices.
matrix_prefix=$tools_folder/lavapipe-26

test_matrix_units() {
  build weft test_tensor test_compiler_codegen
  install_python "$models_venv" models
  install_python "$models_venv" pytest
  install_conda "$matrix_prefix" bin/spirv-val mesa-lavapipe=26 vulkan-validation-layers=1.4 spirv-tools
  (
    cd "$root" || exit
    VK_DRIVER_FILES=$(compgen -G "$matrix_prefix/share/vulkan/icd.d/lvp_icd*.json")
    export VK_DRIVER_FILES VK_LAYER_PATH=$matrix_prefix/share/vulkan/explicit_layer.d
    export LD_LIBRARY_PATH=$matrix_prefix/lib WEFT_TEST_DEVICES=vulkan WEFT_VERIFY=1
    export GALLIVM_PERF=nopt # Optimising one of these kernels can take the driver minutes.
    # Without this folder, processes race to create one, and the driver crashes in the loser.
    export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$root/build}
    PATH=$matrix_prefix/bin:$PATH
    # The driver compiles on one core, so the longest of these runs beside the others.
    build/tests/test_compiler_codegen --gtest_brief=1 --gtest_filter='MatrixUnits.*' &
    build/tests/test_tensor --gtest_brief=1 --gtest_filter='MatMulOps.OtherTypes'
    "$models_venv/bin/python" -m pytest --numprocesses auto --maxprocesses 4 \
      tests/models/test_{matrix_units,precision}.py -k 'matrix_units or vulkan-computed-lowest'
    wait $!
  )
}
