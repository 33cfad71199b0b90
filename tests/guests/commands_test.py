"""The demo, the benchmarks and the C example, as users run them. No test here asserts a speed."""

import subprocess
import sys
import unittest

from cases import ClusterCase
from cluster import CHECKOUT


def output_of(script, *arguments):
    return subprocess.run([sys.executable, "-B", CHECKOUT / script, *arguments], check=True,
                          stdout=subprocess.PIPE, text=True, timeout=600).stdout


class Commands(unittest.TestCase):
    def test_the_demo_runs_through_the_driver_and_says_that_it_is_emulated(self):
        self.assertRegex(output_of("tests/guests/demo.py"),
                         "(?s)The fabric is ntb.*All data arrived intact.*emulated")

    def test_the_comparison_measures_both_contenders(self):
        table = output_of("bench/compare-guests", "--rounds", "1")
        self.assertRegex(table, r"(?s)^Emulation.*s\) \| TCP over ntb_netdev: [\d.]+ [µm]s"
                                r".*B/s \| TCP over ntb_netdev: [\d.]+ .B/s")


class SisciPrograms(ClusterCase):
    def run_pair(self, far_command, near_command):
        """Returns what the near one printed, once both have succeeded."""
        far = self.far.start(far_command)
        output = self.near.run(near_command, timeout=300).output
        far.wait()
        return output

    def test_each_tool_measures_through_the_driver(self):
        sizes = {"scibench2": "8,64K", "scipp": "8,4K", "dma_bench": "64,1M", "intr_bench": "64"}
        for tool, size in sizes.items():
            with self.subTest(tool):
                program = self.guests.release_build / "bin" / tool
                table = self.run_pair(f"{program} -rn 4 -server",
                                      f"{program} -rn 8 -client -size {size} -seconds 0.05")
                self.assertRegex(table, "(?s)fabric ntb.*B/s.*All data arrived intact")
        self.assert_nothing_is_held()

    def test_the_example_copies_a_file(self):
        program = self.guests.release_build / "examples/file_pipeline"
        self.near.run("head -c 5000001 /dev/urandom >/tmp/file")
        said = self.run_pair(f"{program} receive 4 /tmp/file", f"{program} send 8 /tmp/file")
        self.assertIn("Sent 5000001 bytes", said)
        self.assertEqual(self.far.run("md5sum /tmp/file").stdout,
                         self.near.run("md5sum /tmp/file").stdout)
        self.assert_nothing_is_held()


if __name__ == "__main__":
    unittest.main()
