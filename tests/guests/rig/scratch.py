"""A temporary folder that goes when this process does, however it ends."""

import subprocess
import tempfile
from pathlib import Path


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="porpoise-guests-")).resolve()
        self._sweeper = subprocess.Popen(["/bin/sh", "-c", 'read -r _; rm -rf "$0"', self.path],
                                         stdin=subprocess.PIPE, start_new_session=True)
        self.path.chmod(0o755)  # For the guests' other users.

    def close(self) -> None:
        self._sweeper.communicate()
