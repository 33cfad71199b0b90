"""The demo and the comparison, as users run them. No test here asserts a speed."""

import subprocess
import sys
import unittest

from cluster import CHECKOUT


def output_of(script, *arguments):
    return subprocess.run([sys.executable, "-B", CHECKOUT / script, *arguments], check=True,
                          stdout=subprocess.PIPE, text=True, timeout=600).stdout


class Commands(unittest.TestCase):
    def test_the_demo_runs_through_the_driver_and_says_that_it_is_emulated(self):
        self.assertRegex(output_of("tests/guests/demo.py"),
                         "(?s)The fabric is ntb.*All data arrived intact.*emulated")

    def test_the_comparison_measures_both_contenders(self):
        table = output_of("bench/compare-guests", "--rounds", "1", "--seconds", "1")
        self.assertRegex(table, r"(?s)^Emulation.*µs\) \| [\d.]+ µs.* MB/s \| \d+ MB/s")


if __name__ == "__main__":
    unittest.main()
