"""For workers in Python: the commands and reports of worker/crew.hpp and worker/verdict.hpp."""

import os
import select
import sys


def say(line):
    os.write(1, f"{line}\n".encode())


def insist(holds, what):
    if not holds:
        say(f"wrong {what}")
        os._exit(1)


def obey(exchange, figures):
    """`exchange` returns False if a fault got in its way."""
    is_resting = False
    while True:
        if not is_resting and not select.select([0], [], [], 0)[0]:
            exchange()
            continue
        command = sys.stdin.buffer.raw.readline().decode().strip()
        while command == "flow" and not exchange():
            pass
        is_resting = command != "work"
        if is_resting:
            say("flowed" if command == "flow" else f"counted {figures()}")
