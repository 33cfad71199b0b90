"""An MPI job between two guests with two fabrics, started from one of them."""

import json
import unittest

from cases import ClusterCase
from cluster import PATIENCE

# Stands for ssh. The rig's own knows the guests only by name.
SHELL = "/run/by-address"


class Mpi(ClusterCase):
    options = dict(cpus=2, adapters=2, managed=True)

    def bytes_sent(self):
        counters = json.loads(self.near.run(f"{self.cluster.porpoise} counters --json").stdout)
        return [[each["bytes"] for each in node["adapters"]] for node in counters["nodes"]]

    def test_a_job_crosses_the_driver_and_does_not_notice_a_pulled_cable(self):
        self.guests.run(f"""printf '#!/bin/sh\\nshift; exec ssh {self.far.name} "$@"' >{SHELL}; """
                        f"chmod +x {SHELL}")
        job = self.near.start(
            f"cd /run; exec {self.cluster.porpoise} mpirun --allow-run-as-root -np 2 "
            f"--mca plm_rsh_agent {SHELL} {self.cluster.tests}/mpi_checks "
            "ordering probing collectives steady")
        job.wait_for_output(r"flowing \d+\n", 5 * PATIENCE)
        rank = job.output.split()[-1]
        self.near.pull_cable(0)
        self.near.run(f"kill -USR1 {rank}")
        job.wait_for_output(f"flowing {rank}\nflowing {rank}\n", PATIENCE)
        self.near.run(f"kill -USR2 {rank}")
        self.assertEqual(job.wait().stdout.count(" passed\n"), 4)
        self.assertGreater(min(min(node) for node in self.bytes_sent()), 10**6)
        self.near.plug_cable(0)
        self.assert_nothing_is_held()


if __name__ == "__main__":
    unittest.main()
