"""Who is let in, and who is not."""

import json
import shutil
import subprocess

import hosts
from hosts import MANAGER


def openssl(*words):
    return subprocess.run(["openssl", *map(str, words)], stdin=subprocess.DEVNULL, text=True,
                          capture_output=True).stdout


class Certificates(hosts.Case):
    def admin_with(self, folder, role):
        """An admin who trusts our authority, and has that certificate."""
        own = self.home / "admin"
        own.mkdir(exist_ok=True)
        for name in ("cluster.toml", "ca.pem"):
            shutil.copy(self.folder / name, own)
        for kind in ("pem", "key"):
            shutil.copy(folder / f"{role}.{kind}", own / f"admin.{kind}")
        return self.from_afar(own)

    def test_a_missing_or_foreign_certificate_gets_nobody_in(self):
        self.init(2)
        self.start_manager()
        self.hosts[4].start()
        self.assertEqual({path.stat().st_mode & 0o077 for path in self.folder.rglob("*.key")}, {0})
        greet = ["openssl", "s_client", "-connect", f"{MANAGER}:3443", "-alpn", "h2", "-tls1_2"]
        as_admin = ["-cert", self.folder / "admin.pem", "-key", self.folder / "admin.key"]
        self.assertEqual([subprocess.run(words, stdin=subprocess.DEVNULL,
                                         capture_output=True).returncode
                          for words in (greet, greet + as_admin)], [1, 0])

        host = self.hosts[8]
        (host.config / "node-8.key").unlink()
        self.assertEqual(host.start().daemon.wait(), 1)
        self.assertIn("there is no file", host.log())

        foreign = self.home / "foreign"
        self.porpoise("config", "init", "--config-dir", foreign, "--manager", MANAGER, "a", "b")
        for kind in ("pem", "key"):
            shutil.copy(foreign / f"nodes/node-8/node-8.{kind}", host.config)
        host.start()
        self.await_that(lambda: "from another authority" in host.log(), "the node's complaint")
        self.await_findings("REDUCED", ("dead_ethernet", 8))
        self.assertIn("bad_certificate", json.dumps(
            self.ask("diag", PORPOISE_CONFIG_DIR=str(host.config))))
        self.assert_refused("events", saying="another authority",
                            **self.admin_with(foreign, "admin"))

    def test_a_certificate_speaks_only_for_its_own_role(self):
        self.init(2)
        self.start_manager()
        node_4 = self.hosts[4].config
        for words in (["node", "remove", 8], ["events"], ["config", "show"]):
            self.assert_refused(*words, saying="made out to node-4, not to an admin",
                                **self.admin_with(node_4, "node-4"))
        for folder, role in [(node_4, "node-4"), (self.folder, "admin")]:
            said = self.impostor(folder, role, 8).stdout.readline()
            self.assertIn("not made out to node-8", said)
        self.assertEqual([each["condition"] for each in self.status()["nodes"]], ["absent"] * 2)
        self.assertEqual(len(self.events("security")), 2)

        # Nor can a node stand in for the manager.
        self.end(self.manager)
        admin = self.admin_with(self.folder, "admin")
        for kind in ("pem", "key"):
            shutil.copy(node_4 / f"node-4.{kind}", self.folder / f"manager.{kind}")
        self.start_manager()
        self.assert_refused("events", saying="cannot reach the network manager", **admin)

    def test_a_replaced_node_keeps_its_id_and_its_old_certificate_is_refused_by_all(self):
        self.init(2)
        self.up()
        old = self.hosts[8]
        self.assertIn("port", self.probe(8, 4))
        self.porpoise("node", "replace", old.address, "10.78.0.88")
        self.await_that(lambda: "has been revoked" in old.log(), "the manager's refusal")
        self.await_that(lambda: "has been revoked" in self.probe(8, 4), "the other node's")
        old.kill()
        hosts.Host(self, 88).take_folder(8).start()
        node = self.await_findings()["nodes"][1]
        self.assertEqual((node["node"], node["host"]), (8, "10.78.0.88"))
        self.assertEqual(self.ask("test", "--size", "64K")["passed"], 1)

    def test_renewal_reaches_running_nodes_and_happens_by_itself_in_time(self):
        def served(address):
            said = openssl("s_client", "-connect", address, "-alpn", "h2", "-tls1_2")
            return said[said.index("-----BEGIN"):said.index("-----END")]

        self.init(2)
        self.up()
        files = {f"{MANAGER}:3443": self.folder / "manager.pem",
                 "10.78.0.8:3444": self.hosts[8].config / "node-8.pem"}
        before = {address: served(address) for address in files}
        self.assertEqual(len(self.ask("certificates", "renew")["changes"]), 4)
        for address, file in files.items():
            self.await_that(lambda: before[address] != served(address), f"{address} to renew")
            self.assertIn(served(address), file.read_text())
        tested = self.ask("test", "--size", "64K", **self.from_afar(self.folder))
        self.assertEqual(tested["passed"], 1)

        self.end(self.manager)
        admin = self.folder / "admin.pem"
        admin.write_text(openssl("req", "-x509", "-key", self.folder / "admin.key", "-days", 10,
                                 "-subj", "/CN=admin", "-CA", self.folder / "ca.pem",
                                 "-CAkey", self.folder / "ca.key"))
        self.assertIn("will expire", openssl("x509", "-in", admin, "-checkend", 11 * 86400))
        self.start_manager()
        self.assertIn("will not expire", openssl("x509", "-in", admin, "-checkend", 700 * 86400))
        self.await_findings()


if __name__ == "__main__":
    hosts.main()
