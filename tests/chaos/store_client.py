"""Usage: store_client.py redis PORT REPLICA_PORT | postgres PORT

Writes numbered values, and checks that each acknowledged one stays. It speaks as chaos_worker does.
"""

import contextlib
import random
import socket
import struct
import sys
import time

from crew import insist, obey, say

SLOTS = 100


class NotReady(Exception):
    pass


def value_of(number):
    chance = random.Random(number)
    return f"{number}:{chance.randbytes(chance.randrange(2 << chance.randrange(16))).hex()}"


class Server:
    def __init__(self, name, port):
        self.name = name
        self.has_answered = False
        try:
            self.socket = socket.create_connection(("127.0.0.1", port))
        except ConnectionError:
            raise NotReady from None
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()

    def lose(self, how):
        if self.has_answered:
            say(f"lost {self.name} {how}")
        raise NotReady

    def send(self, data):
        try:
            self.socket.sendall(data)
        except ConnectionError as error:
            self.lose(error)

    def read(self, size=None):
        """Without a size, a line."""
        try:
            data = self.input.read(size) if size is not None else self.input.readline()
        except ConnectionError as error:
            self.lose(error)
        if len(data) != size and (size is not None or not data.endswith(b"\n")):
            self.lose("its stream ended")
        return data


class Redis(Server):
    def call(self, *commands):
        """Returns the last one's answer."""
        self.send("".join(f"*{len(words)}\r\n" + "".join(f"${len(str(word))}\r\n{word}\r\n"
                                                         for word in words)
                          for words in commands).encode())
        answers = [self.answer() for _ in commands]
        self.has_answered = True
        return answers[-1]

    def answer(self):
        line = self.read().decode(errors="replace")
        if line.startswith("-LOADING"):
            raise NotReady
        insist(line[0] in "+$" and line.endswith("\r\n"), f"bytes from {self.name}: {line!r}")
        if line[0] == "+" or int(line[1:]) < 0:
            return line[1:-2] if line[0] == "+" else None
        return self.read(int(line[1:]) + 2)[:-2].decode(errors="replace")

    def put(self, numbers):
        self.call(*(("MSET", n % SLOTS, value_of(n), "last", n) for n in numbers))

    def get(self, key):
        return self.call(("GET", key))


class Postgres(Server):
    def open(self):
        self.send_message(b"", struct.pack("!I", 3 << 16) + b"user\0chaos\0database\0postgres\0\0")
        self.rows()
        self.has_answered = True
        self.query("create table if not exists slots (key text primary key, value text)")

    def send_message(self, kind, body):
        self.send(kind + struct.pack("!I", len(body) + 4) + body)

    def rows(self):
        rows = []
        while True:
            kind, size = struct.unpack("!cI", self.read(5))
            insist(kind in b"CDEKNRSTZ" and 4 <= size < 1 << 20, f"bytes from postgres: {kind}")
            body = self.read(size - 4)
            if kind == b"E":
                insist(b"\0C57P" in body or not self.has_answered, f"error from postgres: {body}")
                self.lose("it is going down")
            if kind == b"D":
                rows.append(body[6:].decode(errors="replace"))
            if kind == b"Z":
                return rows

    def query(self, text):
        self.send_message(b"Q", text.encode() + b"\0")
        return self.rows()

    def put(self, numbers):
        rows = "".join(f"('{n % SLOTS}', '{value_of(n)}'), " for n in numbers)
        self.query(f"insert into slots values {rows}('last', '{numbers[-1]}') "
                   "on conflict (key) do update set value = excluded.value")

    def get(self, key):
        return next(iter(self.query(f"select value from slots where key = '{key}'")), None)


class Client:
    def __init__(self, kind, ports):
        self.kind, self.ports = kind, ports
        self.acknowledged = self.attempted = None
        self.sessions = self.bytes = 0

    def connect(self, stack):
        if self.kind == "postgres":
            store = stack.enter_context(contextlib.closing(Postgres("postgres", self.ports[0])))
            store.open()
            return [store]
        return [stack.enter_context(contextlib.closing(Redis(name, port)))
                for name, port in zip(("redis", "replica"), self.ports)]

    def session(self, work):
        """False if a fault got in the way."""
        try:
            with contextlib.ExitStack() as stack:
                return work(*self.connect(stack))
        except NotReady:
            time.sleep(0.02)
            return False

    def write_and_check(self, store, replica=None):
        last = int(store.get("last") or 0)
        if self.acknowledged is not None:
            insist(self.acknowledged <= last <= self.attempted,
                   f"count in {store.name}: {last}, though {self.acknowledged} were acknowledged")
        self.acknowledged = self.attempted = last
        for _ in range(100):
            self.attempted += random.randint(1, 8)
            store.put(range(self.acknowledged + 1, self.attempted + 1))
            self.acknowledged = self.attempted
            number = random.randint(max(1, self.acknowledged - SLOTS + 1), self.acknowledged)
            self.check(store, store.get(number % SLOTS), number)
            if replica and (value := replica.get(number % SLOTS)):
                self.check(replica, value, int(value.partition(":")[0]))
            time.sleep(0.005)
        self.sessions += 1
        return True

    def check(self, store, value, number):
        insist(value == value_of(number), f"bytes in value {number} of {store.name}")
        self.bytes += len(value)

    @staticmethod
    def copies_agree(*stores):
        return len(stores) == 1 or len({each.call(("DEBUG", "DIGEST")) for each in stores}) == 1

    def figures(self):
        while not self.session(self.copies_agree):
            say("awaiting a replica that equals its master")
            time.sleep(0.2)
        return f"bytes={self.bytes} {self.kind}={self.sessions}"


if __name__ == "__main__":
    client = Client(sys.argv[1], list(map(int, sys.argv[2:])))
    obey(lambda: client.session(client.write_and_check), client.figures)
