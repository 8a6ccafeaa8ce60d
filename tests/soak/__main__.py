"""Writes to, searches and reopens collections from many threads, and holds them to a model."""

import argparse
import ctypes
import gc
import resource
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np

import nearfield as nf
from soak.model import WRITERS
from soak.subject import Subject

READERS = 2
LEAST_RECALL = 0.95
MOST_GROWTH = 1.1
"""Of the mean over the last third of the rounds, against that over the middle third."""


def run_round(subjects, seconds, random):
    """Counts the calls of each kind."""
    stop = threading.Event()

    def repeat(step, own_random):
        done = Counter()
        while not stop.is_set():
            done[step(own_random)] += 1
        return done

    steps = [partial(one.write, writer) for one in subjects for writer in range(WRITERS)]
    steps += [one.read for one in subjects for _ in range(READERS)]
    with ThreadPoolExecutor(len(steps)) as pool:
        threads = list(map(partial(pool.submit, repeat), steps, random.spawn(len(steps))))
        try:
            wait(threads, seconds, FIRST_EXCEPTION)
        finally:
            stop.set()
    return sum((thread.result() for thread in threads), Counter())


class HeapInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def heap_bytes():
    """What glibc has handed out, which shows a leak long before the process's size does."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapInfo
    *_, mapped, _, _, in_arenas, _, _ = mallinfo2().counts
    return mapped + in_arenas


def megabytes(subjects):
    gc.collect()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    held = [one.collection.info() for one in subjects]
    sizes = {
        "process": resident_pages * resource.getpagesize(),
        "heap": heap_bytes(),
        "collections": sum(info.device_bytes + info.host_bytes for info in held),
        "allocators": sum(memory.total for memory in nf.stats().memory),
        "files": sum(info.file_bytes for info in held),
    }
    return {name: size / 1e6 for name, size in sizes.items()}


def report_growth(samples):
    third = len(samples) // 3
    for name in samples[0]:
        middle, last = (
            np.mean([sample[name] for sample in part])
            for part in (samples[third:-third], samples[-third:])
        )
        print(f"{name}: {middle:.1f} MB in the middle third, and {last:.1f} MB in the last")
        assert last <= MOST_GROWTH * middle, f"the {name} grew"


def main():
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("--rounds", type=int, default=60, help="each ends with a reopening")
    parser.add_argument("--seconds", type=float, default=10, help="of a round")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    random, calls, samples = np.random.default_rng(options.seed), Counter(), []
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        subjects = [
            Subject(Path(folder, "a.nf"), options.device, mmap=True, storage="f32", index="flat"),
            Subject(Path(folder, "b.nf"), options.device, storage="int8", index="hnsw"),
            Subject(None, options.device, storage="f16", index="hnsw"),
        ]
        for _ in range(options.rounds):
            calls += run_round(subjects, options.seconds, random)
            for subject in subjects:
                subject.reopen()
            samples.append(megabytes(subjects))
        for subject in subjects:
            subject.close()

    counts = ", ".join(f"{count:,} {name}" for name, count in calls.most_common())
    print(f"{time.monotonic() - start:.0f} s on {options.device}, true to the model: {counts}")
    for subject in subjects:
        if subject.wanted:
            print(f"{subject.name}: recall {subject.found / subject.wanted:.4f}")
            assert subject.found >= LEAST_RECALL * subject.wanted
    if options.rounds >= 15:
        report_growth(samples)


if __name__ == "__main__":
    main()
