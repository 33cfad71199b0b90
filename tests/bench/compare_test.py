"""bench/compare: its arithmetic, and a short real run. No test here asserts a speed."""

import importlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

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

    def test_the_points_of_a_sweep_take_turns_and_count_at_their_best(self):
        turns = []
        ours = {8: scripted(8, [9, 4, 9], turns), 64: scripted(64, [5, 7, 7], turns)}
        rows = compare.sweep("x", "Ours", compare.TIME, [8, 64], lambda size: ours[size]())
        self.assertEqual(compare.select(rows, None), [])
        outcomes = compare.play(compare.select(rows, "sweep"), 3)
        self.assertEqual([(each.size, each.ours.value) for each in outcomes], [(8, 4), (64, 5)])
        self.assertEqual(turns, [8, 64] * 3)

    @unittest.skipUnless(shutil.which("gnuplot") or os.environ.get("CI") == "true",
                         "it needs gnuplot")
    def test_a_plot_has_each_curve_and_size(self):
        def row(unit, size):
            return {"unit": unit, "size": size, "label": "Ours", "peer_name": "UCX tag_lat",
                    "ours": {"value": 50 + size, "p99": 90 + size},
                    "peer": {"value": 99 + size, "p99": None}}

        sys.path.insert(0, str(SCRIPT.parent))
        with tempfile.NamedTemporaryFile("r") as file:
            rows = [row(compare.TIME, size) for size in (8, 4096)]
            importlib.import_module("plots").draw("A title", rows, Path(file.name))
            texts = {each.text for each in ElementTree.parse(file).iter()}
        self.assertLessEqual({"A title", "Ours", "UCX tag_lat", "8 B", "4 KiB", "GB/s"}, texts)

    def test_all_parts_are_run_though_one_fails(self):
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([SCRIPT.with_name("compare-all"), "--build-dir", folder,
                                   "--parts", "library,growth"], capture_output=True, text=True)
            report = Path(folder, "figures/report.md").read_text()
        self.assertEqual(done.returncode, 1)
        self.assertIn("these parts failed: library, growth", done.stderr)
        self.assertEqual(report.count("Not measured"), 2)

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
