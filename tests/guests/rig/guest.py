"""One guest, through all its lives."""

from pathlib import Path

from .errors import CommandTimedOut, RigError
from .job import DEFAULT_TIMEOUT, Job, Result
from .kernel_log import first_fault
from .life import Life, Surroundings
from .options import address, host_name, node_id
from .settings import settings_text

BOOT_TIMEOUT = 180


class Guest:
    def __init__(self, index: int, around: Surroundings, visible: list[Path]) -> None:
        self.index = index
        self.node_id = node_id(index)
        self.name = host_name(index)
        self.address = address(index)
        self._around = around
        self._lives: list[Life] = []
        self._settings = around.scratch / f"{self.name}.settings"
        self._settings.write_text(settings_text(index, around.options, visible))

    @property
    def running(self) -> bool:
        return bool(self._lives) and self._lives[-1].running

    @property
    def qemu_pid(self) -> int:
        return self._lives[-1].pid

    def start(self, command: str, stream: bool = False, stdin: bool = False) -> Job:
        """Starts `sh -c command` as root. With `stream`, its output also goes to our own."""
        return self._lives[-1].agent.start(command, stream, stdin)

    def run(self, command: str, timeout: float | None = DEFAULT_TIMEOUT, check: bool = True,
            stream: bool = False) -> Result:
        """Runs a command to its end, or kills it at the timeout."""
        job = self.start(command, stream)
        try:
            return job.wait(timeout, check)
        except CommandTimedOut:
            job.kill()
            raise

    def power_on(self) -> None:
        if self.running:
            raise RigError(f"{self.name} is running already")
        log = self._around.scratch / f"{self.name}.{len(self._lives)}.log"
        self._lives.append(Life(self.index, self._around, self._settings, log))

    def wait_until_booted(self) -> None:
        life = self._lives[-1]
        if not life.agent.wait_until_ready(BOOT_TIMEOUT):
            life.kill()
            raise RigError(f"{self.name} did not boot. Its log ends:\n{life.log_tail()}")

    def boot(self) -> None:
        """Boots a killed guest afresh, with new RAM. Its cables stay as they were."""
        self.power_on()
        self.wait_until_booted()

    def shut_down(self) -> None:
        """In good order, for a guest with a disk and systemd."""
        life = self._lives[-1]
        if not life.end_with("systemctl poweroff", BOOT_TIMEOUT):
            raise RigError(f"{self.name} did not shut down. Its log ends:\n{life.log_tail()}")

    def kill(self) -> None:
        """Cuts the power."""
        if self._lives:
            self._lives[-1].kill()

    def pull_cable(self, adapter: int = 0, silently: bool = False) -> None:
        """Returns once the windows are cut. The drivers are told later, or never if `silently`."""
        self._around.switchboard.set_cable(self.index, adapter, False, silently)

    def plug_cable(self, adapter: int = 0) -> None:
        """Returns at once; the links train in their own time."""
        self._around.switchboard.set_cable(self.index, adapter, plugged=True)

    def kernel_log(self) -> str:
        """The console of all lives: warnings while booting, and from then on everything."""
        return "".join(life.log() for life in self._lives)

    def faults(self) -> list[str]:
        """For each life that went wrong, what shows it."""
        found = []
        for number, life in enumerate(self._lives, 1):
            if fault := first_fault(life.log()):
                found.append(f"{self.name}, boot {number}:\n{fault}")
            elif not life.running and not life.killed:
                found.append(f"{self.name}, boot {number}, stopped by itself:\n{life.log_tail()}")
        return found
