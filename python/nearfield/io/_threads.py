"""Overlaps Python's work with that of Arrow and of the collection, which release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import TypeVar

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


def map_ahead(
    convert: Callable[[_Item], _Value], items: Iterable[_Item], threads: int
) -> Iterator[_Value]:
    """Like `map`, but converts the next `threads` items while the caller works on this one."""
    pending = deque[Future[_Value]]()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(convert, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Makes the next item while the caller works on this one."""
    made = map_ahead(lambda _: next(items, None), repeat(None), 1)
    return takewhile(lambda item: item is not None, made)  # type: ignore[arg-type]
