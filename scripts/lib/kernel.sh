# shellcheck shell=bash disable=SC2154 # common.sh sets root and cache.
# Debian's kernels, unpacked into the cache, and our modules built against them.
#
# A kernel's folder holds `release`, `vmlinux`, `headers`, `source` (the few parts we use) and
# `modules` (Debian's that the guests need, and the NTB core and clients, which Debian leaves out).

declare -A kernel_meta_package=([6.1]=linux-headers-amd64 [6.12]=linux-headers-6.12-amd64)
kernel_folder_format=2 # Raise it when fetch_kernel changes what a folder holds.

# The folders with a Kbuild file, parents first. No module uses the symbols of another folder's.
mapfile -t module_folders < <(cd "$root" &&
  find driver tests/guests -name Kbuild -printf '%h\n' 2>/dev/null | LC_ALL=C sort)

stock_modules=(
  drivers/virtio drivers/net/virtio_net.ko drivers/net/net_failover.ko net/core/failover.ko
  drivers/char/virtio_console.ko lib/dim net/9p fs/9p fs/netfs fs/fscache fs/overlayfs
  drivers/net/tun.ko net/ipv4/inet_diag.ko net/ipv4/udp_diag.ko
)
source_parts=(
  drivers/ntb drivers/net/ntb_netdev.c tools/testing/selftests/ntb/ntb_test.sh
  scripts/checkpatch.pl scripts/spelling.txt scripts/const_structs.checkpatch
)

# locked FILE COMMAND... runs the command while no other script holds the file's lock.
locked() {
  mkdir -p "$(dirname "$1")"
  (flock 9 && "${@:2}") 9>"$1"
}

# depends_on PACKAGE PATTERN prints the package's first dependency that matches.
depends_on() {
  apt-cache depends "$1" 2>/dev/null | sed -n 's/^ *Depends: //p' | grep -m1 -- "$2"
}

# download_kernel SERIES puts the packages in the current folder, and writes `release`.
download_kernel() {
  local meta=${kernel_meta_package[$1]} headers common kbuild version
  if ! depends_on "$meta" ^linux-headers >/dev/null; then
    as_root apt-get -qq update || true
  fi
  headers=$(depends_on "$meta" ^linux-headers) ||
    die "apt knows no $meta; it is in Debian 12 for amd64, after 'apt-get update'"
  common=$(depends_on "$headers" -common)
  kbuild=$(depends_on "$headers" ^linux-kbuild)
  version=$(apt-cache show --no-all-versions "$headers" | sed -n 's/^Version: //p')
  echo "${headers#linux-headers-}" >release
  apt-get -qq -o APT::Sandbox::User=root download "$headers" "$common" "$kbuild" \
    "linux-image-$(<release)" "linux-source-$1=$version" ||
    die "could not download Linux $version; if Debian has replaced it, run 'apt-get update'"
}

unpack_source() {
  mkdir source
  dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO "./usr/src/linux-source-$1.tar.xz" |
    xz -dT0 | tar -x -C source --strip-components=1 "${source_parts[@]/#/linux-source-$1/}"
}

unpack_headers() {
  local package
  for package in linux-headers-*.deb linux-kbuild-*.deb; do
    dpkg -x "$package" .
  done
  ln -s "usr/src/linux-headers-$(<release)" headers
  sed -i "s|/usr/src/|$PWD/usr/src/|" headers/Makefile
}

# Guests boot seconds sooner from the bare kernel than if they had to decompress it.
decompress_kernel() {
  local sectors offset length decompress=xz
  read -r sectors < <(od -An -tu1 -j$((0x1f1)) -N1 "$1")
  read -r offset length < <(od -An -tu4 -j$((0x248)) -N8 "$1")
  grep -qx CONFIG_KERNEL_XZ=y headers/.config || decompress=zstd
  # The payload's last four bytes are its size, and no part of the stream.
  dd if="$1" bs=1M iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) \
    count=$((length - 4)) status=none | "$decompress" -d >vmlinux
}

unpack_image() {
  local part
  dpkg -x linux-image-*.deb image
  decompress_kernel image/boot/vmlinuz-*
  mkdir modules
  # What is a module in one series is built in, or absent, in another.
  for part in "${stock_modules[@]}"; do
    find image -type f -path "*/kernel/$part*" -exec cp -t modules {} +
  done
  find modules -name '*.xz' -exec xz -d {} +
  rm -r image
}

# kbuild FOLDER [MAKE_ARGUMENT...] builds against $kernel. BTF would need pahole.
kbuild() {
  make -s -j"$(nproc)" -C "$kernel/headers" M="$1" CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}" >&2
}

# install_modules FROM TO
install_modules() {
  local module
  while read -r module; do
    objcopy --strip-debug "${module%.*}.ko" "$2/$(basename "${module%.*}").ko"
  done <"$1/modules.order"
}

build_ntb_core() {
  mkdir ntb
  cp source/drivers/ntb/{core,ntb_transport}.c source/drivers/ntb/test/ntb_{tool,pingpong,perf}.c \
    source/drivers/net/ntb_netdev.c ntb
  printf '%s\n' 'ntb-y := core.o' \
    'obj-m := ntb.o ntb_tool.o ntb_pingpong.o ntb_perf.o ntb_transport.o ntb_netdev.o' >ntb/Kbuild
  kbuild "$PWD/ntb" modules
  install_modules ntb modules
}

fetch_kernel() {
  [[ ! -e $kernel/complete ]] || return 0
  say "Fetching Debian's Linux $1 into $kernel"
  rm -rf "$kernel"
  mkdir "$kernel"
  cd "$kernel" || return
  download_kernel "$1"
  unpack_source "$1"
  unpack_headers
  unpack_image
  rm ./*.deb
  build_ntb_core
  touch complete
}

# use_kernel SERIES sets `kernel` to its folder, and `kernel_build` to this checkout's for it.
use_kernel() {
  [[ -v kernel_meta_package[$1] ]] || die "no kernel is called '$1'; choose 6.1 or 6.12"
  [[ $cache != *[[:space:]:]* ]] ||
    die "the kernel's build cannot work in '$cache'; set XDG_CACHE_HOME to a plainer path"
  kernel=$cache/kernels/$1-$kernel_folder_format
  kernel_build=$kernel/builds/$(cksum <<<"$root" | cut -d' ' -f1)
  locked "$kernel.lock" fetch_kernel "$1"
}

# Prints the module folder that a file of the checkout belongs to, if any.
module_folder_of() {
  local folder owner=
  for folder in "${module_folders[@]}"; do
    [[ $1 != "$folder"/* ]] || owner=$folder
  done
  echo "$owner"
}

# Prints the sources of a module folder, relative to it.
module_sources() {
  local file
  while read -r file; do
    [[ $(module_folder_of "$1/$file") != "$1" ]] || echo "$file"
  done < <(find "$root/$1" -type f \( -name '*.[ch]' -o -name Kbuild \) -printf '%P\n' | sort)
}

# link_sources FOLDER TO. Kbuild writes beside the sources, so it gets links to them.
link_sources() {
  local file
  mkdir -p "$2"
  find "$2" -type l -delete
  while read -r file; do
    mkdir -p "$(dirname "$2/$file")"
    ln -s "$root/$1/$file" "$2/$file"
  done < <(module_sources "$1")
}

# kbuild_folder FOLDER [MAKE_ARGUMENT...] builds a module folder, with warnings as errors.
kbuild_folder() {
  local objects=$kernel_build/objects/${1//\//-}
  link_sources "$1" "$objects"
  kbuild "$objects" W=1 KCFLAGS=-Werror KBUILD_EXTRA_SYMBOLS="$kernel/ntb/Module.symvers" \
    "${@:2}" modules 2>&1 | sed "s|$objects/|$1/|g" >&2
}

# if_changed STAMP DIGEST COMMAND... runs the command, unless it last succeeded with that digest.
if_changed() {
  [[ ! -e $1 || $(<"$1") != "$2" ]] || return 0
  rm -f "$1"
  "${@:3}"
  echo "$2" >"$1"
}

# Even a make that finds nothing to do takes a second, so sources are compared first.
sources_digest() {
  (cd "$root/$1" && module_sources "$1" | xargs -d'\n' sha256sum "$root/scripts/lib/kernel.sh")
}

# Builds our modules, and leaves them in $kernel_build/modules. Call it under $kernel_build.lock.
build_modules() {
  local folder objects
  rm -rf "$kernel_build/modules"
  mkdir -p "$kernel_build/modules"
  for folder in "${module_folders[@]}"; do
    objects=$kernel_build/objects/${folder//\//-}
    if_changed "$objects.stamp" "$(sources_digest "$folder")" kbuild_folder "$folder"
    install_modules "$objects" "$kernel_build/modules"
  done
}
