# shellcheck shell=bash disable=SC2154
# Builds and tests for Windows, for Arm, and with macOS's compiler and C++ library, all on Debian.
# Source common.sh first.

portable_tests=(base formats graph_{ir,ops,reference} compiler_{kernel,schedule})

# configure_for SYSTEM FOLDER [CMAKE_OPTION...]: with cmake/toolchains/SYSTEM.cmake.
configure_for() {
  local folder=$2 headers=$root/build/headers name options=()
  [[ -e $folder/build.ninja ]] && return
  install_apt_packages
  # /usr/include also has this machine's C library, so only links to the portable headers are shown.
  mkdir -p "$headers/include"
  for name in CLI fmt nlohmann protozero spirv stb vk_video vulkan; do
    ln -sfn "/usr/include/$name" "$headers/include/$name"
  done
  for name in fmt CLI11 nlohmann_json GTest; do options+=("-DCMAKE_DISABLE_FIND_PACKAGE_$name=ON"); done
  for name in FMT CLI11 JSON; do options+=("-DFETCHCONTENT_SOURCE_DIR_$name=$headers"); done
  for name in PROTOZERO VULKAN SPIRV; do options+=("-D${name}_INCLUDE_DIR=$headers/include"); done
  cmake -S "$root" -B "$folder" -G Ninja --toolchain "$root/cmake/toolchains/$1.cmake" \
    -DCMAKE_BUILD_TYPE=Dev -DWEFT_UNITY_BUILD=ON -DWEFT_WITH_EGL=OFF "${options[@]}" \
    -DSTB_INCLUDE_DIR="$headers/include/stb" -DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest \
    --log-level=WARNING "${@:3}" >&2
}

# build_for SYSTEM FOLDER...: the command, and those folders of tests.
build_for() {
  local folders=("${@:2}")
  cmake --build "$root/build/$1" --target weft "${folders[@]/#/test_}" >&2
}

# configure_windows FOLDER [CMAKE_OPTION...]
configure_windows() {
  have x86_64-w64-mingw32-g++-posix || install_apt g++-mingw-w64-x86-64-posix libz-mingw-w64-dev
  configure_for windows "$@"
}

# test_windows FOLDER...
test_windows() {
  configure_windows "$root/build/windows"
  { have wine && have Xvfb; } || install_apt wine wine64 xvfb xauth
  build_for windows "$@"
  cmake --build "$root/build/windows" --target bcryptprimitives >&2
  (
    # Wine's Vulkan has no layers, its Direct3D 12 no shader compiler, and its paths follow the locale.
    export WINEPREFIX=$root/build/wine WINEDEBUG=-all LC_ALL=C.UTF-8 WEFT_VULKAN_VALIDATE=0 \
      WINEDLLOVERRIDES='d3d12,mscoree,mshtml,winedbg.exe='
    coproc display { exec Xvfb -displayfd 1 2>/dev/null; } # Its Vulkan needs one.
    trap 'kill "$display_PID"; wineserver --kill' EXIT
    read -ru "${display[0]}" DISPLAY
    export DISPLAY=:$DISPLAY
    # Services that a test started would hold its output open.
    mkdir -p "$WINEPREFIX"
    { wineserver --persistent && wineboot; } &>/dev/null
    cp "$root/build/windows/tests/bcryptprimitives.dll" "$WINEPREFIX/drive_c/windows/system32"
    run_ctest "$root/build/windows" "$@"
  )
}

test_arm() {
  { have aarch64-linux-gnu-g++ && have qemu-aarch64; } || install_apt g++-aarch64-linux-gnu qemu-user
  local zlib=$tools_folder/zlib-arm
  install_conda "$zlib" lib/libz.a --platform linux-aarch64 zlib
  configure_for arm "$root/build/arm" \
    -DZLIB_INCLUDE_DIR="$zlib/include" -DZLIB_LIBRARY="$zlib/lib/libz.a"
  build_for arm "${portable_tests[@]}" onnx
  run_ctest "$root/build/arm" "${portable_tests[@]}"
  # These few tests of the importer need a Vulkan driver.
  qemu-aarch64 -L /usr/aarch64-linux-gnu "$root/build/arm/tests/test_onnx" --gtest_brief=1 \
    --gtest_filter='-Stages.*/1:Stages.*/2:*OnAnyDevice:*.Tuning*'
}

test_libcxx() {
  [[ -e /usr/lib/llvm-19/include/c++/v1 ]] || install_apt clang-19 libc++-19-dev libc++abi-19-dev
  configure_for libcxx "$root/build/libcxx"
  cmake --build "$root/build/libcxx" >&2
  run_ctest "$root/build/libcxx" "${portable_tests[@]}" onnx cli engine
}

# One wheel, built with the oldest Python that has the stable ABI, must serve a later one too.
test_wheel() {
  local folder=$root/build/wheel version
  for version in 3.12 3.14; do
    install_conda "$tools_folder/python-$version" bin/pip "python=$version" pip
  done
  rm -rf "$folder"
  "$tools_folder/python-3.12/bin/pip" wheel --quiet --no-deps --wheel-dir "$folder" "$root"
  "$tools_folder/python-3.12/bin/pip" install --quiet --root-user-action=ignore auditwheel patchelf
  PATH=$tools_folder/python-3.12/bin:$PATH \
    auditwheel repair --wheel-dir "$folder/repaired" "$folder"/*-cp312-abi3-*.whl
  for version in 3.12 3.14; do
    "$tools_folder/python-$version/bin/python" -m venv "$folder/$version"
    "$folder/$version/bin/pip" install --quiet "$folder"/repaired/*.whl
    "$folder/$version/bin/python" -c 'import weft; assert (weft.Tensor([1.0]) + 1).item() == 2'
    "$folder/$version/bin/weft" devices --test >/dev/null
  done
}
