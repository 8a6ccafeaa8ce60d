"""Prints results as they come, and keeps the JSON file up to date in case the process dies."""

import json
from collections import Counter
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from time import perf_counter
from typing import Any

from bench import plot, table
from bench.case import Group
from bench.context import Settings
from bench.results import Result, UnavailableError


class Report:
    def __init__(self, output: Path, settings: Settings, machine: dict[str, Any]) -> None:
        """`output` is a .json file, or a folder in which the file is named for the time."""
        now = datetime.now(timezone.utc)
        self._path = output if output.suffix == ".json" else output / f"{now:%Y%m%d-%H%M%S}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._results: list[Result] = []
        self._records: list[dict[str, Any]] = []
        self._document = {
            "started": now.isoformat(timespec="seconds"),
            "settings": asdict(settings),
            "machine": machine,
            "results": self._records,
        }
        self._group_started = perf_counter()
        self._save()
        names = ", ".join(device["name"] for device in machine["devices"])
        _show([f"{names}; {settings.threads} threads"])
        if settings.quick:
            _show(["Quick run: the shapes are smaller than named, and no target is judged."])

    @property
    def has_failures(self) -> bool:
        return any(result.verdict == "failed" for result in self._results)

    def begin(self, group: Group) -> None:
        self._group_started = perf_counter()
        _show(["", f"{group.name}: {group.title}"])

    def add(self, group: Group, result: Result) -> None:
        is_repeat = any(earlier.reason == result.reason for earlier in self._of(group))
        self._results.append(result)
        self._records.append(_record(result))
        self._save()
        if group.summarize is None or (result.reason and not is_repeat):
            _show(table.lines(result))

    def end(self, group: Group) -> None:
        results = self._of(group)
        if group.summarize is not None:
            _show(group.summarize(results))
        self._plot(group)
        _show([f"  ({_tally(results)}; {perf_counter() - self._group_started:.0f} s)"])

    def finish(self) -> None:
        _show(["", f"{_tally(self._results)}. Every number is in {self._path}"])

    def _of(self, group: Group) -> list[Result]:
        return [result for result in self._results if result.group == group.name]

    def _plot(self, group: Group) -> None:
        panels = plot.panels_of(self._records, group.name)
        if panels:
            path = self._path.with_name(f"{self._path.stem}-{group.name}.svg")
            try:
                plot.draw(panels, path)
                _show([f"  The curves are in {path}"])
            except UnavailableError as error:
                _show([f"  The curves are not drawn: {error}"])

    def _save(self) -> None:
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(self._document, default=str) + "\n")
        partial.replace(self._path)


def _show(lines: list[str]) -> None:
    for line in lines:
        print(line, flush=True)


def _tally(results: list[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def _record(result: Result) -> dict[str, Any]:
    record: dict[str, Any] = {"group": result.group, "name": result.name, "verdict": result.verdict}
    measured = result.measured
    if measured is None:
        return record | {"reason": result.reason, "traceback": result.traceback}
    ours = measured.timing
    return record | {
        "timing": asdict(ours),
        "gigabytes_per_second": measured.gigabytes_per_second,
        "teraflops": measured.teraflops,
        "comparisons": [
            asdict(other) | {"speed": other.speed(ours), "met": other.met(ours)}
            for other in measured.comparisons
        ],
        "bounds": [asdict(bound) for bound in measured.bounds],
        "curves": [asdict(curve) for curve in measured.curves],
        "notes": measured.notes,
        "omissions": measured.omissions,
        **measured.details,
    }
