"""Each test starts from a minimal Debian root, which is what finds an undeclared dependency."""

import os

import archives
from archives import CACHE, LIKE_THE_PRESET, RELEASE, archive, call, shared_folder
from machines import Machine, debian_root

SOURCE = f"/root/porpoise-{RELEASE}"
SAY_HELLO = """
porpoise local up
porpoise run --node 4 -- "$1" &
porpoise run --node 8 -- "$1"
wait $!
porpoise local down
"""


class Checks:
    suite: str

    def setUp(self):
        super().setUp()
        self.need_root()
        binds = {"/mnt/shared": shared_folder(), "/sys/fs/cgroup": "/sys/fs/cgroup"}  # For runc.
        for name in ("tidy", "kernels"):
            (CACHE / "porpoise" / name).mkdir(parents=True, exist_ok=True)
            binds[f"/root/.cache/porpoise/{name}"] = CACHE / "porpoise" / name
        self.host = Machine(self, self.suite, debian_root(self.suite), binds, own_network=False)
        self.host.write("/etc/hosts", f"127.0.0.1 localhost {self.suite}\n")
        self.archive = f"/mnt/shared/{archive().name}"
        self.shell('sh "$1" --get-tarball; tar -xf porpoise-*.tar.gz', self.archive)

    def shell(self, script, *words, **options):
        said = self.host.shell(f"cd /root; {script}", *words, **options)
        if os.environ.get("PORPOISE_TEST_VERBOSE"):
            print(said[-5000:], flush=True)
        return said

    def run_archive(self, *words):
        """ccache adds nothing that a build could depend on."""
        self.host.install("ccache")
        return self.shell('sh "$@" --batch', self.archive, *words, *LIKE_THE_PRESET)

    def assert_builds_a_users_project(self, folder, *options):
        self.shell(f'cmake -G Ninja -S {SOURCE}/tests/package/consumer -B "$@"; ninja -C "$1"',
                   folder, *options)
        self.assertEqual(self.shell(SAY_HELLO, f"{folder}/hello").count("Hello"), 2)

    def test_the_readmes_two_commands_pass(self):
        self.shell(f"cd {SOURCE}; scripts/demo")
        tiers = os.environ.get("PORPOISE_DISTRO_TIERS", "").split()
        said = self.shell(f'cd {SOURCE}; scripts/test "$@"', *tiers, timeout=4 * 3600)
        print(said[said.rindex("\ntier "):], flush=True)

    def test_the_archive_installs_and_projects_build_against_it(self):
        self.assertIn("The cluster is UP", self.run_archive("--install-all", "--nodes", self.suite))
        self.shell('sh "$1" --uninstall --purge --batch; test ! -e /opt/DIS', self.archive)

        self.run_archive("--install-node")
        self.assert_builds_a_users_project("found", "-DCMAKE_PREFIX_PATH=/opt/DIS")
        self.host.install("git")
        self.shell(f"cd {SOURCE}; git init -q -b main; git add .; "
                   "git -c user.name=test -c user.email=test@localhost commit -qm Sources")
        self.assert_builds_a_users_project("fetched", f"-DFETCH_FROM=file://{SOURCE}")

    def test_the_packages_install_work_and_go(self):
        self.run_archive("--build-packages")
        self.host.install("lintian")
        self.shell("lintian --fail-on error *.deb")
        call("cp", *self.host.path("/root").glob("*.deb"), self.home)

        self.host = Machine(self, "other", debian_root(self.suite), own_network=False,
                            binds={"/mnt/packages": self.home, SOURCE: archives.ROOT})
        install = 'apt-get -qq --no-install-recommends install /mnt/packages/"$1"_*.deb'
        self.shell(f"apt-get -qq update; {install}", "porpoise")
        self.shell("porpoise demo")
        self.shell(f"{install}; porpoise local up; porpoise test; porpoise local down",
                   "porpoise-management")
        self.shell(install, "porpoise-dev")
        self.host.install("g++", "cmake", "ninja-build")
        self.assert_builds_a_users_project("found")

        self.host.install("linux-headers-amd64")
        self.shell(install, "porpoise-dkms")
        self.assertRegex(self.shell("dkms status"), f"porpoise/{RELEASE}, .*: installed")
        modules = self.shell("ls /lib/modules/*/updates/dkms")
        for name in ("porpoise_ntb", "ntb", "ntb_hw_intel", "ntb_hw_switchtec", "switchtec"):
            self.assertRegex(modules, rf"(?m)^{name}\.ko")

        self.shell("apt-get -qq purge porpoise")
        self.assertEqual(self.shell("find /etc /usr /var/lib/dkms -iname '*porpoise*' "
                                    "-o -name 'dis_*' -o -name 'libsisci*'"), "")


class Debian12(Checks, archives.Case):
    suite = "bookworm"


class Debian13(Checks, archives.Case):
    suite = "trixie"
