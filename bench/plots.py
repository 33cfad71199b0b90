"""Draws the rows of a sweep with gnuplot: latency and bandwidth against message size."""

import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from rows import BANDWIDTH, TIME, Failure, size_text

Curves = dict[str, list[tuple[int, dict[str, Any]]]]

COLOURS = ("#0072b2", "#d55e00", "#009e73")
PREAMBLE = """set terminal svg size 920,360 font "sans-serif,13" background "white"
set multiplot layout 1,2 title "{title}" noenhanced
set logscale xy
set grid linecolor "#cccccc"
set key top left Left reverse
set xlabel "Message size"
set format y "%g"
"""


def curves_of(rows: list[dict[str, Any]], unit: str) -> Curves:
    curves: Curves = defaultdict(list)
    for side, name in (("ours", "label"), ("peer", "peer_name")):
        for row in rows:
            if row["unit"] == unit and row[side]:
                curves[row[name]].append((row["size"], row[side]))
    return curves


def as_bandwidths(latencies: Curves) -> Curves:
    """Of one message at a time, as NetPIPE has it."""
    return {name: [(size, {"value": 1e9 * size / sample["value"], "p99": None})
                   for size, sample in points] for name, points in latencies.items()}


def panel(curves: Curves, label: str, scale: float) -> str:
    lines, data = [], ""
    for colour, (name, points) in zip(COLOURS, curves.items()):
        for figure, style in (("value", f'linespoints title "{name}" noenhanced linewidth 2'),
                              ("p99", "lines notitle dashtype 2")):
            if points[0][1][figure] is not None:
                lines.append(f'"-" with {style} linecolor "{colour}"')
                data += "".join(f"{size} {each[figure] / scale}\n" for size, each in points) + "e\n"
    sizes = sorted({size for points in curves.values() for size, _ in points})
    ticks = ", ".join(f'"{size_text(size)}" {size}' for size in sizes[::1 + len(sizes) // 7])
    return (f'set xtics ({ticks})\nset xrange [{sizes[0] / 1.5}:{sizes[-1] * 1.5}]\n'
            f'set ylabel "{label}"\nplot {", ".join(lines)}\n{data}')


def draw(title: str, rows: list[dict[str, Any]], file: Path) -> None:
    latencies = curves_of(rows, TIME)
    if not latencies:
        raise Failure(f"nothing was measured for {file.name}")
    has_tails = any(points[0][1]["p99"] for points in latencies.values())
    script = (PREAMBLE.format(title=title)
              + panel(latencies, "One way, µs" + " (dashed: 99th percentile)" * has_tails, 1e3)
              + panel(curves_of(rows, BANDWIDTH) or as_bandwidths(latencies), "GB/s", 1e9)
              + "unset multiplot\n")
    done = subprocess.run(["gnuplot"], input=script, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"gnuplot failed: {done.stderr.strip()[:500]}")
    file.write_text(done.stdout)
