"""The packages as files. distribution_test.py installs them."""

import archives
from archives import BUILD, RELEASE, call


class Packages(archives.Case):
    def test_the_debian_packages_have_no_lintian_error(self):
        self.setup("--build-packages", "--batch")
        packages = sorted(self.home.glob("*.deb"))
        self.assertEqual([package.name.split("_")[:2] for package in packages],
                         [[name, RELEASE] for name in
                          ("porpoise-dev", "porpoise-dkms", "porpoise-management", "porpoise")])
        call("lintian", "--fail-on", "error", *packages)

    def test_the_rpms_have_their_files_needs_and_scripts(self):
        call("cpack", "-G", "RPM", "-B", self.home, cwd=BUILD)
        for name, wanted in {
            "porpoise": ["/usr/bin/dis_nodemgr", "/dis_sisci.service", "libgrpc", "groupadd"],
            "porpoise-devel": ["/usr/include/sisci_api.h", "expected-devel"],
            "porpoise-management": ["/usr/bin/dis_networkmgr", "enable dis_networkmgr.service"],
            "porpoise-dkms": [f"/usr/src/porpoise-{RELEASE}/dkms.conf", "dkms install"],
        }.items():
            package, = self.home.glob(f"{name}-{RELEASE}-1.*.rpm")
            said = call("rpm", "--dbpath", self.home / "db", "--query", "--package", "--list",
                        "--requires", "--scripts", package).stdout
            for text in wanted:
                self.assertIn(text, said)
