"""scripts/modules, and the kernel half of scripts/lint, on a toy driver in a copy of the scripts.

They are here, and not in tests/scripts, because they need the kernel in the real cache.
"""

import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig.image import CHECKOUT

SOURCE = """\
// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/module.h>

#include "uapi/toy.h"

MODULE_DESCRIPTION(DESCRIPTION);
MODULE_LICENSE("Dual MIT/GPL");
"""
HEADER = """\
/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#define DESCRIPTION "{}"
"""


class ToyDriver(unittest.TestCase):
    def setUp(self):
        self.checkout = Path(self.enterContext(tempfile.TemporaryDirectory())) / "toy project"
        shutil.copytree(CHECKOUT / "scripts", self.checkout / "scripts")
        self.driver = self.checkout / "driver"
        (self.driver / "uapi").mkdir(parents=True)
        (self.driver / "Kbuild").write_text("obj-m := toy.o\n")
        (self.driver / "toy.c").write_text(SOURCE)
        (self.driver / "uapi/toy.h").write_text(HEADER.format("first"))
        self.addCleanup(self.remove_builds)

    def remove_builds(self):
        subprocess.run(["bash", "-c", 'source "$0/common.sh" && rm -rf "$cache"/kernels/*/builds/'
                        '"$(cksum <<<"$root" | cut -d" " -f1)"{,.lock}',
                        self.checkout / "scripts/lib"], check=True)

    def script(self, name, *arguments):
        return subprocess.run([self.checkout / "scripts" / name, *arguments], capture_output=True,
                              text=True, timeout=900)

    def build(self):
        run = self.script("modules")
        self.assertEqual(run.returncode, 0, run.stderr)
        return Path(run.stdout.strip(), "toy.ko")

    def test_builds_outside_the_checkout_follows_headers_and_fails_on_a_warning(self):
        before = sorted(self.checkout.rglob("*"))
        with ThreadPoolExecutor() as pool:
            module, _ = pool.map(lambda _: self.build(), range(2))
        self.assertIn(b"description=first", module.read_bytes())
        (self.driver / "uapi/toy.h").write_text(HEADER.format("second"))
        self.assertIn(b"description=second", self.build().read_bytes())
        self.assertEqual(sorted(self.checkout.rglob("*")), before)

        (self.driver / "toy.c").write_text(SOURCE + "int undeclared(void) { return 0; }\n")
        for _ in range(2):
            run = self.script("modules")
            self.assertNotEqual(run.returncode, 0)
            self.assertRegex(run.stderr, r"driver/toy.c:.*missing-prototypes")

    def test_lint_finds_what_checkpatch_and_sparse_find(self):
        run = self.script("lint", self.driver)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        (self.driver / "toy.c").write_text(SOURCE + "\n\nint not_static;\n")
        run = self.script("lint", self.driver)
        self.assertNotEqual(run.returncode, 0)
        self.assertIn("faults found by checkpatch sparse\n", run.stderr)


if __name__ == "__main__":
    unittest.main()
