"""An installed tree for each test, moved after installing to a path with a space."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path


class InstalledTree(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scratch.chmod(0o755)
        self.env = {"PATH": os.environ["PATH"]}
        first = self.scratch / "first"
        self.call("cmake", "--install", os.environ["PORPOISE_BUILD_DIR"], "--prefix", first,
                  umask=0o022)
        self.prefix = first.rename(self.scratch / "moved prefix")
        self.porpoise = self.prefix / "bin/porpoise"
        self.library = self.prefix / "lib/libsisci.so"

    def call(self, *command, **options):
        run = subprocess.run(command, env=self.env, cwd=self.scratch, stdin=subprocess.DEVNULL,
                             capture_output=True, text=True, timeout=120, **options)
        self.assertEqual(run.returncode, 0, f"{command}\n{run.stdout}{run.stderr}")
        return run.stdout

    def start_cluster(self):
        self.env["PORPOISE_RUNTIME_DIR"] = str(self.scratch / "run")
        self.call(self.porpoise, "local", "up")
        self.addCleanup(self.call, self.porpoise, "local", "down")

    def c_functions(self, header):
        code = re.sub(r"(?s)/\*.*?\*/", "", (self.prefix / "include" / header).read_text())
        return re.findall(r"(?m)^\w[\w *]* (\w+)\(", code)

    def c_symbols(self):
        """The C functions, and the API's again under the names of the vendor's library."""
        api = self.c_functions("sisci_api.h")
        return [*api, *self.c_functions("sisci_demolib.h"),
                *(f"_SISCI_PUBLIC_FUNC_{kind}_{name}" for kind in ("ST", "MT") for name in api)]
