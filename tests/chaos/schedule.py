"""When each fault begins and ends. It follows from the seed alone."""

import math
import random
from typing import NamedTuple

# Longer than a library waits for a manager, and than a socket may lie unread.
LONG_STOP = 6
ENDINGS = {"kill": "start", "terminate": "start", "stop": "continue", "link_down": "link_up",
           "pull": "plug"}


class Step(NamedTuple):
    time: float
    action: str
    target: object

    def __str__(self):
        return f"{self.time:7.3f} {self.action} {self.target}"


class Fault(NamedTuple):
    action: str
    targets: list
    per_second: float
    longest: float


def between(chance, shortest, longest):
    """Each order of magnitude is as likely as another."""
    return math.exp(chance.uniform(math.log(shortest), math.log(longest)))


def storm(seed, number, seconds, faults):
    """The steps of one storm, after which all is as it was. A target has one fault at a time."""
    chance = random.Random(f"{seed}/{number}")
    rates = [fault.per_second for fault in faults]
    free_from = {}
    steps = []
    now = 0.0
    while (now := now + chance.expovariate(sum(rates))) < seconds:
        # Faults that come together find more than the same ones apart.
        for fault in chance.choices(faults, rates, k=chance.choice([1, 1, 1, 2, 3])):
            target = chance.choice(fault.targets)
            start = now + between(chance, 0.0001, 0.02)
            end = max(start, min(start + between(chance, 0.002, fault.longest), seconds))
            if free_from.get(target, 0) < start:
                free_from[target] = end
                steps += [Step(start, fault.action, target),
                          Step(end, ENDINGS[fault.action], target)]
    return sorted(steps, key=lambda step: step.time)
