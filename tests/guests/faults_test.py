"""Accidents in the middle of self-checking traffic."""

import random
import time
import unittest

from cases import ClusterCase, Traffic
from cluster import await_link, link
from rig import device_name

SEED = 3


class Faults(ClusterCase):
    # Two CPUs each, so that interrupts, faults and the work item really run at once.
    options = dict(modules="porpoise_test_dma", cpus=2)

    def setUp(self):
        self.random = random.Random(SEED)
        self.traffic = {}
        for guest in self.guests:
            self.start_traffic(guest)
        self.assert_flows()

    def tearDown(self):
        for traffic in self.traffic.values():
            traffic.kill()
        self.assert_nothing_is_held()
        for guest in self.guests:
            self.assertEqual(link(guest, "counters/bad_messages"), "0")
        super().tearDown()

    def start_traffic(self, guest):
        peer = self.far if guest is self.near else self.near
        self.traffic[guest.name] = Traffic(self.cluster, guest, peer)

    def assert_flows(self):
        for traffic in self.traffic.values():
            traffic.assert_flows()

    def start_over(self, guest):
        guest.run(f"modprobe porpoise_ntb && {{ {self.cluster.start_command}; }}")
        self.cluster.await_health()
        self.start_traffic(guest)

    def pause(self):
        time.sleep(self.random.uniform(0, 0.05))

    def await_more_link_ups_than(self, count):
        # One command, since starting each takes long in a busy guest.
        self.near.run("until read -r ups </sys/class/porpoise/link0.0/counters/link_ups && "
                      f"[ $ups -gt {count} ]; do :; done")

    def test_100_link_flaps(self):
        ups = int(link(self.near, "counters/link_ups"))
        lost = link(self.near, "counters/sessions_lost")
        for flap in range(100):
            guest = self.random.choice([self.near, self.far])
            if flap % 10 == 0:
                command = f"{self.cluster.porpoise} link %s --node {guest.node_id}"
                guest.run(f"{command % 'down'} && {command % 'up'}")
                self.assert_flows()
            else:
                guest.pull_cable()
                self.pause()
                guest.plug_cable()
                self.await_more_link_ups_than(ups + flap)
            self.pause()
        self.assert_flows()
        self.await_more_link_ups_than(ups + 99)
        self.assertEqual(link(self.near, "counters/sessions_lost"), lost)

    def test_flaps_in_the_middle_of_the_handshake(self):
        for _ in range(50):
            self.far.pull_cable()
            self.far.plug_cable()
            time.sleep(self.random.uniform(0, 0.03))
        self.assert_flows()

    def test_a_killed_and_rebooted_peer(self):
        self.far.kill()
        await_link(self.near, "down")
        self.assertIn("link of node 4, adapter 0, to node 8 is down",
                      self.near.run(f"{self.cluster.porpoise} status", check=False).output)
        self.far.boot()
        self.start_over(self.far)
        self.assert_flows()

    def test_sigkill_of_mapping_processes(self):
        for guest in [self.near, self.far] * 3:
            self.pause()
            self.traffic[guest.name].kill()
            self.start_traffic(guest)
            self.assert_flows()

    def test_unbinding_with_live_mappings(self):
        for guest, driver in [(self.near, "ntb/drivers/porpoise_ntb"),
                              (self.far, "pci/drivers/ntb_hw_ivshmem")] * 2:
            guest.run(f"echo {device_name()} >/sys/bus/{driver}/unbind")
            self.assertIn("not bound",
                          guest.run(f"{self.cluster.porpoise} status", check=False).output)
            guest.run(f"echo {device_name()} >/sys/bus/{driver}/bind")
            self.assert_flows()

    def test_20_module_reloads(self):
        self.assertIn("in use", self.far.run("rmmod porpoise_ntb", check=False).output)
        for reload in range(20):
            self.traffic[self.far.name].kill()
            self.cluster.stop_manager(self.far)
            self.far.run("rmmod porpoise_ntb")
            if reload % 4 == 3:
                # The other order of loading: ours first, and then the hardware's.
                self.far.run("rmmod ntb_hw_ivshmem && modprobe porpoise_ntb && "
                             "modprobe ntb_hw_ivshmem")
            self.start_over(self.far)
            self.assert_flows()
        self.assertEqual(self.far.run("cat /sys/class/misc/porpoise/pool_bytes").stdout,
                         f"{256 << 20}\n", "a pool has leaked")


if __name__ == "__main__":
    unittest.main()
