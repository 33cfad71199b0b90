"""The chaos run: storms of faults, each followed by a calm in which everything is checked."""

import collections
import contextlib
import json
import random
import signal
import time

import holdings
import schedule
from programs import Failure, Program, insist
from referee import Referee
from schedule import Fault

STORM_SECONDS = 15
SOCKET_PORT = 7000


def seed_of(seed, life):
    return random.Random(f"{seed}/{life}").getrandbits(63)


def survivor_of(site, seed):
    """A death would hide a leak, so one node's processes are only ever stopped."""
    return random.Random(seed).choice(site.nodes)


def ring_of(nodes):
    """Each worker calls its like on the next node."""
    return zip(nodes, nodes[1:] + nodes[:1])


def worker(site, seed, trade, node, arguments, prefix=()):
    def words(life):
        return [*prefix, site.worker, life, seed_of(seed, life), trade, *arguments]

    return Program(f"{trade}-{node}", node, words, "worker", preloaded=trade == "sockets")


def workers(site, seed):
    for node, peer in ring_of(site.nodes):
        yield worker(site, seed, "fabric", node, [peer])
        yield worker(site, seed, "sockets", node,
                     [f"{site.address(each)}:{SOCKET_PORT + each}" for each in (node, peer)])


class Chaos:
    def __init__(self, site, seed, parts=()):
        self.site, self.seed, self.parts = site, seed, parts
        self.daemons = site.daemons()
        self.others = [*workers(site, seed), *(each for part in parts for each in part.programs)]
        self.offspring = {each.name: each for part in parts for each in part.offspring}
        self.programs = {each.name: each for each in self.daemons + self.others}
        self.workers = [each for each in self.others if each.role == "worker"]
        self.survivor = survivor_of(site, seed)
        self.links = [(node, adapter) for node in site.nodes for adapter in site.adapters]
        self.referee = Referee(site)
        self.first_held = {}
        self.growth = {}
        self.figures = {}
        self.done = []

    def run(self, seconds, on_failure=lambda: None):
        """Returns a summary."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.end_all)
            try:
                self.start_all()
                self.calm()
                for number, start in enumerate(range(0, seconds, STORM_SECONDS)):
                    self.storm(number, min(STORM_SECONDS, seconds - start))
                    self.calm()
                    if start % 300 == 300 - STORM_SECONDS:
                        print(f"{start + STORM_SECONDS} s of storms are over", flush=True)
            except Failure as failure:
                on_failure()
                steps = "\n".join(map(str, self.done[-15:]))
                raise Failure(f"{failure}\nThe last steps:\n{steps}\nRepeat this schedule with "
                              f"CHAOS_SEED={self.seed}") from None
        return self.summary()

    def faults(self):
        def mortal(programs):
            return [each.name for each in programs
                    if each.node != self.survivor or each.role in ("server", "runner")]

        pace = self.site.pace
        offspring = [Fault("kill", mortal(self.offspring.values()), 0.2, 0.5),
                     Fault("stop", list(self.offspring), 0.2, schedule.LONG_STOP)]
        return [*(Fault(action, self.links, 1.5 * pace, 3) for action in self.site.link_faults),
                *(offspring if self.offspring else []),
                Fault("kill", mortal(self.others), 0.8 * pace, 1),
                Fault("kill", mortal(self.daemons), 0.3 * pace, 2),
                Fault("terminate", mortal(self.daemons), 0.1 * pace, 2),
                Fault("stop", [each.name for each in self.others], 0.8 * pace, schedule.LONG_STOP),
                Fault("stop", [each.name for each in self.daemons], 0.4 * pace, schedule.LONG_STOP)]

    def start_all(self):
        for daemon in self.daemons:
            daemon.start(self.site)
            self.insist(lambda: self.site.complaint_before(daemon))
        self.insist(self.ill_health)
        for part in self.parts:
            part.set_up()
        for program in self.others:
            program.start(self.site)

    def end_all(self):
        for program in reversed(self.programs.values()):
            if program.process:
                program.process.signal(signal.SIGCONT)
                program.end(signal.SIGQUIT if program.may_balk else signal.SIGKILL)
                insist(lambda: program.process.status() is None and f"{program.life} does not end")
                program.process.close()

    def watch(self):
        started = [each for each in self.programs.values() if each.process]
        balked = [each for each in started
                  if each.is_meant_to_run and each.may_balk and each.process.status() == 1]
        self.referee.watch(started)
        for program in balked:
            program.start(self.site)

    def insist(self, complaint):
        insist(complaint, self.watch)

    def storm(self, number, seconds):
        self.referee.begin_storm()
        self.command("work")
        start = time.monotonic()
        for step in schedule.storm(self.seed, number, seconds, self.faults()):
            time.sleep(max(0, start + step.time - time.monotonic()))
            self.watch()  # First, so that this step excuses nothing that came before it.
            self.done.append(step)
            self.take(step)

    def take(self, step):
        program = self.programs.get(step.target)
        if step.target in self.offspring:
            self.disturb_offspring(step)
        elif program is None:
            self.referee.note_cut()
            self.site.change_link(step.action, *step.target)
        elif step.action == "start":
            self.insist(lambda: program.process.status() is None and f"hang: {program.life} lives")
            self.watch()
            program.start(self.site)
        elif step.action in ("stop", "continue"):
            program.process.signal(signal.SIGSTOP if step.action == "stop" else signal.SIGCONT)
        else:
            self.referee.note_kill(program)
            program.end(signal.SIGKILL if step.action == "kill" else signal.SIGTERM)

    def disturb_offspring(self, step):
        """Its parent starts it again."""
        if step.action == "kill":
            self.referee.note_crash()
        if number := {"kill": signal.SIGKILL, "stop": signal.SIGSTOP,
                      "continue": signal.SIGCONT}.get(step.action):
            self.offspring[step.target].signal(number)

    def calm(self):
        """All work must go through again, then come to rest, and leave nothing behind."""
        self.insist(self.raise_links)
        self.insist(self.ill_health)
        self.flow()
        self.insist(self.leak)
        for worker in self.workers:
            self.figures[worker.life] = worker.figures()

    def raise_links(self):
        """A command in the storm may have met a dead manager, or overtaken another."""
        self.site.finish_commands()
        for link in self.links:
            self.site.change_link("link_up", *link)
        return any(self.site.finish_commands()) and "links cannot be enabled"

    def command(self, word, answer=None):
        for worker in self.workers:
            worker.command(word)
        for worker in self.workers if answer else ():
            self.insist(lambda: answer not in worker.last_said and
                        f"hang: {worker.life} has not {answer}; {worker.last_said}")

    def ask(self, node, *words):
        return json.loads(self.site.run(node, [self.site.porpoise, *words, "--json"]) or "{}")

    def ill_health(self):
        status = self.ask(self.site.nodes[0], "status")
        if status.get("state") != "UP" or "links" not in status:
            return f"the cluster does not heal: {status.get('findings')}"
        return None

    def socket_traffic(self):
        return [self.ask(host, "sockets")["totals"][figure] for host in self.site.hosts
                for figure in ("fabric_bytes", "datagrams")]

    def flow(self):
        """Sockets that had stayed with the kernel would test only that."""
        def complaint():
            self.command("flow", "flowed")
            return (any(now <= then for now, then in zip(self.socket_traffic(), before))
                    and "sockets do not return to the fabric")

        before = self.socket_traffic()
        self.insist(complaint)

    def leak(self):
        self.command("count", "counted")
        charged = [node["memory_bytes"] for node in self.ask(self.site.nodes[0], "status")["nodes"]]
        held = {each.name: holdings.measure(self.site, each, each.process.pid, each.figures())
                for each in self.programs.values() if each.role != "server"}
        held |= {each.name: holdings.measure(self.site, each, pid, {})
                 for each in self.offspring.values() for pid in each.pids()}
        held["the nodes"] = collections.Counter({"bytes of fabric memory": sum(charged)})
        if not self.first_held:
            return self.settle_on(held)
        for name, now in held.items():
            is_preloaded = name in self.programs and self.programs[name].preloaded
            if grown := holdings.growth(self.first_held[name], now, is_preloaded):
                return f"leak: {name} holds {grown}"
        self.growth = {name: now - self.first_held[name] for name, now in held.items()}
        return None

    def settle_on(self, held):
        """The first figures count once they stand still."""
        if held != self.growth:
            self.growth = held
            time.sleep(0.3)
            return f"leak: what is held at rest does not settle: {held}"
        self.first_held = held
        return None

    def summary(self):
        work = collections.Counter()
        for figures in self.figures.values():
            work.update(figures)
        del work["heap"]
        faults = collections.Counter(step.action for step in self.done
                                     if step.action in schedule.ENDINGS)
        most_grown = collections.Counter()
        for grown in self.growth.values():
            most_grown |= grown
        parts = {"faults": faults, "work of the lives that saw a calm": work,
                 "explained errors": self.referee.errors, "greatest growth": most_grown}
        return "\n".join(f"{title}: " + ", ".join(f"{name} {count}" for name, count in part.items())
                         for title, part in parts.items())
