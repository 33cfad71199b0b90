"""Usage: stream.py [HOST]

A plain TCP program. Without a host it echoes. With one it keeps a connection busy, checks every
byte, and answers each line of its input with the number of bytes so far.
"""

import random
import select
import socket
import sys
import time

PORT = 7000


def echo():
    connection, _ = socket.create_server(("", PORT)).accept()
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def connect(host):
    for _ in range(600):
        try:
            return socket.create_connection((host, PORT))
        except ConnectionRefusedError:
            time.sleep(0.1)
    sys.exit("nobody listens")


def keep_busy(host):
    connection, source, total = connect(host), random.Random(1), 0
    while True:
        data = source.randbytes(source.randrange(1, 20000))
        connection.sendall(data)
        if connection.recv(len(data), socket.MSG_WAITALL) != data:
            sys.exit(f"CORRUPT after {total} bytes")
        total += len(data)
        if select.select([sys.stdin], [], [], 0.001)[0]:
            if not sys.stdin.readline():
                return
            print(total, flush=True)


keep_busy(sys.argv[1]) if sys.argv[1:] else echo()
