"""Runs clang-tidy for scripts/lint, except on files that passed before with the same inputs.

Most of clang-tidy's time goes on system headers, so files are checked in batches that read those
once: several times faster than one by one. C's headers are cheap, so C files go one by one.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG = "/usr/bin/clang++-14"
TIDY = "clang-tidy-14"
SCAN_DEPS = "clang-scan-deps-14"
ROOT = Path(__file__).resolve().parents[2]
JOBS = len(os.sched_getaffinity(0))
BATCH_SIZE = 16

Flags = tuple[str, ...]
Batch = list[Path]


def is_c(file: Path) -> bool:
    return file.suffix in (".c", ".h")


def language(file: Path) -> str:
    return "-xc" if is_c(file) else "-xc++"


def sources_in(file: Path) -> list[Path]:
    """The file itself, unless it is one that CMake has made for a unity build."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]


def read_flags(build: Path) -> dict[Path, Flags]:
    """Each compiled file's flags. Warnings are left to the real compiler."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        for file in sources_in(Path(entry["file"])):
            flags[file] = (*words[1:words.index("-o")], "-w", "-ferror-limit=0")
    return flags


def flags_for(file: Path, known: dict[Path, Flags]) -> Flags:
    """A file that the build does not compile borrows the flags of its nearest neighbour."""
    def nearness(other: Path) -> tuple[int, bool, bool, int]:
        return (len(os.path.commonpath([file, other])), is_c(other) == is_c(file),
                other.stem == file.stem, -len(other.parts))

    lender = file if file in known else max(known, key=nearness)
    if is_c(lender) == is_c(file):
        return known[lender]
    return (*(word for word in known[lender] if not word.startswith("-std=")),
            "-std=gnu17" if is_c(file) else "-std=gnu++20")


def scan_includes(flags: dict[Path, Flags], build: Path) -> dict[Path, set[Path]]:
    """All that each file reads. A file with a bad include is left out, for clang-tidy to report."""
    with tempfile.NamedTemporaryFile("w") as database:
        json.dump([{"directory": str(build), "file": str(file),
                    "arguments": [CLANG, *words, language(file), "-c", str(file)]}
                   for file, words in flags.items()], database)
        database.flush()
        scan = subprocess.run([SCAN_DEPS, f"--compilation-database={database.name}", f"-j={JOBS}",
                               "--format=experimental-full"], capture_output=True, text=True)
    real_path = functools.cache(lambda name: Path(name).resolve())
    return {Path(unit["input-file"]): set(map(real_path, unit["file-deps"]))
            for unit in json.loads(scan.stdout)["translation-units"]}


@functools.cache
def settings_of(file: Path) -> tuple[Path, ...]:
    """The project's .clang-tidy files that apply to a file."""
    return tuple(folder / ".clang-tidy" for folder in file.parents
                 if folder.is_relative_to(ROOT) and (folder / ".clang-tidy").exists())


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    version = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True)
    return version.stdout.splitlines()[0] + digest(Path(__file__))


def files_with_errors(output: str) -> set[Path]:
    return {Path(name).resolve() for name in re.findall(r"(?m)^(.+?):\d+:\d+: error: ", output)}


def tidy(*arguments: str | Path) -> str | None:
    """The complaints, if there are any."""
    run = subprocess.run([TIDY, "--quiet", *arguments], capture_output=True, text=True)
    # clang-tidy falls back to its defaults, and succeeds, when it cannot parse its settings.
    failed = run.returncode != 0 or "Error parsing" in run.stderr
    return run.stdout + run.stderr if failed else None


def joined_source(batch: Batch) -> str:
    """One source that includes the whole batch, in which several files may define main()."""
    return "".join(f"#define main main_{number}  // NOLINT\n"
                   f'#include "{file}"  // NOLINT\n'
                   "#undef main\n" for number, file in enumerate(batch))


class Linter:
    def __init__(self, files: list[Path], build: Path, cache: Path) -> None:
        self.started = time.time()
        self.build = build
        known = read_flags(build)
        self.flags = {file: flags_for(file, known) for file in files}
        self.includes = scan_includes(self.flags, build)
        self.stamps = {file: cache / self.fingerprint(file) for file in self.includes}

    def fingerprint(self, file: Path) -> str:
        """Names everything that decides the verdict on a file, wherever the checkout is."""
        def portable(text: object) -> str:
            return str(text).replace(str(self.build), "<build>").replace(str(ROOT), "<root>")

        read = self.includes[file].union(*map(settings_of, self.includes[file]))
        contents = sorted((portable(path), digest(path)) for path in read)
        inputs = [tool_version(), portable(file), list(map(portable, self.flags[file])), contents]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    def units(self) -> list[Path]:
        """A header is checked with the sources that include it, or else by itself."""
        sources = {file for file in self.flags if file.suffix in (".c", ".cpp")}
        covered = {path for file in sources for path in self.includes.get(file, ())}
        return [file for file in self.flags if file in sources or file not in covered]

    def passed_before(self, file: Path) -> bool:
        return file in self.stamps and self.stamps[file].exists()

    def remember(self, passed: Iterable[Path]) -> None:
        for file in self.stamps.keys() & passed:
            # After an edit in mid-run, the fingerprint may not name what passed.
            if all(path.stat().st_mtime < self.started for path in self.includes[file]):
                self.stamps[file].touch()

    def batches(self, files: list[Path]) -> list[Batch]:
        alike = defaultdict(list)
        for file in files:
            alike[self.flags[file], settings_of(file), file if is_c(file) else None].append(file)
        return [group[start:start + BATCH_SIZE] for group in alike.values()
                for start in range(0, len(group), BATCH_SIZE)]

    def split_clashes(self, batch: Batch) -> list[Batch]:
        """Parts files that do not compile together, as when two have a private name in common."""
        if len(batch) == 1:
            return [batch]
        run = subprocess.run([CLANG, *self.flags[batch[0]], "-fsyntax-only", "-xc++", "-"],
                             input=joined_source(batch), capture_output=True, text=True)
        if run.returncode == 0:
            return [batch]
        clashing = files_with_errors(run.stderr).intersection(batch)
        if len(clashing) in (0, len(batch)):
            clashing = set(batch[len(batch) // 2:])
        return (self.split_clashes([file for file in batch if file not in clashing]) +
                self.split_clashes(sorted(clashing)))

    def run_tidy(self, batch: Batch) -> str | None:
        flags = self.flags[batch[0]]
        if is_c(batch[0]):
            return tidy("--header-filter=.*", batch[0], "--", "-xc", *flags)
        # It seems to lie beside its files, to get their settings. The static analyzer looks into
        # included sources only under this name.
        name = batch[0].with_name("UnifiedSource.cpp")
        with tempfile.TemporaryDirectory() as scratch:
            source, overlay = Path(scratch, name.name), Path(scratch, "overlay.json")
            source.write_text(joined_source(batch))
            overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [
                {"type": "file", "name": str(name), "external-contents": str(source)}]}))
            return tidy(f"--vfsoverlay={overlay}", name, "--", *flags)

    def check(self, batch: Batch) -> bool:
        complaints = self.run_tidy(batch)
        if complaints is None:
            self.remember(batch)
            return True
        faulty = files_with_errors(complaints)
        suspects = [file for file in batch if faulty & self.includes.get(file, {file})] or batch
        self.remember(set(batch) - set(suspects))
        # The analyzer follows calls between files, and a verdict must not depend on the company.
        if len(batch) > 1 and "[clang-analyzer-" in complaints:
            return all([self.check([file]) for file in suspects])
        print(complaints, end="", flush=True)
        return False

    def run(self) -> bool:
        units = self.units()
        stale = [file for file in units if not self.passed_before(file)]
        print(f"clang-tidy: {len(stale)} to run, {len(units) - len(stale)} cached", flush=True)
        with ThreadPoolExecutor(JOBS) as pool:
            parts = pool.map(self.split_clashes, self.batches(stale))
            batches = sorted((batch for part in parts for batch in part), key=len, reverse=True)
            return all(list(pool.map(self.check, batches)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    files = [file.resolve() for file in args.files]
    return 0 if Linter(files, args.build, args.cache).run() else 1


if __name__ == "__main__":
    sys.exit(main())
