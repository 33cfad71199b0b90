"""What the comparison scripts share: rows of rounds, their verdicts, and the table."""

import argparse
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
# Seconds after which a child is taken to hang.
PATIENCE = 300

TIME, RATE, BANDWIDTH, MEMORY, LOAD, COUNT = "ns", "1/s", "B/s", "B", "%", ""


class Failure(Exception):
    """Ends the run."""


class Unavailable(Exception):
    """Leaves a row unmeasured."""


@dataclass(frozen=True)
class Sample:
    value: float
    p99: float | None = None


Contender = Callable[[], Sample]


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    unit: str
    ours: Contender
    peer_name: str
    peer: Contender | None
    # The bound on ours / peer; without a peer, on ours itself.
    target: float | None
    most_rounds: int | None = None
    # Runs before the rounds, so that it does not come between ours and the peer.
    prepare: Callable[[], object] = lambda: None
    # Gives a time's ratio as peer / ours, for where that is large.
    as_gain: bool = False
    # Of a point on a curve: its message size, and what to call ours in the plot.
    size: int | None = None
    label: str = ""


@dataclass
class Outcome:
    name: str
    work: str
    unit: str
    peer_name: str
    target: float | None
    ours: Sample | None = None
    peer: Sample | None = None
    ratio: float | None = None
    ratios: list[float] = field(default_factory=list)
    verdict: str = ""
    as_gain: bool = False
    size: int | None = None
    label: str = ""

    def wants_less(self) -> bool:
        return lower_is_better(self.unit) and not self.as_gain


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(command: Sequence[object], environment: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, env=environment, capture_output=True, text=True,
                              timeout=PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run {words[0]}: {error}") from error
    if done.returncode != 0:
        raise Failure(f"`{' '.join(words)}` failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def figure(pattern: str, text: str) -> float:
    if not (match := re.search(pattern, text)):
        raise Failure(f"found no figure in: {text[-500:]}")
    return float(match[1])


def percentiles(sockperf_output: str) -> Sample:
    return Sample(*(1000 * figure(rf"percentile {rank}\.000 = +([\d.]+)", sockperf_output)
                    for rank in (50, 99)))


def await_listener(server: "subprocess.Popen[str]", port: int, protocol: str = "tcp") -> None:
    """In whichever network namespace the server has entered."""
    while server.poll() is None:
        if re.search(rf":{port:04X} 0+:0000 0[7A]",
                     Path(f"/proc/{server.pid}/net/{protocol}").read_text()):
            return
        time.sleep(0.01)
    raise Failure(f"this server did not start: {server.args!r}")


def lower_is_better(unit: str) -> bool:
    return unit not in (RATE, BANDWIDTH)


def build(targets: str = "porpoise") -> Path:
    """Builds as the other scripts do, and returns the build folder."""
    script = ('set -e; source "$0"; build=$(build_folder release); configure release "$build"; '
              'compile "$build" --target $1 >&2; echo "$build"')
    done = subprocess.run(["bash", "-c", script, ROOT / "scripts/lib/common.sh", targets],
                          stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise Failure("the build failed; scripts/demo installs the packages that it needs")
    return Path(done.stdout.strip())


def cpu_seconds(process: Path) -> float:
    """From the process's CPU clock, which is finer than the ticks in /proc."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(int(process.name), ctypes.byref(clock)) != 0:
        raise Failure(f"the process with pid {process.name} is gone")
    return time.clock_gettime(clock.value)


def enter_private_network() -> None:
    """Starts the script again, in a network namespace of its own."""
    if os.environ.get("PORPOISE_PRIVATE_NETWORK") == str(os.getpid()):
        return
    if os.geteuid() != 0:
        raise Failure("it needs root, for its network namespaces")
    os.environ["PORPOISE_PRIVATE_NETWORK"] = str(os.getpid())
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])


@contextmanager
def running(words: Sequence[object], quits_on: int = signal.SIGKILL,
            output: int = subprocess.PIPE) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, stdout=output,
                          stderr=subprocess.STDOUT, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, quits_on)


def size_text(size: int) -> str:
    return next(f"{size // unit} {name}" for unit, name in ((MIB, "MiB"), (1024, "KiB"), (1, "B"))
                if size % unit == 0)


def sweep(name: str, label: str, unit: str, sizes: Sequence[int], ours: Callable[[int], Sample],
          peer_name: str = "", peer: Callable[[int], Sample] | None = None) -> list[Row]:
    """A row for each size, which runs only with --rows sweep."""
    return [Row(f"sweep-{name}-{size}", f"{label}, {size_text(size)}", unit, partial(ours, size),
                peer_name, partial(peer, size) if peer else None, None, size=size, label=label)
            for size in sizes]


def named(names: list[str], wanted: str, kind: str = "row") -> set[str]:
    """A word that is none of the names stands for all that start with it."""
    chosen: set[str] = set()
    for word in wanted.split(","):
        matches = [word] if word in names else [name for name in names if name.startswith(word)]
        if not matches:
            raise Failure(f"there is no {kind} '{word}': choose from {', '.join(names)}")
        chosen.update(matches)
    return chosen


def select(rows: list[Row], wanted: str | None) -> list[Row]:
    if not wanted:
        return [row for row in rows if row.size is None]
    chosen = named([row.name for row in rows], wanted)
    return [row for row in rows if row.name in chosen]


def typical(samples: list[Sample]) -> Sample:
    tails = [sample.p99 for sample in samples if sample.p99 is not None]
    return Sample(median(sample.value for sample in samples), median(tails) if tails else None)


def best(samples: list[Sample], unit: str) -> Sample:
    return (min if lower_is_better(unit) else max)(samples, key=lambda sample: sample.value)


class Match:
    """The rounds of one row."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.ours: list[Sample] = []
        self.peers: list[Sample] = []
        self.turns = [(row.ours, self.ours)] + ([(row.peer, self.peers)] if row.peer else [])
        self.obstacle: Unavailable | None = None

    def play_round(self) -> None:
        if self.obstacle or len(self.ours) == self.row.most_rounds:
            return
        try:
            if not self.ours:
                self.row.prepare()
            for measure, samples in self.turns:
                samples.append(measure())
        except Unavailable as reason:
            self.obstacle = reason
        self.turns.reverse()

    def summary(self, samples: list[Sample]) -> Sample:
        return typical(samples) if self.row.size is None else best(samples, self.row.unit)

    def outcome(self) -> Outcome:
        row = self.row
        outcome = Outcome(row.name, row.work, row.unit, row.peer_name, row.target,
                          as_gain=row.as_gain, size=row.size, label=row.label)
        if self.obstacle:
            outcome.verdict = f"not measured: {self.obstacle}"
            return outcome
        outcome.ours = self.summary(self.ours)
        judged = outcome.ours.value
        if self.peers:
            outcome.peer = self.summary(self.peers)
            outcome.ratios = [(mine.value / theirs.value) ** (-1 if row.as_gain else 1)
                              for mine, theirs in zip(self.ours, self.peers)]
            outcome.ratio = judged = (median(outcome.ratios) if row.size is None
                                      else outcome.ours.value / outcome.peer.value)
        if row.target is not None:
            met = judged <= row.target if outcome.wants_less() else judged >= row.target
            outcome.verdict = "met" if met else "missed"
        return outcome


def play(rows: list[Row], rounds: int) -> list[Outcome]:
    matches = [Match(row) for row in rows]
    for _ in range(rounds):
        for match in matches:
            match.play_round()
    return [match.outcome() for match in matches]


def quantity(value: float, unit: str) -> str:
    if unit == TIME and 1e6 <= value < 1e8:
        return f"{value / 1e6:.1f} ms"
    if unit == TIME and value >= 1e8:
        return f"{value / 1e6:.0f} ms" if value < 1e9 else f"{value / 1e9:.2f} s"
    if unit == TIME:
        return f"{value:.1f} ns" if value < 1000 else f"{value / 1000:.2f} µs"
    if unit == RATE and value < 1e6:
        return f"{value / 1000:.1f} k/s"
    if unit == BANDWIDTH and value < 1e9:
        return f"{value / 1e6:.0f} MB/s"
    scale, symbol = {RATE: (1e6, " M/s"), BANDWIDTH: (1e9, " GB/s"), MEMORY: (MIB, " MiB"),
                     LOAD: (1, "%"), COUNT: (1, "")}[unit]
    digits = 2 if unit in (LOAD, COUNT) or value < 10 * scale and unit == RATE else 1
    return f"{value / scale:.{digits}f}{symbol}"


def cell(sample: Sample | None, unit: str) -> str:
    if sample is None:
        return ""
    tail = "" if sample.p99 is None else f" ({quantity(sample.p99, unit)})"
    return quantity(sample.value, unit) + tail


def table_line(outcome: Outcome) -> str:
    target = ""
    if outcome.target is not None:
        bound = (f"{outcome.target:g}x" if outcome.peer_name
                 else quantity(outcome.target, outcome.unit))
        target = f"{'≤' if outcome.wants_less() else '≥'} {bound}"
    peer = ": ".join(filter(None, [outcome.peer_name, cell(outcome.peer, outcome.unit)]))
    ratio = "" if outcome.ratio is None else f"{outcome.ratio:.2f}x"
    cells = [outcome.work, cell(outcome.ours, outcome.unit), peer, ratio, target, outcome.verdict]
    return f"| {' | '.join(cells)} |"


def cpu_model() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return models[0] if models else os.uname().machine


def make_parser(description: str | None, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build-dir", type=Path, help="a build or installed prefix to use, instead of building")
    add("--rows", help="names or their beginnings, with commas (default: all but any `sweep`)")
    add("--list", action="store_true", help="print the rows' names and exit")
    add("--rounds", type=round_count, default=rounds,
        help=f"rounds for each row (default: {rounds})")
    add("--cpus", metavar="A,B", help="the two CPUs to use")
    add("--json", type=Path, metavar="FILE", help="also write the figures and each round's ratio")
    add("--check", action="store_true", help="exit with 1 if a target is missed or not measured")
    return parser


def round_count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("--rounds must be at least 1")
    return int(text)


def list_rows(rows: list[Row]) -> None:
    for row in rows:
        print(f"{row.name:<30}{' against '.join(filter(None, [row.work, row.peer_name]))}")


def play_all(rows: list[Row], rounds: int) -> list[Outcome]:
    """Prints the table as it goes."""
    outcomes: list[Outcome] = []
    print("| Work | Ours | Peer | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    points = [row for row in rows if row.size is not None]
    # A hypervisor moves the CPUs every few seconds, which would put steps into a curve. So its
    # points take turns, and each side counts at its best round.
    for group in [*([row] for row in rows if row.size is None), points]:
        for outcome in play(group, rounds):
            outcomes.append(outcome)
            print(table_line(outcome), flush=True)
    if points:
        print("\nIn a sweep, each side counts at its best round, not at the median.")
    return outcomes


def any_missed(outcomes: list[Outcome]) -> bool:
    return any(outcome.verdict not in ("met", "") for outcome in outcomes)


def two_cpus(wanted: str | None) -> list[str]:
    """Fewer, if there are no two."""
    return wanted.split(",") if wanted else list(map(str, sorted(os.sched_getaffinity(0))[:2]))


def conclude(outcomes: list[Outcome], cpus: list[str], options: argparse.Namespace,
             fabric: str = "shm") -> int:
    """Prints the method below the table, and returns the script's status."""
    print(f"\n{cpu_model()}, Linux {os.uname().release}, CPUs {' and '.join(cpus)}, fabric "
          f"`{fabric}`. Medians of {options.rounds} rounds, with any 99th percentiles in brackets; "
          "a ratio is the median of the rounds' ratios.")
    if options.json:
        options.json.write_text(json.dumps([asdict(each) for each in outcomes], indent=2) + "\n")
    return int(options.check and any_missed(outcomes))


def run_script(work: Callable[[], int]) -> int:
    # So that these signals, too, take the cluster down.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return work()
    except (Failure, OSError) as failure:
        say(f"{Path(sys.argv[0]).name}: {failure}")
        return 1
    except KeyboardInterrupt:
        return 130
