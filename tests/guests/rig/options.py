"""What can be chosen about a set of guests."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from .errors import RigError
from .layout import MAX_PORTS

CHIPS = ("generic", "intel", "switchtec", "idt")
KERNELS = ("6.1", "6.12")
MIB = 1 << 20
FIRST_ADAPTER_SLOT = 8


def device_name(adapter: int = 0) -> str:
    """An adapter's name on the PCI and NTB buses, which is the same in every guest."""
    return f"0000:00:{FIRST_ADAPTER_SLOT + adapter:02x}.0"


def node_id(index: int) -> int:
    return 4 * (index + 1)


def host_name(index: int) -> str:
    return f"node{node_id(index)}"


def address(index: int) -> str:
    return f"10.77.0.{node_id(index)}"


def default_kernel() -> str:
    return os.environ.get("PORPOISE_GUEST_KERNEL") or KERNELS[0]


@dataclass(frozen=True)
class Disk:
    """An installed system, which must start the rig's agent by itself."""
    image: Path
    kernel: Path
    ramdisk: Path
    ssh_port: int  # On the host's loopback. It leads to 10.0.2.15, on the guest's last interface.


@dataclass(frozen=True)
class Options:
    count: int = 2
    adapters: int = 1
    kernel: str = field(default_factory=default_kernel)
    chip: str = "generic"
    window_mib: int = 256
    memory_mib: int = 1024
    cpus: int = 1
    kernel_arguments: str = ""
    disks: tuple[Disk, ...] = ()  # Without them, the guests' root is the host's.

    def __post_init__(self) -> None:
        self._require("count", 2 <= self.count <= MAX_PORTS, f"2 to {MAX_PORTS}")
        self._require("adapters", self.adapters in (1, 2), "1 or 2")
        self._require("kernel", self.kernel in KERNELS, " or ".join(KERNELS))
        self._require("chip", self.chip in CHIPS, "one of " + ", ".join(CHIPS))
        self._require("window_mib", self.window_mib in [1 << n for n in range(13)],
                      "a power of two from 1 to 4096")
        self._require("memory_mib", self.memory_mib >= 256, "256 or more")
        self._require("cpus", 1 <= self.cpus <= 8, "1 to 8")
        self._require("disks", len(self.disks) in (0, self.count), "none, or one for each guest")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise RigError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
