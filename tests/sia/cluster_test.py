"""A cluster's life, from the archive's first run to its last."""

import os
import pty
import re
import select
import shutil
import signal
from pathlib import Path

import cluster
from archives import NEXT_RELEASE, RELEASE, ROOT, SABOTAGE, next_archive
from cluster import ALL, NAMES, PASSWORD, wait_for
from machines import HERE

ODD_PREFIX = "/opt/a b$(touch HACKED);`touch HACKED`&%n*"


class Traffic:
    """A checked TCP stream and a checked channel, both from `near` to `far`."""

    def __init__(self, case, near, far, near_id, far_id):
        self.case, self.near = case, near

        def start(host, node, *words):
            return case.start([*host.inside, "env", "LD_LIBRARY_PATH=/opt/DIS/lib", "porpoise",
                               "run", "--node", node, *words])

        for host in (near, far):
            shutil.copy(HERE / "stream.py", host.path("/mnt"))
        stream = ["--sockets", "--", "/usr/bin/python3", "/mnt/stream.py"]
        channel = ["--", "/mnt/build/tests/bin/checked_channel"]
        self.echoes = [start(far, far_id, *stream), start(far, far_id, *channel)]
        self.stream = start(near, near_id, *stream, far.name)
        self.channel = start(near, near_id, *channel, far_id)
        case.assertRegex(self.channel.stdout.readline(), "^on 0")

    def assert_flows_on_the_fabric(self):
        def fabric_bytes():
            self.stream.stdin.write("\n")
            self.stream.stdin.flush()
            self.case.assertRegex(self.stream.stdout.readline(), r"^\d+$")
            return self.case.ask(self.near, "sockets")["totals"]["fabric_bytes"]

        before = fabric_bytes()
        wait_for(lambda: fabric_bytes() > before + (1 << 20), "bytes on the fabric")
        sender, = (pid for pid, line in self.near.processes().items() if "checked_channel" in line)
        self.near.shell(f"kill -USR1 {sender}")
        self.case.assertRegex(self.channel.stdout.readline(), "^on 0")

    def stop(self):
        for process in (self.stream, self.channel, *self.echoes):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Cluster(cluster.Case):
    def assert_runs_a_sisci_program(self, sender, receiver):
        """Built as SISCI programs' makefiles do it."""
        shutil.copytree(ROOT / "examples", sender.path("/mnt/examples"))
        sender.shell("cd /mnt/examples; cc -I/opt/DIS/include -I/opt/DIS/include/dis "
                     "file_pipeline.c pipeline/*.c -L/opt/DIS/lib64 -lsisci -o /mnt/pipeline")
        shutil.copy(sender.path("/mnt/pipeline"), receiver.path("/mnt"))
        sender.path("/mnt/original").write_bytes(os.urandom(3 << 20))
        receiving = self.start([*receiver.inside, "env", "PORPOISE_NODE=12", "/mnt/pipeline",
                                "receive", "4", "/mnt/copy"])
        sender.shell("PORPOISE_NODE=4 /mnt/pipeline send 12 /mnt/original")
        self.assertEqual(receiving.wait(60), 0)
        self.assertEqual(receiver.path("/mnt/copy").read_bytes(),
                         sender.path("/mnt/original").read_bytes())

    def keys(self, host):
        return host.shell("cd /etc/porpoise; find . -name '*.key' -printf '%P %m\\n' | sort")

    def identities(self):
        return [host.shell("cd /etc/porpoise; cat *.key *.pem node.json *.toml 2>&1 || true")
                for host in self.hosts.values()]

    def test_is_installed_used_upgraded_under_traffic_and_removed(self):
        alpha, beta, gamma = self.start_hosts()
        self.assertIn("dry run", self.install(ALL, "--dry-run"))
        self.assert_pristine()

        said = self.install("alpha,operator1@beta,GAMMA", "--fabrics", "2")
        self.assertIn("6 pairs passed, and 0 failed", said)
        self.assertRegex(said, rf"alpha +4 +{RELEASE} +frontend, node +/opt/DIS")
        self.assertIn("alpha, beta, gamma: no NTB card was found", said)
        self.assertLessEqual(said.count("Build user space"), 1)
        self.assertIn("beta| $ ldconfig", (self.home / "porpoise-setup.log").read_text())
        self.assertEqual(self.releases(alpha), dict.fromkeys(NAMES, RELEASE))
        self.assertEqual([self.keys(host) for host in (alpha, beta, gamma)],
                         ["admin.key 600\nca.key 600\nmanager.key 600\nnode-4.key 600\n",
                          "node-8.key 600\n", "node-12.key 600\n"])
        gamma.shell("getent group porpoise; test -s /usr/local/share/man/man8/dis_nodemgr.8; "
                    "test -s /etc/udev/rules.d/60-porpoise.rules; cd /etc/systemd/system; "
                    "test -s dis_sisci.service; test ! -e dis_networkmgr.service")
        self.assert_runs_a_sisci_program(alpha, gamma)

        traffic = Traffic(self, beta, gamma, 8, 12)
        traffic.assert_flows_on_the_fabric()
        identities = self.identities()
        beta.write("/opt/DIS/bin/site-tool", "mine")
        beta.shell("install -d -m 2750 -o operator1 /opt/DIS/share/private")
        self.assertIn("use --upgrade", self.install(release=next_archive(), status=1))

        beta.write(SABOTAGE, "")
        said = self.setup("--upgrade", "--batch", "--nodes", ALL, release=next_archive(), status=1)
        self.assertRegex(said, r"FAILED: beta: cannot start dis_nodemgr:\n +sabotaged")
        self.assertEqual(self.releases(alpha),
                         {"alpha": NEXT_RELEASE, "beta": RELEASE, "gamma": RELEASE})
        self.assertEqual(beta.run("porpoise", "--version").stdout, f"{RELEASE}\n")
        traffic.assert_flows_on_the_fabric()

        beta.run("rm", SABOTAGE)
        said = self.setup("--upgrade", "--batch", "--frontend", "alpha", release=next_archive())
        self.assertEqual(re.findall("== Upgrading (.*)", said), ["beta", "gamma"])
        self.assertIn("6 pairs passed", said)
        self.assertEqual(self.releases(alpha), dict.fromkeys(NAMES, NEXT_RELEASE))
        self.assertEqual(self.identities(), identities)
        traffic.assert_flows_on_the_fabric()
        traffic.stop()
        self.assertEqual(beta.shell("stat -c '%a %U' /opt/DIS/share/private"), "2750 operator1\n")

        said = self.setup("--uninstall", "--batch", "--frontend", "alpha")
        self.assertIn("beta: /opt/DIS stays", said)
        self.assertEqual(self.identities(), identities)
        self.assertEqual(beta.shell("find /opt/DIS -type f -exec cat {} +; rm -r /opt/DIS"), "mine")
        self.purge()
        self.assert_pristine()

    def test_grows_and_mends_itself_when_the_archive_is_run_again(self):
        alpha, beta, gamma, delta = self.start_hosts([*NAMES, "delta"])
        more = ["--frontend", "delta", "--prefix", ODD_PREFIX, "--access", "group"]
        self.install("alpha,beta", *more)
        self.assertEqual(self.keys(delta), "admin.key 600\nca.key 600\nmanager.key 600\n")
        self.assertIn("belongs to the cluster of delta", self.install(ALL, status=1))

        daemons = [line for line in alpha.processes().items() if "dis_nodemgr" in line[1]]
        self.purge("beta")
        self.assertIn("beta has lost its key", self.install(ALL, *more))
        self.assertEqual(self.releases(delta), dict.fromkeys(NAMES, RELEASE))
        self.assertEqual([line for line in alpha.processes().items() if "dis_nodemgr" in line[1]],
                         daemons)
        self.assertIn(f'ExecStart="{ODD_PREFIX.replace("%", "%%")}/bin/dis_nodemgr"',
                      gamma.path("/etc/systemd/system/dis_nodemgr.service").read_text())

        as_user = ["setpriv", "--reuid=operator1", "--regid=operator1", "--init-groups", "porpoise"]
        self.assertIn("group porpoise", gamma.run(*as_user, "segments", check=False).stdout)
        gamma.run("usermod", "-aG", "porpoise", "operator1")
        gamma.run(*as_user, "segments")
        self.purge(f"{ALL},delta")
        self.assert_pristine()

    def test_hosts_with_no_card_and_no_shared_memory_get_ethernet(self):
        alpha, _ = self.start_hosts(["alpha", "beta"], share_memory=False)
        self.assertIn("The cluster is UP", self.install("alpha,beta"))
        self.assertEqual([each["kind"] for each in self.ask(alpha, "status")["fabrics"]], ["eth"])
        self.purge("alpha,beta")
        self.assert_pristine()

    def test_on_hosts_that_lack_the_cards_of_their_fabric_says_so_and_installs_the_rest(self):
        alpha, _ = self.start_hosts(["alpha", "beta"], share_memory=False)
        self.assertIn("do not share /run/porpoise",
                      self.install("alpha,beta", "--fabric", "shm", status=1))
        self.install("alpha")
        self.assertIn("alpha: its cluster has the shm fabric, but this run needs eth",
                      self.install("alpha,beta", status=1))
        self.purge("alpha")
        self.assertIn("with no NTB card in alpha, beta, the cluster is FAILED",
                      self.install("alpha,beta", "--fabric", "ntb", "--eth-fallback"))
        self.assertEqual([each["kind"] for each in self.ask(alpha, "status")["fabrics"]],
                         ["ntb", "eth"])
        self.assertEqual({each["cause"] for each in self.ask(alpha, "status")["findings"]},
                         {"cannot_start"})
        self.purge("alpha,beta")
        self.assert_pristine()

    def test_is_put_together_host_by_host(self):
        alpha, beta = self.start_hosts(["alpha", "beta"])
        self.setup_on(alpha, "--install-frontend", "--batch", "--nodes", "alpha,beta", "--fabric",
                      "shm")
        shutil.copytree(alpha.path("/etc/porpoise/nodes/node-8"), beta.path("/mnt/node-8"))
        self.assertIn("run this again with --config",
                      self.setup_on(beta, "--install-node", "--batch"))
        self.setup_on(beta, "--install-node", "--batch", "--config", "/mnt/node-8")
        self.setup_on(alpha, "--install-node", "--batch", "--config", "/etc/porpoise/nodes/node-4")
        self.assertIn("it is node 4, and that folder is node 8's",
                      self.setup_on(alpha, "--install-node", "--batch", "--config",
                                    "/etc/porpoise/nodes/node-8", check=False))
        self.assertEqual(self.releases(alpha), {"alpha": RELEASE, "beta": RELEASE})

    def converse(self, words, script):
        """On a terminal. `script` has what is awaited, and what is then typed."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start(["setsid", "--ctty", "--wait", *self.command(*words)], stdin=theirs,
                             stdout=theirs, stderr=theirs, env=self.environment)
        self.addCleanup(os.close, theirs)
        heard, start = "", 0
        for cue, answer in [*script, ("The log is", "")]:
            while cue not in heard[start:]:
                self.assertTrue(process.poll() is None or select.select([ours], [], [], 0)[0],
                                heard)
                if select.select([ours], [], [], 1)[0]:
                    heard += os.read(ours, 4096).decode(errors="replace")
            start = heard.index(cue, start) + len(cue)
            os.write(ours, f"{answer}\n".encode())
        self.assertEqual(process.wait(60), 0, heard)
        return heard

    def test_asks_its_questions_first_and_the_password_for_sudo_once(self):
        hosts = self.start_hosts(["alpha", "beta"])
        for host in hosts:
            host.write("/etc/sudoers", "operator1 ALL=(ALL) ALL\n")
        heard = self.converse(["--user", "operator1"], [
            ("the nodes", "alpha;beta"), ("is not a host", "beta alpha"), ("network manager?", ""),
            ("fabrics", ""), ("Which folder", "/srv/dis"), ("sudo on beta", PASSWORD),
            ("Go ahead?", "")])
        self.assertNotIn(PASSWORD, heard + Path(self.home / "porpoise-setup.log").read_text())
        self.assertEqual(self.releases(hosts[1]), {"alpha": RELEASE, "beta": RELEASE})
        self.assertTrue(hosts[0].has("/srv/dis/lib64/libsisci.so"))
