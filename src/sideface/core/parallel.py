"""Work on many photos at once: one thread a core, results in order, memory bounded."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

stopping = threading.Event()
"""Set by a program that is about to end, so that no worker goes on waiting."""

LARGE_PIXELS = 20_000_000
"""Each worker has room for so many. A picture with more is very large."""

_room, _work, _held = threading.Condition(), threading.local(), list[int]()
_holding, _holders, _limits = threading.RLock(), 0, contextlib.ExitStack()


def worker_count() -> int:
    """One worker for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """`map` on all cores. The decoders and networks release Python's lock, so threads suffice."""
    rest = iter(items)
    first = list(itertools.islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    workers = worker_count()
    running: collections.deque[Future[Result]] = collections.deque()
    with single_threaded_libraries(), ThreadPoolExecutor(workers) as pool:
        try:
            for item in itertools.chain(first, rest):
                running.append(pool.submit(one_item, work, item))
                if len(running) > 6 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def one_item(work: Callable[..., Result], *arguments: Any) -> Result:
    """Do a worker's job, within which it may `take_turns`."""
    _work.pixels = 0
    try:
        return work(*arguments)
    finally:
        if pixels := vars(_work).pop("pixels"):
            with _room:
                _held.remove(pixels)
                _room.notify_all()


def take_turns(pixels: int) -> None:
    """Before a picture is decoded at large. From here to the end of the job, the workers hold only
    so many very large pictures as their number allows for, and at least one."""
    if pixels > LARGE_PIXELS and getattr(_work, "pixels", None) == 0:
        with _room:
            room = LARGE_PIXELS * worker_count()
            _room.wait_for(lambda: not _held or sum(_held) + pixels <= room)
            _held.append(pixels)
            _work.pixels = pixels


@contextlib.contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Keep BLAS and OpenCV from starting threads of their own, which would only fight ours."""
    global _holders
    with _holding:
        # Batches may overlap, so the first sets the limits and the last lifts them.
        if not _holders:
            _limits.callback(cv2.setNumThreads, cv2.getNumThreads())
            _limits.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            cv2.setNumThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _holding:
            _holders -= 1
            if not _holders:
                _limits.close()


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
