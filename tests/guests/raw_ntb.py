"""Drives a guest's virtual NTB call by call, through the module porpoise_test_client."""

import time

from rig import device_name

MIB = 1 << 20
ALL_ONES = 0xFFFFFFFF
# RAM that the kernel leaves alone, so that tests can aim windows at it and read it with devmem.
RESERVED = 512 * MIB
RESERVE = f"memmap=16M${RESERVED:#x}"


class RawNtb:
    """Any name that the module knows is a method, which returns the call's result."""

    def __init__(self, guest, adapter=0):
        self.guest = guest
        self._file = f"/sys/kernel/debug/porpoise_test_client/{device_name(adapter)}"

    def __getattr__(self, name):
        def call(*numbers):
            words = " ".join(map(str, [name, *numbers]))
            command = f"echo {words} >{self._file} && read -r result <{self._file} && echo $result"
            return int(self.guest.run(command).stdout)
        return call

    def peek(self, address):
        return int(self.guest.run(f"/run/rig/busybox devmem {address:#x} 32").stdout, 16)

    def poke(self, address, value):
        self.guest.run(f"/run/rig/busybox devmem {address:#x} 32 {value:#x}")

    def await_link(self, mask):
        wait_until(lambda: self.link_is_up() == mask, f"{self.guest.name}'s link mask is {mask}")


def wait_until(holds, claim, timeout=30):
    deadline = time.monotonic() + timeout
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"still untrue after {timeout} s: {claim}")
        time.sleep(0.01)


def link_up(guests, chip="generic", adapter=0):
    """Loads the drivers afresh, and returns each guest's NTB with all its links up."""
    guests.run("rmmod porpoise_test_client ntb_hw_ivshmem; "
               f"modprobe ntb_hw_ivshmem chip={chip} && modprobe porpoise_test_client")
    return enable_links(guests, adapter)


def enable_links(guests, adapter=0):
    ntbs = [RawNtb(guest, adapter) for guest in guests]
    for ntb in ntbs:
        ntb.link_enable()
    for ntb in ntbs:
        ntb.await_link((1 << len(ntbs) - 1) - 1)
    return ntbs
