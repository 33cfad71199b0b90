"""`porpoise sockets`, `porpoise run --sockets` and dis_ssocks_run."""

import json
import shutil
import subprocess
import sys

import rig

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

MANY = """
import socket, sys
listener = socket.create_server(("127.0.0.1", 0))
pairs = [(socket.create_connection(listener.getsockname()), listener.accept()[0])
         for _ in range(int(sys.argv[1]))]
for _ in range(3):
    for a, b in pairs:
        a.send(b"x")
        assert b.recv(1) == b"x"
print("open", flush=True)
sys.stdin.read()
"""


class SocketCommands(rig.Case):
    def why(self, process):
        return self.porpoise("sockets", "--why", process.pid).stdout

    def test_it_lists_each_connection_with_its_path_and_bytes(self):
        stream = rig.Stream(self)
        self.await_fabric_traffic()

        def rows():
            listed = self.sockets()["connections"]
            return [each["path"] for each in listed] == ["fabric"] * 2 and listed

        server, client = rig.wait_for(rows, "both ends")
        self.assertEqual([server[key] for key in ("node", "pid", "local", "peer_node", "program")],
                         [4, stream.server.pid, "127.0.0.1:7000", 8, "checked_stream"])
        self.assertEqual((client["pid"], client["remote"]), (stream.client.pid, server["local"]))
        self.assertGreater(server["fabric_bytes_sent"] + client["fabric_bytes_sent"], 300_000)
        rig.wait_for(lambda: "fabric 0 to node 8" in self.porpoise("sockets").stdout, "the table")
        stream.finish()
        self.await_paths()
        total = self.totals()["fabric_bytes"]
        self.assertGreater(total, 300_000)
        self.kill_manager(4)
        self.assertEqual(self.porpoise("sockets", check=False).returncode, 1)
        self.up()
        self.assertEqual(self.totals()["fabric_bytes"], total)

    def test_off_and_on_take_effect_live_and_outlast_a_manager(self):
        stream = rig.Stream(self)
        self.await_fabric_traffic()
        self.assertIn("off on nodes 4, 8", self.porpoise("sockets", "off").stdout)
        self.await_paths("switched_off", "switched_off")
        self.assertIn("sockets are off on node 4", self.why(stream.server))
        self.kill_manager(4)
        self.up()
        self.assertEqual([node["on"] for node in self.sockets()["nodes"]], [False, False])
        self.porpoise("sockets", "on")
        self.await_fabric_traffic()
        stream.finish()

    def test_rules_take_effect_live(self):
        streams = [rig.Stream(self, port=port) for port in (7000, 7100)]
        self.await_paths(*["fabric"] * 4)
        self.porpoise("sockets", "set", "--rules", "DENY :7000-7050;allow 127.0.0.0/8, deny *")
        self.await_paths("denied", "denied", "fabric", "fabric")
        refused = self.porpoise("sockets", "set", "--rules", "deny 7000", check=False)
        self.assertEqual(refused.returncode, 1)
        self.assertIn("'deny 7000' is wrong", refused.stderr)
        self.assertEqual(self.sockets()["nodes"][0]["rules"],
                         "deny :7000-7050, allow 127.0.0.0/8, deny *")
        self.porpoise("sockets", "set", "--rules", "", "--spin", "5")
        self.await_paths(*["fabric"] * 4)
        self.assertEqual(self.sockets()["nodes"][1]["spin_us"], 5)
        for stream in streams:
            stream.finish()

    def test_a_programs_own_rules_deny_and_a_mistake_in_them_is_shown(self):
        stream = rig.Stream(self, self.preloaded(4, SSOCKS_RULES="deny :7000"),
                            self.preloaded(8, SSOCKS_RULES="permit \x1b[2J"))
        self.await_paths("denied", "denied")
        self.assertIn("in SSOCKS_RULES, the rule 'permit ?[2J' is wrong", self.why(stream.client))
        stream.finish()
        self.assertEqual(self.totals()["fabric_bytes"], 0)

    def test_a_bad_setting_is_named_and_ignored(self):
        output = self.run_to_end(["true"], self.preloaded(4, SSOCKS_PROMOTE="soon",
                                                          SSOCKS_RX_POLL_TIME="-1"))
        self.assertRegex(output, "SSOCKS_PROMOTE, which must be busy or eager\n.*SSOCKS_RX_POLL")

    def test_connections_beyond_the_budget_stay_on_tcp(self):
        self.porpoise("sockets", "set", "--memory", "4M")
        program = self.start([sys.executable, "-c", MANY, 300], self.preloaded(4, **rig.EAGER))
        self.assertEqual(program.stdout.readline(), "open\n")
        report = self.sockets()
        self.assertEqual(len(report["connections"]), 600)
        self.assertIn("budget", self.paths())
        self.assertLessEqual(report["totals"]["memory_bytes"], 4 << 20)
        self.assertGreater(self.crossed(), 0)
        self.porpoise("sockets", "set", "--memory", "0")
        rig.wait_for(lambda: self.totals()["memory_bytes"] == 0, "the memory to come back")
        self.finish(program)

    def test_quiet_connections_hold_no_ring_and_are_listed(self):
        program = self.start([sys.executable, "-c", MANY, 2], self.preloaded(4))
        self.assertEqual(program.stdout.readline(), "open\n")
        self.assertEqual(self.paths(), ["little_traffic"] * 4)
        self.assertEqual(self.totals()["promotions"], 0)
        self.assertIn("is preloaded. Connections: 4, of which on the fabric: 0", self.why(program))

    def test_why_names_a_missing_preload_a_static_program_and_a_plain_peer(self):
        stream = rig.Stream(self, client=self.environment)
        self.await_paths("no_peer")
        self.assertIn("no preload, another cluster, or NAT", self.why(stream.server))
        self.assertIn("it has no preload", self.why(stream.client))
        stream.finish()
        static = self.start([rig.PROGRAMS / "static_echo"], self.preloaded(4))
        report = json.loads(self.porpoise("sockets", "--why", static.pid, "--json").stdout)
        self.assertIn("statically linked", report["findings"][0])
        self.finish(static)
        gone = self.porpoise("sockets", "--why", static.pid, check=False)
        self.assertEqual((gone.returncode, gone.stderr),
                         (1, f"porpoise: there is no process {static.pid}\n"))

    def test_both_launchers_accelerate_and_pass_arguments_and_status_on(self):
        launcher = self.home / "link"
        launcher.symlink_to(rig.BUILD / "bin/dis_ssocks_run")
        stream = rig.Stream(self, self.environment, self.environment, prefixes=(
            [launcher], [rig.PORPOISE, "run", "--node", 8, "--sockets", "--"]))
        self.await_fabric_traffic()
        stream.finish()
        script = ["sh", "-c", 'echo "$1" "$LD_PRELOAD"; exit 7', "sh", "--two words"]
        earlier = {**self.environment, "LD_PRELOAD": "libm.so.6"}
        self.assertEqual(self.finish(self.start([launcher, launcher, *script], earlier), 7),
                         f"--two words libm.so.6:{rig.LIBRARY.resolve()}\n")
        self.assertIn("Usage", self.finish(self.start([launcher]), 2))
        self.porpoise("local", "down")
        self.assertIn("stay on TCP", self.finish(self.start([launcher, *script]), 7))

    def test_a_bare_preload_finds_the_lowest_node(self):
        bare = {**self.environment, "LD_PRELOAD": str(rig.LIBRARY)}
        stream = rig.Stream(self, bare, bare)
        self.await_fabric_traffic()
        self.assertEqual({row["node"] for row in self.sockets()["connections"]}, {4})
        stream.finish()

    def test_calls_from_an_allocator_a_constructor_and_a_destructor_work(self):
        both = f"{rig.LIBRARY}:{rig.PROGRAMS / 'libearly_library.so'}"
        self.run_to_end(["sort", "/dev/null"], self.preloaded(4, LD_PRELOAD=both, **rig.EAGER))
        self.assertGreater(self.crossed(), 500)

    def test_users_are_accelerated_together_but_see_and_change_only_their_own(self):
        self.need_root()
        for file in (rig.LIBRARY, rig.PORPOISE, *rig.BUILD.glob("lib/libsisci.so.?")):
            shutil.copy(file, self.home)
        shutil.copy(rig.PROGRAMS / "checked_stream", self.home)
        stream = rig.Stream(
            self, client=self.preloaded(8, LD_PRELOAD=str(self.home / rig.LIBRARY.name)),
            prefixes=((), NOBODY), program=self.home / "checked_stream")
        self.await_fabric_traffic()

        def as_nobody(*words):
            return subprocess.run([*NOBODY, self.home / "porpoise", "sockets", *words], text=True,
                                  env={**self.environment, "LD_LIBRARY_PATH": str(self.home)},
                                  capture_output=True)

        rows = json.loads(as_nobody("--json").stdout)["connections"]
        self.assertEqual([(row["pid"], row["uid"]) for row in rows], [(stream.client.pid, 65534)])
        self.assertIn("no permission", as_nobody("off").stderr)
        self.assertIn("not yours", as_nobody("--why", str(stream.server.pid)).stderr)
        stream.finish()

    def test_the_library_brings_in_nothing_and_runs_no_thread(self):
        dynamic = self.run_to_end(["readelf", "--dynamic", "--dyn-syms", "--wide", rig.LIBRARY])
        needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines()
                  if "(NEEDED)" in line}
        self.assertLessEqual(needed, {"libc", "libgcc_s", "ld-linux-x86-64", "ld-linux-aarch64"})
        self.assertNotRegex(dynamic, r"\d _Z|pthread_create")
        self.assertRegex(dynamic, r"\d+ epoll_pwait2\n")


if __name__ == "__main__":
    rig.main()
