"""Finds the faults in a kernel log."""

import re

FAULT = re.compile("|".join([
    r"\bOops\b", r"\bBUG\b", r"\bWARNING:", r"Kernel panic", r"general protection fault",
    r"(Redzone|Poison|[Pp]adding) overwritten", r"Object already free",
    r"blocked for more than \d+ seconds", r"(soft|hard) (lockup|LOCKUP)", r"rcu.*detected.* stall",
    r"list_(add|del) (corruption|double add)", r"Bad page (state|map)", r"\bUBSAN:",
    r"x86/PAT: .*(conflicting|invalid|failed)", r"Call Trace:",
]))
CONTEXT_LINES = 60


def first_fault(log: str) -> str | None:
    """The first line that shows a fault, with those that follow it."""
    lines = log.splitlines()
    for number, line in enumerate(lines):
        if FAULT.search(line):
            return "\n".join(lines[max(number - 3, 0):number + CONTEXT_LINES])
    return None
