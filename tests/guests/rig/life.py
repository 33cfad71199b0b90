"""One run of a guest's QEMU, from power on to power off."""

import contextlib
import os
import socket
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from . import qemu
from .agent import Agent
from .image import Image
from .memory import Ram
from .network import Network
from .options import MIB, Options, host_name
from .remapper import Remapper
from .switchboard import Switchboard

LOG_TAIL_LINES = 50


@dataclass(frozen=True)
class Surroundings:
    """What the guests of a set share."""
    options: Options
    image: Image
    network: Network
    switchboard: Switchboard
    scratch: Path


class Life:
    def __init__(self, index: int, around: Surroundings, settings: Path, log: Path) -> None:
        self.log_path = log
        self.killed = False
        self._index = index
        self._around = around
        with contextlib.ExitStack() as held, contextlib.ExitStack() as lent:
            def connect(kind: int = socket.SOCK_STREAM) -> tuple[socket.socket, int]:
                ours, theirs = socket.socketpair(socket.AF_UNIX, kind)
                return held.enter_context(ours), lent.enter_context(theirs).fileno()

            ram = Ram(around.options.memory_mib * MIB)
            held.enter_context(ram.file)
            agent, agent_end = connect()
            remapper, remapper_end = connect(socket.SOCK_SEQPACKET)
            adapters = [connect() for _ in range(around.options.adapters)]
            network = around.network.ends_for_boot(index)
            self._process = self._start_qemu(settings, remapper_end, qemu.Descriptors(
                around.image.kernel.fileno(), around.image.ramdisk.fileno(), ram.file.fileno(),
                agent_end, [end for _, end in adapters],
                {peer: end.fileno() for peer, end in network.items()}))
            around.switchboard.power_on(index, ram, Remapper(remapper, self._process.pid),
                                        [ours for ours, _ in adapters])
            self._held = held.pop_all()
        self.agent = Agent(host_name(index), agent)
        self._thread = threading.Thread(target=self._live, daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def kill(self) -> None:
        """Returns once the peers' windows are cut, and their links are down."""
        self.killed = self.killed or self.running
        self._process.kill()
        self._thread.join()

    def end_with(self, command: str, timeout: float) -> bool:
        """False if the guest still runs."""
        self.killed = True
        self.agent.start(command, stream=False, stdin=False)
        self._thread.join(timeout)
        return not self.running

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def log_tail(self) -> str:
        return "\n".join(self.log().splitlines()[-LOG_TAIL_LINES:])

    def _start_qemu(self, settings: Path, remapper: int,
                    files: qemu.Descriptors) -> subprocess.Popen[bytes]:
        library = self._around.image.remapper.fileno()
        with self.log_path.open("wb") as log:
            return subprocess.Popen(
                qemu.command_line(self._index, self._around.options, settings, files),
                env={**os.environ, "LD_PRELOAD": qemu.path_of(library),
                     "PORPOISE_REMAPPER_FD": str(remapper)},
                pass_fds=[library, remapper, files.kernel, files.ramdisk, files.ram, files.agent,
                          *files.adapters, *files.network.values()],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def _live(self) -> None:
        with self._held:
            try:
                self.agent.serve()
            finally:
                self._process.kill()
                self._process.wait()
                self._around.switchboard.power_off(self._index)
                self.agent.lose("The guest was killed." if self.killed else
                                f"The guest stopped. Its log ends:\n{self.log_tail()}")
