"""dis0, MPI and the accelerator pool, as parts of a chaos run on this host."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from isolated import BUILD, PROGRAMS
from programs import Part, Program
from storms import SOCKET_PORT, ring_of, seed_of, worker

HERE = Path(__file__).resolve().parent
# A peer's death is found within seconds, and no outage of a storm ends a connection.
NAMESPACE = ("ip link set lo up; sysctl -q net.ipv4.tcp_keepalive_time=1 "
             "net.ipv4.tcp_keepalive_intvl=1 net.ipv4.tcp_keepalive_probes=127; echo; exec cat")


def dis0(case, site, seed, nodes):
    """Each node has a network namespace, which holds nothing else."""
    programs = []
    for node, peer in ring_of(nodes):
        holder = case.start(["unshare", "--net", "sh", "-c", NAMESPACE])
        holder.stdout.readline()
        inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        daemon = [*inside, BUILD / "bin/dis_ipd", "--network", "10.77.0.0/24"]
        ends = [f"0.0.0.0:{SOCKET_PORT}", f"10.77.0.{peer}:{SOCKET_PORT}"]
        programs += [Program(f"ipd-{node}", node, lambda life, words=daemon: words, "interface"),
                     worker(site, seed, "ip", node, ends, prefix=inside)]
    return Part(programs)


def mpi(site, seed):
    def words(life):
        return [sys.executable, "-B", HERE / "mpi_jobs.py", seed_of(seed, life), len(site.nodes),
                site.porpoise, PROGRAMS / "chaos_rank"]

    return Part([Program("mpi", site.nodes[-1], words, "worker")])


class Offspring:
    """A program that a node manager has started, or one that such a program has."""

    def __init__(self, program, node, runtime_dir):
        self.name, self.node = f"{program}-{node}", node
        self.role, self.preloaded = program.removeprefix("accel-"), False
        self._worker_words = [str(runtime_dir), str(node)]

    def pids(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                program, *words = (process / "cmdline").read_text().rstrip("\0").split("\0")
                if program.endswith("/accel-worker") and words == self._worker_words:
                    found.append(process)
        if self.role == "worker":
            return [int(process.name) for process in found]
        with contextlib.suppress(OSError):
            return [int(pid) for process in found
                    for pid in (process / "task" / process.name / "children").read_text().split()]
        return []

    def signal(self, number):
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def pool(case, site, seed, lenders):
    def set_up():
        case.porpoise("accel", "install", HERE / "package")
        for node in lenders:
            case.porpoise("accel", "lend", "--node", node, "--device", 0)

    offspring = [Offspring(program, node, case.runtime)
                 for node in lenders for program in ("accel-worker", "accel-runner")]
    for each in offspring:
        case.addCleanup(each.signal, signal.SIGKILL)
    return Part([worker(site, seed, "pool", node, [len(lenders)]) for node in site.nodes[::2]],
                offspring, set_up)
