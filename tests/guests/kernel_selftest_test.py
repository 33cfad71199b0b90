"""The kernel's own NTB clients and test script, unmodified, on the virtual NTB."""

import re
import unittest

from rig import Guests, device_name


class KernelSelftest(unittest.TestCase):
    def run_selftest(self, chip):
        """Returns the kinds of test that passed, and those that the chip does not support."""
        with Guests(chip=chip, window_mib=1) as guests:
            # The script expects bash behind ssh.
            guests.run("modprobe porpoise_test_dma && mount --bind /bin/bash /bin/sh")
            result = guests[0].run(f"ntb_test.sh -r {guests[1].name} -p 22 -d "
                                   f"{device_name()} {device_name()}", timeout=240)
            transfers = guests.run("cat /sys/module/porpoise_test_dma/parameters/transfers")
        # The script goes on after some failures, and says "Passed" whatever ntb_perf found.
        self.assertNotRegex(result.output, "did not match|differ|error")
        self.assertEqual(result.output.count("copied 4194304 bytes"), 4, result.output)
        self.assertTrue(all(int(count.stdout) for count in transfers))
        verdicts = re.findall(r"(?ms)^Running (.+?) tests?\b.*?^  (Passed|Unsupported)$",
                              result.stdout)
        return ({kind for kind, verdict in verdicts if verdict == "Passed"},
                {kind for kind, verdict in verdicts if verdict == "Unsupported"})

    COMMON = {"port", "link", "db", "mw0", "mw1", "ping pong", "local perf", "remote perf"}

    def test_passes_with_scratchpads_and_inbound_translation(self):
        self.assertEqual(self.run_selftest("generic"), (self.COMMON | {"spad"}, {"msg"}))

    def test_passes_with_messages_and_outbound_translation(self):
        self.assertEqual(self.run_selftest("idt"), (self.COMMON | {"msg"}, {"spad"}))

    def test_carries_ip_over_the_kernels_transport(self):
        with Guests(window_mib=1) as guests:
            for guest in guests:
                guest.run("modprobe ntb_netdev && /run/rig/busybox ifconfig eth1 "
                          f"10.78.0.{guest.node_id} netmask 255.255.255.0")
            guests.run("until grep -q 1 /sys/class/net/eth1/carrier; do sleep 0.1; done")
            result = guests[0].run("ssh 10.78.0.8 head -c 1000000 /dev/zero | wc -c; "
                                   "cat /sys/class/net/eth1/statistics/rx_bytes")
        received, on_the_wire = map(int, result.stdout.split())
        self.assertEqual(received, 1000000)
        self.assertGreater(on_the_wire, received)


if __name__ == "__main__":
    unittest.main()
