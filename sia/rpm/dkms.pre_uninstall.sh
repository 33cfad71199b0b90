# shellcheck shell=sh
dkms remove -m porpoise -v @PROJECT_VERSION@ --all || :
