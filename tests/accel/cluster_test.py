"""The pool as admins and users meet it: the commands, and the examples on hosts joined by eth."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "eth"))

import lan  # noqa: E402
from lan import BUILD, wait_for  # noqa: E402

MATH = Path(__file__).resolve().parents[2] / "examples/accel/math"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Case(lan.Case):
    def accel(self, *words, **options):
        return self.porpoise("accel", *words, **options).stdout

    def example(self, name, prefix=()):
        return self.start([*prefix, self.build / "examples" / name])


class AccelHosts(Case):
    def test_the_examples_run_at_once_over_eth_on_the_devices_of_two_other_hosts(self):
        self.init(3, heartbeat=1000)
        self.up()
        self.accel("install", MATH)
        for host in (self.hosts[8], self.hosts[12]):
            self.assertIn(f"Device {host.number}:0 is ", self.accel("lend", "--node", host.address))
        near = self.hosts[4].inside
        programs = [self.example(name, near) for name in ("vector_add", "matrix_multiply") * 4]
        outputs = [self.finish(program, patience=150) for program in programs]
        self.assertTrue(all("correctly" in each for each in outputs), outputs)
        self.assertEqual(set(re.findall(r"Device (\S+)", "".join(outputs))), {"8:0", "12:0"})
        self.assertGreater(self.counts(4, "frames")["sent_raw"], 10_000)

        # This host is no node, so it asks the network manager.
        wait_for(lambda: sum(each["outcomes"]["done"] for each in
                             self.ask("accel", "list")["devices"]) == 4 + 4 * 16, "the counts")
        self.assertEqual(self.accel("list"), self.accel("list", prefix=near))
        self.end(self.manager)
        self.assertIn("correctly", self.finish(self.example("matrix_multiply", near)))

    def test_the_manager_keeps_packages_and_lenders_and_names_a_damaged_package(self):
        self.init(2, heartbeat=1000)
        self.up()
        self.accel("install", MATH / "package.toml")
        self.accel("lend", "--node", 8)
        self.assertIn("copy " + str(self.folder / "packages"),
                      self.porpoise("backup", self.home / "backup").stdout)
        stored = self.folder / "packages/org.porpoise.math@1.0.0"
        subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=stored, check=True)
        self.end(self.manager)
        shutil.copytree(stored, stored.with_name("org.porpoise.math@2"))
        with open(stored.with_name("org.porpoise.math@2") / "package.toml", "a") as manifest:
            manifest.write("# Changed.\n")
        self.hosts[8].kill()
        self.hosts[8].start()
        self.start_manager()
        self.await_findings("UP", ("bad_package", 0))
        self.assertIn("correctly", self.finish(self.example("vector_add", self.hosts[4].inside)))
        self.accel("remove", "org.porpoise.math")
        self.await_findings()
        self.assertEqual(os.listdir(self.folder / "packages"), [])


class AccelCommands(Case):
    def up(self, **options):
        self.addCleanup(self.porpoise, "local", "down")
        self.porpoise("local", "up", **options)

    def test_a_node_lends_all_its_devices_or_some(self):
        def listed():
            return [each["device"] for each in self.ask("accel", "list")["devices"]]

        self.up(POCL_DEVICES="basic pthread")
        self.assertRegex(self.accel("list"), "No device is in the pool.*\n\nNo package")
        self.assertRegex(self.accel("lend", "--node", 8),
                         r"Node 8 \(node8\) lends all its devices.\nDevice 8:0 is .*\nDevice 8:1 ")
        self.assertIn("all but device 0", self.accel("withdraw", "--node", 8, "--device", 0))
        self.accel("lend", "--node", "node4", "--device", 0)
        wait_for(lambda: listed() == ["4:0", "8:1"], "the devices")
        self.assert_refused("accel", "lend", "--node", 4, "--device", "0,2",
                            saying="has no device 2")
        self.assertEqual(listed(), ["4:0", "8:1"])
        self.assert_refused("accel", "lend", "--node", 4, "--device", 32, saying="at most 31")
        self.assert_refused("accel", "lend", "--node", 12, saying="no node has the id")
        self.assertIn("Nothing has changed", self.accel("withdraw", "--node", 4, "--device", 2))

        self.assertIn("Device 8:1 is yours alone", self.accel("borrow", "--node", 8))
        self.assertRegex(self.accel("list"), r"8:1 +cpu .* idle +0 +0 +root ")
        self.accel("install", MATH)
        self.accel("withdraw", "--node", 4)
        self.assertIn("Device 8:1 added", self.finish(self.example("vector_add")))
        self.assertRegex(self.accel("jobs", "--all"),
                         r"8:1 +1 +root +4 +done .* org.porpoise.math.vector_add 1.0.0")
        self.assertIn("No request", self.accel("jobs"))
        self.assertEqual(self.ask("accel", "return"), {"devices": ["8:1"]})
        self.assert_refused("accel", "return", saying="has borrowed no device")
        self.assert_refused("accel", "borrow", "8:0", saying="no such device")

    def test_a_node_with_no_driver_is_told_so_and_does_not_lend(self):
        self.up(OCL_ICD_VENDORS=str(self.home))
        self.assert_refused("accel", "lend", "--node", 8, saying="finds no device.*pocl-opencl-icd")
        self.await_findings()
        self.accel("install", MATH)
        self.assertIn("the pool has no device", self.finish(self.example("vector_add"), 1))
        self.assertIn("vector_add(in float a[], in float b[], out float sum[])", self.accel("list"))

    def test_a_driver_that_was_away_for_a_request_serves_the_next(self):
        vendors = shutil.copytree("/etc/OpenCL/vendors", self.home / "vendors")
        self.up(OCL_ICD_VENDORS=str(vendors))
        self.accel("install", MATH)
        self.accel("lend", "--node", 8)
        hidden = vendors.rename(self.home / "hidden")
        self.assertIn("does not find", self.finish(self.example("vector_add"), 1))
        hidden.rename(vendors)
        self.assertIn("correctly", self.finish(self.example("vector_add")))

    def test_a_worker_looks_for_devices_again_if_that_process_is_killed(self):
        def child_of(pid):
            lists = list(Path(f"/proc/{pid}/task").glob("*/children"))
            return wait_for(lambda: "".join(map(Path.read_text, lists)), "a child").strip()

        vendors = shutil.copytree("/etc/OpenCL/vendors", self.home / "vendors")
        os.mkfifo(self.home / "slow.so")  # Loading it never ends.
        (vendors / "slow.icd").write_text(str(self.home / "slow.so"))
        self.up(OCL_ICD_VENDORS=str(vendors))
        lend = self.start([BUILD / "bin/porpoise", "accel", "lend", "--node", 8])
        manager = json.loads(self.porpoise("status", "--json").stdout)["nodes"][1]["pid"]
        finder = int(child_of(child_of(manager)))
        (vendors / "slow.icd").unlink()
        os.kill(finder, signal.SIGKILL)
        self.assertIn("Device 8:0 is ", self.finish(lend))

    def test_a_bad_package_is_refused_and_leaves_nothing(self):
        self.up()
        folder = shutil.copytree(MATH, self.home / "my package")
        manifest, good = folder / "package.toml", (folder / "package.toml").read_text()
        digest = hashlib.sha256((folder / "math.cl").read_bytes()).hexdigest()
        (folder / "empty").touch()
        with open(folder / "huge", "w") as huge:
            huge.truncate((1 << 30) + 1)
        for old, new, complaint in [
                ("source", f"sha256 = '{'0' * 64}'\nsource", f"math.cl has the checksum {digest}"),
                ("work = \"a\"", "work = 'z'", "package.toml:15: work: the kernel has no argument"),
                ("math.cl", "absent.cl", "cannot read .*absent.cl"),
                ("math.cl", ".", "not an ordinary file"),
                ("math.cl", "empty", "is empty"),
                ("math.cl", "huge", "limit of 1 GiB")]:
            manifest.write_text(good.replace(old, new))
            self.assert_refused("accel", "install", folder, saying=complaint)
        self.assert_refused("accel", "install", self.home, saying="no file .*package.toml")
        self.assertEqual(self.porpoise("accel", "remove", "a.b", "--version", "",
                                       check=False).returncode, 2)
        self.assert_refused("accel", "remove", "../..", saying="no package '../..' is installed")
        self.assertEqual(os.listdir(self.runtime / "peers/manager/packages"), [])
        manifest.write_text(good.replace("source", f"sha256 = '{digest.upper()}'\nsource"))
        self.assertIn("was installed, with the checksum", self.accel("install", folder))

    def test_only_admins_change_the_pool_and_a_users_own_cluster_serves_only_that_user(self):
        self.need_root()
        self.use_a_public_copy_of_the_build()
        math = shutil.copytree(MATH, self.home / "math")
        self.up()
        self.accel("install", math)
        self.accel("lend", "--node", 8)
        for words in (["install", math], ["remove", "org.porpoise.math"], ["lend", "--node", 4],
                      ["withdraw", "--node", 8]):
            self.assert_refused("accel", *words, prefix=AS_NOBODY, saying="be root")
        wait_for(lambda: "vector_add(" in self.accel("list", prefix=AS_NOBODY), "the kernels")
        self.porpoise("local", "down")

        os.chown(self.runtime, 65534, 65534)
        self.environment.pop("POCL_CACHE_DIR", None)
        self.porpoise("local", "up", prefix=AS_NOBODY)
        self.accel("install", math, prefix=AS_NOBODY)
        self.accel("lend", "--node", 8, prefix=AS_NOBODY)
        self.assertIn("correctly", self.finish(self.example("vector_add", AS_NOBODY)))
        self.assertIn("cannot run kernels as user 0", self.finish(self.example("vector_add"), 1))

    def test_a_runner_can_enter_a_runtime_directory_that_is_the_groups_alone(self):
        self.need_root()
        self.use_a_public_copy_of_the_build()
        groups = self.home / "group"
        groups.write_text("porpoise:x:61000:\n")
        self.environment.pop("POCL_CACHE_DIR", None)
        self.up(prefix=["unshare", "--mount", "sh", "-c", 'mount --bind $0 /etc/group && exec "$@"',
                        groups])
        os.chown(self.runtime, 0, 61000)
        self.runtime.chmod(0o750)
        self.accel("install", MATH)
        self.accel("lend", "--node", 8)
        member = [*AS_NOBODY[:-1], "--groups=61000"]
        self.assertIn("correctly", self.finish(self.example("vector_add", member)))


if __name__ == "__main__":
    lan.main()
