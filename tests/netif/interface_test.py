"""dis0 between network namespaces."""

import json
import os
import signal
import socket
import struct
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "supersockets"))

import rig  # noqa: E402
from networks import Networks  # noqa: E402

DAEMON = rig.BUILD / "bin/dis_ipd"
NETWORKS = 'network = "10.77.0.0/24"\nnetwork6 = "FD77::/64"\n'


def udp_frame(source, version=1, offloads=(0, 0, 0, 0, 0, 0), length=None, first=0x45):
    """A datagram to port 7000 of node 4."""
    header = struct.pack("!BBHIBB", first, 0, length or 33, 0, 64, socket.IPPROTO_UDP)
    addresses = socket.inet_aton(source) + socket.inet_aton("10.77.0.4")
    checksum = -sum(struct.unpack("!9H", header + addresses)) % 0xFFFF
    return (struct.pack("=HBB4H", version, *offloads) + header + struct.pack("!H", checksum)
            + addresses + struct.pack("!4H", 9, 7000, 13, 0) + b"hello")


class Interfaces(Networks):
    def up(self):
        self.porpoise("local", "up", "--nodes", 3, "--fabrics", self.fabrics)

    def setUp(self):
        super().setUp()
        self.need(os.access("/dev/net/tun", os.R_OK | os.W_OK), "/dev/net/tun is not usable")
        self.need_programs("ping", "iperf3")
        self.config = self.runtime / "peers/manager/cluster.toml"
        self.plain_config = self.config.read_text()
        self.inside = {node: self.namespace() for node in (4, 8, 12)}
        self.daemons = {node: self.start_daemon(node) for node in (4, 8)}
        self.configure(NETWORKS)
        self.await_states("up", "up", "not_running")

    def start_daemon(self, node, *more):
        return self.start([*self.inside[node], DAEMON, "--node", node, *more])

    def configure(self, table, check=True):
        self.config.write_text(self.plain_config.replace("[ip]\n", "[ip]\n" + table))
        return self.porpoise("config", "apply", check=check)

    def interfaces(self):
        return json.loads(self.porpoise("ip", "--json", check=False).stdout)["nodes"]

    def await_states(self, *wanted):
        rig.wait_for(lambda: tuple(each["state"] for each in self.interfaces()) == wanted, wanted)

    def await_drops(self, cause, count, row=0):
        rig.wait_for(lambda: self.interfaces()[row]["drops"][cause] >= count, f"{cause} drops")

    def causes(self):
        status = json.loads(self.porpoise("status", "--json", check=False).stdout)
        return {(each["cause"], each.get("node")) for each in status["findings"]}

    def pings(self, node, address, *options):
        ping = self.start([*self.inside[node], "ping", "-c1", "-W1", *options, address])
        ping.communicate()
        return ping.returncode == 0

    def await_ping(self, node=8, address="10.77.0.4", *options):
        rig.wait_for(lambda: self.pings(node, address, *options), f"{address} to answer")

    def link_of(self, node):
        return self.run_to_end([*self.inside[node], "ip", "link", "show", "dis0"])

    def start_stream(self, environments=None):
        return rig.Stream(self, *(environments or [self.environment] * 2), "10.77.0.4",
                          prefixes=(self.inside[4], self.inside[8]))

    def await_traffic(self):
        before = self.interfaces()[0]["bytes_received"]
        rig.wait_for(lambda: self.interfaces()[0]["bytes_received"] > before + 10**6, "traffic")


class IpInterface(Interfaces):
    def test_ping_works_in_both_families_and_with_jumbo_frames(self):
        self.assertEqual(self.interfaces()[1]["addresses"], ["10.77.0.8/24", "fd77::8/64"])
        self.assertIn("mtu 65520", self.link_of(4))
        for address, headers in (("10.77.0.4", 28), ("fd77::4", 48)):
            self.await_ping(8, address)
            self.await_ping(8, address, "-Mdo", f"-s{65520 - headers}")
        self.await_ping(4, "10.77.0.8")

    def test_iperf3_sends_segments_larger_than_the_mtu(self):
        self.configure(NETWORKS + "mtu = 1500\n")
        rig.wait_for(lambda: [each.get("mtu") for each in self.interfaces()] == [1500, 1500, None])
        for address in ("10.77.0.4", "fd77::4"):
            before = self.interfaces()[0]
            server = self.serve(5201, [*self.inside[4], "iperf3", "-s", "-1"])
            self.run_to_end([*self.inside[8], "iperf3", "-c", address, "-n", "100M"])
            self.finish(server)

            def grown(name):
                return self.interfaces()[0][name] - before[name]

            rig.wait_for(lambda: grown("bytes_received") > 50 << 20, "the count")
            self.assertGreater(grown("bytes_received") / grown("packets_received"), 3000)

    def test_a_static_program_works(self):
        serve = ("import os, socket; s = socket.create_server(('', 7000)).accept()[0]; "
                 "os.dup2(s.fileno(), 0); os.dup2(0, 1); "
                 f"os.execv('{rig.PROGRAMS}/static_echo', ['static_echo'])")
        call = ("import socket; s = socket.create_connection(('10.77.0.4', 7000)); "
                "s.send(b'hello'); print(s.recv(5))")
        self.serve(7000, [*self.inside[4], sys.executable, "-c", serve])
        self.assertEqual(self.run_to_end([*self.inside[8], sys.executable, "-c", call]),
                         "b'hello'\n")

    def test_the_carrier_follows_the_link_and_a_stream_recovers(self):
        stream = self.start_stream()
        for node, states in ((4, ("no_carrier", "up")), (8, ("up", "no_carrier"))):
            self.await_traffic()
            self.porpoise("link", "down", "--node", node)
            self.await_states(*states, "not_running")
            rig.wait_for(lambda: "NO-CARRIER" in self.link_of(node), "the kernel to show it")
            self.assertFalse(self.pings(8, "10.77.0.4"))
            self.porpoise("link", "up", "--node", node)
            self.await_ping()
        self.await_traffic()
        stream.finish()

    def test_it_outlives_the_managers_and_a_peer_that_restarts(self):
        stream = self.start_stream()
        self.await_traffic()
        for pid in [self.manager(node) for node in (4, 8)]:
            os.kill(pid, signal.SIGKILL)
        self.await_ping()
        self.up()
        self.await_states("up", "up", "not_running")
        self.daemons[4].kill()
        self.await_states("not_running", "up", "not_running")
        self.start_daemon(4)
        self.await_ping()
        self.await_states("up", "up", "not_running")
        self.await_traffic()
        stream.finish()

    def test_two_nodes_that_call_each_other_at_once_keep_one_channel(self):
        for daemon in self.daemons.values():
            daemon.send_signal(signal.SIGSTOP)
        pings = [self.start([*self.inside[node], "ping", "-c1", "-W30", f"10.77.0.{12 - node}"])
                 for node in self.daemons]
        for node in self.daemons:
            rig.wait_for(lambda: "1" in self.run_to_end(
                [*self.inside[node], "nstat", "-asz", "IcmpOutEchos"]).split(), "the ping")
        for daemon in self.daemons.values():
            daemon.send_signal(signal.SIGCONT)
        for ping in pings:
            self.finish(ping)
        rig.wait_for(lambda: [(each["channels"], each["packets_received"])
                              for each in self.interfaces()[:2]] == [(1, 2)] * 2, "one channel")

    def test_a_stopped_peer_does_not_hold_up_the_others(self):
        self.start_daemon(12)
        self.await_ping(8, "10.77.0.12")
        self.await_ping()
        self.daemons[4].send_signal(signal.SIGSTOP)
        self.pings(8, "10.77.0.4", "-c40", "-l40", "-s60000")
        self.await_drops("congested", 1, row=1)
        self.await_ping(8, "10.77.0.12")
        self.daemons[4].send_signal(signal.SIGCONT)
        self.await_ping()

    def test_packets_with_nowhere_to_go_are_counted(self):
        before = self.interfaces()[0]["drops"]["no_route"]
        for address in ("10.77.0.5", "10.77.0.16", "10.77.0.12"):
            self.assertFalse(self.pings(4, address))
        self.await_drops("no_route", before + 2)
        self.await_drops("unreachable", 1)

    def test_malformed_and_forged_packets_are_dropped_and_counted(self):
        listen = ("import socket; s = socket.socket(2, 2); s.bind(('', 7000)); print(flush=True); "
                  "print(*s.recvfrom(99))")
        receiver = self.start([*self.inside[4], sys.executable, "-c", listen])
        receiver.stdout.readline()
        own, other = "10.77.0.12", "10.77.0.8"
        malformed = [b"", b"\1", udp_frame(own)[:12], udp_frame(own)[:25], udp_frame(own)[:-1],
                     udp_frame(own) + b"!", udp_frame(own) + bytes(100_000),
                     udp_frame(own, version=2), udp_frame(own, length=60_000),
                     udp_frame(own, first=0x44), udp_frame(own, first=0x4F),
                     udp_frame(own, first=0x55), udp_frame(own, first=0x60),
                     udp_frame(own, offloads=(1, 0, 0, 0, 30, 6)),
                     udp_frame(own, offloads=(0x80, 0, 0, 0, 0, 0)),
                     udp_frame(own, offloads=(0, 0, 999, 0, 0, 0)),
                     udp_frame(own, offloads=(1, 1, 28, 0, 20, 6)),
                     udp_frame(own, offloads=(1, 4, 28, 8, 20, 6))]
        sender = self.start([rig.PROGRAMS / "frame_sender", 4],
                            {**self.environment, "PORPOISE_NODE": "12"})
        for frame in (*malformed, udp_frame(other), udp_frame(own)):
            sender.stdin.write(frame.hex() + "\n")
        self.finish(sender)
        self.assertEqual(self.finish(receiver), f"b'hello' ('{own}', 9)\n")
        self.await_drops("forged", 1)
        counts = self.interfaces()[0]
        self.assertEqual((counts["drops"]["malformed"], counts["packets_received"]),
                         (len(malformed), 1))

    def test_the_admin_is_told_of_sockets_that_would_fall_back_on_it(self):
        rig.wait_for(lambda: self.causes() == {("no_interface", 12)}, "the one note")
        stream = self.start_stream([self.preloaded(4), self.preloaded(8)])
        self.await_paths("fabric", "fabric")
        self.assertEqual([row["fallback"] for row in self.sockets()["connections"]], ["dis0"] * 2)
        self.assertIn("falls back on dis0", self.porpoise("sockets").stdout)
        rig.wait_for(lambda: {("fallback_on_fabric", 4), ("fallback_on_fabric", 8)} < self.causes())
        rig.wait_for(lambda: "stall if the link fails" in self.porpoise("events").stdout)
        self.porpoise("link", "down", "--node", 4)
        rig.wait_for(lambda: self.totals()["demotions"].get("link_down") == 2, "the demotion")
        self.assertIn(("fallback_on_fabric", 8), self.causes())
        self.porpoise("link", "up", "--node", 4)
        self.await_fabric_traffic()
        stream.finish()

    def test_it_follows_the_configuration(self):
        self.configure('network = "172.29.0.0/16"\r\n')
        self.await_ping(8, "172.29.0.4")
        self.configure("")
        self.await_states("off", "off", "off")
        self.assertNotIn("dis0", self.run_to_end([*self.inside[4], "ip", "link"]))

    def test_mistakes_are_refused_with_their_cause(self):
        for table, cause in (('network = "10.77.0.0/29"', "no host number 8"),
                             ('network = "10.77.0.1/24"', 'write "10.77.0.0/24"'),
                             ('network = "fd77::/64"', "IPv6 in `network6`"),
                             ('network = "224.0.0.0/8"', "a unicast network"),
                             ('network = "10.77.0.0"', "room for the nodes"),
                             ("mtu = 70000", "from 1280 to 65520")):
            self.assertIn(cause, self.configure(table + "\n", check=False).stderr)
        self.plain_config = self.plain_config.replace('"node12"', '"10.77.0.99"')
        self.assertIn("managers need Ethernet", self.configure(NETWORKS, check=False).stderr)
        self.assertIn("a network namespace of its own",
                      self.finish(self.start([*self.inside[4], DAEMON, "--node", 12]), 1))
        self.assertIn("has a dis_ipd already",
                      self.finish(self.start([*self.inside[12], DAEMON, "--node", 4]), 1))
        self.ip(self.inside[12], "address add 10.77.0.200/32 dev lo")
        self.assertIn("lo has 10.77.0.200", self.finish(self.start_daemon(12), 1))
        self.await_states("up", "up", "not_running")


class IpInterfaceOnTwoFabrics(Interfaces):
    fabrics = 2

    def test_it_keeps_its_carrier_and_goes_on_over_either(self):
        self.porpoise("link", "down", "--node", 4, "--adapter", 0)
        stream = self.start_stream()
        for up, down in ((0, 1), (1, 0), (0, 1)):
            self.await_traffic()
            self.porpoise("link", "up", "--node", 4, "--adapter", up)
            self.porpoise("link", "down", "--node", 4, "--adapter", down)
            self.await_traffic()
            self.await_ping()
        stream.finish()
        self.daemons[4].terminate()
        self.assertNotIn("no carrier", self.finish(self.daemons[4]))


if __name__ == "__main__":
    rig.main()
