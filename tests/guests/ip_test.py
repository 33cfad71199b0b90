"""UDP in SuperSockets, and dis0, between two guests with two fabrics."""

import json
import re
import signal
import unittest

from cases import ClusterCase
from cluster import start_interfaces, wait_until


class Ip(ClusterCase):
    options = dict(cpus=2, adapters=2, modules="udp_diag")

    def ask(self, guest, command):
        result = guest.run(f"{self.cluster.porpoise} {command} --json", check=False)
        return json.loads(result.stdout)

    def await_growth(self, count, by, what):
        before = count()
        wait_until(lambda: count() > before + by, what)

    def start_pair(self, program, address, *more, prefix=""):
        words = f"{address} 7000 1 {' '.join(more)}"
        command = f"exec {prefix} {self.cluster.tests / program}"
        server = self.far.start(f"{command} listen {words}")
        server.wait_for_output("listening")
        return self.near.start(f"{command} connect {words}"), server

    def finish_pair(self, client, server):
        client.kill(signal.SIGTERM)
        return [re.search(r"sent (\d+) received (\d+)", job.wait().output).groups()
                for job in (client, server)]

    def set_cables(self, *are_in):
        for adapter, is_in in sorted(enumerate(are_in), key=lambda each: not each[1]):
            (self.near.plug_cable if is_in else self.near.pull_cable)(adapter)

    def test_datagrams_cross_the_fabric_whole_while_cables_are_pulled(self):
        pair = self.start_pair("checked_datagrams", self.far.address, "lossy",
                               prefix=f"{self.cluster.porpoise} run --sockets --")
        for cables in ((True, True), (False, True), (True, False), (True, True)):
            self.set_cables(*cables)
            for guest in self.guests:
                self.await_growth(lambda: self.ask(guest, "sockets")["totals"]["datagrams"], 500,
                                  "datagrams cross the fabric")
        (sent, received), _ = self.finish_pair(*pair)
        self.assertGreater(int(received), int(sent) - 100)
        self.assert_nothing_is_held()

    def test_dis0_carries_ping_iperf3_and_a_stream_through_link_failures(self):
        def interface():
            return self.ask(self.near, "ip")["nodes"][0]

        def await_ping():
            wait_until(lambda: self.near.run("/run/rig/busybox ping -c1 -W1 -s60000 10.80.0.8",
                                             check=False).status == 0, "a static ping is answered")

        daemons = start_interfaces(self.cluster)
        await_ping()
        server = self.far.start("exec iperf3 --server --one-off --forceflush")
        server.wait_for_output("listening")
        self.near.run("iperf3 --client 10.80.0.8 --bytes 20M")
        server.wait()
        stream = self.start_pair("checked_stream", "10.80.0.8")
        for cables in ((False, True), (True, False), (False, False), (True, True)):
            self.set_cables(*cables)
            state = "up" if any(cables) else "no_carrier"
            wait_until(lambda: interface()["state"] == state, f"dis0 is {state}")
            if any(cables):
                await_ping()
                self.await_growth(lambda: interface()["bytes_received"], 10**6, "the stream flows")
        counts = self.finish_pair(*stream)
        self.assertEqual(counts[0], counts[1][::-1])
        self.assertEqual(interface()["drops"]["malformed"], 0)
        for daemon in daemons:
            daemon.kill(signal.SIGTERM)
            daemon.wait()
        self.assert_nothing_is_held()


if __name__ == "__main__":
    unittest.main()
