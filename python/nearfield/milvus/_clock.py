"""Milvus's timestamps, which also serve as automatic ids."""

import threading
import time

COUNTER_BITS = 18
"""A timestamp is the milliseconds since 1970, followed by a counter of this many bits."""

_lock = threading.Lock()
_next = 0


def timestamps(count: int) -> range:
    """Returns timestamps that are later than any that this process has had."""
    global _next  # noqa: PLW0603
    with _lock:
        first = max(_next, time.time_ns() // 1_000_000 << COUNTER_BITS)
        _next = first + count
        return range(first, _next)
