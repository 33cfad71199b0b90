# shellcheck shell=bash disable=SC2034 # The scripts that source this file use the lists.
# The Debian packages that each job needs, and installing them.

mapfile -t product_packages < <(awk '$1 == "build" && $2 != "-" { print $2 }' \
  "$(dirname "${BASH_SOURCE[0]}")/../../cmake/prerequisites.txt")
product_packages+=(make ccache)

on_debian_12() {
  grep -qs '^12\.' /etc/debian_version
}

lint_packages=(clang-format-14 clang-tidy-14 shellcheck flake8 mypy)
test_packages=(
  "${product_packages[@]}" mold libgtest-dev libgmock-dev librapidcheck-dev
  iperf3 iproute2 iputils-ping nftables procps runc strace groff-base mount util-linux openssl python3
  hpcc libfabric-bin libopenmpi-dev openmpi-bin pocl-opencl-icd gnuplot-nox
)
! on_debian_12 || test_packages+=("${lint_packages[@]}")
archive_packages=(makeself git openssh-client lintian rpm dpkg-dev file)
module_packages=(gcc-12 make binutils libelf1 perl xz-utils zstd util-linux)
kernel_lint_packages=("${module_packages[@]}" sparse)
guest_packages=("${module_packages[@]}" g++ python3 qemu-system-x86 busybox-static cpio kmod
  openssl)

on_debian() {
  command -v dpkg-query >/dev/null
}

# Prints those of the named packages that are not installed, one a line.
missing_packages() {
  local installed package
  on_debian || return 0
  installed=$(dpkg-query --show --showformat '${Package} ${db:Status-Status}\n')
  for package in "$@"; do
    grep -qxF "$package installed" <<<"$installed" || echo "$package"
  done | sort -u
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif ! command -v sudo >/dev/null; then
    return 1
  elif [[ -t 0 ]]; then
    sudo "$@"
  else
    sudo --non-interactive "$@"
  fi
}

# Installs those of the named packages that are missing. Needs root only if there are any.
install_packages() {
  if ! on_debian; then
    say "This is not Debian, so it is up to you to install the equivalents of: $*"
    return
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0

  say "Installing ${missing[*]}"
  # One broken source fails the update, though the others may have all that is needed.
  as_root apt-get -qq update || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    install --no-install-recommends "${missing[@]}" && return
  say "Could not install them. Run this as root, then try again:"
  say "  apt-get update && apt-get install --no-install-recommends ${missing[*]}"
  return 1
}
