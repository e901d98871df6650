"""A FAISS index that scans 4-bit product codes, and from which people can be deleted.

A profile scores barely above the best of a million strangers, so indexes that visit only some of
the vectors (IVF, HNSW) lose it. This one visits them all, in compressed form.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from sideface.core.arrays import Matrix

_CODES = 96  # for each vector, of two dimensions each
_SHORTLIST = 100


class CompressedIndex:
    def __init__(self, index: Any, mean: Matrix, axes: Matrix, ids: NDArray[np.int64]) -> None:
        self._index, self._mean, self._axes, self.ids = index, mean, axes, ids

    @property
    def last_id(self) -> int:
        return int(self.ids[-1]) if len(self.ids) else 0

    @classmethod
    def train(cls, sample: Matrix) -> CompressedIndex:
        import faiss

        mean = sample.mean(axis=0)
        codes = min(_CODES, sample.shape[1] // 4 * 2)
        axes = np.linalg.eigh(np.cov(sample, rowvar=False))[1][:, ::-1][:, : 2 * codes]
        # Each code gets one strong and one weak axis, so that all codes carry about as much.
        order = np.column_stack([np.arange(codes), np.arange(2 * codes - 1, codes - 1, -1)]).ravel()
        axes = np.ascontiguousarray(axes[:, order], np.float32)
        index = faiss.IndexPQFastScan(2 * codes, codes, 4, faiss.METRIC_INNER_PRODUCT)
        index.pq.cp.min_points_per_centroid = 1  # Or it prints a warning for each code.
        index.train((sample - mean) @ axes)
        return cls(index, mean, axes, np.zeros(0, np.int64))

    def add(self, ids: NDArray[np.int64], vectors: Matrix) -> None:
        self._index.add((vectors - self._mean) @ self._axes)
        self.ids = np.concatenate([self.ids, ids])

    def keep(self, live: NDArray[np.int64]) -> None:
        """Delete every vector whose id is not in `live`, leaving none of its bytes."""
        import faiss

        kept = np.isin(self.ids, live)
        self._index.remove_ids(np.flatnonzero(~kept))
        self.ids = self.ids[kept]
        # Codes are stored in blocks, and FAISS leaves old ones in the last block's spare places.
        packer, blank = self._index.get_CodePacker(), np.zeros(self._index.code_size, np.uint8)
        codes = faiss.rev_swig_ptr(self._index.codes.data(), self._index.codes.size())
        for place in range(self._index.ntotal, self._index.ntotal2):
            packer.pack_1(blank, place % packer.nvec, codes.reshape(-1, packer.block_size)[-1:])

    def search(self, vector: Matrix, count: int) -> list[int]:
        _, places = self._index.search((vector @ self._axes)[None], _SHORTLIST + 4 * count)
        return self.ids[places[places >= 0]].tolist()

    def to_bytes(self) -> bytes:
        import faiss

        arrays = {"mean": self._mean, "axes": self._axes, "ids": self.ids}
        data = safetensors.numpy.save({**arrays, "faiss": faiss.serialize_index(self._index)})
        return data + zlib.crc32(data).to_bytes(4)

    @classmethod
    def from_bytes(cls, data: bytes) -> CompressedIndex | None:
        """None if the bytes are damaged, or this FAISS cannot read them."""
        import faiss

        if zlib.crc32(memoryview(data)[:-4]).to_bytes(4) != data[-4:]:
            return None
        arrays = safetensors.numpy.load(data[:-4])
        try:
            index = faiss.deserialize_index(arrays["faiss"])
        except RuntimeError:
            return None
        return cls(index, arrays["mean"], arrays["axes"], arrays["ids"])
