"""Boots two QEMU guests, and runs `porpoise demo` between them, through the driver."""

import argparse
import sys

from cluster import running_cluster
from rig import CHIPS, Options, RigError
from rig.options import KERNELS


def run_demo(kernel: str, chip: str) -> int:
    print(f"Booting two guests with Linux {kernel}, joined by a virtual NTB ({chip}).", flush=True)
    with running_cluster(kernel=kernel, chip=chip) as cluster:
        near, far = cluster.guests
        far.start(f"exec {cluster.porpoise} bench --serve").wait_for_output("Serving")
        status = near.run(f"{cluster.porpoise} adapters && echo && "
                          f"{cluster.porpoise} demo --peer {far.node_id}",
                          timeout=600, check=False, stream=True).status
    print("The guests are gone again. Their CPUs and their NTB were emulated, so the figures say\n"
          "nothing about a real card.")
    return status


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo --guests", description=__doc__)
    parser.add_argument("--kernel", choices=KERNELS, default=Options().kernel,
                        help="Debian's kernel series")
    parser.add_argument("--chip", choices=CHIPS, default="generic", help="the chip to behave like")
    arguments = parser.parse_args()
    try:
        return run_demo(arguments.kernel, arguments.chip)
    except RigError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
