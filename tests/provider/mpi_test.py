"""Debian's Open MPI, HPC Challenge and fi_pingpong on the provider."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "rig"))

import isolated  # noqa: E402
from hpcc import assert_hpcc_verified, prepare_hpcc  # noqa: E402
from isolated import BUILD, PORPOISE, PROGRAMS, wait_for  # noqa: E402

CHECKS = PROGRAMS / "mpi_checks"
SHOW_NODE = ["sh", "-c", 'echo "$OMPI_COMM_WORLD_RANK:$PORPOISE_NODE"']
ON_OWN_NODE = ["sh", "-c", 'PORPOISE_NODE=$((4 + 4 * OMPI_COMM_WORLD_RANK)) exec "$0" "$@"']


class Mpi(isolated.Case):
    def setUp(self):
        super().setUp()
        self.need_programs("mpirun", CHECKS)
        self.environment.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                                TMPDIR=str(self.home))

    def up(self, *options):
        self.addCleanup(self.porpoise, "local", "down")
        self.porpoise("local", "up", *options)

    def launch(self, *words, **options):
        process = self.start([PORPOISE, "mpirun", *words], **options)
        # The ranks leave its process group, so only mpirun can end them.
        self.addCleanup(lambda: (process.terminate(), process.wait(isolated.PATIENCE)))
        return process

    def mpirun(self, *words, status=0, **options):
        return self.finish(self.launch(*words, **options), status, patience=240)

    def assert_passes(self, ranks, *scenarios):
        self.assertEqual(self.mpirun("-np", ranks, CHECKS, *scenarios).splitlines(),
                         [f"{scenario} passed" for scenario in scenarios])

    def bytes_sent(self, adapter=0):
        counters = json.loads(self.porpoise("counters", "--json").stdout)
        return [node["adapters"][adapter]["bytes"] for node in counters["nodes"]]

    def test_sixteen_ranks_keep_order_match_wildcards_probe_cancel_and_truncate(self):
        self.up("--nodes", 4)
        self.assert_passes(16, "ordering", "probing", "cancelling", "collectives")
        self.assertGreater(min(self.bytes_sent()), 10**6)

    def test_sixteen_ranks_make_one_sided_calls(self):
        self.need("osc: pt2pt" in self.run_to_end(["ompi_info"]),
                  "this Open MPI cannot carry one-sided calls as messages")
        self.up("--nodes", 4)
        self.assert_passes(16, "one-sided")
        self.assertGreater(min(self.bytes_sent()), 0)

    def test_a_message_has_two_gibibytes(self):
        self.up()
        self.assert_passes(2, "2GiB")
        self.assertGreater(self.bytes_sent()[1], 2 << 30)

    def test_a_flood_of_unexpected_messages_takes_bounded_memory(self):
        self.up()
        self.assert_passes(3, "flood")

    def test_threads_send_and_receive_at_once(self):
        self.up()
        self.assert_passes(3, "threads")

    def test_hpcc_verifies_on_four_ranks(self):
        self.need_programs("hpcc")
        self.up()
        prepare_hpcc(self.home)
        self.mpirun("-np", 4, "hpcc", cwd=self.home)
        assert_hpcc_verified(self, self.home)
        self.assertGreater(min(self.bytes_sent()), 10**8)

    def test_a_job_does_not_notice_link_failures_while_a_second_fabric_works(self):
        self.up("--fabrics", 2)
        job = self.launch("-np", 4, CHECKS, "steady")
        rank = int(job.stdout.readline().split()[1])
        for adapter in (0, 1, 0):
            before = self.bytes_sent(1 - adapter)[0]
            self.porpoise("link", "down", "--node", 8, "--adapter", adapter)
            os.kill(rank, signal.SIGUSR1)
            self.assertEqual(job.stdout.readline(), f"flowing {rank}\n")
            wait_for(lambda: self.bytes_sent(1 - adapter)[0] > before, "the other fabric's counter")
            self.porpoise("link", "up", "--node", 8, "--adapter", adapter)
        os.kill(rank, signal.SIGUSR2)
        self.assertEqual(self.finish(job), "steady passed\n")

    def test_the_other_ranks_get_errors_when_one_is_killed(self):
        self.up()
        job = self.launch("-np", 4, "--enable-recovery", CHECKS, "death")
        output = job.communicate(timeout=isolated.PATIENCE)[0]
        self.assertEqual(sorted(re.findall(r"rank (\d) was told", output)), ["0", "1", "2"], output)
        self.assertRegex(output, "cannot reach porpoise://8:.*has died")

    def test_the_plain_mpirun_line_and_fi_pingpong_work(self):
        self.need_programs("fi_pingpong")
        self.up()
        self.environment["FI_PROVIDER_PATH"] = str(BUILD / "lib/libfabric")
        self.run_to_end(["mpirun", "--oversubscribe", "--mca", "pml", "cm", "--mca", "mtl", "ofi",
                         "--mca", "mtl_ofi_provider_include", "porpoise",
                         "-np", 2, *ON_OWN_NODE, CHECKS, "ordering"])
        self.assertGreater(self.bytes_sent()[1], 10**5)
        for mode in ("msg", "tagged"):
            words = ["fi_pingpong", "-p", "porpoise", "-e", "rdm", "-m", mode, "-c", "-I", 10]
            server = self.start(words, {**self.environment, "PORPOISE_NODE": "8"})
            wait_for(lambda: self.run_to_end(["ss", "-Htln", "sport", "47592"]), "the server")
            self.assertRegex(self.run_to_end([*words, "127.0.0.1"]), r"\n1m +10 +=10 ")
            self.finish(server)

    def test_ranks_take_the_nodes_in_turn_and_words_reach_the_program_unchanged(self):
        self.up("--nodes", 3)
        self.assertEqual(sorted(self.mpirun("-np", 4, *SHOW_NODE).split()),
                         ["0:4", "1:8", "2:12", "3:4"])
        self.assertEqual(sorted(self.mpirun("--nodes", "12,8", "-np", 3, *SHOW_NODE).split()),
                         ["0:12", "1:8", "2:12"])
        shutil.copy(shutil.which("printf"), self.home / "own-printf")
        self.assertEqual(self.mpirun("-np", 1, "own-printf", "[%s]", "a b", "--nodes", "--help",
                                     "$x", cwd=self.home), "[a b][--nodes][--help][$x]")
        self.assertEqual(self.mpirun("--path", self.home, "-np", 1, "own-printf", "x"), "x")
        self.mpirun("-np", 1, "sh", "-c", "exit 7", status=7)
        self.assertIn("not enough slots",
                      self.mpirun("--nooversubscribe", "-np", 4096, "true", status=1))

    def test_mistakes_are_explained_before_any_rank_starts(self):
        self.assertIn("porpoise local up", self.mpirun("-np", 1, "true", status=1))
        self.up()
        self.assertIn("no node 12; its nodes are 4, 8",
                      self.mpirun("--nodes", "4,12", "-np", 1, "true", status=1))
        self.assertIn("--nodes", self.mpirun("--nodes", "4,x", "true", status=2))
        self.assertIn("PROGRAM", self.mpirun(status=2))
        self.environment["PATH"] = "/"
        self.assertIn("install Open MPI", self.mpirun("true", status=1))

    def test_a_rank_that_cannot_connect_says_why(self):
        self.up("--user-quota", "64K")
        job = self.launch("-np", 2, CHECKS, "ordering")
        self.assertIn("quota", job.communicate(timeout=isolated.PATIENCE)[0])
        self.assertNotEqual(job.returncode, 0)


if __name__ == "__main__":
    isolated.main()
