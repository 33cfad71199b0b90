"""SuperSockets between two guests, through the driver."""

import json
import random
import re
import shutil
import signal
import time
import unittest

from cases import ClusterCase
from cluster import await_link, wait_until


class Sockets(ClusterCase):
    options = dict(cpus=2)

    def tearDown(self):
        self.assert_nothing_is_held()
        super().tearDown()

    def preloaded(self, command):
        return f"exec {self.cluster.porpoise} run --sockets -- {command}"

    def totals(self, guest):
        return json.loads(guest.run(f"{self.cluster.porpoise} sockets --json").stdout)["totals"]

    def crossed(self, guest):
        totals = self.totals(guest)
        return totals["fabric_bytes"] - totals["replayed_bytes"]

    def await_fabric_traffic(self, guest):
        before = self.crossed(guest)
        wait_until(lambda: self.crossed(guest) > before + 300_000, "bytes cross the fabric")

    def start_stream(self):
        program = self.cluster.tests / "checked_stream"
        server = self.far.start(self.preloaded(f"{program} listen {self.far.address} 7000 1"))
        server.wait_for_output("listening")
        client = self.near.start(self.preloaded(f"{program} connect {self.far.address} 7000 1"))
        for guest in self.guests:
            self.await_fabric_traffic(guest)
        return client, server

    def finish_stream(self, client, server):
        client.kill(signal.SIGTERM)
        counts = [re.search(r"sent (\d+) received (\d+)", job.wait().output).groups()
                  for job in (client, server)]
        self.assertEqual(counts[0], counts[1][::-1])

    def run_pair(self, server, ready, client):
        self.assertTrue(shutil.which(client.split()[0]), f"{client.split()[0]} is not installed")
        before = [self.crossed(guest) for guest in self.guests]
        job = self.far.start(self.preloaded(server))
        try:
            job.wait_for_output(ready)
            output = self.near.run(self.preloaded(client), 120).output
        finally:
            job.kill()
            job.wait(check=False)
        for guest, earlier in zip(self.guests, before):
            self.assertGreater(self.crossed(guest), earlier + 10_000)
        return output

    def test_sockperf(self):
        target = f"--tcp -i {self.far.address}"
        output = self.run_pair(f"stdbuf -oL sockperf server {target}", "to block on",
                               f"sockperf ping-pong {target} -m 14 -t 2 --data-integrity")
        self.assertIn("dropped messages = 0; # duplicated messages = 0", output)

    def test_redis(self):
        output = self.run_pair(
            "redis-server --protected-mode no --save '' --dir /tmp", "Ready to accept",
            f"redis-benchmark -h {self.far.address} -c 5 -n 10000 -t set,get -d 100 --csv")
        self.assertRegex(output, r'"SET","[\d.]+".*\n"GET","[\d.]+"')

    def test_a_stream_survives_100_link_flaps(self):
        chance = random.Random(5)
        stream = self.start_stream()
        before = self.totals(self.near)
        for flap in range(100):
            guest = chance.choice([self.near, self.far])
            guest.pull_cable()
            time.sleep(chance.uniform(0, 0.05))
            guest.plug_cable()
            wait_until(lambda: self.totals(self.near)["promotions"] > before["promotions"] + flap,
                       "the stream is back on the fabric")
        self.await_fabric_traffic(self.near)
        self.finish_stream(*stream)
        after = self.totals(self.near)
        self.assertGreater(after["replayed_bytes"], before["replayed_bytes"])
        self.assertEqual(after["resets"], before["resets"])

    def test_a_stream_goes_on_while_the_cable_is_out(self):
        stream = self.start_stream()
        self.near.pull_cable()
        try:
            await_link(self.near, "down")
            self.finish_stream(*stream)
        finally:
            self.near.plug_cable()
        self.cluster.await_health()

    def test_a_stream_survives_the_sigkill_of_either_manager_or_both(self):
        stream = self.start_stream()
        for victims in ([self.near], [self.far], [self.near, self.far]):
            for guest in victims:
                status = guest.run(f"{self.cluster.porpoise} status --json", check=False).stdout
                guest.run(f"kill -KILL {json.loads(status)['nodes'][0]['pid']}")
            for guest in victims:
                guest.run(self.cluster.start_command)
            self.cluster.await_health()
            self.await_fabric_traffic(self.near)
        self.finish_stream(*stream)


if __name__ == "__main__":
    unittest.main()
