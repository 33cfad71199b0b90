"""Hosts that have their own root, processes and name, and Debian roots to base them on."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from archives import CACHE, ROOT, call

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
               "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
INSTALL = 'apt-get -qq update; apt-get -qq --no-install-recommends install "$@"'
BUILD_PACKAGES = [line.split()[1] for line in
                  (ROOT / "cmake/prerequisites.txt").read_text().splitlines()
                  if line.startswith("build ") and line.split()[1] != "-"]


class Machine:
    """All its processes end with the test."""

    def __init__(self, case, name, base="/", binds=None, own_network=True):
        self.name, self.base = name, Path(base)
        folder = case.home / f"{name}.root"
        folder.mkdir()
        (CACHE / "ccache").mkdir(parents=True, exist_ok=True)
        binds = {"/root/.cache/ccache": CACHE / "ccache", **(binds or {})}
        holder = case.enterContext(subprocess.Popen(
            ["unshare", "--mount", "--uts", "--pid", "--kill-child", *["--net"] * own_network,
             HERE / "machine", folder, base,
             *(path for target, source in binds.items() for path in (source, target))],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT))
        case.assertEqual(holder.stdout.readline(), "ready\n")
        self.pid = int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text())
        self.inside = ["nsenter", "--mount", "--uts", "--pid", "--net", "--root", "--wd",
                       "--target", str(self.pid)]
        case.assertTrue(self.has("/mnt/changes"), "commands would not run in the machine's root")
        self.write("/proc/sys/kernel/hostname", name)

    def path(self, name):
        """Not through an absolute link, which would lead out."""
        return Path(f"/proc/{self.pid}/root{name}")

    def run(self, *words, **options):
        return call(*self.inside, *words, **{"env": ENVIRONMENT, **options})

    def shell(self, script, *words, **options):
        return self.run("sh", "-ec", script, "sh", *words, **options).stdout

    def has(self, name):
        return self.run("ls", "-d", name, check=False).returncode == 0

    def write(self, name, text):
        self.shell('mkdir -p "${1%/*}"; cat >"$1"', name, input=text)

    def install(self, *packages):
        self.shell(INSTALL, *packages)

    def additions(self):
        """The paths that its base lacks, and what is in /run."""
        changed = self.shell("cd /mnt/changes; find . -mindepth 1 ! -type c -printf '/%P\\n'")
        return {*(name for name in changed.splitlines()
                  if not os.path.lexists(f"{self.base}{name}")),
                *self.shell("find /run /dev/shm -mindepth 1").splitlines()}

    def processes(self):
        """Their ids there, and their command lines."""
        found = {}
        for folder in self.path("/proc").glob("[0-9]*"):
            try:
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
            except OSError:
                pass
        return found


def debian_root(suite, packages=(), script=""):
    """A minimal one from debootstrap, with nothing more than the packages. It is cached."""
    recipe = hashlib.sha256(repr((packages, script)).encode()).hexdigest()[:12]
    folder = CACHE / f"porpoise/roots/{suite}-{recipe}"
    if folder.exists():
        return folder
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.parent.mkdir(parents=True, exist_ok=True)
    if packages:
        call("cp", "-a", debian_root(suite), draft)
        call("unshare", "--mount", "--pid", "--fork", "sh", "-ec",
             'mount -t proc proc "$0/proc"; exec chroot "$0" "$@"', draft, "sh", "-ec",
             f"{INSTALL}\n{script}\napt-get clean", "sh", *packages, env=ENVIRONMENT)
    else:
        call("unshare", "--mount", "debootstrap", "--variant=minbase", suite, draft,
             env={**os.environ, **ENVIRONMENT})
    return draft.rename(folder)
