"""What an admin is told when memory, windows or drivers are not as they should be."""

import unittest

from cluster import Cluster, await_link, link, pool, wait_until
from rig import Guests, device_name

MIB = 1 << 20


class Setup(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guests = cls.enterClassContext(Guests(chip="intel", window_mib=512, memory_mib=768,
                                                  kernel_arguments="memmap=64M$0x24000000"))
        cls.near, cls.far = cls.guests
        cls.cluster = Cluster(cls.guests)

    def tearDown(self):
        self.guests.run("rmmod porpoise_ntb ntb_tool; true")
        self.guests.check_kernel_logs()

    def refusal_of_manager(self, options=""):
        result = self.near.run(f"{self.guests.release_build}/bin/dis_nodemgr --fabric ntb "
                               f"--node 4 {options}", check=False)
        self.assertEqual(result.status, 1, result.output)
        return result.stderr

    def test_a_missing_driver_and_one_that_holds_the_device_are_named(self):
        self.assertIn("modprobe porpoise_ntb", self.refusal_of_manager())
        self.near.run("modprobe ntb_tool && modprobe porpoise_ntb")
        self.assertRegex(self.refusal_of_manager(), "(?s)not bound.*ntb_tool.*unbind")
        self.assertEqual(self.near.run(f"{self.cluster.porpoise} adapters", check=False).status, 1)

    def test_a_device_that_is_not_there_is_named(self):
        self.near.run("modprobe porpoise_ntb pool_size=4M")
        self.assertIn("not bound to 0000:0a:00.0", self.refusal_of_manager("--devices 0A:00.0"))

    def test_too_little_memory_gives_a_smaller_pool_and_advice(self):
        self.near.run("modprobe porpoise_ntb pool_size=512M")
        self.assertLess(int(pool(self.near, "pool_bytes")), 512 * MIB)
        self.assertRegex(pool(self.near, "pool_advice"), r"\d+ MiB .* found, not 512.*memmap=512M")

    def test_bad_parameters_are_refused(self):
        for size in ("3M", "lots", "4K"):
            self.assertNotEqual(
                self.near.run(f"modprobe porpoise_ntb pool_size={size}", check=False).status, 0)
        self.near.run("modprobe porpoise_ntb pool_size=64M pool_address=0x10000000")
        self.assertIn("are in use; boot with memmap=64M$0x10000000", self.refusal_of_manager())

    def test_a_pool_that_the_chip_cannot_expose_is_explained_on_both_sides(self):
        self.near.run("modprobe porpoise_ntb pool_size=64M pool_address=0x24000000")
        self.far.run("modprobe porpoise_ntb pool_size=4M")
        for guest in self.guests:
            await_link(guest, "refused")
        self.assertIn("wants the pool at a multiple of 524288 KiB", link(self.near, "problem"))
        self.assertIn("the peer refuses", link(self.far, "problem"))
        self.assertIn(device_name(), self.near.kernel_log())


class SmallWindows(unittest.TestCase):
    def test_give_a_smaller_pool_and_advice(self):
        with Guests(window_mib=4) as guests:
            guests.run("modprobe porpoise_ntb")
            await_link(guests[0], "up")
            self.assertEqual(int(pool(guests[0], "pool_bytes")), 4 * MIB)
            self.assertRegex(pool(guests[0], "pool_advice"), "has 4096 KiB.*enlarge its BAR")


class Bridges(unittest.TestCase):
    def test_an_engine_whose_writes_are_dropped_is_not_used(self):
        with Guests(window_mib=4) as guests:
            guests.run("modprobe porpoise_test_dma lose=1 && modprobe porpoise_ntb")
            wait_until(lambda: "do not cross the bridge" in guests[0].kernel_log(), "it is seen")
            self.assertEqual(link(guests[0], "dma_engine"), "")

    def test_the_pool_stays_taken_if_a_peer_that_translates_missed_the_unloading(self):
        with Guests(chip="idt", window_mib=4) as guests:
            near = guests[0]
            for reachable in (True, False):
                guests.run("modprobe porpoise_ntb")
                await_link(near, "up")
                if not reachable:
                    near.pull_cable()
                log = near.run("rmmod porpoise_ntb && dmesg").output
                self.assertEqual("4 MiB stay taken" in log, not reachable, log)


if __name__ == "__main__":
    unittest.main()
