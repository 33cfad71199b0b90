"""`porpoise sockets enable`, with a stand-in for systemctl. guest_test.py has the real one."""

import archives
from archives import BUILD
from machines import Machine

DROP_IN = "/etc/systemd/system/store.service.d/porpoise-sockets.conf"
LIBRARY = "/mnt/build/lib/libsupersockets.so"
SYSTEMCTL = """#!/bin/sh
echo "$*" >>/run/calls
[ "$1" != show ] || cat /run/properties
"""


class Services(archives.Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        self.host = Machine(self, "alpha", binds={"/mnt/build": BUILD})

    def sockets(self, *words, status=0):
        result = self.host.run("/mnt/build/bin/porpoise", "sockets", *words, check=False)
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def pretend(self, **properties):
        self.host.write("/usr/local/bin/systemctl", SYSTEMCTL)
        self.host.shell("chmod +x /usr/local/bin/systemctl; mkdir -p /run/systemd/system")
        properties = {"Id": "store.service", "LoadState": "loaded", **properties}
        self.host.write("/run/properties", "".join(f"{a}={b}\n" for a, b in properties.items()))

    def settings(self):
        return [line for line in self.host.path(DROP_IN).read_text().splitlines()
                if "=" in line and "SupplementaryGroups" not in line]

    def test_a_drop_in_adds_to_the_units_own_settings_and_goes_without_a_trace(self):
        self.pretend(Environment='"NAME=a b" LD_PRELOAD=/lib/100%.so', NoExecPaths="/",
                     RestrictAddressFamilies="AF_INET AF_UNIX", SystemCallFilter="~mount reboot")
        self.sockets("enable", "alias", "--now")
        self.assertEqual(self.settings(), ["After=dis_nodemgr.service",
                                           f'Environment="LD_PRELOAD=/lib/100%%.so:{LIBRARY}"',
                                           f'ExecPaths="-{LIBRARY}"'])
        self.assertEqual(self.host.path("/run/calls").read_text(),
                         "show -- alias.service\ndaemon-reload\ntry-restart -- store.service\n")
        self.assertIn("systemctl restart store.service", self.sockets("disable", "store"))
        self.assertFalse(self.host.has(DROP_IN.rpartition("/")[0]))
        self.assertIn("is not accelerated", self.sockets("disable", "store", status=1))

    def test_a_sandbox_that_is_too_tight_is_not_loosened(self):
        for properties, cure in [
            ({"RestrictAddressFamilies": "AF_INET"}, "RestrictAddressFamilies=AF_UNIX"),
            ({"RestrictAddressFamilies": "~AF_UNIX"}, "RestrictAddressFamilies=AF_UNIX"),
            ({"SystemCallFilter": "~memfd_create:EPERM"}, "`SystemCallFilter=memfd_create`"),
            ({"SystemCallFilter": "read write socket"}, "SystemCallFilter=connect epoll_create1"),
            ({"RootDirectory": "/srv/jail"}, f"BindReadOnlyPaths={LIBRARY}"),
            ({"LoadState": "not-found"}, "there is no store.service"),
        ]:
            self.pretend(**properties)
            self.assertIn(cure, self.sockets("enable", "store", status=1))
            self.assertFalse(self.host.has(DROP_IN))

    def test_without_systemd_it_needs_only_the_units_file(self):
        for name in ("store", "../store", "store.socket", "store;reboot"):
            self.sockets("enable", name, status=1)
        self.host.write("/usr/lib/systemd/system/store.service", "[Service]\n")
        self.assertIn("sandbox was not checked", self.sockets("enable", "store"))
        self.assertIn(f'Environment="LD_PRELOAD={LIBRARY}"', self.settings())
