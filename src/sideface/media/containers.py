"""Whether a video file ends before its own structure says it should, where FFmpeg does not tell."""

from __future__ import annotations

import os
import uuid
from typing import BinaryIO

_ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_PACK, _PROGRAM_END = b"\0\0\1\xba", b"\0\0\1\xb9"
_SAMPLE = 2**17


def ends_early(file: BinaryIO, container: str) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(0 if container == "asf" else max(size - _SAMPLE, 0))
    sample = file.read(_SAMPLE)
    if container == "asf" and (at := sample.find(_ASF_FILE_PROPERTIES)) >= 0:
        is_broadcast = sample[at + 88 : at + 89] and sample[at + 88] & 1
        return not is_broadcast and size < int.from_bytes(sample[at + 40 : at + 48], "little")
    if container == "mpegts":
        # Each packet starts with 0x47. Cameras put four bytes before it, and tuners 16 after it.
        layouts = ((188, 188), (192, 188), (204, 204))
        return not any(set(sample[-last::-step][:4]) == {0x47} for step, last in layouts)
    return container == "mpeg" and _last_pack_is_cut(sample[sample.rfind(_PACK) :])


def _last_pack_is_cut(pack: bytes) -> bool:
    """After its header, a pack is a row of packets that each state their length (ISO 13818-1)."""
    if len(pack) < 14:
        return pack.startswith(_PACK) and len(pack) != 12
    at = 14 + (pack[13] & 7) if pack[4] >> 6 == 1 else 12
    while pack.startswith(b"\0\0\1", at) and not pack.startswith(_PROGRAM_END, at):
        at += 6 + int.from_bytes(pack[at + 4 : at + 6])
    return at > len(pack)
