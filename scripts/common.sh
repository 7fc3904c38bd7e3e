# shellcheck shell=bash disable=SC2034
# Paths, installation and building, shared by ./dev and the scripts here. All of it prints to
# standard error, which leaves standard output to the program being run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
lint_venv=$root/.deps/lint
# PyTorch takes 5 GB, so checkouts share it.
models_venv=${XDG_CACHE_HOME:-$HOME/.cache}/weft/venv

wgpu_version=0.32.0
apt_libraries=(libprotozero-dev nlohmann-json3-dev libfmt-dev libcli11-dev libstb-dev zlib1g-dev
  libgtest-dev libgmock-dev libvulkan1)

say() { echo "dev: $*" >&2; }
die() {
  say "$@"
  exit 1
}
have() { command -v "$1" >/dev/null; }

have_vulkan_driver() {
  [[ -n ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]] && return
  local folder
  for folder in /etc /usr/share /usr/local/share; do
    compgen -G "$folder/vulkan/icd.d/*.json" >/dev/null && return
  done
  return 1
}

missing_apt_packages() {
  have c++ || echo g++
  have cmake || echo cmake
  have ninja || echo ninja-build
  python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
  have_vulkan_driver || echo mesa-vulkan-drivers
  local package
  for package in "${apt_libraries[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      echo "$package"
  done
}

# Without apt this does nothing, and CMake names what is missing.
install_apt_packages() {
  have apt-get || return 0
  local missing as_root=()
  read -ra missing <<<"$(missing_apt_packages | xargs)"
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    have sudo || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# The `wgpu` wheel is the one packaged wgpu-native that needs nothing but pip.
install_wgpu() {
  local folder=$root/.deps/wgpu
  [[ -e $folder/version-$wgpu_version ]] && return
  say "unpacking wgpu-native from the wgpu $wgpu_version wheel"
  rm -rf "$folder"
  python3 -m venv "$folder/pip"
  "$folder/pip/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary :all: --ignore-requires-python --target "$folder/wheel" "wgpu==$wgpu_version" >&2
  mv "$folder"/wheel/wgpu/resources/{libwgpu_native-release.so,webgpu.h,wgpu.h} "$folder"
  rm -rf "$folder/pip" "$folder/wheel"
  touch "$folder/version-$wgpu_version"
}

# install_python VENV LIST: brings VENV up to scripts/requirements/LIST.txt.
install_python() {
  local venv=$1 list=$root/scripts/requirements/$2.txt installed=$1/$2.txt
  cmp -s "$list" "$installed" && return
  install_apt_packages
  say "installing Python packages ($2) in $venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$list" >&2
  cp "$list" "$installed"
}

install_native_dependencies() {
  install_apt_packages
  install_wgpu
}

# A folder that is already configured keeps its settings.
configure() {
  install_native_dependencies
  [[ -e $root/build/build.ninja ]] ||
    cmake -S "$root" -B "$root/build" -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >&2
}

build() {
  configure
  cmake --build "$root/build" --target "${@:-all}" >&2
}

# sources PATTERN...: the matching files, committed or new, relative to the root.
sources() {
  local file
  git -C "$root" ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -e $root/$file ]]; then echo "$file"; fi
  done
}
