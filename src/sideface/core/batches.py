"""Cut a long list into batches."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def in_batches(items: Iterable[T], size: int) -> list[list[T]]:
    """Return the items in order, in lists of `size`. The last list may be shorter."""
    listed = list(items)
    return [listed[start : start + size] for start in range(0, len(listed), size)]
