"""Network namespaces, and bridges between them."""

import itertools

import rig

SERVER, CLIENT = "10.9.0.1", "10.9.0.2"


class Networks(rig.Case):
    bridges = itertools.count()

    def namespace(self):
        """The command prefix that enters a new one."""
        holder = self.start(["unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat"])
        holder.stdout.readline()
        return ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def bridge(self, *members):
        """Joins (namespace, address) pairs on a new bridge."""
        name = f"bridge{next(self.bridges)}"
        self.ip([], f"link add {name} up type bridge")
        for index, (namespace, address) in enumerate(members):
            pid = namespace[1].split("/")[2]
            self.ip([], f"link add {name}-{index} up master {name} type veth peer eth0 netns {pid}")
            self.ip(namespace, f"address add {address}/24 dev eth0", "link set eth0 up")

    def ip(self, namespace, *commands):
        for command in commands:
            self.run_to_end([*namespace, "ip", *command.split()])

    def joined_pair(self):
        pair = self.namespace(), self.namespace()
        self.bridge(*zip(pair, (SERVER, CLIENT)))
        return pair
