"""Runs clang-tidy for scripts/lint, except on files that passed before with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-14"
SCAN_DEPS = "clang-scan-deps-14"
ROOT = Path(__file__).resolve().parents[2]
JOBS = len(os.sched_getaffinity(0))

Flags = list[str]


def read_flags(build: Path) -> dict[Path, Flags]:
    """Each compiled file's flags. Warnings are left to the real compiler."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = words[1:words.index("-o")] + ["-w"]
    return flags


def flags_for(file: Path, known: dict[Path, Flags]) -> Flags:
    """A file that the build does not compile borrows the flags of its nearest neighbour."""
    if file in known:
        return known[file]
    nearest = max(known, key=lambda other: (len(os.path.commonpath([file, other])),
                                            -len(other.parts), other.stem == file.stem))
    return known[nearest] + ["-xc++"]


def write_database(database: Path, build: Path, flags: dict[Path, Flags]) -> None:
    database.write_text(json.dumps([
        {"directory": str(build), "file": str(file),
         "arguments": ["/usr/bin/clang++-14", *words, "-c", str(file)]}
        for file, words in flags.items()]))


def scan_includes(database: Path) -> dict[Path, set[Path]]:
    """All that each file reads. A file with a bad include is left out, for clang-tidy to report."""
    scan = subprocess.run(
        [SCAN_DEPS, f"--compilation-database={database}", "--format=experimental-full",
         f"-j={JOBS}"], capture_output=True, text=True)
    real_path = functools.cache(lambda name: Path(name).resolve())
    return {Path(unit["input-file"]): set(map(real_path, unit["file-deps"]))
            for unit in json.loads(scan.stdout)["translation-units"]}


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    version = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True)
    return version.stdout.splitlines()[0] + digest(Path(__file__))


def fingerprint(file: Path, flags: Flags, includes: set[Path], build: Path) -> str:
    """Names everything that decides the verdict on a file, wherever the checkout is."""
    def portable(text: object) -> str:
        return str(text).replace(str(build), "<build>").replace(str(ROOT), "<root>")

    # Naming rules follow the configuration beside each header, not only the main file's.
    folders = {folder for path in includes if path.is_relative_to(ROOT) for folder in path.parents}
    settings = {path for folder in folders if (path := folder / ".clang-tidy").exists()}
    contents = sorted((portable(path), digest(path)) for path in includes | settings)
    inputs = [tool_version(), portable(file), list(map(portable, flags)), contents]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def passes(file: Path, database: Path) -> bool:
    run = subprocess.run([TIDY, "--quiet", f"-p={database.parent}", file],
                         capture_output=True, text=True)
    # clang-tidy falls back to its defaults, and succeeds, when it cannot parse its settings.
    if run.returncode != 0 or "Error parsing" in run.stderr:
        print(run.stdout + run.stderr, end="", flush=True)
        return False
    return True


def lint(files: list[Path], build: Path, cache: Path, database: Path) -> bool:
    started = time.time()
    known = read_flags(build)
    flags = {file: flags_for(file, known) for file in files}
    write_database(database, build, flags)
    includes = scan_includes(database)

    # A header is checked with the sources that include it, or else by itself.
    covered = {path for file, paths in includes.items() if file.suffix == ".cpp" for path in paths}
    units = [file for file in files if file.suffix == ".cpp" or file not in covered]
    stamps = {file: cache / fingerprint(file, flags[file], includes[file], build)
              for file in units if file in includes}
    stale = [file for file in units if file not in stamps or not stamps[file].exists()]

    def check(file: Path) -> bool:
        passed = passes(file, database)
        # After an edit in mid-run, the fingerprint may not name what passed.
        if passed and file in stamps and all(
                path.stat().st_mtime < started for path in includes[file]):
            stamps[file].touch()
        return passed

    print(f"clang-tidy: {len(stale)} to run, {len(units) - len(stale)} cached", flush=True)
    with ThreadPoolExecutor(JOBS) as pool:
        return all(list(pool.map(check, stale)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    files = [file.resolve() for file in args.files]
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, "compile_commands.json")
        return 0 if lint(files, args.build, args.cache, database) else 1


if __name__ == "__main__":
    sys.exit(main())
