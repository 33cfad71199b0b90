"""CPython's own suites give the same results with SSOCKS_PROMOTE=eager as without the library."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import rig

NOT_OURS = ["*VSOCK*", "*CAN*", "*ISOTP*", "*J1939*", "*RDS*", "*TIPC*", "*SCTP*", "*Bluetooth*",
            "*UDPLITE*", "*LinuxKernelCryptoAPI*", "*QIPCRTR*"]
PATIENCE = 900


class CPythonSuites(rig.Case):
    def start_suite(self, suite, name, environment, only):
        (self.home / name).mkdir()
        ignored = [word for pattern in NOT_OURS for word in ("--ignore", pattern)]
        # That suite asks for leave to use the network, though it stays on loopback.
        resources = ["--use", "network"] if suite == "test_socketserver" else []
        with open(self.home / name / "log", "w") as log:
            return self.start(["/usr/bin/python3.11", "-m", "test", "-v", *resources, "--junit-xml",
                               self.home / name / "results.xml", *ignored, "--match", only,
                               suite],
                              environment, cwd=self.home / name, stdout=log)

    def results(self, name):
        cases = ElementTree.parse(self.home / name / "results.xml").iter("testcase")
        return {case.get("name"): [part.tag for part in case if not part.tag.startswith("system")]
                for case in cases}

    def compare(self, suite, at_least, uses_tcp=True, only="*"):
        self.need(Path("/usr/lib/python3.11/test/test_socket.py").exists(),
                  "libpython3.11-testsuite is not installed")
        runs = [self.start_suite(suite, "plain", self.environment, only),
                self.start_suite(suite, "ours", self.preloaded(4, SSOCKS_PROMOTE="eager"), only)]
        for run in runs:
            run.wait(PATIENCE)
        plain, ours = self.results("plain"), self.results("ours")
        self.assertGreaterEqual(sum(not verdict for verdict in plain.values()), at_least)
        differences = {name: (plain.get(name), ours.get(name)) for name in {*plain, *ours}
                       if plain.get(name) != ours.get(name)}
        self.assertEqual(differences, {}, (self.home / "ours/log").read_text()[-6000:])
        self.assertEqual(self.totals()["fabric_bytes"] > 0, uses_tcp)

    def test_socket(self):
        self.compare("test_socket", 400)

    def test_udp(self):
        for pattern in ("*UDPTest*", "*UDP6Test*"):
            before = self.totals()["datagrams"]
            for name in ("plain", "ours"):
                shutil.rmtree(self.home / name, ignore_errors=True)
            self.compare("test_socket", 25, only=pattern)
            self.assertGreater(self.totals()["datagrams"], before + 25)

    def test_selectors(self):
        self.compare("test_selectors", 50, uses_tcp=False)

    def test_epoll(self):
        self.compare("test_epoll", 8)

    def test_poll(self):
        self.compare("test_poll", 5, uses_tcp=False)

    def test_socketserver(self):
        self.compare("test_socketserver", 20)

    def test_httplib(self):
        self.compare("test_httplib", 90)

    def test_ftplib(self):
        self.compare("test_ftplib", 80)

    def test_ssl(self):
        self.compare("test_ssl", 120)

    def test_asyncio(self):
        self.compare("test_asyncio", 2000)


if __name__ == "__main__":
    rig.main()
