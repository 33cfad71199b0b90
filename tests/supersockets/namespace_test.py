"""Connections between network namespaces, and between containers."""

import json
import os
import socket
import subprocess

import rig
from networks import SERVER, Networks


class SocketNamespaces(Networks):
    def twins(self, environments):
        """Two connections with the same addresses and ports, and different bytes."""
        streams = []
        for seed, (server, client) in enumerate(environments):
            pair = self.joined_pair()
            self.run_to_end([*pair[1], "sysctl", "net.ipv4.ip_local_port_range=40000 40000"])
            streams.append(rig.Stream(self, server, client, SERVER, seed=seed, prefixes=pair))
        return streams

    def test_namespaces_on_a_bridge_are_accelerated(self):
        stream = rig.Stream(self, address=SERVER, prefixes=self.joined_pair())
        self.await_fabric_traffic()
        stream.finish()

    def test_identical_addresses_and_ports_each_find_their_own_peer(self):
        streams = self.twins([(self.preloaded(4), self.preloaded(8))] * 2)
        for _ in range(5):
            self.await_paths(*["fabric"] * 4)
            self.await_fabric_traffic()
            self.porpoise("sockets", "off")
            self.porpoise("sockets", "on")
        self.assertEqual(len({row["local"] for row in self.sockets()["connections"]}), 2)
        for stream in streams:
            stream.finish()

    def test_halves_of_two_identical_connections_are_never_paired(self):
        streams = self.twins([(self.preloaded(4), self.environment),
                              (self.environment, self.preloaded(8))])
        self.await_paths("unconfirmed", "unconfirmed")
        for stream in streams:
            stream.finish()
        self.assertEqual(self.totals()["promotions"], 0)

    def test_identical_loopback_connections_are_never_paired(self):
        streams = []
        for seed, ends in enumerate([(self.preloaded(4), self.environment),
                                     (self.environment, self.preloaded(4))]):
            inside = self.namespace()
            self.run_to_end([*inside, "sysctl", "net.ipv4.ip_local_port_range=40000 40000"])
            streams.append(rig.Stream(self, *ends, seed=seed, prefixes=(inside, inside)))
        self.await_paths("no_peer", "no_peer")
        for stream in streams:
            stream.finish()
        self.assertEqual(self.totals()["promotions"], 0)

    def test_a_firewall_that_drops_the_probe_needs_a_trust_rule(self):
        pair = self.joined_pair()
        for namespace in pair:
            self.ip(namespace, f"rule add ipproto {socket.IPPROTO_UDP:d} prohibit")
        stream = rig.Stream(self, address=SERVER, prefixes=pair)
        self.await_paths("unconfirmed", "unconfirmed")
        self.porpoise("sockets", "set", "--rules", "trust 10.9.0.0/24")
        self.await_fabric_traffic()
        stream.finish()

    def test_a_connection_through_nat_stays_on_tcp(self):
        self.need_programs("nft")
        pair = self.joined_pair()
        rules = ("add table ip nat; add chain ip nat in { type nat hook prerouting priority 0; };"
                 f"add rule ip nat in tcp dport 80 dnat to {SERVER}:7000")
        added = subprocess.run([*pair[0], "nft", rules], capture_output=True, text=True)
        self.need(added.returncode == 0, f"the kernel has no NAT: {added.stderr}")
        stream = rig.Stream(self, address=SERVER, prefixes=pair, connect_to=(SERVER, 80))
        self.await_paths("no_peer", "no_peer")
        self.assertIn("NAT", self.porpoise("sockets", "--why", stream.client.pid).stdout)
        stream.finish()
        self.assertEqual(self.totals()["promotions"], 0)


class SocketContainers(Networks):
    def container(self, name, node, network):
        """The command prefix that runs a program under runc, with only the runtime directory of
        ours."""
        bundle = self.home / name
        (bundle / "root").mkdir(parents=True)
        for link in ("lib", "lib64"):
            (bundle / "root" / link).symlink_to(f"usr/{link}")

        def bound(source, target, mode):
            return {"destination": target, "source": str(source), "options": ["rbind", mode]}

        namespaces = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")]
        if network:
            namespaces.append({"type": "network", "path": network[1].split("=")[1]})
        configuration = {
            "ociVersion": "1.0.2",
            "root": {"path": "root"},
            "mounts": [bound("/usr", "/usr", "ro"), bound(rig.BUILD, str(rig.BUILD), "ro"),
                       bound(self.runtime, "/run/porpoise", "rw"),
                       {"destination": "/proc", "type": "proc", "source": "proc"}],
            "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "args": [],
                        "env": [f"LD_PRELOAD={rig.LIBRARY}", f"PORPOISE_NODE={node}", "HOME=/"]},
            "linux": {"namespaces": namespaces}}
        runc = ["runc", "--root", str(self.home / "runc")]
        name += f"-{os.getpid()}"
        self.addCleanup(subprocess.run, [*runc, "delete", "--force", name], capture_output=True)
        launch = ("import json, os, sys; c = json.loads(sys.argv[1]); "
                  "c['process']['args'] = sys.argv[4:]; "
                  "json.dump(c, open(sys.argv[2] + '/config.json', 'w')); "
                  "os.execvp('runc', json.loads(sys.argv[3]))")
        return ["python3", "-c", launch, json.dumps(configuration), bundle,
                json.dumps([*runc, "run", "--bundle", str(bundle), name])]

    def check_containers(self, networks, address):
        self.need_root()
        self.need_programs("runc")
        prefixes = [self.container(*each) for each in zip(("server", "client"), (4, 8), networks)]
        stream = rig.Stream(self, self.environment, self.environment, address, prefixes=prefixes)
        self.await_fabric_traffic()
        stream.finish()

    def test_containers_on_the_hosts_network_are_accelerated(self):
        self.check_containers((None, None), "127.0.0.1")

    def test_containers_on_a_bridge_are_accelerated(self):
        self.check_containers(self.joined_pair(), SERVER)


if __name__ == "__main__":
    rig.main()
