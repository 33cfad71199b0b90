"""Links that fail, and node managers and programs that die, under checked traffic."""

import os
import signal
import sys
import time

import rig

# It writes its bytes in the ring and then waits, outside the library, to be told what to do.
SLEEPER = """
import os, socket, sys
s = socket.create_connection(("127.0.0.1", 7000))
while s.recv(1) == b"p":
    s.send(b"p")
s.sendall(bytes(range(256)) * 100)
print("sent", flush=True)
for line in sys.stdin:
    exec(line)
"""

READER = """
import socket, sys
s = socket.create_server(("127.0.0.1", 7000)).accept()[0]
for _ in range(20):
    s.send(b"p")
    s.recv(1)
s.send(b"!")
sys.stdin.readline()
data = b""
try:
    while more := s.recv(65536):
        data += more
        if len(data) == 25600:
            print("all", flush=True)
    ending = "end"
except ConnectionResetError:
    ending = "reset"
assert data == (bytes(range(256)) * 101)[:len(data)]
print(len(data), ending)
"""


class SocketFaults(rig.Case):
    def test_a_stream_survives_100_link_flaps_and_returns_to_the_fabric(self):
        stream = rig.Stream(self)
        for flap in range(100):
            self.await_fabric_traffic()
            self.porpoise("link", "down", "--node", (4, 8)[flap % 2])
            if flap % 20 == 0:
                self.await_paths("link_down", "link_down")
            self.porpoise("link", "up", "--node", (4, 8)[flap % 2])
        self.await_fabric_traffic()
        stream.finish()
        totals = self.totals()
        self.assertGreater(totals["demotions"]["link_down"], 100)
        self.assertGreater(totals["replayed_bytes"], 0)
        self.assertEqual(totals["resets"], 0)

    def test_a_stream_survives_the_sigkill_of_either_manager_or_both(self):
        stream = rig.Stream(self)
        for nodes in [(4,), (8,), (4, 8)] * 2:
            self.await_fabric_traffic()
            for pid in [self.manager(node) for node in nodes]:
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
            self.up()
        self.await_fabric_traffic()
        stream.finish()

    def test_a_stream_survives_the_sigkill_of_its_only_manager_in_mid_handover(self):
        stream = rig.Stream(self, client=self.preloaded(4))
        for delay in range(4):
            self.await_fabric_traffic()
            manager = self.manager(4)
            switch = self.start([rig.PORPOISE, "sockets", "set", "--memory", "0"])
            time.sleep(delay * 0.002)
            os.kill(manager, signal.SIGKILL)
            switch.wait()
            self.up()
        stream.finish()

    def test_a_manager_that_stops_demotes_first(self):
        stream = rig.Stream(self)
        self.await_fabric_traffic()
        os.kill(self.manager(8), signal.SIGTERM)
        rig.wait_for(lambda: "manager_stopped" in self.totals()["demotions"], "a demotion")
        self.up()
        self.await_fabric_traffic()
        self.porpoise("local", "down")
        stream.finish()

    def test_a_suspended_manager_stops_no_data(self):
        stream = rig.Stream(self)
        self.await_fabric_traffic()
        managers = [self.manager(node) for node in (4, 8)]
        before = self.totals()["fabric_bytes"]
        for pid in managers:
            os.kill(pid, signal.SIGSTOP)
        try:
            newcomer = rig.Stream(self, port=7001)
            time.sleep(0.2)
            newcomer.finish()
        finally:
            for pid in managers:
                os.kill(pid, signal.SIGCONT)
        self.assertGreater(self.totals()["fabric_bytes"], before)
        stream.finish()

    def test_programs_that_start_before_the_cluster_are_accelerated_later(self):
        self.porpoise("local", "down")
        stream = rig.Stream(self)
        time.sleep(0.1)
        self.up()
        self.await_fabric_traffic()
        stream.finish()

    def leave_bytes_in_the_ring(self):
        reader = self.serve(7000, [sys.executable, "-c", READER], self.preloaded(8, **rig.EAGER))
        sleeper = self.start([sys.executable, "-c", SLEEPER], self.preloaded(4, **rig.EAGER))
        self.assertEqual(sleeper.stdout.readline(), "sent\n")
        self.assertGreaterEqual(self.totals()["fabric_bytes"], 25600)
        return sleeper, reader

    @staticmethod
    def tell(process, line):
        process.stdin.write(line + "\n")
        process.stdin.flush()

    def test_a_sleeping_senders_bytes_outlive_the_link(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        self.porpoise("link", "down", "--node", 4)
        rig.wait_for(lambda: self.totals()["replayed_bytes"] == 25600, "the replay")
        self.tell(reader, "")
        self.assertEqual(reader.stdout.readline(), "all\n")
        self.finish(sleeper)
        self.assertEqual(self.finish(reader), "25600 end\n")

    def test_a_close_on_a_dead_link_delivers_everything(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        self.tell(sleeper, "s.close()")
        self.porpoise("link", "down", "--node", 8)
        self.assertEqual(self.finish(reader), "all\n25600 end\n")

    def test_a_sleeping_senders_bytes_outlive_its_manager(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        self.kill_manager(4)
        self.tell(reader, "")
        self.assertEqual(reader.stdout.readline(), "all\n")
        self.finish(sleeper)
        self.assertEqual(self.finish(reader), "25600 end\n")

    def test_a_sender_without_managers_replays_as_it_exits(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        self.kill_manager(4)
        self.kill_manager(8)
        self.tell(sleeper, "os._exit(0)")
        self.finish(sleeper)
        self.assertEqual(self.finish(reader), "all\n25600 end\n")

    def test_a_killed_senders_bytes_are_replayed_by_its_manager(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        sleeper.kill()
        rig.wait_for(lambda: self.totals()["replayed_bytes"] == 25600, "the replay")
        self.assertEqual(self.finish(reader), "all\n25600 end\n")

    def test_a_close_under_a_suspended_manager_loses_nothing_if_that_dies(self):
        self.close_under_a_suspended_manager(signal.SIGKILL)

    def test_nor_repeats_anything_if_it_goes_on(self):
        self.close_under_a_suspended_manager(signal.SIGCONT)

    def close_under_a_suspended_manager(self, fate):
        sleeper, reader = self.leave_bytes_in_the_ring()
        manager = self.manager(4)
        os.kill(manager, signal.SIGSTOP)
        self.tell(sleeper, "s.close(); print('closed', flush=True)")
        self.assertEqual(sleeper.stdout.readline(), "closed\n")
        os.kill(manager, fate)
        self.assertEqual(self.finish(reader), "all\n25600 end\n")

    def test_sender_manager_and_link_dying_together_is_never_a_clean_end(self):
        sleeper, reader = self.leave_bytes_in_the_ring()
        manager = self.manager(4)
        os.kill(manager, signal.SIGSTOP)
        self.porpoise("link", "down", "--node", 8)
        sleeper.kill()
        os.kill(manager, signal.SIGKILL)
        self.assertRegex(self.finish(reader), r"\d+ reset\n$")


class SocketFailover(rig.Case):
    fabrics = 2

    def test_a_stream_moves_to_the_other_fabric_and_back(self):
        def adapters():
            return [row.get("adapter") for row in self.sockets()["connections"]]

        stream = rig.Stream(self)
        rig.wait_for(lambda: adapters() == [0, 0], "the first fabric")
        self.porpoise("link", "down", "--node", 4)
        rig.wait_for(lambda: adapters() == [1, 1], "the second fabric")
        self.await_fabric_traffic()
        self.porpoise("link", "up", "--node", 4)
        rig.wait_for(lambda: adapters() == [0, 0], "the first fabric again")
        self.await_fabric_traffic()
        stream.finish()


if __name__ == "__main__":
    rig.main()
