"""Redis with a replica, and PostgreSQL, as programs of a chaos run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from isolated import IS_ROOT
from programs import Part, Program

CLIENT = [sys.executable, "-B", Path(__file__).with_name("store_client.py")]
NOBODY = 65534
# PostgreSQL refuses to be root.
AS_NOBODY = (["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else
             ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"])


def redis(home):
    def server(name, node, port, *options):
        (home / name).mkdir()
        words = ["redis-server", "--port", port, "--dir", home / name, "--save", "",
                 "--enable-debug-command", "yes", "--repl-diskless-sync-delay", 0, *options]
        return Program(name, node, lambda life: words, "server", preloaded=True)

    return Part([
        server("redis", 4, 6400, "--appendonly", "yes", "--appendfsync", "no",
               "--auto-aof-rewrite-min-size", "16mb"),
        server("replica", 8, 6401, "--replicaof", "127.0.0.1", 6400),
        Program("redis-client", 12, lambda life: [*CLIENT, "redis", 6400, 6401], "worker",
                preloaded=True)])


def postgresql(home):
    data = home / "postgres"
    data.mkdir(0o700)
    if IS_ROOT:
        os.chown(data, NOBODY, NOBODY)
    subprocess.run([*AS_NOBODY, shutil.which("initdb"), "-N", "-A", "trust", "-U", "chaos",
                    "--no-locale", data], check=True, stdout=subprocess.DEVNULL, cwd="/")
    words = [*AS_NOBODY, shutil.which("postgres"), "-D", data, "-F", "-p", 5500, "-k", "",
             "-h", "127.0.0.1", "-c", "max_wal_size=64MB", "-c", "dynamic_shared_memory_type=mmap"]
    return Part([
        Program("postgres", 12, lambda life: words, "server", preloaded=True, may_balk=True),
        Program("postgres-client", 16, lambda life: [*CLIENT, "postgres", 5500], "worker",
                preloaded=True)])
