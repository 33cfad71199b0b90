# shellcheck shell=sh disable=SC2154 # makeself sets the variables, and reads this twice.
# Writes stub.sh in place of makeself's own script, which would take the options for itself.
sed -e "s/@lines@/$SKIP/; s/@size@/$totalsize/; s/@checksum@/$SHAsum/; s/@machine@/$(uname -m)/" \
  "$(dirname "$HEADER")/stub.sh" >"$archname"
