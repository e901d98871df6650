"""Words for messages, and words to search by."""

from __future__ import annotations

import re
from collections.abc import Callable


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def plain(name: str) -> str:
    """As one would type it in a hurry, which is also the order to sort it in."""
    from anyascii import anyascii

    words = re.sub("['`]", "", anyascii(name).lower())
    return " ".join(re.findall("[a-z0-9]+", words)) or name.casefold()


def matches(search: str) -> Callable[[str], bool]:
    """A test of whether a `plain` name holds all the searched words, in any order."""
    words = plain(search).split()
    return lambda name: all(word in name for word in words)
