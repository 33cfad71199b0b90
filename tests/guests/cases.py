"""What the tests that run Porpoise in guests share."""

import re
import signal
import unittest

from cluster import PATIENCE, Cluster, pool, running_cluster, wait_until
from rig import Guest


def assert_nothing_is_held(guests):
    mailboxes = guests.options.adapters * (len(guests) - 1) * 48 * 1024
    for guest in guests:
        wait_until(lambda: (pool(guest, "connections"), pool(guest, "pool_used_bytes"))
                   == ("0", str(mailboxes)), f"{guest.name} holds nothing")


def await_adapter(checked_channel, wanted):
    def is_there():
        checked_channel.kill(signal.SIGUSR1)
        return re.findall(r"on (\d)", checked_channel.output)[-1:] == [str(wanted)]

    wait_until(is_there, f"the channel is on adapter {wanted}")


class ClusterCase(unittest.TestCase):
    """Its tests share one cluster, started with `options`, and check the kernels' logs."""

    options: dict = {}
    cluster: Cluster

    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.enterClassContext(running_cluster(**cls.options))
        cls.guests = cls.cluster.guests
        cls.near, cls.far = cls.guests[0], cls.guests[1]

    def tearDown(self):
        self.guests.check_kernel_logs()

    def assert_suite_passes(self, program, wanted="*", may_skip=False):
        output = self.cluster.run_suite(program, wanted)
        self.assertRegex(output, r"\[  PASSED  \] [1-9]")
        if not may_skip:
            self.assertNotIn("[  SKIPPED ]", output)
        print(f"\n{program}: {re.search(r'PASSED  ] (.*)', output)[1]}", flush=True)

    def assert_nothing_is_held(self):
        assert_nothing_is_held(self.guests)


class Traffic:
    """ntb_traffic in one guest."""

    def __init__(self, cluster: Cluster, guest: Guest, peer: Guest):
        self._job = guest.start(f"exec nice {cluster.tests}/ntb_traffic {peer.node_id}")
        self._answers = 0

    def assert_flows(self):
        """Fails unless all kinds of traffic get through, and no byte has been wrong."""
        if self._answers:
            self._job.kill(signal.SIGUSR1)
        self._job.wait_for_output(f"flowing {self._answers}\n", PATIENCE)
        self._answers += 1

    def kill(self):
        self._job.kill()
        result = self._job.wait(check=False)
        assert result.status == 128 + signal.SIGKILL, result.output
