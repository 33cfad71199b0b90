"""The archives under test, and the base of the tests that run them."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PORPOISE_BUILD", ROOT / "build/release"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
RELEASE = re.search(r"VERSION (\d+\.\d+\.\d+)", (ROOT / "CMakeLists.txt").read_text())[1]
NEXT_RELEASE = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), RELEASE)
PATIENCE = 1800

# With the release preset's flags, builds on the test's hosts come from its ccache.
LIKE_THE_PRESET = ["--cmake-option=-DCMAKE_PROJECT_INCLUDE=cmake/FastBuild.cmake",
                   "--cmake-option=-DPORPOISE_WERROR=ON"]

# The next release's node manager cannot serve on a host that has this file.
SABOTAGE = "/etc/sabotage"
SABOTEUR = f"""
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <unistd.h>
[[gnu::constructor]] static void sabotage() {{
  if (getenv("NOTIFY_SOCKET") && !strcmp(program_invocation_short_name, "dis_nodemgr") &&
      !access("{SABOTAGE}", F_OK)) {{
    _exit(write(2, "sabotaged\\n", 10) ? 3 : 4);
  }}
}}
"""


def call(*words, check=True, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(list(map(str, words)), text=True, errors="replace",
                            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT,
                               "timeout": PATIENCE, **options})
    if check and result.returncode != 0:
        raise AssertionError(f"{words} exited with {result.returncode}:\n{result.stdout[-9000:]}")
    return result


@functools.cache
def shared_folder():
    """For all tests of a run. It holds the installer's cache, so each release is built once."""
    folder = Path(tempfile.mkdtemp(prefix="porpoise-test-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def archive():
    call("cmake", "--build", BUILD, "--target", "sia")
    return Path(shutil.copy(BUILD / f"porpoise-{RELEASE}.sh", shared_folder()))


@functools.cache
def next_archive():
    """Made as a user would, from the sources in the first. Its driver differs too."""
    call("sh", archive(), "--get-tarball", cwd=shared_folder())
    call("tar", "-xf", f"porpoise-{RELEASE}.tar.gz", cwd=shared_folder())
    source = shared_folder() / f"porpoise-{RELEASE}"
    lists = source / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace(RELEASE, NEXT_RELEASE))
    for file, addition in [("sisci/os/release.cpp", SABOTEUR),
                           ("driver/main.c", 'MODULE_INFO(comment, "next");\n')]:
        (source / file).write_text((source / file).read_text() + addition)
    call("cmake", "--preset", "release", "-DPORPOISE_TESTS=OFF", cwd=source)
    call("cmake", "--build", "--preset", "release", "--target", "sia", cwd=source)
    return source / f"build/release/porpoise-{NEXT_RELEASE}.sh"


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="porpoise-test-")))
        self.home.chmod(0o755)
        self.environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.home),
                            "XDG_CACHE_HOME": str(shared_folder() / "cache"),
                            "CCACHE_DIR": str(CACHE / "ccache")}

    def need(self, is_there, what):
        if not is_there and os.environ.get("CI") == "true":
            self.fail(what)
        if not is_there:
            self.skipTest(what)

    def need_root(self):
        self.need(os.geteuid() == 0, "it needs root")

    def command(self, *words, release=None, prefix=()):
        builds = {"--uninstall", "--get-tarball", "--help"}.isdisjoint(words)
        return [*prefix, "sh", release or archive(), *words, *(LIKE_THE_PRESET if builds else [])]

    def setup(self, *words, status=0, release=None, prefix=(), **options):
        """Runs the archive, and returns all that it says."""
        options = {"cwd": self.home, "env": self.environment, **options}
        result = call(*self.command(*words, release=release, prefix=prefix), check=False, **options)
        if os.environ.get("PORPOISE_TEST_VERBOSE"):
            print(result.stdout)
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout
