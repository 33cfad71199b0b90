"""The host's end of the port to a guest's agent, native/agent.cpp."""

import contextlib
import functools
import itertools
import socket
import struct
import threading
from collections.abc import Iterator

from .job import Job, Kind

HEADER = struct.Struct("=3I")
MAX_PAYLOAD = 1 << 20


class Agent:
    def __init__(self, guest_name: str, connection: socket.socket) -> None:
        self.ready = False
        self._guest_name = guest_name
        self._connection = connection
        self._send_lock = threading.Lock()
        self._state = threading.Condition()
        self._ids = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        self._loss: str | None = None

    def wait_until_ready(self, timeout: float) -> bool:
        with self._state:
            self._state.wait_for(lambda: self.ready or self._loss is not None, timeout)
            return self.ready

    def start(self, command: str, stream: bool, stdin: bool) -> Job:
        with self._state:
            number = next(self._ids)
            job = self._jobs[number] = Job(f"{self._guest_name}: `{command}`",
                                           functools.partial(self._send, number), stream)
            if self._loss is not None:
                job.lose(self._loss)
        self._send(number, Kind.START, command.encode())
        if not stdin:
            job.write(b"")
        return job

    def serve(self) -> None:
        """Hands frames to their jobs, until QEMU is gone."""
        for number, kind, payload in self._frames():
            if kind == Kind.READY:
                with self._state:
                    self.ready = True
                    self._state.notify_all()
                continue
            self._jobs[number].deliver(kind, payload)
            if kind == Kind.EXITED:
                with self._state:
                    del self._jobs[number]

    def lose(self, reason: str) -> None:
        with self._state:
            self._loss = reason
            for job in self._jobs.values():
                job.lose(reason)
            self._state.notify_all()

    def _frames(self) -> Iterator[tuple[int, Kind, bytes]]:
        with contextlib.suppress(ConnectionError), self._connection.makefile("rb") as stream:
            while len(header := stream.read(HEADER.size)) == HEADER.size:
                number, kind, size = HEADER.unpack(header)
                if len(payload := stream.read(size)) == size:
                    yield number, Kind(kind), payload

    def _send(self, number: int, kind: Kind, payload: bytes) -> None:
        # Jobs learn of a dead guest through lose().
        with self._send_lock, contextlib.suppress(OSError):
            for start in range(0, len(payload) or 1, MAX_PAYLOAD):
                part = payload[start:start + MAX_PAYLOAD]
                self._connection.sendall(HEADER.pack(number, kind, len(part)) + part)
