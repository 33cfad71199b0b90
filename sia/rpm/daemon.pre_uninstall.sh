# shellcheck shell=sh
daemon=@daemon@
# The argument is the number of versions that will be left.
if [ "$1" -eq 0 ] && command -v systemctl >/dev/null; then
  [ ! -d /run/systemd/system ] || systemctl stop @services@ || :
  systemctl --no-reload disable @services@ || :
  # These drop-ins would name a library that is gone.
  [ $daemon != dis_nodemgr ] || rm -f /etc/systemd/system/*.d/porpoise-sockets.conf
fi
