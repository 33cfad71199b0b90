"""bench/compare: its arithmetic, and a short real run. No test here asserts a speed."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

SCRIPT = Path(__file__).resolve().parents[2] / "bench/compare"
compare = SimpleNamespace(**runpy.run_path(str(SCRIPT.with_name("rows.py"))))


def scripted(name, values, turns):
    """A contender that returns `values` one by one, and notes each of its turns."""
    remaining = iter(values)

    def measure():
        turns.append(name)
        return compare.Sample(next(remaining))
    return measure


def play(unit, ours, peer, target, turns):
    row = compare.Row("row", "work", unit, scripted("ours", ours, turns), "peer",
                      scripted("peer", peer, turns), target)
    return compare.play([row], len(ours))[0]


def run(*arguments):
    command = [sys.executable, SCRIPT, "--build-dir", os.environ["PORPOISE_BUILD_DIR"], *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class Compare(unittest.TestCase):
    def test_judges_the_median_of_the_ratios_of_alternating_rounds(self):
        turns = []
        # The machine changes speed within the second round; the ratio of the medians would be 4.4.
        outcome = play(compare.TIME, [55, 220, 220], [50, 50, 200], 1.2, turns)
        self.assertAlmostEqual(outcome.ratio, 1.1)
        self.assertEqual(outcome.verdict, "met")
        self.assertEqual(turns, ["ours", "peer", "peer", "ours", "ours", "peer"])

    def test_wants_times_below_and_bandwidths_above_their_targets(self):
        self.assertEqual(play(compare.TIME, [3], [1], 2, []).verdict, "missed")
        self.assertEqual(play(compare.BANDWIDTH, [3], [1], 2, []).verdict, "met")
        self.assertEqual(play(compare.RATE, [1], [1], 2, []).verdict, "missed")

    def test_measures_the_chosen_rows(self):
        with tempfile.NamedTemporaryFile("r") as file:
            done = run("--rows", "idle-memory,one-core", "--rounds", "2", "--json", file.name)
            self.assertEqual(done.returncode, 0, done.stderr)
            memory, one_core = json.load(file)["rows"]
        self.assertGreater(memory["ours"]["value"], 1 << 20)
        self.assertEqual(len(one_core["ratios"]), 2)
        self.assertRegex(done.stdout, r"one core \| .+ \| Unix socket: .+x \| ≤ 1x \| (met|missed)")

    def test_puts_the_c_api_beside_its_twins(self):
        with tempfile.NamedTemporaryFile("r") as file:
            done = run("--rows", "sisci", "--rounds", "1", "--json", file.name)
            self.assertEqual(done.returncode, 0, done.stderr)
            rows = json.load(file)["rows"]
        self.assertEqual({(row["unit"], row["peer_name"], row["target"]) for row in rows},
                         {(compare.TIME, "C++ API", 1.05), (compare.BANDWIDTH, "C++ API", 0.95)})
        self.assertRegex(done.stdout, r"C API: SCIMemCpy of 64 B .* (met|missed|needs two CPUs)")

    def test_refuses_an_unknown_row_and_lists_the_known(self):
        done = run("--rows", "warp")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "no row 'warp'.*ping-pong")


if __name__ == "__main__":
    unittest.main()
