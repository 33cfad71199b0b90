"""Checked traffic between hosts, through loss, floods, stalls and frames that nobody asked for."""

import json
import signal
import socket
import struct
import subprocess
import time

import lan
from hpcc import assert_hpcc_verified, prepare_hpcc
from lan import BUILD, Load, wait_for

IS_SANITIZED = b"san.so" in subprocess.run(["ldd", BUILD / "lib/libsisci.so"],
                                           capture_output=True).stdout


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def sealed(frame):
    return struct.pack("<I", crc32c(frame[4:])) + frame[4:]


class EthTraffic(lan.Case):
    def begin(self, way, count=2):
        # A manager that is kept from running would otherwise send its lines over to UDP.
        self.init(count, "--encapsulation", way, heartbeat=1000)
        self.up()

    def assert_small(self, load, mebibytes):
        if not IS_SANITIZED:
            self.assertLess(load.peak, mebibytes)

    def survive_loss(self, way):
        self.begin(way)
        for percent in (1, 10):
            for host in self.hosts.values():
                host.lose(percent)
            self.stream(60 // percent)
            self.copy(20 // percent)
        self.assertGreater(self.counts(4, "frames")["resent"], 100)
        self.assert_only_in(way)

    def test_raw_frames_survive_loss(self):
        self.survive_loss("raw")

    def test_udp_survives_loss(self):
        self.survive_loss("udp")

    def survive_incast(self, way):
        self.begin(way, 16)
        # The switch's port towards the sink is slower than its senders, and has a short queue.
        rate, size = (30, 2) if IS_SANITIZED else (200, 4)
        lan.shell(f"tc qdisc add dev {self.bridge}-4 root tbf rate {rate}mbit burst 96k limit 128k")
        sink = Load(self.hosts[4], "sink", 15).ready()
        sources = [Load(host, "source", 4, size) for host in self.hosts.values()
                   if host.number != 4]
        self.assertEqual(sum(each.finish() for each in sources), sink.finish())
        self.assert_small(sink, 64)
        queue = json.loads(subprocess.check_output(
            ["tc", "-s", "-j", "qdisc", "show", "dev", f"{self.bridge}-4"]))[0]
        self.assertGreater(queue["drops"], 0, "the queue has never been full")
        frames = [self.counts(node, "frames") for node in (8, 36, 64)]
        self.assertLess(sum(each["resent"] for each in frames),
                        sum(each[f"sent_{way}"] for each in frames) / 3, "senders do not back off")

    def test_raw_frames_survive_fifteen_senders_to_one(self):
        self.survive_incast("raw")

    def test_udp_survives_fifteen_senders_to_one(self):
        self.survive_incast("udp")

    def survive_stall(self, way):
        self.begin(way)
        sink = Load(self.hosts[8], "sink", 1).ready()
        owner = Load(self.hosts[8], "owner").ready()
        source = Load(self.hosts[4], "source", 8, 0).ready()
        importer = Load(self.hosts[4], "importer", 8, 100).ready()
        for sign in (signal.SIGSTOP, signal.SIGCONT) * 2:
            for receiver in (sink, owner):
                receiver.process.send_signal(sign)
            time.sleep(1.5 if sign == signal.SIGSTOP else 0.05)
        self.assertEqual(source.finish(), sink.finish())
        importer.finish()
        owner.finish()
        for load in (sink, owner, source, importer):
            self.assert_small(load, 40)
        self.assertEqual(self.counts(4, "frames")["resent"], 0, "the receiver was overrun")
        self.assert_only_in(way)

    def test_raw_frames_wait_for_a_stalled_receiver(self):
        self.survive_stall("raw")

    def test_udp_waits_for_a_stalled_receiver(self):
        self.survive_stall("udp")

    def test_any_mtu_does_and_hosts_may_differ(self):
        self.init(2, heartbeat=1000)
        self.up()
        for mtus in ((9000, 9000), (9000, 1500), (1280, 4000), (600, 600)):
            for host, mtu in zip(self.hosts.values(), mtus):
                host.set_mtu(mtu)
            time.sleep(1.1)  # A manager looks at its interface each second.
            self.stream(4)
            self.copy(4)

    def test_frames_that_a_switch_will_not_pass_are_a_dead_link_and_no_hang(self):
        self.init(2, heartbeat=1000)
        for host in self.hosts.values():
            host.set_mtu(9000)
        self.up()
        Load(self.hosts[8], "owner").ready()
        # First the puts are too long, and then only the replies to gets.
        for narrow, wide in ((8, 4), (4, 8)):
            self.hosts[narrow].drop(*(f"{each} meta length > 1500" for each in lan.FABRIC))
            self.hosts[wide].drop()
            importer = Load(self.hosts[4], "importer", 8, 9)
            self.assertIn("link_down", self.finish(importer.process, 1))

    def overhear(self):
        """A data frame on its way to node 8's program, and that program's address."""
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3)) as tap:
            tap.bind((f"{self.bridge}-8", 3))
            tap.settimeout(30)
            while True:
                packet = tap.recv(70000)
                frame = packet[28:]
                if (len(frame) > 60 and packet[9] == socket.IPPROTO_UDP and packet[19] == 8
                        and frame[5] == 1):
                    return (frame[:struct.unpack_from("<H", frame, 6)[0]],
                            (self.hosts[8].address, struct.unpack_from(">H", packet, 22)[0]))

    def test_stray_stale_and_wrongly_keyed_frames_are_dropped_and_counted(self):
        self.begin("udp")
        sink = Load(self.hosts[8], "sink", 1).ready()
        source = Load(self.hosts[4], "source", 8, 0).ready()
        frame, address = self.overhear()
        self.assertEqual(sealed(frame), frame)

        def changed(offset, mask=1):
            return frame[:offset] + bytes([frame[offset] ^ mask]) + frame[offset + 1:]

        forgeries = {"malformed": frame[:20], "corrupt": changed(50), "duplicate": frame,
                     "other_version": sealed(changed(4, 3)), "stray": sealed(changed(15)),
                     "wrong_key": sealed(changed(16)), "stale": sealed(changed(24)),
                     "forbidden": sealed(changed(53, 0x40))}
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
            for cause, forgery in forgeries.items():
                before = self.counts(8, "drops")[cause]
                stranger.sendto(forgery, address)
                wait_for(lambda: self.counts(8, "drops")[cause] > before, f"a {cause} frame")
        self.assertEqual(source.finish(), sink.finish())
        self.assertRegex(self.porpoise("counters").stdout, r"8 +0 +eth0 .*wrong_key 1")

    def test_hpcc_verifies_on_four_hosts(self):
        self.need_programs("mpirun", "hpcc")
        if IS_SANITIZED:
            self.skipTest("hpcc cannot load a provider that needs a sanitizer")
        self.begin("raw", 4)
        # The collectives of Open MPI 5 hang between hosts of one name.
        agent = self.home / "enter"
        agent.write_text("#!/bin/sh\nhost=$1; shift\ncase $host in\n" + "".join(
            f'{host.address}) exec {" ".join(host.inside)} unshare --uts '
            f'sh -c "hostname node{host.number}; $*";;\n'
            for host in self.hosts.values()) + "esac\n")
        agent.chmod(0o755)
        prepare_hpcc(self.home)
        job = self.start(
            [*self.hosts[4].inside, BUILD / "bin/porpoise", "mpirun", "--mca", "plm_rsh_agent",
             agent, "--mca", "plm_rsh_no_tree_spawn", 1, "--leave-session-attached", "--bind-to",
             "none", "--wdir", self.home, "-np", 4, "hpcc"],
            {**self.environment, "OMPI_ALLOW_RUN_AS_ROOT": "1", "TMPDIR": str(self.home),
             "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"})
        self.addCleanup(lambda: (job.terminate(), job.wait(60)))
        self.finish(job, patience=400)
        assert_hpcc_verified(self, self.home)
        for node in self.hosts:
            self.assertGreater(self.counts(node, "bytes"), 10**7)
            self.assert_only_in("raw", node)


if __name__ == "__main__":
    lan.main()
