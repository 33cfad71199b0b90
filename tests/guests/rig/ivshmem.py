"""The server's side of QEMU's ivshmem protocol: a shared file, and eventfds to interrupt with."""

import socket
import struct

from . import layout
from .bell import Bell
from .memory import memory_file

PROTOCOL_VERSION = 0
SHARED_FILE = -1


class Ivshmem:
    def __init__(self, ports: int, size: int) -> None:
        self.file = memory_file("virtual-ntb", size)
        self.host_bell = Bell()
        # Made once and never withdrawn: QEMU aborts when an id leaves and comes back.
        self._vectors = {port: [Bell() for _ in range(layout.VECTORS)] for port in range(ports)}
        self._vectors[layout.HOST_ID] = [self.host_bell]

    def greet(self, port: int, connection: socket.socket) -> None:
        """Says all that the server ever has to say to a port's QEMU."""
        def send(number: int, *descriptors: int) -> None:
            socket.send_fds(connection, [struct.pack("<q", number)], descriptors)

        send(PROTOCOL_VERSION)
        send(port)
        send(SHARED_FILE, self.file.fileno())
        for peer in sorted(self._vectors, key=lambda peer: peer == port):  # Its own come last.
            for vector in self._vectors[peer]:
                send(peer, vector.fileno())

    def interrupt(self, port: int) -> None:
        self._vectors[port][layout.HOST_VECTOR].ring()

    def close(self) -> None:
        self.file.close()
        for vectors in self._vectors.values():
            for vector in vectors:
                vector.close()
