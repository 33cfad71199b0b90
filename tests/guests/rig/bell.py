"""An eventfd."""

import io
import os
import struct


class Bell(io.FileIO):
    def __init__(self) -> None:
        super().__init__(os.eventfd(0), "r+")  # type: ignore[attr-defined]  # mypy 1.0 lacks it.

    def ring(self) -> None:
        self.write(struct.pack("=Q", 1))

    def silence(self) -> None:
        self.read(8)
