"""Three hosts with a real sshd each, and an admin's machine that is none of them.

The hosts share /run/porpoise, which is their shm fabric, unless a test says otherwise.
"""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import time

import archives
from archives import BUILD, CACHE, call, shared_folder
from machines import ENVIRONMENT, Machine

NAMES = ("alpha", "beta", "gamma")
ALL = ",".join(NAMES)

SSHD_CONFIG = """\
HostKey /etc/ssh/test_key
AuthorizedKeysFile /etc/ssh/test_authorized_keys
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
PidFile none
"""
PREPARE_HOST = """
for package in /mnt/packages/*.deb; do
  [ ! -e "$package" ] || dpkg-deb --fsys-tarfile "$package" | tar -x -C / --keep-directory-symlink
done
rm -rf /opt/DIS /etc/porpoise /var/lib/porpoise /etc/systemd/system/dis_* /etc/sudoers.d
ldconfig
id sshd >/dev/null 2>&1 || useradd --system sshd
useradd --create-home --password "$1" operator1
usermod --password '*' root
mkdir -p /run/sshd /run/sudo/ts /var/lib/sudo/lectured
ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/test_key
"""
# What the system's own tools leave behind.
NOT_OURS = re.compile(r"/etc/(group-|gshadow-|\.pwd\.lock)|/var/cache/ldconfig.*|/run/sudo.*|"
                      r"/var/lib/(sudo|wtmpdb).*|/var/log/(lastlog|wtmp.*)|/run/mount.*")
PASSWORD = "open sesame"


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.05)
    return result


@functools.cache
def server_packages():
    """Only downloaded, since installing them would start an sshd on this machine."""
    folder = CACHE / "porpoise/tools/sshd"
    if not folder.exists():
        draft = folder.with_suffix(".new")
        (draft / "partial").mkdir(parents=True, exist_ok=True)
        call("apt-get", "-qq", "update", check=False)
        call("apt-get", "-qq", "-o", f"Dir::Cache::archives={draft}", "-o",
             "APT::Sandbox::User=root", "--download-only", "--reinstall", "--no-install-recommends",
             "install", "openssh-server", "sudo")
        draft.rename(folder)
    return folder


class Case(archives.Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        self.admin = self.start_admin()
        self.hosts = {}
        self.pristine = {}

    def start_admin(self):
        admin = Machine(self, "desk", binds={str(self.home): self.home,
                                             str(shared_folder()): shared_folder()})
        admin.shell("ip link add name cluster up type bridge; "
                    "ip address add 10.79.0.1/24 dev cluster")
        admin.write("/etc/hosts", self.hosts_file())
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.home / "key")
        (self.home / "known_hosts").touch()
        # The installer must not heed the last line.
        (self.home / "ssh config").write_text(
            f"IdentityFile {self.home}/key\nUserKnownHostsFile {self.home}/known_hosts\n"
            "StrictHostKeyChecking no\n")
        return admin

    @staticmethod
    def hosts_file():
        return "127.0.0.1 localhost\n" + "".join(
            f"10.79.0.{4 * number} {name}\n" for number, name in enumerate([*NAMES, "delta"], 1))

    def start_hosts(self, names=NAMES, share_memory=True):
        (self.home / "fabric").mkdir(exist_ok=True)
        for name in names:
            binds = {"/mnt/packages": server_packages(), "/mnt/build": BUILD}
            if share_memory:
                binds["/run/porpoise"] = self.home / "fabric"
            self.hosts[name] = host = Machine(self, name, binds=binds)
            self.plug_in(host)
            self.start_sshd(host)
            self.pristine[name] = self.traces(host)
        return [self.hosts[name] for name in names]

    def plug_in(self, host):
        address = re.search(rf"(\S+) {host.name}\n", self.hosts_file())[1]
        call("nsenter", "--net", "--target", self.admin.pid, "ip", "link", "add", host.name, "up",
             "master", "cluster", "type", "veth", "peer", "eth0", "netns", host.pid,
             env=ENVIRONMENT)
        host.shell(f"ip address add {address}/24 dev eth0; ip link set eth0 up; ip link set lo up")
        host.write("/etc/hosts", self.hosts_file())

    def start_sshd(self, host):
        host.shell(PREPARE_HOST, call("openssl", "passwd", "-5", PASSWORD).stdout.strip())
        host.write("/etc/ssh/test_config", SSHD_CONFIG)
        host.write("/etc/ssh/test_authorized_keys", (self.home / "key.pub").read_text())
        host.write("/etc/sudoers", "operator1 ALL=(ALL) NOPASSWD: ALL\n")
        host.shell("/usr/sbin/sshd -f /etc/ssh/test_config -E /run/sshd.log")
        wait_for(lambda: "listening" in host.path("/run/sshd.log").read_text(), "sshd")
        with open(self.home / "known_hosts", "a") as known:
            known.write(f"{host.name} {host.path('/etc/ssh/test_key.pub').read_text()}")

    def command(self, *words, release=None, prefix=()):
        """On the admin's machine."""
        return super().command(*words, "--ssh-config", self.home / "ssh config", release=release,
                               prefix=[*self.admin.inside, "env", "-C", self.home])

    def install(self, nodes=ALL, *more, **options):
        return self.setup("--install-all", "--batch", "--nodes", nodes, *more, **options)

    def purge(self, nodes=ALL):
        """With a cache of its own, for that goes too."""
        return self.setup("--uninstall", "--purge", "--batch", "--nodes", nodes,
                          env={**self.environment, "XDG_CACHE_HOME": str(self.home / "cache")})

    def setup_on(self, host, *words, check=True):
        """Runs a copy of the archive on a host itself."""
        host.shell("mkdir -p /mnt/work")
        shutil.copy(archives.archive(), host.path("/mnt/work"))
        if (shared_folder() / "cache").exists():
            shutil.copytree(shared_folder() / "cache", host.path("/mnt/work/cache"),
                            dirs_exist_ok=True)
        command = super().command(*words, release=archives.archive().name)
        return host.run("env", "-C", "/mnt/work", "XDG_CACHE_HOME=/mnt/work/cache", *command,
                        check=check).stdout

    def start(self, words, **options):
        process = subprocess.Popen(list(map(str, words)), text=True, start_new_session=True,
                                   **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                                      "stderr": subprocess.STDOUT, "env": ENVIRONMENT, **options})
        self.enterContext(process)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    @staticmethod
    def ask(host, *words):
        return json.loads(host.run("porpoise", *words, "--json", check=False,
                                   stderr=subprocess.DEVNULL).stdout)

    def releases(self, frontend):
        """Of the running nodes, once the cluster is UP."""
        status = wait_for(lambda: (now := self.ask(frontend, "status"))["state"] == "UP" and now,
                          "the cluster to be UP")
        return {node["host"]: node["version"] for node in status["nodes"]}

    @staticmethod
    def traces(host):
        return {"files": sorted(name for name in host.additions()
                                if not NOT_OURS.fullmatch(name) and not name.startswith("/mnt/")),
                "groups": host.path("/etc/group").read_text(),
                "libraries": host.run("ldconfig", "-p").stdout.count("sisci"),
                "processes": [line for line in host.processes().values()
                              if re.search("dis_|porpoise-setup", line)]}

    def assert_pristine(self, *names):
        for name in names or self.hosts:
            self.assertEqual(self.traces(self.hosts[name]), self.pristine[name], name)

    def await_no_agent(self):
        wait_for(lambda: not any("porpoise-setup" in line for host in self.hosts.values()
                                 for line in host.processes().values()), "the agents to end")
