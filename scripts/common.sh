# shellcheck shell=bash
# Sourced by the other scripts: installs packages and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# What the library and its two programs need.
build_packages=(g++ cmake make ninja-build pkg-config libboost-dev liburing-dev libxxhash-dev
  libfmt-dev libcli11-dev nlohmann-json3-dev)

# install_packages NAME...: installs the build packages and these, where they are missing.
install_packages() {
  local package missing=() sudo=()
  for package in "${build_packages[@]}" "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure NAME OPTION...: sets up build/NAME.
configure() {
  cmake -S "$root" -B "$root/build/$1" -G Ninja --log-level=WARNING "${@:2}"
}

# build NAME TARGET...: builds in build/NAME; everything, if no target is named.
build() {
  ninja -C "$root/build/$1" -j "$(nproc)" "${@:2}"
}
