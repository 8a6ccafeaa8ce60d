"""nearfield demo: which training pictures look most like each test picture?"""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from nearfield import _fashion_mnist
from nearfield._cli import pictures
from nearfield._cli.output import in_units, progress, say
from nearfield._fashion_mnist import LABELS, SIDE, FashionMnist

_Result = TypeVar("_Result")

_K = 10
_QUERIES = 1000
_CHECKED_QUERIES = 200
_PICTURED_QUERIES = 4
_DRAWN_NEIGHBORS = 4
_SHADES = np.array(list(" .:-=+*#%@"))
_COLUMN_WIDTH = 16
_OTHER_LABEL = "Sandal"


class _Strip(NamedTuple):
    """A test picture and what was found for it."""

    query: int
    hits: nf.Hits
    caption: str = ""


def run(options: Namespace) -> None:
    data = _fashion_mnist.load()
    say(_fashion_mnist.CREDIT)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clothes.nf")
        with nf.Collection(path, metric="euclidean") as clothes:
            _fill(clothes, data)
            _use_a_graph(clothes, data, _search_exactly(clothes, data))
            strips = [_find(clothes, data, query) for query in range(_PICTURED_QUERIES)]
            strips += [_filter(clothes, data), _delete(clothes, data, strips[0].hits)]
        _reopen(path, data, strips[-1])
    inches = (1.05 * (_K + 1.5), 1.3 * len(strips))
    if pictures.draw(options.picture, inches, partial(_paint, data, strips)):
        say()
        say(f"Queries beside their neighbours: {options.picture}")


def _step(title: str) -> None:
    say()
    say(f"== {title}")


def _timed(call: Callable[[], _Result]) -> tuple[_Result, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _find(clothes: nf.Collection, data: FashionMnist, query: int, **options: Any) -> _Strip:
    return _Strip(query, clothes.search(data.test_images[query], _K, **options))


def _fill(clothes: nf.Collection, data: FashionMnist) -> None:
    _step("A collection: ids, vectors and metadata in one file")
    metadata = [{"label": LABELS[label]} for label in data.train_labels]
    _, seconds = _timed(lambda: clothes.add(range(len(metadata)), data.train_images, metadata))
    info = clothes.info()
    name = next(device.name for device in nf.devices() if device.id == info.device)
    say(f"{info.records:,} pictures of {info.dim} pixels on {info.device} ({name})")
    say(f"They were added and saved in {seconds:.2f} s.")


def _search_all(clothes: nf.Collection, data: FashionMnist) -> NDArray[np.int64]:
    """Times a batch search, and returns its rows, which equal the ids until a delete."""
    queries, snapshot = data.test_images[:_QUERIES].astype(np.float32), clothes.snapshot()
    found = snapshot.search(queries, _K)
    _, batch = _timed(lambda: snapshot.search(queries, _K))
    singles = [_timed(partial(clothes.search, query, _K))[1] for query in queries[:21]]
    say(
        f"{len(queries):,} queries at once: {len(queries) / batch:,.0f} queries a second "
        f"({found.plan.method} on {found.plan.device}). "
        f"One query: {1e3 * np.median(singles):.3f} ms."
    )
    return np.asarray(found.rows)


def _search_exactly(clothes: nf.Collection, data: FashionMnist) -> NDArray[np.int64]:
    _step("Exact search")
    _show(data, _find(clothes, data, 0))
    rows = _search_all(clothes, data)
    same_label = data.train_labels[rows[:, 0]] == data.test_labels[:_QUERIES]
    say(f"The nearest picture has the query's label for {same_label.mean():.1%} of the queries.")
    _check(data.train_images, data.test_images[:_CHECKED_QUERIES], rows[:_CHECKED_QUERIES])
    return rows


def _use_a_graph(clothes: nf.Collection, data: FashionMnist, exact: NDArray[np.int64]) -> None:
    _step("HNSW: a graph, for approximate search")
    with progress() as bar:
        _, seconds = _timed(lambda: clothes.set_index("hnsw", progress=bar))
    say(f"The graph was built and saved in {seconds:.2f} s.")
    rows = _search_all(clothes, data)
    recall = (rows[:, :, None] == exact[:, None, :]).any(axis=2).mean()
    say(f"It finds {recall:.1%} of the exact neighbours.")


def _filter(clothes: nf.Collection, data: FashionMnist) -> _Strip:
    where = {"label": _OTHER_LABEL}
    _step(f"A filter: where={where}, which {clothes.count(where):,} pictures pass")
    strip = _find(clothes, data, 0, where=where)._replace(caption=f"only {_OTHER_LABEL.lower()}s")
    _show(data, strip)
    return strip


def _delete(clothes: nf.Collection, data: FashionMnist, hits: nf.Hits) -> _Strip:
    _step("A delete, which the next search sees")
    ids = [hit.id for hit in hits[:3]]
    _, seconds = _timed(lambda: clothes.delete(ids))
    say(f"The three nearest ({', '.join(ids)}) were deleted in {1e3 * seconds:.1f} ms.")
    strip = _find(clothes, data, 0, exact=True)._replace(caption="three deleted")
    _show(data, strip)
    return strip


def _reopen(path: Path, data: FashionMnist, before: _Strip) -> None:
    _step("Reopening")
    clothes, seconds = _timed(lambda: nf.Collection(path, read_only=True))
    with clothes:
        info = clothes.info()
        hits = _find(clothes, data, before.query, exact=True).hits
    size = in_units(info.file_bytes)
    say(f"{info.records:,} records and their graph, {size}, in {seconds:.2f} s.")
    if [hit.id for hit in hits] != [hit.id for hit in before.hits]:
        raise nf.Error("the results have changed, which is a bug in nearfield")
    say("The last search gives the same results.")


def _columns(data: FashionMnist, strip: _Strip) -> list[tuple[NDArray[np.uint8], str, str]]:
    """Each picture, with two lines of text."""
    asked = (data.test_images[strip.query], LABELS[data.test_labels[strip.query]], "(query)")
    return [asked] + [
        (data.train_images[int(hit.id)], hit.metadata["label"], f"{hit.id}: {hit.score:.0f}")
        for hit in strip.hits
    ]


def _show(data: FashionMnist, strip: _Strip) -> None:
    columns = _columns(data, strip)[: 1 + _DRAWN_NEIGHBORS]
    for cells in zip(*([*_shade(image), *texts] for image, *texts in columns), strict=True):
        say("".join(cell.center(_COLUMN_WIDTH) for cell in cells).rstrip())


def _shade(image: NDArray[np.uint8]) -> list[str]:
    """One character for each 4 x 2 pixels, as characters are twice as tall as they are wide."""
    brightness = image.reshape(SIDE // 4, 4, SIDE // 2, 2).mean(axis=(1, 3)) / 256
    return ["".join(line) for line in _SHADES[(brightness * len(_SHADES)).astype(int)]]


def _paint(data: FashionMnist, strips: list[_Strip], figure: Any) -> None:
    figure.suptitle("Each query and its nearest pictures, with their ids and distances")
    grid = figure.subplots(len(strips), _K + 1, subplot_kw={"xticks": [], "yticks": []})
    for line, strip in zip(grid, strips, strict=True):
        line[0].set_ylabel(strip.caption, fontsize=9)
        for axes, (image, label, note) in zip(line, _columns(data, strip), strict=True):
            axes.imshow(image.reshape(SIDE, SIDE), cmap="Blues" if axes is line[0] else "Greys")
            axes.set_xlabel(f"{label}\n{note}", fontsize=8, labelpad=2)


def _check(images: NDArray[np.uint8], queries: NDArray[np.uint8], rows: NDArray[np.int64]) -> None:
    """Checks results against NumPy by distance, not by row, so that ties may go either way."""
    # Pixels are small integers, so float64 makes no rounding error here.
    stored, asked = images.astype(np.float64), queries.astype(np.float64)
    squared = np.einsum("ij,ij->i", stored, stored) - 2 * asked @ stored.T
    squared += np.einsum("ij,ij->i", asked, asked)[:, None]
    best = np.sort(np.partition(squared, _K)[:, :_K])
    agreeing = np.isclose(np.take_along_axis(squared, rows, axis=1), best, rtol=1e-6).sum()
    say(f"Agreement with NumPy in float64: {agreeing:,} of {best.size:,} neighbours.")
    if agreeing != best.size:
        raise nf.Error("the results differ from NumPy's, which is a bug in nearfield")
