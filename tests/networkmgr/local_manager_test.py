"""The network manager of `porpoise local up`, and the command's comforts."""

import json
import os
import signal
import subprocess
from pathlib import Path

import hosts
import isolated
from hosts import BUILD, wait_for


class LocalManager(isolated.Case):
    def up(self, *options):
        self.addCleanup(self.porpoise, "local", "down")
        return json.loads(self.porpoise("local", "up", "--json", *options).stdout)

    def status(self):
        return json.loads(self.porpoise("status", "--json", check=False).stdout)

    def test_up_returns_a_cluster_that_is_up_and_down_leaves_nothing(self):
        self.assertEqual(self.up("--nodes", 3)["nodes"], [4, 8, 12])
        self.assertRegex(self.porpoise("status").stdout, r"The cluster is UP\.\nIts page is http")
        self.porpoise("node", "add", "extra")
        self.assertEqual(self.up()["nodes"], [4, 8, 12, 16])
        self.porpoise("config", "check")
        self.porpoise("local", "down")
        self.assertEqual(os.listdir(self.runtime), [])

    def test_its_backup_is_not_restored_into_the_systems_folder(self):
        self.up()
        self.assertIn("no certificates", self.porpoise("certificates").stdout)
        self.assertNotIn("key", self.porpoise("backup", self.home / "backup").stdout)
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /etc && ! "$@" && ls /etc', "-",
             isolated.PORPOISE, "restore", self.home / "backup", "--config-dir", "/etc/porpoise"],
            capture_output=True, text=True, check=True)
        self.assertEqual(done.stdout, "")
        self.assertIn("give another --config-dir", done.stderr)

    def test_watch_and_follow_show_a_death_and_up_mends_it(self):
        self.up()
        watch = self.start([isolated.PORPOISE, "status", "--watch", "--json"])
        follow = self.start([isolated.PORPOISE, "events", "--follow"])
        os.kill(json.loads(watch.stdout.readline())["nodes"][1]["pid"], signal.SIGKILL)
        wait_for(lambda: "dead_manager" in watch.stdout.readline(), "the status")
        wait_for(lambda: "the cluster is REDUCED" in follow.stdout.readline(), "the event")
        self.up()
        wait_for(lambda: json.loads(watch.stdout.readline())["healthy"], "health")

    def test_a_call_that_a_stopped_manager_leaves_unanswered_leaks_no_connection(self):
        def sockets():
            return sum(os.readlink(each).startswith("socket:")
                       for each in Path(f"/proc/{manager}/fd").iterdir() if each.exists())

        self.up()
        node = self.status()["nodes"][1]["pid"]
        folder = self.runtime / "peers/manager"
        manager = int(self.run_to_end(["pgrep", "-f", f"dis_networkmgr .*{folder}"]))
        before = sockets()
        os.kill(manager, signal.SIGSTOP)
        try:
            os.kill(node, signal.SIGKILL)
            wait_for(lambda: self.porpoise("run", "--node", 8, "true", check=False).returncode)
            daemon = self.start([BUILD / "bin/dis_nodemgr", "--config-dir",
                                 folder / "nodes/node-8"])
            wait_for(lambda: "manager is not running" in daemon.stdout.readline(), "a call to fail")
        finally:
            os.kill(manager, signal.SIGCONT)
        wait_for(lambda: self.status()["healthy"], "health")
        wait_for(lambda: sockets() <= before, "the first connection to close")


class Comforts(isolated.Case):
    def completions(self, line):
        script = ('source <("$0" completion bash); read -ra COMP_WORDS <<<"$0 $1"; '
                  '[[ $1 != *" " ]] || COMP_WORDS+=(""); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); '
                  '_porpoise "$0"; echo "${COMPREPLY[*]}"')
        return self.run_to_end(["bash", "-c", script, isolated.PORPOISE, line]).split()

    def test_bash_completes_commands_options_and_choices(self):
        self.assertEqual(self.completions("co"), ["counters", "config", "completion"])
        self.assertEqual(self.completions("node re"), ["remove", "replace"])
        self.assertEqual(self.completions("status --w"), ["--watch"])
        self.assertEqual(self.completions("config init --topology "), ["mesh", "chain", "ring"])
        self.assertEqual(self.completions("run -- st"), [])

    def test_manual_pages_cover_every_command_and_have_no_warning(self):
        self.need_programs("groff")
        for program, words in [("porpoise", ["porpoise node replace", "--watch", "--topology"]),
                               ("dis_diag", ["--verbosity"]), ("dis_nodemgr", ["--devices"]),
                               ("dis_networkmgr", ["SIGHUP", "--config-dir"])]:
            source = self.run_to_end([BUILD / "bin" / program, "--manual"])
            page = subprocess.run(["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=120n"],
                                  input=source, text=True, capture_output=True)
            self.assertEqual(page.stderr, "")
            for word in words:
                self.assertIn(word, page.stdout)


if __name__ == "__main__":
    hosts.main()
