"""How long jobs report their progress. The library stays silent unless it is given a reporter."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], total: int, what: str) -> Iterable[Item]:
        """Pass `items` through, showing how many have gone by."""


def silent(items: Iterable[Item], total: int, what: str) -> Iterable[Item]:
    return items
