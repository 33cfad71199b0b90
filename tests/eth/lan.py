"""A managed eth cluster whose hosts are network namespaces that share nothing but a bridge."""

import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "networkmgr"))

import hosts  # noqa: E402
from hosts import BUILD, PROGRAMS, main, shell, wait_for  # noqa: E402,F401

NO_RAW = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw"]
# What the fabric sends, and not the managers' TCP.
FABRIC = ("ether type 0x88b5", "meta l4proto udp")


class Host(hosts.Host):
    def __init__(self, case, number):
        super().__init__(case, number)
        self.runtime = case.home / f"run-{number}"
        self.inside += ["env", f"PORPOISE_RUNTIME_DIR={self.runtime}"]

    def run(self, program, *words, prefix=(), **options):
        return self.case.start([*self.inside, *prefix, PROGRAMS / program, *words], **options)

    def drop(self, *conditions):
        """Of the frames that arrive; with no condition, none."""
        rules = ["flush ruleset", "add table netdev wire",
                 "add chain netdev wire in { type filter hook ingress device eth0 priority 0; }",
                 *(f"add rule netdev wire in {each} drop" for each in conditions)]
        subprocess.run([*self.inside, "nft", "; ".join(rules)], check=True)

    def lose(self, percent):
        self.drop(*(f"{each} numgen random mod 100 < {percent}" for each in FABRIC))

    def set_mtu(self, mtu):
        shell(f"ip link set eth0 mtu {mtu}", *self.inside)
        shell(f"ip link set {self.case.bridge}-{self.number} mtu {mtu}")


class Load:
    """A run of checked_load."""

    def __init__(self, host, *words, **options):
        self.case = host.case
        self.process = host.run("checked_load", *words, **options)

    def ready(self):
        line = self.process.stdout.readline()
        self.case.assertEqual(line, "ready\n", line != "ready\n" and self.process.stdout.read())
        return self

    def finish(self):
        """Returns its bytes, and keeps its peak of memory in MiB."""
        *_, word, count, peak = self.case.finish(self.process, patience=170).split()
        self.case.assertEqual(word, "done")
        self.peak = int(peak) / 1024
        return int(count)


class Case(hosts.Case):
    fabric = "eth"
    host_class = Host

    def counts(self, node, what, adapter=0):
        nodes = {each["node"]: each for each in self.ask("counters")["nodes"]}
        return nodes[node]["adapters"][adapter][what]

    def stream(self, mebibytes, near=4, far=8, **options):
        sink = Load(self.hosts[far], "sink", 1, **options).ready()
        sent = Load(self.hosts[near], "source", far, mebibytes, **options).finish()
        self.assertEqual(sink.finish(), sent)

    def copy(self, mebibytes, near=4, far=8, **options):
        owner = Load(self.hosts[far], "owner", **options).ready()
        Load(self.hosts[near], "importer", far, mebibytes, **options).finish()
        owner.finish()

    def assert_only_in(self, way, node=4):
        frames = self.counts(node, "frames")
        other = {"raw": "udp", "udp": "raw"}[way]
        self.assertGreater(frames[f"sent_{way}"], 100 + 20 * frames[f"sent_{other}"], frames)
