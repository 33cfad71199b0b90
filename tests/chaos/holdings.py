"""What a process holds while all is at rest, to compare with what it held at first."""

import collections
import re

INSPECT = 'ls -l /proc/$0/fd; grep -E " /(memfd:|dev/porpoise)" /proc/$0/maps; cat /proc/$0/status'

# An allocator keeps some of what a busy moment took, so resident memory is not exact.
SLACK = {"bytes of heap": 256 << 10, "bytes of private memory": 6 << 20}
# The preload library keeps its doorbells, and a set for each thread that has slept at one time.
PRELOAD_SLACK = {"descriptors of anon_inode:[eventfd]": 8,
                 "descriptors of anon_inode:[eventpoll]": 12}


def measure(site, program):
    text = site.run(program.node, ["sh", "-c", INSPECT, program.process.pid])
    held = collections.Counter(
        f"descriptors of {re.sub(r':.[0-9]+.$| .deleted.$', '', target)}"
        for target in re.findall(r"(?m) -> (.*)", text) if not target.endswith(".log"))
    held["shared mappings"] = len(re.findall(r"(?m)^[0-9a-f]+-[0-9a-f]+ ", text))
    held["bytes of private memory"] = int(re.search(r"RssAnon:\s*(\d+)", text)[1]) << 10
    if "heap" in program.figures():
        held["bytes of heap"] = program.figures()["heap"]
        if not program.preloaded:  # That library has a heap of its own.
            del held["bytes of private memory"]
    return held


def growth(first, now, is_preloaded):
    slack = SLACK | PRELOAD_SLACK if is_preloaded else SLACK
    return ", ".join(f"{now[what]} {what}, from {first[what]}" for what in now
                     if now[what] > first[what] + slack.get(what, 0))
