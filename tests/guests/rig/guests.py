"""A set of guests, which run for the length of a `with` block."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .errors import KernelFault
from .guest import Guest
from .image import CHECKOUT, Image
from .job import DEFAULT_TIMEOUT, Result
from .life import Surroundings
from .network import Network
from .options import Options
from .scratch import Scratch
from .switchboard import Switchboard


class Guests:
    """Takes the fields of Options, and further host folders that must stay `visible`.

    Leaving the block raises KernelFault if any guest's kernel log shows a fault.
    """

    scratch: Path  # Guests see the files that the host makes here, but not later changes to them.
    release_build: Path

    def __init__(self, visible: Iterable[Path] = (), **options: Any) -> None:
        self.options = Options(**options)
        self._visible = [Path(folder).resolve(strict=True) for folder in visible]
        self._guests: list[Guest] = []

    def __enter__(self) -> "Guests":
        with contextlib.ExitStack() as stack:
            around = self._surround(stack)
            self.scratch = around.scratch
            self.release_build = around.image.release_build
            visible = [CHECKOUT, around.image.cache, self.release_build, self.scratch,
                       *self._visible]
            self._guests = [Guest(index, around, visible) for index in range(self.options.count)]
            for guest in self:
                stack.callback(guest.kill)
                guest.power_on()
            for guest in self:
                guest.wait_until_booted()
            stack.callback(self.check_kernel_logs)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def __getitem__(self, index: int) -> Guest:
        return self._guests[index]

    def __iter__(self) -> Iterator[Guest]:
        return iter(self._guests)

    def __len__(self) -> int:
        return len(self._guests)

    def run(self, command: str, timeout: float = DEFAULT_TIMEOUT) -> list[Result]:
        """Runs a command in all guests at once."""
        return [job.wait(timeout) for job in [guest.start(command) for guest in self]]

    def check_kernel_logs(self) -> None:
        if faults := [fault for guest in self for fault in guest.faults()]:
            raise KernelFault("\n\n".join(faults))

    def _surround(self, stack: contextlib.ExitStack) -> Surroundings:
        image = stack.enter_context(contextlib.closing(Image(self.options.kernel)))
        scratch = stack.enter_context(contextlib.closing(Scratch()))
        network = stack.enter_context(contextlib.closing(Network(self.options.count)))
        switchboard = stack.enter_context(contextlib.closing(Switchboard(self.options)))
        return Surroundings(self.options, image, network, switchboard, scratch.path)
