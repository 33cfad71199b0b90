"""Each thing that can be wrong with a cluster, and what the admin is told."""

import json
import signal
import subprocess

import hosts
from hosts import BUILD, Traffic


def card_report(lanes, speed):
    card = dict(address="0000:3b:00.0", lanes=lanes, speed=speed, capable_lanes=16, capable_speed=8)
    return dict(adapters=[dict(fabric="ntb", link_up=True, enabled=True, cards=[card])])


class Diagnoses(hosts.Case):
    def text_of(self, status, cause):
        return next(each["text"] for each in status["findings"] if each["cause"] == cause)

    def test_a_cluster_maps_itself_and_passes_the_all_pairs_test(self):
        self.init(3, "--fabrics", 2)
        self.start_manager()
        self.await_findings("REDUCED", ("absent", 4), ("absent", 8), ("absent", 12))
        for host in self.hosts.values():
            host.start()
        self.await_findings()
        self.assertRegex(self.porpoise("topology").stdout, r"8 +10.78.0.8 +to all: up +4, 12")
        self.assertIn("Verdict: UP, with 0 faults", self.porpoise("diag").stdout)
        result = self.porpoise("test", "--size", "1M", "--json", **self.from_afar(self.folder))
        pairs = json.loads(result.stdout)["pairs"]
        self.assertEqual([(each["from"], each["to"], each["checked_bytes"]) for each in pairs],
                         [(4, 8, 2 << 20), (4, 12, 2 << 20), (8, 12, 2 << 20)] * 2)
        self.assertTrue(all(each["latency_ns"] > 0 and each["bytes_per_second"] > 0
                            for each in pairs))
        self.assertIn("6/6", result.stderr)
        self.await_that(lambda: all(adapter["bytes"] >= 2 << 20
                                    for node in self.ask("counters")["nodes"]
                                    for adapter in node["adapters"]), "the counters")

    def test_a_disabled_link_degrades_and_a_second_cuts_the_node_off(self):
        self.init(3, "--fabrics", 2)
        self.up()
        traffic = Traffic(self)
        afar = self.from_afar(self.folder)
        earlier = len(self.events("fault"))
        self.porpoise("link", "down", "--node", 8, **afar)
        self.assertEqual(self.status()["state"], "DEGRADED")
        self.await_findings("DEGRADED", ("link_disabled", 8))
        self.assertEqual(traffic.next_adapter(), 1)
        tested = self.ask("test", "--size", "64K", "--adapter", 0)["pairs"]
        self.assertEqual([each["passed"] for each in tested], [False, True, False])

        self.porpoise("link", "down", "--node", 8, "--adapter", 1, **afar)
        self.await_findings("FAILED", ("cut_off", 8), ("link_disabled", 8), ("link_disabled", 8))
        diag = subprocess.run([BUILD / "bin/dis_diag", "-V", "0"], env=self.environment, text=True,
                              capture_output=True)
        self.assertEqual(diag.returncode, 1)
        self.assertIn("Cure:  enable it with `porpoise link up --node 8 --adapter 1`", diag.stdout)

        self.porpoise("link", "up", "--node", 8, **afar)
        self.assertEqual(traffic.next_adapter(), 0)
        self.porpoise("link", "up", "--node", 8, "--adapter", 1, **afar)
        self.await_findings()
        self.assertEqual({each["cause"] for each in self.events("fault")[earlier:]},
                         {"link_disabled", "cut_off"})

    def test_a_dead_node_is_told_from_a_dead_manager_and_from_dead_ethernet(self):
        self.init(3)
        self.up()
        traffic = Traffic(self)
        host = self.hosts[8]
        host.set_ethernet(False)
        self.await_findings("REDUCED", ("dead_ethernet", 8))
        traffic.assert_flows()
        host.daemon.send_signal(signal.SIGSTOP)
        self.await_findings("FAILED", ("dead_node", 8))
        host.daemon.send_signal(signal.SIGCONT)
        host.set_ethernet(True)
        self.await_findings()
        host.kill()
        self.await_findings("REDUCED", ("dead_manager", 8))
        traffic.assert_flows()

    def test_a_link_that_carries_no_heartbeat_is_dead(self):
        self.init(3)
        self.start_manager()
        self.hosts[4].start()
        self.hosts[8].start("--runtime-dir", self.home / "unplugged")
        self.hosts[12].start()
        status = self.await_findings("FAILED", ("cut_off", 8), ("dead_link", 8))
        self.assertEqual([(link["node"], link["state"]) for link in status["links"]],
                         [(4, "up"), (8, "down"), (12, "up")])

    def test_a_node_that_the_others_cannot_call_is_named(self):
        self.init(2)
        self.start_manager()
        self.hosts[4].start()
        self.hosts[8].start("--listen", "127.0.0.1")
        self.await_findings("DEGRADED", ("cannot_be_called", 8))

    def test_swapped_cables_are_found(self):
        self.init(3, "--fabrics", 2)
        self.up()
        host = self.hosts[12]
        host.kill()
        hosts.shell(f"cd {self.runtime}/peers; touch spare; mount --bind shm0.beats spare; "
                    "mount --bind shm1.beats shm0.beats; mount --bind spare shm1.beats",
                    *host.inside)
        host.start()
        self.await_findings("FAILED", ("cut_off", 12), ("swapped_cable", 12), ("swapped_cable", 12))

    def test_a_second_host_with_a_node_id_is_named_and_kept_out(self):
        self.init(2)
        self.up()
        clone = hosts.Host(self, 99).take_folder(8).start("--runtime-dir", self.home / "clone")
        status = self.await_findings("DEGRADED", ("duplicate_node_id", 8))
        self.assertRegex(self.text_of(status, "duplicate_node_id"), r"10\.78\.0\.8.*10\.78\.0\.99")
        self.assertEqual(status["nodes"][1]["pid"], self.hosts[8].daemon.pid)
        self.assertIn("has the NodeId 8", clone.log())
        clone.kill()
        self.await_findings()

    def test_a_link_below_its_width_or_speed_degrades_unless_that_is_expected(self):
        self.init(1)
        self.start_manager()
        for lanes, speed, word in [(16, 5, "speed: at 5 GT/s x16"), (8, 8, "width: at 8 GT/s x8")]:
            node = self.impostor(self.hosts[4].config, "node-4", 4,
                                 report=card_report(lanes, speed))
            self.await_that(lambda: word in str(self.status()["problems"]), word)
            self.await_findings("DEGRADED", ("slow_link", 4))
            if lanes == 16:
                self.end(node)
        self.edit('\ntopology = "mesh"', '\nlanes = 8')
        self.porpoise("config", "apply")
        self.await_findings()

    def test_another_protocol_is_a_fault_and_another_release_a_note(self):
        self.init(1)
        self.start_manager()
        node = self.impostor(self.hosts[4].config, "node-4", 4, version=7)
        self.assertRegex(node.stdout.readline(), "version 7.*version 1")
        status = self.await_findings("REDUCED", ("version_mismatch", 4))
        self.assertRegex(self.text_of(status, "version_mismatch"), "9.9.9.*version 7.*version 1")
        self.end(node)
        self.impostor(self.hosts[4].config, "node-4", 4,
                      report={**card_report(16, 8), "version": "9.9\x1b[2J"})
        status = self.await_findings("UP", ("release_differs", 4))
        self.assertIn("9.9?[2J", self.text_of(status, "release_differs"))

    def test_flapping_is_unstable_until_it_stops_and_each_state_runs_the_script(self):
        script = self.home / "a script; $(false)"
        script.write_text(f'#!/bin/sh\nprintf "%s|%s|%s|%s\\n" "$#" "$@" >>{self.home}/calls\n')
        script.chmod(0o755)
        self.init(2)
        self.edit('# on_change = "/usr/local/sbin/tell-the-admin"', f"on_change = '{script}'")
        self.edit("# flap_limit = 5", "flap_limit = 3")
        self.up()
        for _ in range(3):
            self.porpoise("link", "down", "--node", 8)
            self.assertIn(self.status()["state"], ("FAILED", "UNSTABLE"))
            self.porpoise("link", "up", "--node", 8)
        self.await_findings("UNSTABLE", ("flapping", 8))
        self.edit("# flap_seconds = 60", "flap_seconds = 1")
        self.manager.send_signal(signal.SIGHUP)
        self.await_findings()

        states = [each["cause"] for each in self.events("state")]
        self.assertEqual(states[-2:], ["UNSTABLE", "UP"])
        calls = self.home / "calls"
        self.await_that(lambda: calls.exists() and calls.read_text().count("\n") == len(states),
                        "the script")
        lines = [line.split("|") for line in calls.read_text().splitlines()]
        self.assertEqual([line[:3] for line in lines],
                         [["3", *pair] for pair in zip(states, ["UNKNOWN", *states])])
        self.assertIn("node 8 (10.78.0.8), adapter 0, has gone down 3 times", lines[-2][3])

        script.unlink()
        self.porpoise("link", "down", "--node", 4)
        self.await_that(lambda: self.events("script"), "the script's failure")

    def test_a_chain_is_healthy_though_its_ends_have_no_link(self):
        self.init(3, "--topology", "chain")
        self.up()
        self.assertEqual([(link["node"], link["peer"]) for link in self.status()["links"]],
                         [(4, 8), (8, 12)])
        self.assertEqual(self.ask("test", "--size", "64K")["passed"], 2)
        self.assertIn("node 4 has no direct link to node 12", self.probe(4, 12))

    def test_sockets_between_unlinked_nodes_stay_on_tcp(self):
        stream = hosts.PROGRAMS / "checked_stream"
        if not stream.exists():
            self.skipTest("the preload does not run under sanitizers")
        self.init(3, "--topology", "chain")
        self.up()
        for node, port, wanted in [(12, 7000, "link_down"), (8, 7001, None)]:
            run = [BUILD / "bin/porpoise", "run", "--sockets", "--node"]
            server = self.start([*self.hosts[node].inside, *run, node, "--", stream, "listen",
                                 self.hosts[node].address, port, 1])
            server.stdout.readline()
            client = self.start([*self.hosts[4].inside, *run, 4, "--", stream, "connect",
                                 self.hosts[node].address, port, 1])
            self.await_that(lambda: [row.get("reason") for row in self.ask("sockets")["connections"]
                                     if row["pid"] == client.pid] == [wanted], "its path")
            client.terminate()
            self.finish(client)
            self.finish(server)

    def test_diag_works_on_one_node_with_no_manager(self):
        self.init(1)
        host = self.hosts[4].start()
        here = dict(PORPOISE_CONFIG_DIR=str(host.config), prefix=host.inside)
        self.await_that(lambda: "cannot reach the network manager at 10.78.0.1:3443"
                        in self.porpoise("diag", check=False, **here).stdout, "the finding")
        self.porpoise("link", "down", "--node", 4, **here)
        diag = self.ask("diag", **here)
        self.assertEqual((diag["state"], diag["whole_cluster"]), ("FAILED", False))
        self.assertTrue(all(finding["cure"] for finding in diag["findings"]))


if __name__ == "__main__":
    hosts.main()
