"""The host's half of one virtual NTB: its links, and the translations of its windows."""

import contextlib
import itertools
import mmap
import socket
from ctypes import sizeof
from dataclasses import dataclass

from . import layout
from .errors import RigError
from .ivshmem import Ivshmem
from .layout import Command, Opcode
from .memory import Extent, Ram
from .port import Port
from .remapper import Remapper

Link = frozenset[int]


@dataclass(frozen=True)
class Translation:
    setter: Port
    target_number: int
    target: Port
    address: int
    size: int


class Adapter:
    """Not thread-safe: the Switchboard serialises its callers."""

    def __init__(self, port_count: int, window_size: int) -> None:
        self._window_size = window_size
        self._window_count = 2 * (port_count - 1)
        bar_size = window_size << self._window_count.bit_length()
        self.ivshmem = Ivshmem(port_count, bar_size)
        self._control = layout.Control.from_buffer(
            mmap.mmap(self.ivshmem.file.fileno(), sizeof(layout.Control)))
        self._control.magic = layout.MAGIC
        self._control.version = layout.VERSION
        self._control.port_count = port_count
        self._control.window_count = self._window_count
        self._control.window_size = window_size

        self._ports: dict[int, Port] = {}  # Those whose guest is running.
        self._unplugged: set[int] = set()
        self._links: set[Link] = set()
        self._translations: dict[tuple[int, int], Translation] = {}  # By port and window.

    def power_on(self, number: int, ram: Ram, remapper: Remapper, qemu: socket.socket) -> None:
        port = Port(self._control.ports[number], ram, remapper,
                    lambda: self.ivshmem.interrupt(number))
        port.wipe_registers()
        self._ports[number] = port
        with contextlib.suppress(ConnectionError):  # The guest reports a QEMU that fails to start.
            self.ivshmem.greet(number, qemu)

    def power_off(self, number: int) -> None:
        self._drop_translations_set_by(self._ports.pop(number))
        self._settle()

    def set_cable(self, number: int, plugged: bool, silently: bool) -> None:
        (self._unplugged.discard if plugged else self._unplugged.add)(number)
        self._settle(silently)

    def serve(self) -> None:
        """Answers what the drivers have written since the last call."""
        for number, port in self._ports.items():
            if (command := port.take_command()) is not None:
                self._execute(number, port, command)
                self._settle()
                port.finish_command()
        self._settle()

    def _execute(self, number: int, port: Port, command: Command) -> None:
        match command.opcode:
            case Opcode.RESET:
                self._reset(port)
            case Opcode.ENABLE_LINK | Opcode.DISABLE_LINK:
                port.enabled = command.opcode == Opcode.ENABLE_LINK
            case Opcode.TRANSLATE:
                self._translate(port, command)
            case unknown:
                raise RigError(f"the driver of port {number} sent the unknown command {unknown}")

    def _reset(self, port: Port) -> None:
        port.enabled = False
        port.forget_changes()
        self._drop_translations_set_by(port)
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            port.bar_address = port.remapper.address_of(self.ivshmem.file)

    def _translate(self, port: Port, command: Command) -> None:
        window = command.window_port, command.window
        # An address came from the peer as it was at the last link-up, which may be a past life.
        target = port.known_peers.get(command.target_port) or self._ports.get(command.target_port)
        if command.size and target:
            self._translations[window] = Translation(port, command.target_port, target,
                                                     command.address, command.size)
        else:
            self._translations.pop(window, None)

    def _drop_translations_set_by(self, port: Port) -> None:
        self._translations = {window: translation
                              for window, translation in self._translations.items()
                              if translation.setter is not port}

    def _settle(self, silently: bool = False) -> None:
        """Windows change first, then what registers can reach, and only then are drivers told."""
        self._links = {link for link in map(Link, itertools.combinations(self._ports, 2))
                       if self._can_be_up(link)}
        for number, port in self._ports.items():
            # A QEMU that has just died is about to be powered off.
            with contextlib.suppress(ConnectionError, ProcessLookupError):
                self._update_windows(number, port)
        for number, port in self._ports.items():
            peers = {peer: self._ports[peer] for peer in self._ports
                     if Link((number, peer)) in self._links}
            port.known_peers.update(peers)
            port.set_reachable(sum(1 << peer for peer in peers), silently)
        for port in self._ports.values():
            port.report_next_change()

    def _can_be_up(self, link: Link) -> bool:
        ends = [self._ports[number] for number in link]
        if link & self._unplugged or not all(port.enabled for port in ends):
            return False
        # Training: a link comes up only when both drivers have delivered its going down.
        return link in self._links or all(port.has_seen_all() for port in ends)

    def _update_windows(self, number: int, port: Port) -> None:
        if port.bar_address is None:
            return
        for window in range(self._window_count):
            extents = self._extents_of(number, window)
            if port.windows.get(window) != extents:
                port.remapper.lay_out(port.bar_address + (window + 1) * self._window_size,
                                      self._window_size, extents)
                port.windows[window] = extents

    def _extents_of(self, number: int, window: int) -> tuple[Extent, ...]:
        translation = self._translations.get((number, window))
        if (translation is None or Link((number, translation.target_number)) not in self._links
                or translation.target is not self._ports[translation.target_number]):
            return ()
        return translation.target.ram.extents(translation.address, translation.size)
