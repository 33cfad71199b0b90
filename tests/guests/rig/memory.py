"""The memory files behind guests and windows."""

import io
import os
from dataclasses import dataclass

GIB = 1 << 30
# From this size on, QEMU's q35 machine keeps only 2 GiB of RAM below the PCI hole.
SPLIT_RAM_SIZE = 0xB0000000


def memory_file(name: str, size: int) -> io.FileIO:
    """A sparse file with no path, so that none is ever left behind."""
    file = io.FileIO(os.memfd_create(name), "r+")
    file.truncate(size)
    return file


@dataclass(frozen=True)
class Extent:
    """A part of a window that leads to a part of a file."""
    window_offset: int
    size: int
    file: io.FileIO
    file_offset: int


class Ram:
    """A guest's RAM for one life: the next boot gets another."""

    def __init__(self, size: int) -> None:
        self.file = memory_file("guest-ram", size)
        low = size if size < SPLIT_RAM_SIZE else 2 * GIB
        self._banks = [(0, low, 0), (4 * GIB, size - low, low)]

    def extents(self, address: int, size: int) -> tuple[Extent, ...]:
        """The parts of a range of guest-physical addresses that are RAM."""
        found = []
        for bank_address, bank_size, file_offset in self._banks:
            start, end = max(address, bank_address), min(address + size, bank_address + bank_size)
            if start < end:
                found.append(Extent(start - address, end - start, self.file,
                                    file_offset + start - bank_address))
        return tuple(found)
