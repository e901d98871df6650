"""Typed values as JSON."""

from __future__ import annotations

import json
from typing import Any

import msgspec


class Value:
    """A dataclass that users may ask for as JSON."""

    def to_json(self) -> dict[str, Any]:
        """Made of dictionaries and lists, just as `json.loads` reads a command's output."""
        return json.loads(json.dumps(msgspec.to_builtins(self, enc_hook=_plain)))


def _plain(number: Any) -> Any:
    return number.tolist()
