"""The 14 regions, as data: rectangles that hang on the landmarks of a normalised face.

The numbering follows the paper's Table 2. Its Figure 9 was not available, so the sizes are ours.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

Block = tuple[float, float, float, float]
"""Left, top, right and bottom, in face units from the block's landmark."""

# Each part is one block on its landmark, cut into rows and columns and numbered in reading order.
GRIDS = {"eye": (2, 3), "nose": (2, 2), "mouth": (1, 2), "chin": (1, 2)}
PARTS = {"eye": (1, 2, 3, 4, 5, 6), "nose": (7, 8, 9, 10), "mouth": (11, 12), "chin": (13, 14)}
ALL = tuple(range(1, 15))

FRONTAL: dict[str, Block] = {
    "eye": (-0.21, -0.3, 0.24, 0.14),
    "nose": (-0.14, -0.22, 0.42, 0.18),
    "mouth": (-0.12, -0.14, 0.5, 0.16),
    "chin": (-0.02, -0.3, 0.46, 0.04),
}
PROFILE: dict[str, Block] = {
    "eye": (-0.21, -0.3, 0.24, 0.14),
    "nose": (0.0, -0.22, 0.6, 0.18),
    "mouth": (-0.02, -0.14, 0.5, 0.16),
    "chin": (-0.02, -0.3, 0.56, 0.04),
}


def rectangles(
    blocks: Mapping[str, Sequence[float]], landmarks: Mapping[str, complex]
) -> list[tuple[complex, complex]]:
    """The top left and bottom right corners of regions 1 to 14."""
    corners = []
    for part, (rows, columns) in GRIDS.items():
        left, top, right, bottom = blocks[part]
        size = complex((right - left) / columns, (bottom - top) / rows)
        for row in range(rows):
            for column in range(columns):
                start = landmarks[part] + complex(left + column * size.real, top + row * size.imag)
                corners.append((start, start + size))
    return corners
