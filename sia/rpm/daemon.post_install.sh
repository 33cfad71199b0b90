# shellcheck shell=sh
getent group porpoise >/dev/null || groupadd --system porpoise
ldconfig || :
if command -v systemctl >/dev/null; then
  systemd-tmpfiles --create porpoise.conf || :
  # The argument is the number of versions that are installed now.
  [ "$1" -gt 1 ] || systemctl --no-reload enable @services@ || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  systemctl try-restart @daemons@ || :
fi
