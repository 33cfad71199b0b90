"""The contract suite, the C API's and the driver's own, between two guests."""

import json
import unittest

from cases import ClusterCase
from cluster import LOG


class TwoGuests(ClusterCase):
    options = dict(adapters=2, modules="porpoise_test_memory_type")

    def test_the_contract_holds(self):
        self.assert_suite_passes("contract_test")
        self.assert_nothing_is_held()

    def test_c_programs_work(self):
        self.assert_suite_passes("c_api_test")
        self.assert_nothing_is_held()

    def test_the_fabric_does_what_only_a_driver_can(self):
        self.assert_suite_passes("ntb_fabric_test", "Ntb.*")
        self.assert_nothing_is_held()

    def test_the_interface_keeps_its_promises_and_refuses_misuse(self):
        self.cluster.stop_manager(self.near)
        try:
            self.assert_suite_passes("driver_test")
        finally:
            self.near.run(self.cluster.start_command)
            self.cluster.await_health()

    def test_commands_show_the_cards_and_say_that_the_cpu_copies(self):
        report = json.loads(self.near.run(f"{self.cluster.porpoise} adapters --json").stdout)
        self.assertEqual([card["links"][0]["peer_node"] for card in report["cards"]], [8, 8])
        status = json.loads(self.near.run(f"{self.cluster.porpoise} status --json").stdout)
        self.assertEqual([(each["fabric"], each["dma"]) for each in status["nodes"][0]["adapters"]],
                         [("ntb", "cpu")] * 2)
        self.assertEqual(status["other_hosts"], [{"node": 8, "reachable": True}])
        self.assertIn("virtual", self.near.run(f"cat {LOG}").output)


class WithEngineAndLargeReservedPool(ClusterCase):
    options = dict(modules="porpoise_test_dma", window_mib=512, memory_mib=1536,
                   kernel_arguments="memmap=512M$0x20000000",
                   driver_options="pool_size=512M pool_address=0x20000000")

    def test_dma_runs_on_the_engine(self):
        self.assert_suite_passes("ntb_fabric_test", "Engine.*")
        self.assert_suite_passes("contract_test", "*Dma*")
        self.assert_suite_passes("c_api_test", "*Dma*")
        self.assert_nothing_is_held()

    def test_a_segment_can_have_256_mib(self):
        self.assert_suite_passes("ntb_fabric_test", "LargePool.*")


if __name__ == "__main__":
    unittest.main()
