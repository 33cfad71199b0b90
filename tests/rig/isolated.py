"""Tests that run real programs in a network namespace of their own."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("PORPOISE_BUILD",
                            Path(__file__).resolve().parents[2] / "build/release"))
PORPOISE = BUILD / "bin/porpoise"
PROGRAMS = BUILD / "tests/bin"
PATIENCE = 60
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


class Case(unittest.TestCase):
    """Has a folder and a runtime directory. Whatever a test starts ends with it."""

    lack = None
    build = BUILD

    def setUp(self):
        self.need(not self.lack, self.lack)
        self.home = Path(tempfile.mkdtemp(prefix="porpoise-test-"))
        self.home.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.home)
        self.runtime = self.home / "run"
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("PORPOISE_", "SSOCKS_"))}
        self.environment["PORPOISE_RUNTIME_DIR"] = str(self.runtime)
        self.environment["PORPOISE_CONFIG_DIR"] = str(self.home / "config")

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

    def use_a_public_copy_of_the_build(self):
        """For other users, who may not be able to enter the checkout."""
        self.build = self.home / "build"
        for folder in ("bin", "examples", "lib"):
            shutil.copytree(BUILD / folder, self.build / folder, symlinks=True)
        subprocess.run(["chmod", "-R", "a+rX", self.build], check=True)

    def porpoise(self, *words, check=True, prefix=(), **variables):
        result = subprocess.run([*prefix, self.build / "bin/porpoise", *map(str, words)],
                                env={**self.environment, **variables}, text=True,
                                timeout=PATIENCE, capture_output=True)
        if check:
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def start(self, words, environment=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT,
                   "text": True, **options}
        process = subprocess.Popen(list(map(str, words)), env=environment or self.environment,
                                   start_new_session=True, **options)
        self.addCleanup(self.end, process)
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
