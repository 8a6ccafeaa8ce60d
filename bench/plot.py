"""Draws the curves of a run: ``python -m bench.plot RUN.json GROUP PICTURE.svg``."""

import argparse
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.arrays import require
from bench.results import Curve

LEAST_RECALL = 0.8
MOST_COLUMNS = 3
PANEL_INCHES = (3.6, 2.5)
LEGEND_INCHES = 0.4


def panels_of(records: Iterable[Mapping[str, Any]], group: str) -> dict[str, list[Curve]]:
    """Returns the curves of a group's cases by title, given the results in a run's JSON file."""
    return {
        record["name"].removesuffix(" curves"): [Curve(**curve) for curve in record["curves"]]
        for record in records
        if record["group"] == group and record.get("curves")
    }


def draw(panels: Mapping[str, Sequence[Curve]], path: Path) -> None:
    """Draws a panel for each case, and one legend for them all."""
    matplotlib = require("matplotlib")
    rows = -(-len(panels) // MOST_COLUMNS)
    columns = -(-len(panels) // rows)
    size = (columns * PANEL_INCHES[0], rows * PANEL_INCHES[1] + LEGEND_INCHES)
    figure = require("matplotlib.figure").Figure(size, layout="constrained")
    for number, (title, curves) in enumerate(panels.items(), start=1):
        _draw_panel(figure.add_subplot(rows, columns, number), title, curves)
    lines = figure.axes[0].get_lines()
    figure.legend(handles=lines, loc="outside upper center", ncols=len(lines), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(axes: Any, title: str, curves: Sequence[Curve]) -> None:
    ticker, axis = require("matplotlib.ticker"), curves[0].axis
    is_recall = axis == "recall@10"
    for curve in curves:
        points = zip(curve.positions, curve.rates, strict=True)
        shown = [point for point in points if point[0] >= LEAST_RECALL or not is_recall]
        axes.semilogy(*zip(*shown, strict=True), marker=".", label=curve.name)
    axes.set(title=title, xlabel=axis, ylabel="queries a second")
    axes.set_xscale("linear" if is_recall else "log")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.grid(alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description="Draws curves again.")
    parser.add_argument("run", type=Path, help="the JSON file of a run")
    parser.add_argument("group", help="the group whose curves to draw")
    parser.add_argument("picture", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    panels = panels_of(json.loads(arguments.run.read_text())["results"], arguments.group)
    if not panels:
        parser.error(f"{arguments.run} has no curves of the group {arguments.group!r}")
    draw(panels, arguments.picture)


if __name__ == "__main__":
    main()
