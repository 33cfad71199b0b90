# shellcheck shell=bash
# What the scripts share: where things go, and how a preset is built.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

say() {
  printf '%s\n' "$*" >&2
}

die() {
  say "${0##*/}: $*"
  exit 1
}

# Prints the comment at the top of the running script.
print_help() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# Succeeds if the folder is, or can be made, this user's own to write in.
claim_folder() {
  mkdir -p "$1" 2>/dev/null && [[ -O $1 && -w $1 ]]
}

# Sets `cache`. An account without a home gets a private temporary folder, for ccache too.
choose_cache() {
  cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/porpoise
  claim_folder "$cache" && return
  export XDG_CACHE_HOME=${TMPDIR:-/tmp}/porpoise-cache-$EUID
  cache=$XDG_CACHE_HOME/porpoise
  if [[ -L $XDG_CACHE_HOME ]] || ! (umask 077 && claim_folder "$XDG_CACHE_HOME"); then
    die "found no cache folder to write in; set XDG_CACHE_HOME to one"
  fi
  mkdir -p "$cache"
}

# Prints where the build called $1 goes: under build/, unless that is another's or read-only.
build_folder() {
  if [[ -O $root ]] && claim_folder "$root/build" && claim_folder "$root/build/$1"; then
    echo "$root/build/$1"
  else
    echo "$cache/build/$(cksum <<<"$root" | cut -d' ' -f1)/$1"
  fi
}

# configure PRESET FOLDER [CMAKE_OPTION...]
configure() {
  local options=(--preset "$1" -S "$root" -B "$2" --log-level=WARNING "${@:3}")
  # CMake refuses a build folder that was moved or copied along with the checkout.
  if ! grep -qsxF "CMAKE_CACHEFILE_DIR:INTERNAL=$2" "$2/CMakeCache.txt"; then
    options+=(--fresh)
  fi
  cmake "${options[@]}" >/dev/null
}

# compile FOLDER [CMAKE_OPTION...]
compile() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}"
}

# build_preset PRESET [CMAKE_OPTION...] builds everything, and sets `build` to the folder.
build_preset() {
  build=$(build_folder "$1")
  say "Building in $build"
  configure "$1" "$build" "${@:2}"
  compile "$build"
}

choose_cache
