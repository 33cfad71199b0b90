"""UDP between nodes and namespaces, and under faults."""

import os
import signal
import socket
import sys
import time

import rig
from networks import CLIENT, SERVER, Networks

# Both obey lines of Python.
PROGRAM = """
import socket, sys
s = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET, socket.SOCK_DGRAM)
s.bind((sys.argv[1], int(sys.argv[2])))
s.settimeout(30)
print(flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
"""


class Program:
    def __init__(self, case, node, address="127.0.0.1", port=7000, prefix=()):
        self.process = case.start([*prefix, sys.executable, "-c", PROGRAM, address, port],
                                  case.preloaded(node))
        case.assertEqual(self.process.stdout.readline(), "\n")

    def ask(self, expression):
        self.process.stdin.write(expression + "\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().strip()


class Datagrams(Networks):
    def warm_pair(self, prefixes=((), ())):
        receiver = Program(self, 4, prefix=prefixes[0])
        sender = Program(self, 8, port=7001, prefix=prefixes[1])

        def carries():
            sender.ask("[s.sendto(b'x', ('127.0.0.1', 7000)) for _ in range(20)]")
            receiver.ask("[s.recv(1) for _ in range(20)]")
            return self.totals()["datagrams"] != 0

        rig.wait_for(carries, "datagrams on the fabric")
        return receiver, sender


class SocketDatagrams(Datagrams):
    def test_flows_are_listed_and_counted(self):
        receiver, sender = self.warm_pair()
        before = self.totals()
        sender.ask("[s.sendto(bytes(100), ('127.0.0.1', 7000)) for _ in range(1000)]")
        after = self.totals()
        kept = after["datagrams"] - before["datagrams"]
        self.assertEqual(kept + after["dropped_datagrams"], 1000)
        self.assertGreater(after["dropped_datagrams"], 0)
        self.assertEqual(after["fabric_bytes"] - before["fabric_bytes"], 100 * kept)
        self.assertEqual(receiver.ask(f"sum(len(s.recv(999)) for _ in range({kept}))"),
                         str(100 * kept))
        rows = {(row["protocol"], row["direction"], row["local"], row["remote"])
                for row in self.sockets()["connections"]}
        self.assertEqual(rows, {("udp", "in", "127.0.0.1:7000", "127.0.0.1:7001"),
                                ("udp", "out", "127.0.0.1:7001", "127.0.0.1:7000")})
        self.assertRegex(self.porpoise("sockets").stdout, "udp out +127.0.0.1:7001")

    def test_ports_are_free_at_once_even_while_the_managers_are_stopped(self):
        receiver, sender = self.warm_pair()
        for pid in [self.manager(node) for node in (4, 8)]:
            os.kill(pid, signal.SIGSTOP)
            self.addCleanup(os.kill, pid, signal.SIGCONT)
        sender.ask("[s.sendto(b'x', ('127.0.0.1', 7002)) for _ in range(100)]")  # A new offer.
        receiver.ask("s.close()")
        sender.process.kill()
        sender.process.wait()
        for port in (7000, 7001):
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as successor:
                successor.bind(("127.0.0.1", port))

    def test_a_sender_that_cannot_be_traced_resends_in_its_next_call(self):
        self.need_root()
        self.take_down()
        self.porpoise("local", "up", "--no-manager",
                      prefix=["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-all"])
        receiver, sender = self.warm_pair()
        sender.ask("s.sendto(b'unread', ('127.0.0.1', 7000))")
        receiver.ask("s.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)")
        self.assertEqual(self.totals()["resent_datagrams"], 0)
        sender.ask("s.sendto(b'later', ('127.0.0.1', 7000))")
        self.assertEqual(receiver.ask("s.recv(9), s.recv(9)"), "(b'unread', b'later')")
        self.assertEqual(self.totals()["resent_datagrams"], 1)

    def test_what_nobody_can_resend_stays_readable(self):
        receiver, sender = self.warm_pair()
        sender.ask("s.sendto(b'unread', ('127.0.0.1', 7000))")
        sender.process.kill()
        sender.process.wait()
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as successor:
            successor.bind(("127.0.0.1", 7001))
            self.await_paths("fabric")
            time.sleep(0.2)  # For the news to reach the other node.
            receiver.ask("s.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)")
            self.assertEqual(receiver.ask("s.recv(9)"), "b'unread'")
            self.assertEqual(self.totals()["lost_datagrams"], 0)

    def test_a_rule_keeps_a_flow_with_the_kernel(self):
        receiver, sender = self.warm_pair()
        sender.ask("s.sendto(b'unread', ('127.0.0.1', 7000))")
        self.porpoise("sockets", "set", "--rules", "deny :7000")
        self.assertEqual(receiver.ask("s.recv(9)"), "b'unread'")
        self.await_paths("denied", "denied")
        self.assertEqual({row["path"] for row in self.sockets()["connections"]}, {"udp"})


class SocketDatagramFaults(Datagrams):
    fabrics = 2

    def start_checked(self, address="127.0.0.1", prefixes=((), ()), seed=1, environments=None):
        return rig.Stream(self, *(environments or (None, None)), address, seed=seed,
                          prefixes=prefixes, program=rig.PROGRAMS / "checked_datagrams")

    def test_none_is_lost_repeated_or_reordered_while_links_flap(self):
        stream = self.start_checked()
        for flap in range(30):
            self.await_fabric_traffic()
            node = (4, 8)[flap % 3 % 2]
            for verb in ("down", "up"):
                for adapter in range(1 + flap % 2):
                    self.porpoise("link", verb, "--node", node, "--adapter", adapter)
        self.await_fabric_traffic()
        stream.finish()
        self.assertGreater(self.totals()["demotions"]["link_down"], 30)

    def test_nor_while_managers_die(self):
        stream = self.start_checked()
        for victims in ([4], [8], [4, 8]):
            self.await_fabric_traffic()
            for pid in [self.manager(node) for node in victims]:
                os.kill(pid, signal.SIGKILL)
            self.up()
        self.await_fabric_traffic()
        stream.finish()
        rig.wait_for(lambda: self.totals()["memory_bytes"] == 0, "the memory to come back")

    def test_twin_networks_each_find_their_own_peer(self):
        streams = [self.start_checked(SERVER, self.joined_pair(), seed) for seed in (1, 2)]
        self.await_paths(*["fabric"] * 8)
        self.assertEqual({row["local"] for row in self.sockets()["connections"]},
                         {f"{SERVER}:7000", f"{CLIENT}:7001"})
        self.await_fabric_traffic()
        for stream in streams:
            stream.finish()

    def test_halves_of_twin_networks_are_never_paired(self):
        halves = [(self.preloaded(4), self.environment), (self.environment, self.preloaded(8))]
        streams = [self.start_checked(SERVER, self.joined_pair(), seed, half)
                   for seed, half in enumerate(halves)]
        self.await_paths(*["unconfirmed"] * 4)
        for stream in streams:
            stream.finish()
        self.assertEqual(self.totals()["datagrams"], 0)


if __name__ == "__main__":
    rig.main()
