"""What the archive does on one machine, for any user."""

import os
import shutil
import tarfile

import archives
from archives import NEXT_RELEASE, RELEASE, ROOT, archive, call, next_archive, shared_folder


class Archive(archives.Case):
    def test_helps_and_refuses_wrong_usage(self):
        said = self.setup("--help")
        for flag in ("install-all nodes install-node install-frontend upgrade uninstall purge "
                     "build-packages get-tarball prefix batch dry-run").split():
            self.assertIn(f"  --{flag} ", said)
        for words, complaint in [(["--upgrade", "--uninstall"], "one mode"),
                                 (["--upgrade", "--purge"], "does not go with"),
                                 (["--install-all", "--batch"], "needs the hosts"),
                                 (["--nodes=a,$(touch HACKED)"], "is not a host"),
                                 (["--nodes=-oProxyCommand=touch"], "is not a host"),
                                 (["--nodes=a", "--user=-x"], "not a user's name"),
                                 (["--nodes=a", "--prefix=opt"], "in full"),
                                 (["--instal-node"], "not expected")]:
            self.assertIn(complaint, self.setup(*words, status=2))
        self.assertIn("give --batch", self.setup("--install-node", status=1))
        self.assertEqual(os.listdir(self.home), [])

    def test_notices_any_damage(self):
        whole = archive().read_bytes()
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:]
        for damaged, cause in [(whole[:-1], "not as long"), (whole + b"\n", "not as long"),
                               (flipped, "checksum is wrong"),
                               (whole.replace(b"\n", b"\r\n"), "line ends")]:
            (self.home / "copy.sh").write_bytes(damaged)
            self.assertRegex(self.setup("--get-tarball", release="copy.sh", status=1),
                             f"copy.sh: this archive is damaged: .*{cause}.*; copy")
        self.assertEqual(os.listdir(self.home), ["copy.sh"])
        call("sha256sum", "--check", f"{archive().name}.sha256", cwd=archives.BUILD)

    def test_gives_its_sources_and_leaves_nothing_else(self):
        self.setup("--get-tarball", env={**self.environment, "TMPDIR": str(self.home)})
        self.assertEqual(os.listdir(self.home), [f"porpoise-{RELEASE}.tar.gz"])
        with tarfile.open(self.home / f"porpoise-{RELEASE}.tar.gz") as sources:
            for name in ("README.md", "driver/main.c", "scripts/test"):
                self.assertEqual(sources.extractfile(f"porpoise-{RELEASE}/{name}").read(),
                                 (ROOT / name).read_bytes())
            self.assertEqual([name for name in sources.getnames() if "/build/" in name], [])

    def as_ordinary_user(self):
        """With the builds that root has made, since that user cannot reach the ccache."""
        if os.geteuid() != 0:
            return []
        for release in (archive(), next_archive()):
            self.setup("--install-node", "--batch", "--files-only", "--prefix",
                       self.home / release.stem, "--log", "/dev/null", release=release)
        shutil.copytree(shared_folder() / "cache", self.home / "cache")
        call("chown", "-R", "nobody", self.home)
        self.environment["XDG_CACHE_HOME"] = str(self.home / "cache")
        return ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

    def test_installs_upgrades_and_removes_a_prefix_without_root(self):
        user = self.as_ordinary_user()
        prefix = self.home / "new/my 'porpoise' $HOME"

        def setup(mode, **options):
            return self.setup(mode, "--batch", "--prefix", "new/my 'porpoise' $HOME", prefix=user,
                              **options)

        said = setup("--install-node")
        self.assertIn("with no services and no modules", said)
        self.assertIn("1 pair passed", said)
        for name in ("include/sisci_api.h", "include/dis/dis_types.h", "lib64/libsisci.so",
                     "lib/libsupersockets.so", "lib/libfabric/libporpoise-fi.so",
                     "share/man/man1/porpoise.1"):
            self.assertTrue((prefix / name).exists(), name)
        (prefix / "lib/libsupersockets.so").unlink()
        setup("--install-node")
        self.assertTrue((prefix / "lib/libsupersockets.so").exists())

        setup("--upgrade", release=next_archive())
        self.assertEqual(call(prefix / "bin/porpoise", "--version").stdout, f"{NEXT_RELEASE}\n")
        self.assertFalse((prefix / f"lib/libsisci.so.{RELEASE}").exists())
        setup("--uninstall")
        self.assertFalse((self.home / "new").exists())
