"""The daemons, servers and workers of a chaos run, through all their lives."""

import signal
import time
from typing import Callable, NamedTuple

PATIENCE = 60


class Failure(AssertionError):
    pass


def insist(complaint, meanwhile=lambda: None):
    """Waits until there is no complaint. The last one is the failure."""
    deadline = time.monotonic() + PATIENCE
    while text := complaint():
        meanwhile()
        if time.monotonic() > deadline:
            raise Failure(text)
        time.sleep(0.02)


class Part(NamedTuple):
    """Something that runs beside the usual workers."""
    programs: list
    offspring: list = []
    set_up: Callable = lambda: None  # Once the cluster is up.


class Program:
    """`words(life)` is its command line. A worker obeys the commands in worker/crew.hpp."""

    def __init__(self, name, node, words, role, *, preloaded=False, may_balk=False):
        self.name, self.node, self.role = name, node, role
        self.words, self.preloaded = words, preloaded
        self.may_balk = may_balk  # It refuses to start while remains of its last life are about.
        self.lives = 0
        self.process = None
        self.is_meant_to_run = False
        self.last_said = {}
        self._unread = ""

    @property
    def life(self):
        return f"{self.name}#{self.lives}"

    def start(self, site):
        if self.process:
            insist(lambda: self.process.status() is None and f"hang: {self.life} does not end")
            self.process.close()
        self.lives += 1
        self.process = site.start(self)
        self.is_meant_to_run = True
        self._unread = ""

    def end(self, number=signal.SIGKILL):
        self.is_meant_to_run = False
        self.process.signal(number)

    def new_lines(self):
        *lines, self._unread = (self._unread + self.process.read()).split("\n")
        return lines

    def command(self, word):
        self.last_said.clear()
        self.process.write(word + "\n")

    def figures(self):
        pairs = (each.split("=") for each in self.last_said.get("counted", "").split())
        return {name: int(value) for name, value in pairs}
