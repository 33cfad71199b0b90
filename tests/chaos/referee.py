"""Judges what programs say. Every broken connection must be the work of a fault."""

import collections
import re
import signal

from programs import Failure

# What Redis and PostgreSQL say of garbled input, which they would otherwise hide by starting anew.
GARBLED = re.compile("Protocol error|Bad protocol|CRITICAL|Wrong RDB|invalid message|"
                     "invalid frontend|PANIC|terminated by signal (4|6|7|11)\\b")


class Referee:
    def __init__(self, site):
        self.site = site
        self.errors = collections.Counter()
        self._dead_lives = set()
        self._killed_in_storm = set()
        self._has_killed_a_manager = False
        self._has_cut_a_link = False
        self._has_crashed_a_runner = False
        self._entrusting_lives = {}  # With the name of the manager that each has left a close to.
        self._unexplained = []

    def begin_storm(self):
        self._killed_in_storm.clear()
        self._entrusting_lives.clear()
        self._has_killed_a_manager = False
        self._has_cut_a_link = False
        self._has_crashed_a_runner = False

    def note_crash(self):
        self._has_crashed_a_runner = True

    def note_cut(self):
        self._has_cut_a_link = True

    def note_kill(self, program):
        self._dead_lives.add(program.life)
        self._killed_in_storm.add(program.name)
        self._has_killed_a_manager |= program.role == "node manager"

    def watch(self, programs):
        for program in programs:
            self._watch_one(program)
        if self._unexplained:
            # A worker that finds something wrong ends, and its peer may have been heard first.
            for program in programs:
                self._watch_one(program)
        for word, peer, report in self._unexplained:
            if not self._is_explained(word, peer):
                raise Failure(report)
        self._unexplained.clear()

    def _watch_one(self, program):
        status = program.process.status()
        for line in program.new_lines():
            self._judge(program, line)
        if status is None:
            return
        if program.may_balk and status == 1:
            return
        if program.is_meant_to_run or status not in (0, -signal.SIGKILL, -signal.SIGTERM):
            raise Failure(f"{program.life} ended with status {status}: {program.process.tail()}")

    def _judge(self, program, line):
        word, _, rest = line.partition(" ")
        if program.role != "worker":
            if GARBLED.search(line):
                raise Failure(f"{program.life} says: {line}")
        elif word == "wrong":
            raise Failure(f"{program.life}: {line}")
        elif word in ("lost", "reset", "orphaned", "cut", "dropped", "crashed"):
            if not self._is_explained(word, rest.split()[0]):
                self._unexplained.append((
                    word, rest.split()[0],
                    f"{program.life} reports an error that no fault explains: {line}"))
            self.errors[word] += 1
        elif word == "entrusted":
            self._entrusting_lives[program.life] = f"nodemgr-{program.node}"
        else:
            program.last_said[word] = rest

    def _is_explained(self, word, peer):
        if word == "crashed":
            return self._has_crashed_a_runner
        if word == "dropped" and peer.startswith("ip-"):
            return True  # dis0 drops what a busy peer does not take within 50 ms.
        if word == "cut" or (word == "dropped" and self.site.can_lose_bytes):
            return self._has_cut_a_link or bool(self._killed_in_storm)
        if peer in self._dead_lives or peer in self._killed_in_storm:
            return True
        if word == "reset" and self._entrusting_lives.get(peer) in self._killed_in_storm:
            return True
        needs_manager = word == "orphaned" or (word == "reset" and self.site.can_lose_bytes)
        return needs_manager and self._has_killed_a_manager
