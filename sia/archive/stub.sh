#!/bin/sh
head -n 1 "$0" | grep -q 'sh$' || { echo "$0: this archive is damaged: its line ends were converted; copy it again, as a binary file" >&2; exit 1; } #
# Porpoise's self-installing archive, made with makeself. Run it with --help.
# Behind this script lies a compressed tar file, with the sources and the installer.
lines='@lines@' size='@size@' checksum='@checksum@' machine='@machine@'

fail() {
  [ -z "$folder" ] || rm -rf "$folder"
  printf '%s: %s: %s\n' "$(uname -n)" "$0" "$1" >&2
  exit 1
}

contents() {
  tail -n +$((lines + 1)) "$0"
}

folder=
for tool in gzip sha256sum tar; do
  command -v $tool >/dev/null || fail "this machine has no $tool; install it"
done
[ "$(contents | wc -c)" -eq "$size" ] ||
  fail "this archive is damaged: it is not as long as it was made; copy or download it again"
[ "$(contents | sha256sum)" = "$checksum  -" ] ||
  fail "this archive is damaged: its checksum is wrong; copy or download it again"
[ "$(uname -m)" = "$machine" ] ||
  fail "this archive is for $machine machines; take its sources with \`tail -n +$((lines + 1)) ARCHIVE | tar -xz\`, and build the target sia here"

# Some temporary folders are mounted noexec.
for place in "${TMPDIR:-/var/tmp}" /tmp "$HOME"; do
  folder=$(mktemp -d "$place/porpoise-archive.XXXXXX" 2>/dev/null) || continue
  contents | tar -xz --no-same-owner -C "$folder" 2>/dev/null && [ -x "$folder/porpoise-setup" ] &&
    exec "$folder/porpoise-setup" "$@" # It removes the folder.
  rm -rf "$folder"
done
fail "it cannot be unpacked in ${TMPDIR:-/var/tmp}, /tmp or your home, whose disks are full or mounted noexec; free 20 MB, or set TMPDIR"
