"""The chaos run on this host. CHAOS_SEED chooses its schedule, and CHAOS_SECONDS its length."""

import os
import shutil
import sys
import tempfile
import unittest.mock
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "rig"))

import extensions  # noqa: E402
import isolated  # noqa: E402
import programs  # noqa: E402
import schedule  # noqa: E402
import stores  # noqa: E402
from local_site import LocalSite  # noqa: E402
from referee import Referee  # noqa: E402
from storms import Chaos, survivor_of  # noqa: E402

SEED = int(os.environ.get("CHAOS_SEED", 1))
SECONDS = int(os.environ.get("CHAOS_SECONDS", 60))


class Storms(isolated.Case):
    def test_nothing_is_lost_hangs_or_leaks(self):
        self.need_programs("redis-server", "postgres", "initdb", "mpirun", "nft")
        self.need(os.access("/dev/net/tun", os.R_OK | os.W_OK), "/dev/net/tun is not usable")
        site = LocalSite(self.home, self.environment)
        site.library = shutil.copy(site.library, self.home)  # Where PostgreSQL's user can read it.
        print(f"\nseed {SEED}, {SECONDS} s", flush=True)
        survivor = survivor_of(site, SEED)
        two = [survivor, next(node for node in reversed(site.nodes) if node != survivor)]
        chaos = Chaos(site, SEED, [
            stores.redis(self.home), stores.postgresql(self.home), extensions.mpi(site, SEED),
            extensions.dis0(self, site, SEED, two), extensions.pool(self, site, SEED, two)])
        try:
            print(chaos.run(SECONDS, site.take_snapshot), flush=True)
        except programs.Failure as failure:
            self.fail(f"{failure}\nThe logs are in {self.keep_logs()}")

    def keep_logs(self):
        folder = tempfile.mkdtemp(prefix="porpoise-chaos-")
        for log in self.home.glob("*.log"):
            shutil.copy(log, folder)
        return folder


class Checker(isolated.Case):
    def assert_catches(self, plant, report):
        chaos = Chaos(LocalSite(self.home, self.environment, plant), 7)
        with self.assertRaisesRegex(programs.Failure, f"(?s){report}.*CHAOS_SEED=7$"):
            chaos.run(60)

    def assert_catches_in_a_calm(self, plant, report):
        """Short storms, and little patience from the first one on, for it has to be waited out."""
        def storm(chaos, number, seconds, whole=Chaos.storm):
            whole(chaos, number, 3)
            self.enterContext(unittest.mock.patch.object(programs, "PATIENCE", 15))

        with unittest.mock.patch.object(Chaos, "storm", storm):
            self.assert_catches(plant, report)

    def test_a_byte_that_a_channel_loses_is_caught(self):
        self.assert_catches("channel-byte", "wrong bytes in a message")

    def test_a_byte_that_a_socket_loses_is_caught(self):
        self.assert_catches("socket-byte", "(wrong bytes in a socket's stream|no fault explains)")

    def test_a_datagram_that_comes_twice_is_caught(self):
        self.assert_catches("datagram", "wrong datagram: number .* is not awaited")

    def test_a_leaked_descriptor_is_caught(self):
        self.assert_catches_in_a_calm("descriptor", "leak: nodemgr.* descriptors of /dev/null")

    def test_leaked_memory_is_caught(self):
        self.assert_catches_in_a_calm("memory", "leak: nodemgr.* bytes of private memory")

    def test_a_hang_is_caught(self):
        self.assert_catches_in_a_calm("hang", "hang: fabric")

    def test_a_finding_is_reported_before_the_loss_that_it_causes(self):
        def worker(name, *reads):
            return unittest.mock.Mock(role="worker", life=name, **{
                "process.status.return_value": None, "new_lines.side_effect": reads})

        def verdict(*workers):
            with self.assertRaises(programs.Failure) as raised:
                Referee(site=None).watch(workers)
            return str(raised.exception)

        self.assertEqual(verdict(worker("a", ["lost b"], []), worker("b", ["wrong bytes"], [])),
                         "b: wrong bytes")
        self.assertEqual(verdict(worker("b", [], ["wrong bytes"]), worker("a", ["lost b"], [])),
                         "b: wrong bytes")
        self.assertIn("no fault explains", verdict(worker("a", ["lost b"], [])))

    def test_a_seed_repeats_its_schedule(self):
        faults = Chaos(LocalSite(self.home, self.environment), SEED).faults()
        first, again, other = (schedule.storm(seed, 0, 60, faults) for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertEqual({step.action for step in first},
                         {"kill", "terminate", "start", "stop", "continue", "link_down", "link_up"})


if __name__ == "__main__":
    isolated.main()
