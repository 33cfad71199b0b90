"""Debian's own servers and clients, unchanged."""

import filecmp
import os
import pwd
import random
import shutil
import signal
import sys
from pathlib import Path

import rig

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))

NGINX = """
user root; worker_processes 2; daemon off; pid {home}/nginx.pid; error_log stderr warn;
events {{}}
http {{
  access_log off; sendfile on; keepalive_requests 5000;
  client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
  uwsgi_temp_path {home}; scgi_temp_path {home};
  server {{ listen 8080; root {home}; }}
}}
"""

# Fetches both files on one connection after another, and checks them, until its input ends.
FETCHER = """
import http.client, select, sys
files = {name: open(f"{sys.argv[1]}/{name}", "rb").read() for name in ("small", "large")}
link = http.client.HTTPConnection("127.0.0.1", 8080)
while not select.select([0], [], [], 0)[0]:
    for name, content in files.items():
        try:
            link.request("GET", "/" + name)
            reply = link.getresponse()
        except (ConnectionResetError, BrokenPipeError):
            link.close()  # A worker that is leaving may close between two requests.
            continue
        assert reply.read() == content
"""


class SocketApplications(rig.Case):
    def random_file(self, name, size):
        (self.home / name).write_bytes(random.Random(size).randbytes(size))
        return self.home / name

    def assert_same(self, first, second):
        self.assertTrue(filecmp.cmp(first, second, shallow=False))

    def assert_accelerated(self, act, at_least):
        before = self.crossed()
        result = act()
        self.assertGreater(self.crossed() - before, at_least)
        return result

    def test_redis_with_bgsave_and_replication(self):
        def redis(port, *words):
            return self.run_to_end(["redis-cli", "-p", port, *words], self.preloaded(8)).strip()

        self.need_programs("redis-server", "redis-benchmark")
        for node, port in ((4, 6400), (8, 6401)):
            self.serve(port, ["redis-server", "--port", port, "--dir", self.home, "--dbfilename",
                              port, "--enable-debug-command", "yes", "--loglevel", "warning",
                              "--repl-diskless-sync-delay", 0], self.preloaded(node))
        load = self.start(["redis-benchmark", "-p", 6400, "-t", "set,lpush", "-r", 20000, "-d", 200,
                           "-n", 20000, "-l", "-q"], self.preloaded(8))
        self.await_fabric_traffic()
        redis(6400, "bgsave")
        rig.wait_for(lambda: "rdb_saves:1" in redis(6400, "info") and (self.home / "6400").exists())
        redis(6401, "replicaof", "127.0.0.1", 6400)
        rig.wait_for(lambda: "master_link_status:up" in redis(6401, "info"), "the replica")
        self.await_fabric_traffic()
        self.assertIsNone(load.poll())
        load.kill()
        rig.wait_for(lambda: redis(6400, "debug", "digest") == redis(6401, "debug", "digest"))
        self.assertGreater(int(redis(6401, "dbsize")), 100)
        self.assertIn("sync_full:1\n", redis(6400, "info"))
        self.run_to_end(["redis-check-rdb", self.home / "6400"])

    def test_nginx_with_workers_sendfile_and_reloads_under_load(self):
        self.need_root()
        self.need_programs("nginx")
        self.random_file("small", 700)
        self.random_file("large", 3_000_000)
        (self.home / "nginx.conf").write_text(NGINX.format(home=self.home))
        nginx = self.serve(8080, ["nginx", "-e", "stderr", "-c", self.home / "nginx.conf"],
                           self.preloaded(4))
        fetchers = [self.start([sys.executable, "-c", FETCHER, self.home], self.preloaded(8))
                    for _ in range(3)]
        workers = set()
        while len(workers) < 4:
            self.await_fabric_traffic()
            workers |= {row["pid"] for row in self.sockets()["connections"]
                        if row["program"] == "nginx" and row["path"] == "fabric"}
            nginx.send_signal(signal.SIGHUP)
        for fetcher in fetchers:
            self.finish(fetcher)
        nginx.send_signal(signal.SIGQUIT)
        self.assertEqual(self.finish(nginx), "")

    def test_postgresql_with_pgbench(self):
        self.need_root()
        self.need_programs(POSTGRES / "postgres")
        data = self.home / "data"
        data.mkdir(0o700)
        os.chown(data, 65534, 65534)
        as_owner = {"user": 65534, "group": 65534, "cwd": "/"}
        self.run_to_end([POSTGRES / "initdb", "-N", "-A", "trust", "-U", "me", data], **as_owner)
        library = shutil.copy(rig.LIBRARY, self.home)
        self.serve(5500, [POSTGRES / "postgres", "-D", data, "-F", "-p", 5500, "-k", data],
                   self.preloaded(4, LD_PRELOAD=library), **as_owner)
        client = self.preloaded(8, PGHOST="127.0.0.1", PGPORT="5500", PGUSER="me",
                                PGDATABASE="postgres")
        rig.wait_for(lambda: self.start([POSTGRES / "pg_isready"], client).wait() == 0, "postgres")
        self.run_to_end([POSTGRES / "pgbench", "-i"], client)
        output = self.assert_accelerated(
            lambda: self.run_to_end([POSTGRES / "pgbench", "-c", 4, "-t", 500], client), 300_000)
        self.assertIn("processed: 2000/2000", output)
        balance = ("select (select sum(abalance) from pgbench_accounts) = sum(delta), count(*) "
                   "from pgbench_history")
        self.assertEqual(self.run_to_end([POSTGRES / "psql", "-Atc", balance], client), "t|2000\n")

    def check_echo(self, server, at_least):
        """Sends a file through it with socat."""
        self.need_programs("socat", server[0])
        self.serve(7000, server, self.preloaded(4))
        source = self.random_file("source", 40_000_000)
        client = ["socat", "-t", 30, f"OPEN:{source}!!CREATE:{self.home}/copy",
                  "TCP:127.0.0.1:7000"]
        for _ in range(2):
            self.assert_accelerated(lambda: self.run_to_end(client, self.preloaded(8)), at_least)
            self.assert_same(source, self.home / "copy")

    def test_socat_that_forks(self):
        self.check_echo(["socat", "-b", 4096, "-t", 30, "TCP-LISTEN:7000,fork", "PIPE"], 1_000_000)

    def test_a_java_nio_echo_server(self):
        self.check_echo(["java", rig.HERE / "programs/Echo.java", 7000], 1_000_000)

    def test_a_node_js_echo_server(self):
        script = "require('net').createServer({allowHalfOpen: true}, c => c.pipe(c)).listen(7000)"
        self.check_echo(["node", "-e", script], 1_000_000)

    def test_inetd_style_exec_of_a_static_program(self):
        self.check_echo(["socat", "TCP-LISTEN:7000,fork",
                         f"EXEC:{rig.PROGRAMS / 'static_echo'},nofork"], -1)
        self.assertEqual(self.totals()["promotions"], 0)

    def test_openssh_with_scp(self):
        self.need_root()
        self.need_programs("sshd", "scp")
        key = self.home / "key"
        self.run_to_end(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        settings = [f"AuthorizedKeysFile {key}.pub", "StrictModes no", "PidFile none",
                    "Subsystem sftp internal-sftp", "PermitRootLogin yes"]
        (self.home / "sshd.conf").write_text("\n".join(settings))
        # It insists on a directory in /run.
        private_run = 'mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"'
        self.serve(2222, ["unshare", "--mount", "sh", "-c", private_run, "sh", shutil.which("sshd"),
                          "-D", "-e", "-p", 2222, "-h", key, "-f", self.home / "sshd.conf"],
                   self.preloaded(4, **rig.EAGER))
        source = self.random_file("source", 20_000_000)
        remote = f"{pwd.getpwuid(0).pw_name}@127.0.0.1:{self.home}/there"
        for ends in ((source, remote), (remote, self.home / "back")):
            self.run_to_end(["scp", "-F", "none", "-i", key, "-P", 2222,
                             "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", *ends],
                            self.preloaded(8))
        self.assert_same(source, self.home / "back")


if __name__ == "__main__":
    rig.main()
