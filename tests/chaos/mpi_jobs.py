"""Usage: mpi_jobs.py SEED RANKS PORPOISE CHAOS_RANK

Starts one job of chaos_rank after another, and now and then stops or kills a rank. It speaks as
chaos_worker does.
"""

import collections
import contextlib
import os
import random
import signal
import subprocess
import sys
import time

from crew import insist, obey
from schedule import LONG_STOP, between

chance, ranks = random.Random(sys.argv[1]), int(sys.argv[2])
porpoise, rank_program = sys.argv[3:]
counts = collections.Counter()


def disturb(pid):
    """Returns whether it has killed the rank."""
    fault = chance.choice([None, None, signal.SIGSTOP, signal.SIGKILL])
    with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
        rank = os.pidfd_open(pid)
        stack.callback(os.close, rank)
        if fault:
            time.sleep(between(chance, 0.001, 0.2))
            signal.pidfd_send_signal(rank, fault)
            counts[f"mpi_{fault.name}"] += 1
        if fault == signal.SIGSTOP:
            time.sleep(between(chance, 0.002, LONG_STOP))
            signal.pidfd_send_signal(rank, signal.SIGCONT)
    return fault == signal.SIGKILL


def run_job():
    words = [porpoise, "mpirun", "--allow-run-as-root", "--mca", "btl", "self", "-np", ranks,
             rank_program, chance.getrandbits(63)]
    said = collections.defaultdict(list)
    has_killed = False
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as job:
        for line in job.stdout:
            word, _, rest = line.strip().partition(" ")
            insist(word != "wrong", rest)
            said[word].append(rest)
            if word == "running" and len(said[word]) == ranks:
                has_killed = disturb(int(chance.choice(said[word])))
    is_done = job.returncode == 0 and len(said["checked"]) == ranks
    insist(is_done or has_killed or not said["running"], f"end of an MPI job: {dict(said)}")
    counts.update(bytes=sum(map(int, said["checked"])), mpi_jobs=is_done, abandoned=not is_done)
    return is_done


obey(run_job, lambda: " ".join(f"{name}={int(count)}" for name, count in counts.items()))
