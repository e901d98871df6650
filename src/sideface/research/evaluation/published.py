"""What Nadil et al. 2016 report, on FERET with hand-placed landmarks."""

from __future__ import annotations

from sideface.kcca.kernels import Kernel
from sideface.paper.regions import ALL, PARTS

PAIRS = 200
GAUSSIAN = Kernel("rbf", 0.5)
ALPHAS = (18.0, 19.0, 20.0, 21.0, 22.0)


def _without(*dropped: int) -> tuple[int, ...]:
    return tuple(number for number in ALL if number not in dropped)


# Each row of Tables 1 and 2, with its score out of 200.
TABLE_1 = {
    "linear": (Kernel("linear"), 109),
    **{
        f"polynomial {d}": (Kernel("poly", degree=d), n)
        for d, n in ((2, 120), (3, 120), (4, 118), (5, 116))
    },
    "Gaussian, σ = 0.5": (GAUSSIAN, 140),
}
TABLE_2 = {
    "all 14": (ALL, 140),
    **{
        f"without the {part}": (_without(*PARTS[part]), n)
        for part, n in (("chin", 90), ("mouth", 111), ("nose", 84), ("eye", 54))
    },
    "without 1 and 4": (_without(1, 4), 150),
    "without 8 and 10": (_without(8, 10), 112),
    "without 7 and 9": (_without(7, 9), 115),
    **{
        f"without {region}": (_without(region), n)
        for region, n in ((12, 125), (11, 127), (14, 119), (13, 126))
    },
}
BEST_REGIONS = _without(1, 4)
BEST_KERNELS = (Kernel("rbf", 0.41), Kernel("rbf", 0.39))
BEST = 153 / PAIRS

BY_GALLERY_SIZE = {200: 1.0, 600: BEST}
"""The only points of Figures 12 and 13 that the text states."""

TABLE_3 = (
    ("Zhang and Samaras", "CMU PIE", 68, 0.55),
    ("Wallhoff et al.", "Mugshot", 100, 0.60),
    ("Wallhoff and Rigoll", "FERET + Mugshot", 200, 0.42),
    ("Kanade and Yamada", "CMU PIE", 34, 0.40),
    ("Prince et al.", "FERET", 100, 0.92),
    ("Prince et al.", "XM2VTS", 100, 0.91),
    *(("Nadil et al.", "FERET", size, rank1) for size, rank1 in BY_GALLERY_SIZE.items()),
)
"""Study, data set, gallery size and rank-1."""

SCFACE = {"rank1": 0.52, "rank5": 0.73}
"""With 100 pairs and 30 other people."""
