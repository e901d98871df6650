"""Format 2's checksums. A migration checks them, so that it puts no new seal on damaged data."""

from __future__ import annotations

import struct
import zlib

_CRC_BYTES = 4


def sealed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CRC_BYTES, "little")


def unsealed(blob: bytes) -> bytes | None:
    """Return a template's or a group vector's bytes, or None if they are damaged."""
    data = blob[:-_CRC_BYTES]
    return data if sealed(data) == blob else None


def of_vector(person: int, turn: float, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(struct.pack("<qd", person, turn)))


def of_crop(landmarks: str, level: float, x: float, y: float, jpeg: bytes) -> int:
    return zlib.crc32(jpeg, zlib.crc32(landmarks.encode() + struct.pack("<3d", level, x, y)))
