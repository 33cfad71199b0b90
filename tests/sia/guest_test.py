"""The installed units and DKMS's modules, under real systemd and Debian's own kernel."""

import json

import guests
from archives import NEXT_RELEASE, RELEASE, next_archive
from cluster import wait_for

BUILD_OPTIONS = ("--virtual-ntb", "--build-host", "builder", "--patience", "300")
HARDENING = "NoNewPrivileges,ProtectSystem,PrivateUsers,SystemCallFilter,MemoryDenyWriteExecute"
TRACES = ("find /etc /opt /usr/local /usr/src /var/lib/dkms /lib/modules -ipath '*porpoise*' "
          "-o -name 'dis_*' -o -name DIS -o -name 'ntb*'; grep ntb /proc/modules; "
          "getent group porpoise; pgrep -l ^dis_; true")


class InGuests(guests.Case):
    @staticmethod
    def ask(guest, command):
        return json.loads(guest.run(f"porpoise {command} --json", check=False).stdout or "{}")

    def await_up(self):
        wait_for(lambda: self.ask(self.guests[0], "status").get("state") == "UP", "the cluster")

    def driver_of(self, guest):
        return guest.run("cat /sys/module/porpoise_ntb/version").stdout.partition("+")[0]

    def assert_secure_boot_stops_it(self, guest):
        """Lockdown is what Secure Boot turns on, and what rejects the module."""
        guest.run("echo integrity >/sys/kernel/security/lockdown")
        said = self.setup("--install-all", *BUILD_OPTIONS, status=1)
        self.assertRegex(said, rf"FAILED: {guest.name}: .*Secure Boot.*mokutil --import (\S+\.der)")
        self.assertEqual(said.count("building the modules for"), 1)
        self.assertEqual(guest.run(TRACES).stdout, "/var/lib/dkms/porpoise-signer.der\n")

    def assert_accelerates_redis(self, server, client):
        server.run("printf 'bind 0.0.0.0\\nprotected-mode no\\n' >>/etc/redis/redis.conf")
        hardening = server.run(f"systemctl show -p {HARDENING} redis-server").stdout
        self.assertIn("NoNewPrivileges=yes", hardening)
        server.run("porpoise sockets enable redis-server --now", 180)
        self.assertEqual(server.run(f"systemctl show -p {HARDENING} redis-server").stdout,
                         hardening)
        self.assert_redis_uses_the_fabric(server, client)

    def assert_redis_uses_the_fabric(self, server, client):
        before = self.ask(server, "sockets")["totals"]["fabric_bytes"]
        client.run(f"porpoise run --sockets -- redis-benchmark -h {server.name} -c 1 -n 3000 "
                   "-d 1000 -t set,get -q", 300)
        self.assertGreater(self.ask(server, "sockets")["totals"]["fabric_bytes"] - before, 1 << 20)

    def test_a_cluster_outlasts_reboots_and_an_upgrade_and_goes_without_a_trace(self):
        near, far = self.guests
        self.assertEqual(far.run(TRACES).stdout, "")
        self.assert_secure_boot_stops_it(far)
        self.reboot(far)
        said = self.setup("--install-all", *BUILD_OPTIONS)
        self.assertIn("The cluster is UP", said)
        self.assertRegex(far.run("dkms status").stdout, rf"porpoise/{RELEASE}\+.*: installed")
        far.run("modinfo ntb ntb_hw_intel ntb_hw_amd ntb_hw_idt ntb_hw_switchtec switchtec")
        self.assert_accelerates_redis(far, near)

        self.reboot(near, far)
        self.await_up()
        near.run("porpoise test --size 1M", 300)
        self.assert_redis_uses_the_fabric(far, near)

        far.start("exec sleep infinity </dev/porpoise")
        said = self.setup("--upgrade", *BUILD_OPTIONS[1:], release=next_archive())
        self.assertRegex(said, "node8: needs a reboot")
        self.assertEqual([self.driver_of(near), self.driver_of(far)], [NEXT_RELEASE, RELEASE])
        self.reboot(far)
        self.await_up()
        self.assertEqual(self.driver_of(far), NEXT_RELEASE)

        self.assertIn("redis-server.service is no longer accelerated",
                      self.setup("--uninstall", "--purge"))
        far.run("systemctl restart redis-server && redis-cli ping", 180)
        self.assertEqual([guest.run(TRACES).stdout for guest in self.guests], ["", ""])
