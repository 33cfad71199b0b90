"""The guests' only network: for each pair, a pair of Unix sockets that carries Ethernet frames."""

import contextlib
import itertools
import socket


class Network:
    def __init__(self, count: int) -> None:
        self._ends: dict[int, dict[int, socket.socket]] = {index: {} for index in range(count)}
        for one, other in itertools.combinations(range(count), 2):
            self._ends[one][other], self._ends[other][one] = socket.socketpair(
                socket.AF_UNIX, socket.SOCK_DGRAM)

    def ends_for_boot(self, index: int) -> dict[int, socket.socket]:
        """A guest's ends, by peer, less the frames that were sent to its previous life."""
        for end in self._ends[index].values():
            with contextlib.suppress(BlockingIOError):
                while True:
                    end.recv(1, socket.MSG_DONTWAIT)
        return self._ends[index]

    def close(self) -> None:
        for ends in self._ends.values():
            for end in ends.values():
                end.close()
