# shellcheck shell=sh
dkms install --force -m porpoise -v @PROJECT_VERSION@ ||
  echo "porpoise-dkms: no modules were built; install the kernel's headers, and run: dkms autoinstall"
