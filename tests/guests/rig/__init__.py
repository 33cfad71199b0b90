"""QEMU guests that are joined by virtual NTBs.

    with Guests(count=2, chip="intel") as guests:
        for guest in guests:
            guest.run("modprobe ntb_tool")
"""

from .errors import CommandFailed, CommandTimedOut, GuestDown, KernelFault, RigError
from .guest import Guest
from .guests import Guests
from .job import Job, Result
from .options import CHIPS, Disk, Options, device_name

__all__ = ["CHIPS", "CommandFailed", "CommandTimedOut", "Disk", "Guest", "GuestDown", "Guests",
           "Job", "KernelFault", "Options", "Result", "RigError", "device_name"]
