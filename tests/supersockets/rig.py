"""A private cluster in a private network, and programs on it."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "rig"))

import isolated  # noqa: E402
from isolated import BUILD, PATIENCE, PORPOISE, PROGRAMS, main, wait_for  # noqa: E402,F401

LIBRARY = BUILD / "lib/libsupersockets.so"
EAGER = {"SSOCKS_PROMOTE": "eager", "SSOCKS_EAGER_WAIT": "200"}


def is_listening(port, pid="self"):
    lines = "".join(Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return any(line.split()[1].endswith(f":{port:04X}") and line.split()[3] == "0A"
               for line in lines.splitlines())


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


class Case(isolated.Case):
    """Has the nodes 4 and 8."""

    fabrics = 1

    def setUp(self):
        super().setUp()
        self.addCleanup(self.take_down)
        self.up()

    def up(self):
        self.porpoise("local", "up", "--fabrics", self.fabrics, "--no-manager")

    def take_down(self):
        self.porpoise("local", "down", check=False)

    def sockets(self):
        return json.loads(self.porpoise("sockets", "--json", check=False).stdout)

    def totals(self):
        return self.sockets()["totals"]

    def crossed(self):
        """The bytes that went over the fabric and did not have to be sent again on TCP."""
        totals = self.totals()
        return totals["fabric_bytes"] - totals["replayed_bytes"]

    def paths(self, pid=None):
        return sorted(row.get("reason", "fabric") for row in self.sockets()["connections"]
                      if pid in (None, row["pid"]))

    def await_paths(self, *wanted):
        wait_for(lambda: self.paths() == sorted(wanted), f"the paths {wanted}")

    def await_fabric_traffic(self):
        before = self.crossed()
        wait_for(lambda: self.crossed() > before + 300_000, "bytes on the fabric")

    def manager(self, node):
        status = json.loads(self.porpoise("status", "--json", check=False).stdout)
        return next(each["pid"] for each in status["nodes"] if each["node"] == node)

    def kill_manager(self, node):
        os.kill(self.manager(node), signal.SIGKILL)

    def preloaded(self, node, **variables):
        return {**self.environment, "LD_PRELOAD": str(LIBRARY), "PORPOISE_NODE": str(node),
                **variables}

    def serve(self, port, words, environment=None, **options):
        process = self.start(words, environment, **options)
        wait_for(lambda: process.poll() is not None or is_listening(port, process.pid), words[0])
        if process.poll() is not None:
            self.fail(process.communicate()[0])
        return process


class Stream:
    """Two programs that exchange checked bytes until they are told to finish."""

    def __init__(self, case, server=None, client=None, address="127.0.0.1", port=7000, seed=1,
                 prefixes=((), ()), connect_to=None, program=PROGRAMS / "checked_stream"):
        self.case = case
        self.server = case.start([*prefixes[0], program, "listen", address, port, seed],
                                 server or case.preloaded(4))
        case.assertEqual(self.server.stdout.readline(), "listening\n")
        self.client = case.start(
            [*prefixes[1], program, "connect", *(connect_to or (address, port)), seed],
            client or case.preloaded(8))
        case.assertEqual(self.client.stdout.readline(), "connected\n")

    def finish(self):
        self.client.terminate()
        client, server = (self.case.finish(each).split() for each in (self.client, self.server))
        self.case.assertEqual((client[1], client[3]), (server[3], server[1]))
        self.case.assertGreater(min(int(client[1]), int(client[3])), 0)
