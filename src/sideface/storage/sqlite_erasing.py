"""Leave no deleted byte in a SQLite file, without rewriting it.

`secure_delete` zeroes deleted rows and freed pages. But a row that was once moved to another page
may have left a copy in its old page's unallocated region, which SQLite never reads and never
clears. The layout is that of "Database File Format", section 1.6, on sqlite.org.
"""

from __future__ import annotations

import mmap
import os
import struct
from pathlib import Path

# The first byte of a b-tree page, and the size of its header. Any other page starts with the high
# byte of a page's number, which is smaller.
_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}
_MOST_PAGES, _MAPPED_BYTES = 2 << 24, 2**26
_FILE_HEADER, _CHANGE_COUNTERS = 100, (24, 92)


def clear_unallocated(path: Path) -> bool:
    """Under an exclusive lock, which closing the file then ends. Returns False, having done
    nothing, where only VACUUM is safe: with a write-ahead log, auto-vacuum, or locks that forbid
    this."""
    if os.name != "posix":
        return False
    with (
        path.open("r+b", buffering=0) as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        size = int.from_bytes(data[16:18])
        size = 2**16 if size == 1 else size
        if data[18] != 1 or data[20] or any(data[52:56]) or len(data) // size >= _MOST_PAGES:
            return False
        zeros = bytes(size)
        for page in range(0, len(data), size):
            if not page % _MAPPED_BYTES:  # Or the whole file would count as this process's memory.
                data.madvise(mmap.MADV_DONTNEED)
            header = page or _FILE_HEADER
            kind, _, cells, content = struct.unpack_from(">BHHH", data, header)
            if kind in _HEADERS:
                start, end = header + _HEADERS[kind] + 2 * cells, page + (content or 2**16)
                if start < end <= page + size and not zeros.startswith(data[start:end]):
                    os.pwrite(file.fileno(), zeros[: end - start], start)
        # Each connection now drops the pages that it holds, and cannot write them back as they
        # were.
        counter = ((int.from_bytes(data[24:28]) + 1) % 2**32).to_bytes(4)
        for at in _CHANGE_COUNTERS:
            os.pwrite(file.fileno(), counter, at)
        os.fsync(file.fileno())
    return True
