"""What guests boot from."""

import subprocess
from pathlib import Path

from .errors import RigError

RIG = Path(__file__).resolve().parent
CHECKOUT = RIG.parents[2]
BUILD_TIMEOUT = 1800


class Image:
    """Holds its files open, so that a rebuild by another run changes nothing for these guests."""

    def __init__(self, kernel: str) -> None:
        build = subprocess.run([RIG / "build-image", kernel], stdout=subprocess.PIPE, text=True,
                               timeout=BUILD_TIMEOUT)
        if build.returncode != 0:
            raise RigError(f"could not build the guests' image for Linux {kernel}; see above")
        kernel_folder, ramdisk, remapper, self.cache, self.release_build = (
            Path(line).resolve() for line in build.stdout.splitlines())
        self.kernel = (kernel_folder / "vmlinux").open("rb")
        self.ramdisk = ramdisk.open("rb")
        self.remapper = remapper.open("rb")
        self.agent = remapper.with_name("agent")

    def close(self) -> None:
        for file in (self.kernel, self.ramdisk, self.remapper):
            file.close()
