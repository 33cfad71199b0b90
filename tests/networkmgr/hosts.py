"""A managed cluster whose hosts are network namespaces on a bridge.

The test's own namespace is the network manager's host. The hosts share a runtime directory, which
is their shm fabric, but their managers speak to each other only by TLS over the bridge.
"""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "rig"))

import isolated  # noqa: E402
from isolated import BUILD, PROGRAMS, main, wait_for  # noqa: E402,F401

MANAGER = "10.78.0.1"


def shell(script, *prefix):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


def address_of(number):
    return f"10.78.0.{number}"


class Host:
    def __init__(self, case, number):
        self.case, self.number, self.address = case, number, address_of(number)
        self.config = case.home / f"host-{number}"
        self.daemon = None
        holder = case.start(["unshare", "--net", "--mount", "sh", "-c", "echo; exec cat"])
        holder.stdout.readline()
        self.inside = ["nsenter", "--net", "--mount", "--target", str(holder.pid)]
        shell(f"ip link add {case.bridge}-{number} up master {case.bridge} type veth "
              f"peer eth0 netns {holder.pid}")
        shell(f"ip address add {self.address}/24 dev eth0; ip link set eth0 up; ip link set lo up",
              *self.inside)

    def take_folder(self, node):
        shutil.copytree(self.case.folder / f"nodes/node-{node}", self.config, dirs_exist_ok=True)
        return self

    def start(self, *more):
        self.daemon = self.case.start_daemon(
            f"host-{self.number}",
            [*self.inside, BUILD / "bin/dis_nodemgr", "--config-dir", self.config, *more])
        return self

    def kill(self):
        self.case.end(self.daemon)

    def log(self):
        return (self.case.home / f"host-{self.number}.log").read_text()

    def set_ethernet(self, works):
        rule = ("add table inet cut; add chain inet cut in { type filter hook input priority 0; "
                "policy drop; }; add chain inet cut out { type filter hook output priority 0; "
                "policy drop; }")
        subprocess.run([*self.inside, "nft", "flush ruleset" if works else rule], check=True)


class Traffic:
    """A checked channel from one node to another."""

    def __init__(self, case, node=4, peer=8):
        self.case = case
        program = PROGRAMS / "checked_channel"
        self.echo = case.start([program], {**case.environment, "PORPOISE_NODE": str(peer)})
        self.sender = case.start([program, peer], {**case.environment, "PORPOISE_NODE": str(node)})
        self.next_adapter()

    def next_adapter(self):
        line = self.sender.stdout.readline()
        self.case.assertRegex(line, r"^on \d")
        return int(line.split()[1])

    def assert_flows(self):
        self.sender.send_signal(signal.SIGUSR1)
        return self.next_adapter()


class Case(isolated.Case):
    bridges = 0
    fabric = "shm"
    host_class = Host

    def setUp(self):
        super().setUp()
        self.need_programs("nft", "openssl")
        self.folder = self.home / "config"
        self.hosts = {}
        self.manager = None
        Case.bridges += 1
        self.bridge = f"br{Case.bridges}"
        shell(f"ip link add {self.bridge} up type bridge; "
              f"ip address add {MANAGER}/24 dev {self.bridge}")
        self.addCleanup(shell, f"ip link delete {self.bridge}")

    def tearDown(self):
        logs = self.logs()
        self.assertNotRegex(logs, "Sanitizer|runtime error:", logs)

    def logs(self):
        return "".join(f"--- {log.name}\n{log.read_text()}" for log in self.home.glob("*.log"))

    def start_daemon(self, name, words):
        with open(self.home / f"{name}.log", "a") as log:
            return self.start(words, stdout=log)

    def init(self, count=2, *options, heartbeat=200):
        """Hosts are numbered as their nodes. A slow heartbeat suits a machine that is busy."""
        numbers = range(4, 4 * count + 1, 4)
        self.porpoise("config", "init", "--fabric", self.fabric, "--manager", MANAGER, *options,
                      *map(address_of, numbers))
        self.edit("# heartbeat_ms = 50", f"heartbeat_ms = {heartbeat}")
        for number in numbers:
            self.hosts[number] = self.host_class(self, number).take_folder(number)

    def edit(self, old, new):
        file = self.folder / "cluster.toml"
        text = file.read_text()
        self.assertIn(old, text)
        file.write_text(text.replace(old, new))

    def start_manager(self):
        self.manager = self.start_daemon("manager", [BUILD / "bin/dis_networkmgr"])
        self.await_that(lambda: "links" in self.status(), "the network manager")

    def up(self):
        self.start_manager()
        for host in self.hosts.values():
            host.start()
        self.await_findings()

    def ask(self, *words, **options):
        return json.loads(self.porpoise(*words, "--json", check=False, **options).stdout)

    def status(self):
        return self.ask("status")

    def await_that(self, condition, what):
        try:
            return wait_for(condition, what)
        except AssertionError as error:
            said = self.porpoise("status", check=False).stdout
            raise AssertionError(f"{error}\n{said}\n{self.logs()}") from None

    def await_findings(self, state="UP", *findings):
        """Each is a cause and a node. Returns the status that has exactly those."""
        def matching():
            status = self.status()
            found = sorted((each["cause"], each.get("node", 0)) for each in status["findings"])
            return "links" in status and (status["state"], found) == (state, sorted(findings)) \
                and status

        return self.await_that(matching, f"{state} with {findings}")

    def events(self, kind):
        return [each for each in self.ask("events", "--last", 0)["events"] if each["kind"] == kind]

    def assert_refused(self, *words, saying, **options):
        result = self.porpoise(*words, check=False, **options)
        self.assertEqual(result.returncode, 1, result.stdout)
        self.assertRegex(result.stderr, saying)

    def from_afar(self, folder):
        """Options of porpoise() for an admin on a host that is no part of the cluster."""
        return dict(PORPOISE_RUNTIME_DIR=str(self.home / "nowhere"),
                    PORPOISE_CONFIG_DIR=str(folder))

    def impostor(self, folder, role, node, version=1, report=None):
        words = [PROGRAMS / "impostor", f"{MANAGER}:3443", folder, role, node, version]
        if report is not None:
            words.append(self.home / "report.json")
            words[-1].write_text(json.dumps(report))
        return self.start(words)

    def probe(self, node, peer):
        """What a program of `node` is told when it connects to a port that `peer` lacks."""
        return self.run_to_end([PROGRAMS / "try_connect", peer],
                               {**self.environment, "PORPOISE_NODE": str(node)})
