"""The rig itself: commands, the ssh stand-in, what guests see, and the check of kernel logs."""

import hashlib
import os
import random
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from raw_ntb import RawNtb, wait_until
from rig import CommandFailed, CommandTimedOut, GuestDown, Guests, KernelFault, RigError
from rig.image import CHECKOUT
from rig.kernel_log import first_fault


def process_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None if the process has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else fields


def cpu_seconds(pid):
    return sum(map(int, process_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


class RunningGuests(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        private = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        covered = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="/tmp")))
        cls.folders = [private / "it's here", covered / "it's here", covered / "it's here/below"]
        for folder in cls.folders:
            folder.mkdir(0o700)
            (folder / "file").write_text("seen")
            (folder / "file").chmod(0o644)
        cls.guests = cls.enterClassContext(Guests(visible=cls.folders))
        cls.guest = cls.guests[0]

    def test_a_command_gives_its_status_and_both_streams(self):
        result = self.guest.run("echo out; echo err >&2; exit 3", check=False)
        self.assertEqual((result.status, result.stdout, result.stderr), (3, "out\n", "err\n"))
        with self.assertRaisesRegex(CommandFailed, r"(?s)node4.*status 4\nwhy"):
            self.guest.run("echo why; exit 4")

    def test_a_guests_clock_keeps_pace_with_the_hosts(self):
        def read_clock():
            before = time.monotonic()
            uptime = float(self.guest.run("cat /proc/uptime").stdout.split()[0])
            return before, uptime, time.monotonic()

        first = read_clock()
        time.sleep(5)
        last = read_clock()
        self.assertGreater(last[1] - first[1], 0.98 * (last[0] - first[2]))
        self.assertLess(last[1] - first[1], 1.02 * (last[2] - first[0]))

    def test_a_command_that_takes_too_long_is_killed(self):
        with self.assertRaises(CommandTimedOut):
            self.guest.run("echo $$ >/tmp/slow; exec sleep 100", timeout=2)
        self.guest.run("read -r pid </tmp/slow && while kill -0 $pid; do sleep 0.1; done")

    def test_jobs_run_side_by_side_and_take_signals(self):
        jobs = [self.guest.start("echo $$ ready; sleep 100") for _ in range(8)]
        for job in jobs:
            job.wait_for_output(f"{job.pid} ready")
        for job in jobs:
            job.kill(signal.SIGTERM)
        self.assertEqual({job.wait(check=False).status for job in jobs}, {128 + signal.SIGTERM})

    def test_ssh_joins_its_words_and_returns_status_and_streams(self):
        result = self.guest.run("ssh node8 hostname ';' echo err '>&2;' exit 5", check=False)
        self.assertEqual((result.status, result.stdout, result.stderr), (5, "node8\n", "err\n"))
        self.assertEqual(self.guest.run("ssh 10.77.0.8 'kill -9 $$'", check=False).status, 137)

    def test_ssh_relays_any_bytes_both_ways_to_the_end_of_the_file(self):
        data = random.Random(1).randbytes(2 << 20)
        (self.guests.scratch / "data").write_bytes(data)
        result = self.guest.run(f"ssh node8 cat <{self.guests.scratch}/data | sha256sum")
        self.assertIn(hashlib.sha256(data).hexdigest(), result.stdout)

    def test_ssh_ends_with_its_command_though_input_goes_on(self):
        self.assertEqual(self.guest.run("yes | ssh node8 head -n1").stdout, "y\n")

    def test_a_command_loses_its_input_when_its_ssh_dies(self):
        job = self.guest.start("sleep 100 | ssh node8 'echo ready; cat; touch /tmp/orphaned'")
        job.wait_for_output("ready")
        job.kill()
        self.guests[1].run("until [ -e /tmp/orphaned ]; do sleep 0.1; done")

    def test_ssh_says_what_it_cannot_do(self):
        for words, complaint in ("node12 true", "no such guest"), ("-t node8 true", "no options"):
            result = self.guest.run(f"ssh {words}", check=False)
            self.assertEqual(result.status, 255)
            self.assertIn(complaint, result.stderr)

    def test_the_only_route_leads_to_the_other_guest(self):
        self.assertEqual(self.guest.run("/run/rig/busybox ip route").stdout.split(),
                         "10.77.0.8 dev eth0 scope link".split())

    def test_any_user_sees_the_named_folders_and_none_can_write_there(self):
        for folder in self.folders:
            result = self.guest.run(f'setpriv --reuid 12345 cat "{folder}/file"')
            self.assertEqual(result.stdout, "seen")
            self.assertIn("Read-only", self.guest.run(f'! touch "{folder}/new"').stderr)

    def test_an_idle_guest_costs_the_host_little(self):
        before = cpu_seconds(self.guests[1].qemu_pid)
        time.sleep(2)
        self.assertLess(cpu_seconds(self.guests[1].qemu_pid) - before, 0.4)


class Faults(unittest.TestCase):
    def test_faults_of_every_life_fail_the_block(self):
        with self.assertRaises(KernelFault) as caught, Guests() as guests:
            guests.run("modprobe porpoise_test_client")
            guests.check_kernel_logs()
            RawNtb(guests[0]).overrun(32)
            RawNtb(guests[1]).warn(1)
            sleeper = guests[1].start("sleep 100")
            guests[1].kill()
            self.assertRaisesRegex(GuestDown, "was killed", sleeper.wait)
            guests[1].boot()
            self.assertRaises(GuestDown, guests[1].run, "echo c >/proc/sysrq-trigger")
        self.assertRegex(str(caught.exception),
                         r"(?s)node4, boot 1:.*Redzone overwritten.*node8, boot 1:.*WARNING"
                         r".*node8, boot 2:.*Kernel panic")
        self.assertFalse(guests.scratch.exists())

    def test_knows_the_faults_that_take_too_long_to_provoke(self):
        for line in ["INFO: task rmmod:212 blocked for more than 60 seconds.",
                     "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [sh:90]",
                     "rcu: INFO: rcu_preempt self-detected stall on CPU",
                     "list_del corruption. prev->next should be ffff8880, but was 0000",
                     "Oops: 0002 [#1] PREEMPT SMP NOPTI"]:
            self.assertIn(line, first_fault(f"fine\n[ 1.0] {line}\n"))
        self.assertIsNone(first_fault("debugfs: ready\nntb: loading out-of-tree module\n"))

    def test_bad_options_are_named(self):
        for name, value in [("count", 5), ("adapters", 0), ("kernel", "5.10"), ("chip", "plx"),
                            ("window_mib", 3), ("memory_mib", 64), ("cpus", 0)]:
            with self.assertRaisesRegex(RigError, f"{name} must be .*, not {value!r}"):
                Guests(**{name: value})


class GuestsScript(unittest.TestCase):
    def test_runs_a_command_and_leaves_nothing_even_when_killed(self):
        temporary = Path(self.enterContext(tempfile.TemporaryDirectory()))
        rig = self.enterContext(subprocess.Popen(
            [CHECKOUT / "scripts/guests", "--count", "4", "--", "ssh", "node16", "hostname; cat"],
            env={**os.environ, "TMPDIR": str(temporary)}, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE))
        self.addCleanup(rig.kill)
        self.assertEqual(rig.stdout.readline(), b"node16\n")
        children = [process.name for process in Path("/proc").glob("[0-9]*")
                    if (fields := process_fields(process.name)) and int(fields[1]) == rig.pid]
        self.assertGreaterEqual(len(children), 4)
        self.assertTrue(any(temporary.iterdir()))
        rig.kill()
        wait_until(lambda: not any(map(process_fields, children)), "the QEMUs have ended")
        self.assertEqual(list(temporary.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
