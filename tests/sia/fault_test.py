"""Each fault stops the run with the host, the cause and the cure, and leaves nothing half done."""

import os
import signal

import cluster
from archives import NEXT_RELEASE, RELEASE, next_archive
from cluster import ALL, NAMES, wait_for


class Faults(cluster.Case):
    def assert_stops(self, nodes, *more, saying):
        said = self.install(nodes, *more, status=1)
        for pattern in saying:
            self.assertRegex(said[said.index("FAILED:"):], pattern)

    def test_hosts_that_cannot_be_entered_are_all_named_and_none_is_changed(self):
        alpha, beta, gamma = self.start_hosts()
        beta.write("/etc/ssh/test_authorized_keys", "")
        known = self.home / "known_hosts"
        known.write_text(known.read_text().replace("gamma", "elsewhere"))
        self.assert_stops(f"{ALL},delta", saying=[
            "beta: refuses the login; .*ssh-copy-id beta", "delta: cannot be reached; .*sshd",
            "gamma: has a host key that is not known here; run `ssh gamma true`"])
        self.assertNotIn("gamma", known.read_text())
        known.write_text(known.read_text().replace("beta", "gamma"))
        self.assert_stops("gamma", saying=["gamma: has another host key than before"])

        alpha.write("/etc/sudoers", "operator1 ALL=(ALL) ALL\n")
        self.assert_stops("operator1@alpha", saying=["alpha: sudo wants a password; .*NOPASSWD"])
        self.await_no_agent()
        self.assert_pristine()

    def test_names_that_the_hosts_cannot_use_are_refused(self):
        alpha, beta = self.start_hosts(["alpha", "beta"])
        known = self.home / "known_hosts"
        known.write_text(known.read_text().replace("alpha", "alpha,10.79.0.4"))
        self.assert_stops("alpha,10.79.0.4", saying=["alpha and 10.79.0.4 are one host"])
        self.install("alpha")
        self.assert_stops("10.79.0.4",
                          saying=["it is node 4 already, which the cluster calls alpha"])
        beta.write("/etc/hosts", "10.79.0.8 beta\n")
        beta.write("/etc/nsswitch.conf", "hosts: files\n")
        self.assert_stops("alpha,beta", saying=["beta: it cannot look up alpha; .*/etc/hosts"])

    def test_an_installation_that_is_not_ours_is_left_alone(self):
        alpha, beta = self.start_hosts(["alpha", "beta"])
        alpha.write("/opt/DIS/lib64/libsisci.so", "theirs")
        beta.write("/usr/lib/systemd/system/dis_nodemgr.service", "theirs")
        self.pristine = {name: self.traces(host) for name, host in self.hosts.items()}
        self.assert_stops("alpha,beta", saying=[
            "alpha: /opt/DIS holds files that this installer did not put there.*--prefix",
            "beta: /usr/lib/systemd/system/dis_nodemgr.service is not this installer's"])
        self.setup("--uninstall", "--batch", "--nodes", "alpha,beta", status=1)
        self.assert_pristine()

    def test_missing_kernel_headers_are_named(self):
        alpha, = self.start_hosts(["alpha"])
        alpha.shell("rm -rf /lib/modules; : >/etc/apt/sources.list; rm -rf /etc/apt/sources.list.d")
        self.assert_stops("alpha", "--modules", "always", saying=[
            f"alpha: the headers of Linux {os.uname().release} are missing.*--build-host"])
        self.assertFalse(alpha.has("/opt/DIS"))

    def test_a_full_disk_stops_it_wherever_it_is_and_a_second_run_finishes(self):
        alpha, beta = self.start_hosts(["alpha", "beta"])
        for folder, size in [("/var/tmp", "1m"), ("/opt", "4m")]:
            beta.shell(f"mount -t tmpfs -o size={size} tmpfs {folder}")
            self.assert_stops("alpha,beta", saying=[f"beta: the disk is full.*{folder}.*"])
            self.assertEqual(beta.shell(f"ls -A {folder}; umount {folder}"), "")
            self.assert_pristine()

        # This one shows only at the last step but one.
        beta.shell("mkdir /etc/porpoise; mount -t tmpfs -o size=4k tmpfs /etc/porpoise")
        self.assert_stops("alpha,beta", saying=["beta: the disk is full: .*/etc/porpoise"])
        beta.shell("umount /etc/porpoise; rmdir /etc/porpoise")
        self.assertEqual([name for name in self.traces(beta)["files"] if "/run/" not in name],
                         [name for name in self.pristine["beta"]["files"] if "/run/" not in name])
        self.install("alpha,beta")
        self.assertEqual(self.releases(alpha), {"alpha": RELEASE, "beta": RELEASE})

    def test_a_firewall_is_named_and_the_installation_stays(self):
        alpha, beta = self.start_hosts(["alpha", "beta"])
        beta.run("nft", "add table inet wall; add chain inet wall out { type filter hook output "
                 "priority 0; }; add rule inet wall out tcp dport 3443 drop")
        self.assert_stops("alpha,beta", "--patience", "6", saying=["was not UP within 6 s", "beta"])
        beta.run("nft", "flush ruleset")
        self.assertIn("The cluster is UP", self.install("alpha,beta"))

    def test_a_removal_that_fails_on_a_node_can_be_finished_from_the_frontend(self):
        _, beta = self.start_hosts(["alpha", "beta"])
        self.install("alpha,beta", "--prefix", "/srv/dis")
        words = ["--uninstall", "--purge", "--batch", "--frontend", "alpha"]
        environment = {**self.environment, "XDG_CACHE_HOME": str(self.home / "cache")}
        beta.shell("mount --bind /bin/false /usr/sbin/ldconfig")
        self.assertIn("FAILED: beta", self.setup(*words, status=1, env=environment))
        beta.shell("umount /usr/sbin/ldconfig")
        self.setup(*words, env=environment)
        self.assert_pristine()

    def run_until(self, cue, *words, release=None):
        process = self.start(self.command("--batch", "--nodes", ALL, *words, release=release),
                             env=self.environment)
        said = ""
        while cue not in said:
            said += (line := process.stdout.readline())
            self.assertTrue(line, said)
        return process

    def signal_the_lead(self, number):
        lead, = (pid for pid, line in self.admin.processes().items() if "/porpoise-setup -" in line)
        self.admin.shell(f"kill -{number} {lead}")

    def test_an_interrupted_installation_is_undone(self):
        self.start_hosts()
        process = self.run_until("alpha: starting dis_networkmgr", "--install-all")
        self.signal_the_lead(signal.SIGTERM)
        self.assertEqual(process.wait(120), 1)
        self.assertIn("Interrupted", process.stdout.read())
        self.await_no_agent()
        self.install()
        self.purge()
        self.assert_pristine()

    def test_a_host_undoes_its_step_if_the_installing_machine_goes_without_a_word(self):
        alpha, _, _ = self.start_hosts()
        self.install()
        process = self.run_until("beta: checking its health", "--upgrade", release=next_archive())
        os.killpg(process.pid, signal.SIGSTOP)
        self.admin.shell("cd /proc/sys/net/ipv4; echo 1 >tcp_orphan_retries; echo 1 >tcp_retries2")
        self.admin.run("nft", "add table inet wall; add chain inet wall out { type filter hook "
                       "output priority 0; }; add rule inet wall out oif cluster tcp dport 22 drop")
        installer = [pid for pid, line in self.admin.processes().items() if "ssh" in line]
        self.admin.shell('kill -KILL "$@" || true', *installer)
        wait_for(lambda: not self.admin.shell("ss -Htn"), "the connections to be forgotten")
        self.admin.run("nft", "flush ruleset")
        self.await_no_agent()
        self.assertEqual(self.releases(alpha),
                         {"alpha": NEXT_RELEASE, "beta": RELEASE, "gamma": RELEASE})

    def test_an_upgrade_survives_the_death_of_either_end(self):
        alpha, beta, gamma = self.start_hosts()
        self.install()
        process = self.run_until("beta: checking its health", "--upgrade", release=next_archive())
        self.signal_the_lead(signal.SIGKILL)
        self.await_no_agent()
        self.assertEqual(self.releases(alpha),
                         {"alpha": NEXT_RELEASE, "beta": RELEASE, "gamma": RELEASE})

        process = self.run_until("gamma: checking its health", "--upgrade", release=next_archive())
        agents = [pid for pid, line in gamma.processes().items() if "porpoise-setup" in line]
        gamma.shell('kill -KILL "$@" || true', *agents)
        self.assertEqual(process.wait(120), 1)
        self.assertIn("gamma: the connection was lost", process.stdout.read())
        wait_for(lambda: self.releases(alpha), "the cluster to work")

        said = self.setup("--upgrade", "--batch", "--nodes", ALL, release=next_archive())
        self.assertRegex(said, "gamma .* unfinished")
        self.assertEqual(self.releases(alpha), dict.fromkeys(NAMES, NEXT_RELEASE))
        self.purge()
        self.assert_pristine()
