"""A managed cluster of two guests with two virtual NTBs each."""

import json
import signal
import unittest

from cases import ClusterCase, await_adapter
from cluster import PATIENCE, link, wait_until


class Management(ClusterCase):
    options = dict(adapters=2, cpus=2, managed=True)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # The tests bring about many failures, and an emulated guest can stall.
        cls.configure("s/^# flap_limit.*/flap_limit = 1000/; "
                      "s/^# heartbeat_ms.*/heartbeat_ms = 200/")

    @classmethod
    def configure(cls, edit):
        cls.near.run(f"sed -i '{edit}' /run/manager/cluster.toml && "
                     f"{cls.cluster.porpoise} config apply")

    def ask(self, command):
        return json.loads(self.near.run(f"{self.cluster.porpoise} {command} --json",
                                        check=False).stdout)

    def await_findings(self, state, *causes):
        seen = []

        def matches():
            status = self.ask("status")
            seen[:] = status["state"], sorted(each["cause"] for each in status["findings"])
            return "links" in status and seen == [state, sorted(causes)]

        try:
            wait_until(matches, f"the cluster is {state}")
        finally:
            self.assertEqual(seen, [state, sorted(causes)])

    def silent_failures(self):
        # Of both guests, since the one that finds a failure may yet get word to the other.
        return sum(int(link(guest, "counters/silent_failures")) for guest in self.guests)

    def test_a_checked_channel_rides_out_pulled_cables_and_silent_failures(self):
        self.await_findings("UP")
        program = self.cluster.tests / "checked_channel"
        echo = self.far.start(f"exec nice {program}")
        sender = self.near.start(f"exec nice {program} 8")
        sender.wait_for_output("on 0", PATIENCE)
        for guest, silently in [(self.far, False), (self.near, True), (self.far, True)]:
            found = self.silent_failures()
            guest.pull_cable(0, silently)
            await_adapter(sender, 1)
            self.await_findings("DEGRADED", "dead_link")
            if silently:
                wait_until(lambda: self.silent_failures() > found, "a heartbeat has found it")
            guest.plug_cable(0)
            await_adapter(sender, 0)
            self.await_findings("UP")
        sender.kill()
        self.assertEqual(sender.wait(check=False).status, 128 + signal.SIGKILL, sender.output)
        echo.wait(check=False)
        self.assertEqual(self.ask("test --size 1M")["passed"], 2)
        self.assert_nothing_is_held()

    def test_cards_in_the_wrong_order_are_swapped_cables_and_both_can_be_one_adapter(self):
        self.configure('s/^id = 8$/&\\ncards = ["00:09.0", "00:08.0"]/')
        self.await_findings("FAILED", "cut_off", "swapped_cable", "swapped_cable")
        self.near.run("cp /run/manager/cluster.toml /run/two.toml")
        self.configure('/^cards/d; /^topology/d; /^..fabric..$/d')
        wait_until(lambda: [[each["device"] for each in node.get("adapters", ())]
                            for node in self.ask("status")["nodes"]]
                   == [["0000:00:08.0+0000:00:09.0"]] * 2, "each node has one adapter")
        self.await_findings("UP")
        self.far.pull_cable(0)
        wait_until(lambda: self.ask("test --size 64K").get("passed") == 1, "the other card works")
        self.far.plug_cable(0)
        self.near.run("cp /run/two.toml /run/manager/cluster.toml")
        self.configure("/^cards/d")
        self.await_findings("UP")

    def test_the_kernels_link_tells_a_frozen_manager_from_a_dead_host(self):
        self.await_findings("UP")
        self.far.run(f"kill -STOP {self.ask('status')['nodes'][1]['pid']}")
        self.await_findings("REDUCED", "dead_manager")
        self.far.kill()
        self.await_findings("FAILED", "dead_node")
        self.far.boot()
        self.far.run(self.cluster.start_command)
        self.await_findings("FAILED", "cannot_start")
        self.far.run("modprobe porpoise_ntb")
        self.await_findings("UP")


if __name__ == "__main__":
    unittest.main()
