"""Just past each limit of docs/limits.md that a command can meet, and far past it. Each command
runs under a cap on memory and CPU time."""

import json
import os
import signal
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "rig"))

import isolated  # noqa: E402

CAPS = ["prlimit", f"--data={400 << 20}", "--cpu=10"]
HUGE = 1 << 36


def nodes(count):
    return "manager.address = 'head'\n" + "".join(f"[[node]]\nhost = 'n{index}'\n"
                                                  for index in range(count))


class CommandLimits(isolated.Case):
    def setUp(self):
        super().setUp()
        self.folder = self.home / "config"

    def assert_refused(self, words, *reasons):
        process = self.start([*CAPS, isolated.BUILD / "bin" / words[0], *words[1:]])
        said = process.communicate(timeout=isolated.PATIENCE)[0]
        self.assertIn(process.returncode, (1, 2), said[:2000])
        self.assertLess(len(said), 4000, said[:2000])
        for reason in reasons:
            self.assertIn(reason, said)

    def assert_configuration_refused(self, text, *reasons):
        (self.home / "try.toml").write_text("version = 1\n" + text)
        self.assert_refused(["porpoise", "config", "check", self.home / "try.toml"], *reasons)

    def test_the_shape_of_a_local_cluster(self):
        for option, limit in (("--nodes", 256), ("--fabrics", 8)):
            for count in (limit + 1, 10**9):
                self.assert_refused(["porpoise", "local", "up", option, count], str(limit))

    def test_the_nodes_of_a_cluster(self):
        (self.home / "try.toml").write_text("version = 1\n" + nodes(1024))
        self.porpoise("config", "check", self.home / "try.toml", prefix=CAPS)
        for count in (1025, 40_000):
            self.assert_configuration_refused(nodes(count), "1024")
        ids = ",".join(str(256 + 4 * index) for index in range(1024))
        self.assert_refused(["dis_nodemgr", "--node", 4, "--nodes", ids], "1024")

    def test_a_node_answers_in_the_largest_cluster_with_the_longest_names(self):
        hosts = [f"n{index}." + ".".join(["x" * 60] * 4) for index in range(1023)]
        self.porpoise("config", "init", "--fabric", "shm", "--manager", "127.0.0.1", "127.0.0.1",
                      *hosts, prefix=CAPS)
        self.start([isolated.BUILD / "bin/dis_networkmgr"])
        node = self.folder / "nodes/node-4"
        self.start([isolated.BUILD / "bin/dis_nodemgr", "--config-dir", node])
        isolated.wait_for((node / "assignment.json").exists)
        self.porpoise("segments")

    def test_fabrics_and_cables(self):
        for count in (9, 90_000):
            self.assert_configuration_refused(nodes(2) + "[[fabric]]\n" * count, "8")
        cables = ", ".join(f"['n0', 'n{index}']" for index in range(1, 66))
        self.assert_configuration_refused(nodes(66) + f"[[fabric]]\ncables = [{cables}]\n", "64")
        self.assert_configuration_refused(
            nodes(2) + "[[fabric]]\ncables = [" + "['n0', 'n1']," * 70_000 + "]\n", "cable")

    def test_names_and_rules(self):
        for size in (101, 900_000):
            self.assert_configuration_refused(f"cluster.name = '{'x' * size}'\n" + nodes(2), "100")
            self.assert_configuration_refused(nodes(2) + f"label = '{'x' * size}'\n", "100")
        for count in (129, 100_000):
            self.assert_configuration_refused(
                f"sockets.rules = '{'deny :1,' * count}'\n" + nodes(2), "1024")

    def test_nesting(self):
        for text in ("a = " + "[" * 900_000, "a = " + "{a=" * 300_000, "a." * 400_000 + "a = 1",
                     "[" + "a." * 400_000 + "a]"):
            self.assert_configuration_refused(text, "try.toml")

    def test_the_size_of_the_configuration(self):
        self.assert_configuration_refused("#" * ((1 << 20) + 1), "1 MiB")
        self.assert_refused(["porpoise", "config", "check", "/dev/zero"], "/dev/zero")

    def test_the_size_and_nesting_of_saved_files(self):
        self.porpoise("config", "init", "--manager", "127.0.0.1", "a", "b")
        node = self.folder / "nodes/node-4"
        for file, words in ((self.folder / "state.json", ["dis_networkmgr"]),
                            (node / "node.json", ["dis_nodemgr", "--config-dir", node]),
                            (self.home / "backup", ["porpoise", "restore", self.home / "backup"])):
            good = file.read_bytes() if file.exists() else b""
            for text in ('{"version": 1, "a": ' + "[" * 30_000_000,
                         '{"version": 1, "a": ' + "[" * 3_000_000 + "]" * 3_000_000 + "}",
                         '{"a": [' + "[]," * 20_000_000 + "[]]}"):
                file.write_text(text)
                self.assert_refused(words, file.name, "200000 values nested 32 deep")
            os.truncate(file, HUGE)
            self.assert_refused(words, file.name, "64 MiB")
            file.write_bytes(good)

    def test_calls_to_the_network_manager_at_once(self):
        self.porpoise("local", "up")
        self.addCleanup(self.porpoise, "local", "down")
        pid = json.loads(self.porpoise("status", "--json").stdout)["nodes"][1]["pid"]
        (self.home / "afar").mkdir()  # From here, only the network manager can be reached.
        (self.home / "afar/peers").symlink_to(self.runtime / "peers")
        afar = {**self.environment, "PORPOISE_RUNTIME_DIR": str(self.home / "afar")}
        os.kill(pid, signal.SIGSTOP)  # So each call waits for this node.
        try:
            callers = [self.start([isolated.PORPOISE, "link", "up", "--node", 8], afar)
                       for _ in range(40)]
            isolated.wait_for(lambda: sum(each.poll() is not None for each in callers) >= 8)
        finally:
            os.kill(pid, signal.SIGCONT)
        said = [each.communicate(timeout=isolated.PATIENCE)[0] for each in callers]
        self.assertEqual(sum("at most 32 calls" in each for each in said), 8, said)
        self.porpoise("link", "up", "--node", 8, PORPOISE_RUNTIME_DIR=afar["PORPOISE_RUNTIME_DIR"])

    def test_the_size_of_a_link_test(self):
        self.porpoise("local", "up")
        self.addCleanup(self.porpoise, "local", "down")
        for size in ((4 << 30) + 1, 1 << 60):
            self.assert_refused(["porpoise", "test", "--size", size], "4 GiB")

    def test_socket_settings(self):
        self.porpoise("local", "up", "--no-manager")
        self.addCleanup(self.porpoise, "local", "down")
        self.assert_refused(["porpoise", "sockets", "set", "--spin", 1_000_001], "1000000")
        for count in (129, 10_000):
            self.assert_refused(["porpoise", "sockets", "set", "--rules", "deny :1," * count],
                                "1024")


if __name__ == "__main__":
    isolated.main()
