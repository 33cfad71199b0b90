"""Changes what lies behind a window in one QEMU. The other end is native/remapper.cpp."""

import functools
import io
import os
import socket
import struct
from pathlib import Path

from .errors import RigError
from .memory import Extent, memory_file

TILE_SIZE = 4 << 20
TIMEOUT = 20


@functools.cache
def all_ones() -> io.FileIO:
    file = memory_file("all-ones", TILE_SIZE)
    file.write(b"\xff" * TILE_SIZE)
    return file


class Remapper:
    def __init__(self, connection: socket.socket, pid: int) -> None:
        connection.settimeout(TIMEOUT)
        self._connection = connection
        self._pid = pid

    def address_of(self, file: io.FileIO) -> int:
        """Where QEMU has mapped the start of a memory file."""
        inode = str(os.fstat(file.fileno()).st_ino)
        for line in Path(f"/proc/{self._pid}/maps").read_text(errors="replace").splitlines():
            span, _, offset, _, mapped_inode, *name = line.split()
            if mapped_inode == inode and int(offset, 16) == 0 and name[0].startswith("/memfd:"):
                return int(span.split("-")[0], 16)
        raise ProcessLookupError(f"process {self._pid} no longer maps the adapter")

    def lay_out(self, window: int, size: int, extents: tuple[Extent, ...]) -> None:
        """Returns once the window at that address has these extents, and is dead around them."""
        done = 0
        for extent in extents:
            self._deaden(window + done, extent.window_offset - done)
            self._map(window + extent.window_offset, extent.size, extent.file, extent.file_offset)
            done = extent.window_offset + extent.size
        self._deaden(window + done, size - done)

    def _deaden(self, address: int, size: int) -> None:
        """Private tiles touch no memory, and a write to one shows at no other offset."""
        if size:
            self._map(address, size, all_ones(), 0, TILE_SIZE)

    def _map(self, address: int, size: int, file: io.FileIO, offset: int, tile: int = 0) -> None:
        request = struct.pack("=4Q", address, size, offset, tile)
        socket.send_fds(self._connection, [request], [file.fileno()])
        reply = self._connection.recv(4)
        if not reply:
            raise ProcessLookupError(f"process {self._pid} has ended")
        if error := struct.unpack("=i", reply)[0]:
            raise RigError(f"QEMU could not map {size} bytes of a window: {os.strerror(error)}")
