"""Two guests that boot Debian 12 with systemd from disks, and a build machine for their kernel."""

import contextlib
import shlex
import shutil
import socket
import sys

import archives
from archives import ROOT, call
from machines import BUILD_PACKAGES, Machine, debian_root

sys.path.append(str(ROOT / "tests/guests"))

from rig import Disk, Guests  # noqa: E402
from rig.image import Image  # noqa: E402

NODES = "node4,node8"

# The guests have no way to Debian's archive, so they have all that the installer would fetch.
GUEST_PACKAGES = ("linux-image-amd64", "systemd-sysv", "dbus", "udev", "iproute2", "procps",
                  "openssh-server", "redis-server", "dkms", *BUILD_PACKAGES)
# Emulated, depmod would take minutes over all of Debian's modules.
SLIM_DOWN = """
cd /lib/modules/*
find kernel -name '*.ko' ! -name 'virtio*' ! -name '*failover.ko' ! -name ext4.ko ! -name jbd2.ko \\
  ! -name mbcache.ko ! -name 'crc*.ko' ! -name autofs4.ko -delete
depmod "${PWD##*/}"
update-initramfs -u
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service getty.target
"""
RIG_UNIT = """\
[Unit]
Before=network.target
Wants=network.target

[Service]
ExecStartPre=sh -ec 'read -r name </proc/sys/kernel/hostname; \\
  ip address add 10.77.0.$${name#node}/24 dev eth0; ip link set eth0 up; \\
  ip address add 10.0.2.15/24 dev eth1; ip link set eth1 up'
ExecStart=sh -c 'mkdir -p /run/rig; exec /usr/local/sbin/rig-agent /dev/vport*p1'
Restart=always
StartLimitInterval=0
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Case(archives.Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.home / "key")
        disks = self.make_disks()
        self.write_ssh_config(disks, self.start_builder())
        self.guests = self.enterContext(Guests(disks=disks))
        self.await_boot()

    def admit_the_admin(self, machine):
        machine.write("/root/.ssh/authorized_keys", (self.home / "key.pub").read_text())
        with open(self.home / "known_hosts", "a") as known:
            key = machine.path("/etc/ssh/ssh_host_ed25519_key.pub").read_text()
            known.write(f"{machine.name} {key}")

    def make_disks(self):
        base = debian_root("bookworm", GUEST_PACKAGES, SLIM_DOWN)
        model = Machine(self, "guest", base)
        self.admit_the_admin(model)
        model.write("/etc/hosts", "127.0.0.1 localhost\n10.77.0.4 node4\n10.77.0.8 node8\n")
        model.write("/etc/systemd/system/rig.service", RIG_UNIT)
        model.shell("rm -f /etc/hostname; "
                    "ln -s ../rig.service /etc/systemd/system/multi-user.target.wants")
        with contextlib.closing(Image("6.1")) as image:
            shutil.copy(image.agent, model.path("/usr/local/sbin/rig-agent"))
        model.shell("mkdir /run/root; mount --bind / /run/root")
        call("mkfs.ext4", "-q", "-d", f"{model.path('/run/root')}/", self.home / "4.img", "4G")
        call("cp", "--sparse=always", self.home / "4.img", self.home / "8.img")
        return tuple(Disk(self.home / f"{node}.img", (base / "vmlinuz").resolve(),
                          (base / "initrd.img").resolve(), free_port()) for node in (4, 8))

    def start_builder(self):
        """It has nothing for the job yet. ssh reaches it through a pipe."""
        builder = Machine(self, "builder", debian_root("bookworm", ("openssh-server", "ccache")),
                          own_network=False)
        self.admit_the_admin(builder)
        builder.run("mkdir", "/run/sshd")
        return builder

    def write_ssh_config(self, disks, builder):
        (self.home / "ssh_config").write_text(
            f"IdentityFile {self.home}/key\nUserKnownHostsFile {self.home}/known_hosts\n"
            f"Host builder\nProxyCommand {shlex.join(builder.inside)} /usr/sbin/sshd -i\n"
            + "".join(f"Host {name}\nHostName 127.0.0.1\nPort {disk.ssh_port}\nHostKeyAlias guest\n"
                      for name, disk in zip(NODES.split(","), disks)))

    def command(self, *words, **options):
        return super().command(*words, "--batch", "--nodes", NODES, "--ssh-config",
                               self.home / "ssh_config", **options)

    def await_boot(self):
        """A failed unit fails this."""
        self.guests.run("systemctl is-system-running --wait || { systemctl --failed; false; }", 300)

    def reboot(self, *guests):
        for guest in guests:
            guest.shut_down()
        for guest in guests:
            guest.power_on()
        for guest in guests:
            guest.wait_until_booted()
        self.await_boot()
