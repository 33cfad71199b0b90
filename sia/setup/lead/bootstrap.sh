# shellcheck shell=sh
# Arguments: the agent's size, its machine type, and "root" or "user".
# Takes the agent from standard input, and runs it. Any login shell must pass this on as one quoted
# line: so each statement ends in a semicolon, and there is no single quote or exclamation mark.
exec 2>&1;
say() { echo "porpoise-setup: $1"; };
clean() { rm -rf "$folder"; };
test "$(uname -m)" = "$2" || { say "machine $(uname -m)"; exit 1; };
for place in "${TMPDIR:-/var/tmp}" /tmp "$HOME"; do
  folder=$(mktemp -d "$place/porpoise-setup.XXXXXX") || continue;
  touch "$folder/agent" && chmod 700 "$folder/agent" && test -x "$folder/agent" && break;
  clean;
  folder=;
done;
test -n "$folder" || { say "no folder"; exit 1; };
trap clean EXIT;
say "send";
head -c "$1" >"$folder/agent" || { say "cannot write in $place"; exit 1; };
if test "$3" = user || test "$(id -u)" = 0; then
  "$folder/agent" --serve;
else
  sudo -S -p "porpoise-setup: password?" -- "$folder/agent" --serve;
fi;
