"""Boots QEMU guests that are joined by virtual NTBs, and runs a command or a shell on node4.

The guests, node4, node8 and so on, see this machine's files read-only, and reach each other with
`ssh NAME COMMAND`. The virtual NTB's driver is loaded; `modprobe` loads a client.
"""

import argparse
import shlex
import sys

from . import Guests, Options, RigError
from .options import CHIPS, KERNELS
from .terminal import run_attached, run_shell


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/guests", description=__doc__)
    defaults = Options()

    def option(name: str, meaning: str, choices: tuple[str, ...] | None = None) -> None:
        default = getattr(defaults, name.replace("-", "_"))
        parser.add_argument(f"--{name}", type=type(default), default=default, choices=choices,
                            metavar="N" if isinstance(default, int) else None,
                            help=f"{meaning} (default: {default or 'none'})")

    option("count", "guests, 2 to 4")
    option("adapters", "independent NTBs in each guest, 1 or 2")
    option("kernel", "Debian's kernel series", KERNELS)
    option("chip", "the chip to behave like", CHIPS)
    option("window-mib", "the size of each memory window, a power of two")
    option("memory-mib", "each guest's RAM")
    option("cpus", "each guest's CPUs")
    option("kernel-arguments", "further words for the kernel's command line")
    parser.add_argument("command", nargs="*", metavar="-- COMMAND",
                        help="a program and its arguments, or one word of shell text")
    return parser.parse_args()


def main() -> int:
    try:
        options = vars(parse_arguments())
        words = options.pop("command")
        with Guests(**options) as guests:
            if not words:
                return run_shell(guests[0])
            return run_attached(guests[0], words[0] if len(words) == 1 else shlex.join(words))
    except RigError as error:
        print(f"guests: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
