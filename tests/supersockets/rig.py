"""A private cluster in a private network, and programs on it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PORPOISE_BUILD", HERE.parents[1] / "build/release"))
LIBRARY = BUILD / "lib/libsupersockets.so"
PORPOISE = BUILD / "bin/porpoise"
PROGRAMS = BUILD / "tests/bin"
PATIENCE = 60
EAGER = {"SSOCKS_PROMOTE": "eager", "SSOCKS_EAGER_WAIT": "200"}
IS_ROOT = os.environ.get("PORPOISE_TEST_AS_ROOT") == "1"


def main():
    """Runs the tests in a network namespace of their own, where there is only loopback."""
    if "PORPOISE_TEST_AS_ROOT" not in os.environ:
        os.environ["PORPOISE_TEST_AS_ROOT"] = str(int(os.geteuid() == 0))
        unshare = ["unshare", "--net"] + (["--map-root-user"] if os.geteuid() != 0 else [])
        if subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
            os.execvp("unshare", [*unshare, sys.executable, "-B", *sys.argv])
        Case.lack = "network namespaces are forbidden here"
    else:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    unittest.main()


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.01)
    return result


def is_listening(port, pid="self"):
    lines = "".join(Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return any(line.split()[1].endswith(f":{port:04X}") and line.split()[3] == "0A"
               for line in lines.splitlines())


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


class Case(unittest.TestCase):
    """Has the nodes 4 and 8. Whatever a test starts ends with it."""

    lack = None
    fabrics = 1

    def setUp(self):
        self.need(not self.lack, self.lack)
        self.home = Path(tempfile.mkdtemp(prefix="porpoise-sockets-"))
        self.home.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.home)
        self.runtime = self.home / "run"
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("PORPOISE_", "SSOCKS_"))}
        self.environment["PORPOISE_RUNTIME_DIR"] = str(self.runtime)
        self.addCleanup(self.take_down)
        self.up()

    def need(self, is_there, what):
        if not is_there and os.environ.get("CI") == "true":
            self.fail(what)
        if not is_there:
            self.skipTest(what)

    def need_programs(self, *names):
        for name in names:
            self.need(shutil.which(name), f"{name} is not installed")

    def need_root(self):
        self.need(IS_ROOT, "it needs root")

    def up(self):
        self.porpoise("local", "up", "--fabrics", self.fabrics)

    def take_down(self):
        self.porpoise("local", "down", check=False)

    def porpoise(self, *words, check=True):
        result = subprocess.run([PORPOISE, *map(str, words)], env=self.environment, text=True,
                                capture_output=True, timeout=PATIENCE)
        if check:
            self.assertEqual(result.returncode, 0, result.stderr)
        return result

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

    def start(self, words, environment=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT,
                   "text": True, **options}
        process = subprocess.Popen(list(map(str, words)), env=environment or self.environment,
                                   start_new_session=True, **options)
        self.addCleanup(self.end, process)
        return process

    def serve(self, port, words, environment=None, **options):
        process = self.start(words, environment, **options)
        wait_for(lambda: process.poll() is not None or is_listening(port, process.pid), words[0])
        if process.poll() is not None:
            self.fail(process.communicate()[0])
        return process

    def finish(self, process, status=0, patience=PATIENCE):
        output = process.communicate(timeout=patience)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def run_to_end(self, words, environment=None, **options):
        return self.finish(self.start(words, environment, **options))

    @staticmethod
    def end(process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass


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
