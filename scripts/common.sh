# shellcheck shell=bash disable=SC2034
# Paths, installation and building, shared by ./dev and the scripts here. All of it prints to
# standard error, which leaves standard output to the program being run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
lint_venv=$root/.deps/lint
# PyTorch alone takes 5 GB, so checkouts share their larger tools.
tools_folder=${XDG_CACHE_HOME:-$HOME/.cache}/weft
models_venv=$tools_folder/venv
# With relative paths, ccache serves copies of the checkout too.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

apt_libraries=(libprotozero-dev nlohmann-json3-dev libfmt-dev libcli11-dev libstb-dev zlib1g-dev
  libgtest-dev libgmock-dev libvulkan1 libvulkan-dev spirv-headers spirv-tools
  vulkan-validationlayers libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri)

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

have_python_headers() {
  local folder
  folder=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null) &&
    [[ -e $folder/Python.h ]]
}

missing_apt_packages() {
  have c++ || echo g++
  have cmake || echo cmake
  have ninja || echo ninja-build
  python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
  python3 -c 'import pip' 2>/dev/null || echo python3-pip # CMake fetches wgpu-native with it.
  have_python_headers || echo python3-dev
  have_vulkan_driver || echo mesa-vulkan-drivers
  local package
  for package in "${apt_libraries[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      echo "$package"
  done
}

# install_apt PACKAGE...
install_apt() {
  local as_root=()
  have apt-get || die "install these first: $*"
  if ((EUID != 0)); then
    have sudo || die "as root, run: apt-get install $*"
    as_root=(sudo)
  fi
  say "installing $*"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >&2
}

# Without apt this does nothing, and CMake names what is missing.
install_apt_packages() {
  have apt-get || return 0
  local missing
  read -ra missing <<<"$(missing_apt_packages | xargs)"
  ((${#missing[@]} == 0)) || install_apt "${missing[@]}"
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

# install_conda PREFIX FILE PACKAGE...: from conda-forge, unless PREFIX has FILE.
install_conda() {
  [[ -e $1/$2 ]] && return
  have micromamba || die "install micromamba, which brings ${*:3}"
  say "installing ${*:3} in $1"
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:3}" >&2 ||
    die "micromamba could not install ${*:3} from conda-forge; run it without --quiet to see why"
}

# A folder that is already configured keeps its settings.
configure() {
  install_apt_packages
  [[ -e $root/build/build.ninja ]] ||
    cmake -S "$root" -B "$root/build" -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >&2
}

build() {
  configure
  cmake --build "$root/build" --target "${@:-all}" >&2
}

# run_ctest BUILD_FOLDER TEST...
run_ctest() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)" \
    --tests-regex "^($(shift && IFS='|' && echo "$*"))\$"
}

# The tests of pip's builds would compile everything twice more without it.
install_ccache() { have ccache || ! have apt-get || install_apt ccache; }

# build_python [TARGET...]: also builds the Python package, and puts it on PYTHONPATH.
build_python() {
  install_python "$models_venv" models
  install_ccache
  configure
  cmake -S "$root" -B "$root/build" -DWEFT_BUILD_PYTHON=ON \
    -DPython_EXECUTABLE="$models_venv/bin/python" --log-level=WARNING >&2
  build python "$@"
  export PYTHONPATH=$root/build/python${PYTHONPATH:+:$PYTHONPATH}
}

# sources PATTERN...: the matching files, committed or new, relative to the root.
sources() {
  local file
  git -C "$root" ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -e $root/$file ]]; then echo "$file"; fi
  done
}
