"""Joins a command in a guest to this process's standard streams."""

import contextlib
import os
import shutil
import sys
import termios
import threading
import tty

from .guest import Guest
from .job import Job


def relay_input(job: Job) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(sys.stdin.fileno(), 16384):
            job.write(data)
    job.write(b"")


def run_attached(guest: Guest, command: str) -> int:
    job = guest.start(command, stream=True, stdin=True)
    threading.Thread(target=relay_input, args=[job], daemon=True).start()
    return job.wait(timeout=None, check=False).status


def run_shell(guest: Guest) -> int:
    if not sys.stdin.isatty():
        return run_attached(guest, "bash")
    columns, rows = shutil.get_terminal_size()
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    try:
        # script(1) gives the shell a terminal in the guest.
        return run_attached(guest, "TERM=xterm script --quiet --return --command "
                                   f"'stty cols {columns} rows {rows}; exec bash' /dev/null")
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
