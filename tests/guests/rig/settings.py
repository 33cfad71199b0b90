"""The shell text that tells a guest's `init` who it is, and what of the host it must see."""

import shlex
import stat
from collections import defaultdict
from pathlib import Path

from .options import Options, address, host_name

COVERED = (Path("/tmp"), Path("/run"), Path("/dev/shm"))


def is_covered(folder: Path) -> bool:
    return any(top in folder.parents for top in COVERED)


def is_private(folder: Path) -> bool:
    return not folder.stat().st_mode & stat.S_IXOTH


def visibility_calls(folders: list[Path]) -> list[list[str]]:
    """Keeps the folders in reach of all users, even under a tmpfs or in a private home."""
    present = {folder for folder in folders if folder.exists()}
    kept = {folder for folder in present
            if is_covered(folder) and not any(map(is_covered, present & set(folder.parents)))}
    private: dict[Path, set[Path]] = defaultdict(set)
    for folder in present:
        # Above a kept folder, the guest has open ones of its own.
        top = next((up for up in kept if folder.is_relative_to(up)), Path("/"))
        way = [step for step in (folder, *folder.parents) if step.is_relative_to(top)]
        if shut := list(filter(is_private, way)):
            private[shut[-1]].add(shut[0])
    return [*(["keep_visible", str(folder)] for folder in kept),
            *(["open_way", str(top), *map(str, below)] for top, below in private.items())]


def settings_text(index: int, options: Options, visible: list[Path]) -> str:
    """Commands start in the first of the visible folders."""
    everyone = range(options.count)
    hosts = ["127.0.0.1 localhost", *(f"{address(each)} {host_name(each)}" for each in everyone)]
    variables = {"name": host_name(index), "address": address(index), "chip": options.chip,
                 "hosts": "\n".join(hosts), "working_folder": str(visible[0])}
    peers = [peer for peer in everyone if peer != index]
    calls = [["connect_peer", f"eth{number}", address(peer)] for number, peer in enumerate(peers)]
    lines = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return "\n".join([*lines, *map(shlex.join, calls + visibility_calls(visible)), ""])
