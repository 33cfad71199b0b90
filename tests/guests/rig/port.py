"""What the host knows of one port of an adapter, for one life of its guest."""

from collections import deque
from collections.abc import Callable
from ctypes import addressof, memset, sizeof

from .layout import REPORT_SERIAL_SHIFT, Command, PortRegisters
from .memory import Extent, Ram
from .remapper import Remapper


class Port:
    def __init__(self, registers: PortRegisters, ram: Ram, remapper: Remapper,
                 interrupt: Callable[[], None]) -> None:
        self.registers = registers
        self.ram = ram
        self.remapper = remapper
        self.enabled = False
        # Where QEMU has the BAR, and what its windows show. Known once the driver has spoken.
        self.bar_address: int | None = None
        self.windows: dict[int, tuple[Extent, ...]] = {}
        # The life of each peer that this port last had a link with.
        self.known_peers: dict[int, Port] = {}
        self._interrupt = interrupt
        self._unreported: deque[int] = deque()

    def take_command(self) -> Command | None:
        # The count before the command; pairs with wmb() in ivntb_run_command().
        if self.registers.commands_sent == self.registers.commands_done:
            return None
        return Command.from_buffer_copy(self.registers.command)

    def finish_command(self) -> None:
        self.registers.commands_done = self.registers.commands_sent
        self._interrupt()

    def set_reachable(self, ports: int, silently: bool) -> None:
        if ports != self.registers.reachable:
            self.registers.reachable = ports
            if not silently:
                self._unreported.append(ports)

    def has_seen_all(self) -> bool:
        """Whether the driver has delivered an event for every change of its links."""
        return not self._unreported and self._has_seen_last_report()

    def report_next_change(self) -> None:
        """One at a time, so that the driver misses none."""
        if self._unreported and self._has_seen_last_report():
            self._report(self._unreported.popleft())

    def forget_changes(self) -> None:
        """For a driver that comes or goes, and so has no client to tell."""
        self._unreported.clear()
        self.known_peers.clear()
        self.registers.reachable = 0
        self._report(0)

    def wipe_registers(self) -> None:
        memset(addressof(self.registers), 0, sizeof(self.registers))

    def _has_seen_last_report(self) -> bool:
        return bool(self.registers.link_seen == self.registers.link_report)

    def _report(self, ports: int) -> None:
        serial = (self.registers.link_report >> REPORT_SERIAL_SHIFT) + 1
        self.registers.link_report = serial << REPORT_SERIAL_SHIFT | ports
        self._interrupt()
