"""Two guests with one virtual NTB each, and Ethernet as their second fabric."""

import json
import signal
import unittest

from cases import ClusterCase, await_adapter
from cluster import PATIENCE, wait_until


class EthFallback(ClusterCase):
    options = dict(cpus=2, managed=True)

    def adapters(self):
        status = self.near.run(f"{self.cluster.porpoise} status --json", check=False).stdout
        return [node.get("adapters", ()) for node in json.loads(status)["nodes"]]

    def test_a_checked_channel_fails_over_from_ntb_to_eth_and_back(self):
        def frames():
            return sum(self.adapters()[1][1]["frames"].values())

        # An emulated guest can stall.
        self.near.run("sed -i 's/^# heartbeat_ms.*/heartbeat_ms = 200/' /run/manager/cluster.toml;"
                      "printf '[[fabric]]\\nkind = \"eth\"\\n' >>/run/manager/cluster.toml;"
                      f"{self.cluster.porpoise} config apply")
        wait_until(lambda: [[each["fabric"] for each in node] for node in self.adapters()]
                   == [["ntb", "eth"]] * 2, "each node has both adapters")
        self.cluster.await_health()
        program = self.cluster.tests / "checked_channel"
        echo = self.far.start(f"exec nice {program}")
        sender = self.near.start(f"exec nice {program} 8")
        sender.wait_for_output("on 0", PATIENCE)
        for guest, silently in [(self.far, False), (self.near, True)]:
            before = frames()
            guest.pull_cable(0, silently)
            await_adapter(sender, 1)
            wait_until(lambda: frames() > before + 100, "frames flow")
            guest.plug_cable(0)
            await_adapter(sender, 0)
        sender.kill()
        self.assertEqual(sender.wait(check=False).status, 128 + signal.SIGKILL, sender.output)
        echo.wait(check=False)
        test = self.near.run(f"{self.cluster.porpoise} test --size 1M --json").stdout
        self.assertEqual(json.loads(test)["passed"], 2)
        self.assert_nothing_is_held()


if __name__ == "__main__":
    unittest.main()
