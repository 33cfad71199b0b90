"""Setting up and watching eth clusters."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import lan
from lan import BUILD, NO_RAW, Load, shell, wait_for


def packet_sockets(host):
    return subprocess.check_output([*host.inside, "ss", "-0Hp"], text=True)


class EthCluster(lan.Case):
    def test_hosts_come_up_pass_the_link_test_and_use_raw_frames(self):
        self.init(3, heartbeat=1000)
        self.up()
        self.assertRegex(self.porpoise("topology").stdout, r"Fabric 0: eth, mesh\n(.*\n).* 8, 12\n")
        self.assertRegex(self.porpoise("test").stdout, "(?i)pass")
        self.stream(8)
        self.assert_only_in("raw")

    def test_a_program_without_the_capability_gets_udp_and_no_raw_socket(self):
        self.init(2, heartbeat=1000)
        self.up()
        sink = Load(self.hosts[8], "sink", 1).ready()
        source = Load(self.hosts[4], "source", 8, 0, prefix=NO_RAW).ready()
        self.assertIn("checked_load", packet_sockets(self.hosts[8]))
        self.assertNotIn("checked_load", packet_sockets(self.hosts[4]))
        wait_for(lambda: self.counts(4, "frames")["sent_udp"] > 1000, "frames")
        self.assertEqual(source.finish(), sink.finish())
        self.assert_only_in("udp")

    def test_a_program_in_a_container_without_a_network_uses_its_nodes(self):
        self.init(2)
        self.up()
        self.copy(4, prefix=["unshare", "--net"])
        self.assert_only_in("udp")

    def test_hosts_behind_a_router_use_udp(self):
        far = self.hosts[8] = lan.Host(self, 8)
        near = self.hosts[4] = lan.Host(self, 4)
        port = f"{self.bridge}-8"
        shell(f"ip link set {port} nomaster; ip address add fd78::1/64 dev {port} nodad; "
              f"ip address add fd79::1/64 dev {self.bridge} nodad; "
              "sysctl -qw net.ipv6.conf.all.forwarding=1")
        self.addCleanup(shell, f"ip link delete {port}")
        for host, network in ((far, "fd78"), (near, "fd79")):
            shell(f"ip address add {network}::2/64 dev eth0 nodad; "
                  f"ip route add default via {network}::1", *host.inside)
        self.porpoise("config", "init", "--fabric", "eth", "--manager", "[fd79::1]", "fd79::2",
                      "fd78::2")
        near.take_folder(4)
        far.take_folder(8)
        self.up()
        self.stream(4)
        self.assert_only_in("udp")

    def test_lines_go_over_to_udp_while_raw_frames_do_not_pass(self):
        self.init(2, heartbeat=100)
        self.up()
        sink = Load(self.hosts[8], "sink", 1).ready()
        source = Load(self.hosts[4], "source", 8, 0).ready()
        for way, dropped in (("raw", []), ("udp", ["ether type 0x88b5"]), ("raw", [])):
            self.hosts[8].drop(*dropped)  # Its own raw frames still arrive.
            before = self.counts(8, "frames")[f"received_{way}"]
            wait_for(lambda: self.counts(8, "frames")[f"received_{way}"] > before + 5000, way)
        self.assertEqual(source.finish(), sink.finish())

    def test_a_line_goes_over_to_udp_when_its_peer_gets_another_mac_address(self):
        self.init(2, heartbeat=100)
        self.up()
        sink = Load(self.hosts[8], "sink", 1).ready()
        source = Load(self.hosts[4], "source", 8, 0).ready()
        shell("ip link set eth0 address 02:00:00:00:00:08", *self.hosts[8].inside)
        for prefix in (self.hosts[4].inside, ()):
            shell("ip neighbour flush all", *prefix)
        before = self.counts(8, "frames")["received_udp"]
        wait_for(lambda: self.counts(8, "frames")["received_udp"] > before + 5000, "UDP")
        self.assertEqual(source.finish(), sink.finish())

    def add_second_network(self):
        shell(f"ip link add {self.bridge}b up type bridge")
        self.addCleanup(shell, f"ip link delete {self.bridge}b")
        for number, host in self.hosts.items():
            shell(f"ip link add {self.bridge}b{number} up master {self.bridge}b type veth "
                  f"peer eth1 netns {host.inside[4]}")
            shell(f"ip address add 10.79.0.{number}/24 dev eth1; ip link set eth1 up", *host.inside)

    def test_a_channel_leaves_a_cable_that_is_pulled_and_returns(self):
        def await_adapter(number):
            while not (line := sender.stdout.readline()).startswith(f"on {number}"):
                self.assertRegex(line, "^on ")

        self.init(2, "--fabrics", 2, "--interfaces", "eth1,eth0")
        self.add_second_network()
        self.up()
        self.hosts[8].run("checked_channel")
        sender = self.hosts[4].run("checked_channel", 8)
        await_adapter(0)
        shell(f"ip link set {self.bridge}b8 down")
        await_adapter(1)
        status = self.await_findings("DEGRADED", ("dead_link", 4))
        self.assertIn("eth1 is down or has no carrier", status["findings"][0]["text"])
        wait_for(lambda: "hears nothing" in self.porpoise(
            "bench", "--peer", 8, check=False, prefix=self.hosts[4].inside).stderr, "silence")
        self.stream(1)
        shell(f"ip link set {self.bridge}b8 up")
        await_adapter(0)
        self.porpoise("link", "down", "--node", 8)
        await_adapter(1)
        self.porpoise("link", "up", "--node", 8)
        await_adapter(0)

    def test_a_dead_cable_fails_a_put_and_a_channel_waits_it_out(self):
        self.init(2)
        self.up()
        sink = Load(self.hosts[8], "sink", 1).ready()
        source = Load(self.hosts[4], "source", 8, 0).ready()
        Load(self.hosts[8], "owner").ready()
        importer = Load(self.hosts[4], "importer", 8, 10**6).ready()
        shell(f"ip link set {self.bridge}-8 down")
        self.assertIn("link_down", self.finish(importer.process, 1))
        shell(f"ip link set {self.bridge}-8 up")
        self.assertEqual(source.finish(), sink.finish())

    def test_a_put_to_an_owner_that_never_answered_fails_with_the_cable(self):
        self.init(2)
        self.up()
        Load(self.hosts[8], "owner").ready().process.send_signal(signal.SIGSTOP)
        importer = Load(self.hosts[4], "importer", 8, 1).ready()
        shell(f"ip link set {self.bridge}-8 down")
        self.assertIn("link_down", self.finish(importer.process, 1))

    def test_data_outlives_the_managers(self):
        self.init(2, heartbeat=50)
        self.up()
        self.hosts[8].run("checked_channel")
        sender = self.hosts[4].run("checked_channel", 8)
        sender.stdout.readline()
        for host in self.hosts.values():
            host.kill()
            self.assertEqual(select.select([sender.stdout], [], [], 1)[0], [])
            sender.send_signal(signal.SIGUSR1)
            self.assertRegex(sender.stdout.readline(), "^on 0")
        for host in self.hosts.values():
            host.start()
        self.await_findings()
        self.copy(1)

    def test_a_killed_peer_is_an_error(self):
        self.init(2)
        self.up()
        owner = Load(self.hosts[8], "owner").ready()
        importer = Load(self.hosts[4], "importer", 8, 10**6).ready()
        owner.process.kill()
        self.assertIn("peer_lost", self.finish(importer.process, 1))

    def test_a_node_that_the_configuration_lacks_is_heard_but_not_let_in(self):
        self.init(3)
        self.up()
        self.porpoise("node", "remove", 12)
        wait_for(lambda: "not of this cluster: node 12 at" in self.porpoise(
            "topology", check=False).stdout, "the stranger")
        self.assertIn("there is no node 12", self.finish(self.hosts[12].run("try_connect", 4)))

    def test_an_interface_that_a_host_lacks_is_named(self):
        self.init(2, "--interfaces", "eth0")
        self.edit(f'host = "{self.hosts[8].address}"',
                  f'host = "{self.hosts[8].address}"\ninterfaces = ["eno7"]')
        self.start_manager()
        for host in self.hosts.values():
            host.start()
        self.await_that(lambda: "this host has no interface 'eno7'" in json.dumps(
            self.status()["findings"]), "the finding")


class EthLocal(lan.Case):
    def up(self, *options):
        self.addCleanup(self.porpoise, "local", "down")
        self.porpoise("local", "up", *options)

    def test_any_user_gets_a_cluster_and_it_leaves_nothing_behind(self):
        self.porpoise("local", "up", "--fabric", "ETH", prefix=NO_RAW)
        self.addCleanup(self.porpoise, "local", "down")
        bench = self.porpoise("bench", "--seconds", 0.02, prefix=NO_RAW)
        self.assertIn("fabric eth", bench.stdout)
        self.assertIn("`latency segment` is left out", bench.stderr)
        self.assert_only_in("udp")
        self.assert_refused("bench", "bandwidth", saying="needs mapped memory")
        self.porpoise("local", "down")
        self.assertEqual(os.listdir(self.runtime), [])

    def test_a_channel_fails_over_from_shm_and_back(self):
        self.up("--eth-fallback")
        traffic = lan.hosts.Traffic(self)
        for state, adapter in (("down", 1), ("up", 0)):
            self.porpoise("link", state, "--node", 8)
            self.assertEqual(traffic.next_adapter(), adapter)
        self.assertGreater(self.counts(4, "frames", 1)["sent_raw"], 0)

    def test_sockets_never_use_it(self):
        def fabric_bytes():
            return self.ask("sockets")["totals"]["fabric_bytes"]

        def send():
            def on(node):
                return [BUILD / "bin/porpoise", "run", "--sockets", "--node", node, "--", "iperf3"]

            server = self.start([*on(8), "-s", "-1", "--forceflush", "-B", "127.0.0.1"])
            server.stdout.readline()
            self.run_to_end([*on(4), "-c", "127.0.0.1", "-t", 1])

        self.need_programs("iperf3")
        if "san.so" in subprocess.getoutput(f"ldd {BUILD}/lib/libsupersockets.so"):
            self.skipTest("iperf3 cannot load a library that needs a sanitizer")
        self.up("--eth-fallback")
        self.porpoise("link", "down", "--node", 8)
        send()
        self.assertEqual((fabric_bytes(), sum(self.counts(4, "frames", 1).values())), (0, 0))
        self.porpoise("link", "up", "--node", 8)
        send()
        self.assertGreater(fabric_bytes(), 0)

    def test_an_idle_connection_wakes_no_thread(self):
        def switches(load):
            # ThreadSanitizer has a thread of its own, which does wake.
            tasks = [task for task in Path(f"/proc/{load.pid}/task").iterdir()
                     if task.name == str(load.pid) or "porpoise" in (task / "comm").read_text()]
            return sum(int(line.split()[1]) for task in tasks
                       for line in (task / "status").read_text().splitlines() if "ctxt" in line)

        def start(node, *words):
            return self.start([lan.PROGRAMS / "checked_load", *words],
                              {**self.environment, "PORPOISE_NODE": str(node)})

        def is_still():
            before = switches(owner)
            select.select([], [], [], 0.5)
            return switches(owner) == before

        self.up("--fabric", "eth")
        owner = start(8, "owner")
        importer = start(4, "importer", 8, 10**6)
        importer.stdout.readline()
        self.assertFalse(is_still())
        importer.kill()
        wait_for(is_still, "the owner to rest")


if __name__ == "__main__":
    lan.main()
