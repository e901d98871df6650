"""Random training crops for the landmarker: heads off centre and spoilt, and crops of no face."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import skimage.data

from sideface.core.geometry import MIRRORED, NAMES, Similarity, average_face, visibility
from sideface.core.pictures import Picture, Pixels
from sideface.detection.landmarker import CROP, CROP_TO_FACE, Landmarker
from training import spoil
from training.landmark_labels import Head

# Public-domain and CC0 samples of scikit-image that show nobody.
_SCENES = [
    *("brick.png", "chelsea.png", "coffee.png", "grass.png", "gravel.png", "rocket.jpg"),
    *("horse.png", "ihc.png", "text.png", "clock_motion.png", "hubble_deep_field.jpg"),
    *("retina.jpg", "cell.png", "phantom.png", "chessboard_RGB.png", "color.png", "coins.png"),
]
_KEY_POINTS = [NAMES.index(name) for name in ("left_eye", "right_eye", "nose", "mouth")]
_NOWHERE = np.full(len(NAMES), np.nan, complex)
_NO_FACE = [np.nan, 0, 0, np.nan]


class Crops:
    """Draws (pixels, landmarks in the crop, [yaw / 90, promise, confidence, covered]).

    NaN stands for an answer that is not known or does not matter.
    """

    def __init__(self, heads: list[Head], rng: np.random.Generator) -> None:
        self.heads, self.rng = heads, rng
        self.pictures = [Picture.from_pixels(head.pixels) for head in heads]
        folder = Path(skimage.data.__file__).parent
        scenes = [cv2.imread(str(folder / name), cv2.IMREAD_COLOR_RGB) for name in _SCENES]
        self.scenes = [
            Picture.from_pixels(s) for s in scenes + [self._clutter() for _ in range(24)]
        ]
        self.decoys: list[tuple[Picture, Similarity]] = []
        # Profiles are the scarce and the hard case.
        often = [3 if abs(head.yaw) > 34 and head.person != "made-up" else 1 for head in heads]
        self.order = np.repeat(np.arange(len(heads)), often)

    def batch(self, size: int) -> tuple[np.ndarray, ...]:
        return tuple(
            np.array(part) for part in zip(*(self._one() for _ in range(size)), strict=True)
        )

    def collect_decoys(self, landmarker: Landmarker, tries: int) -> None:
        """Let the network settle where there is no face, and keep the places that fool it."""
        rng = self.rng
        for _ in range(tries):
            i = rng.integers(len(self.heads))
            if rng.random() < 0.6:
                picture, start = self._somewhere()
                estimate = landmarker.settle(picture, start @ CROP_TO_FACE.inverse)
            else:
                picture, true = self.pictures[i], self.heads[i].frame
                estimate = landmarker.settle(picture, true @ self._miss())
                off = true.inverse @ estimate.frame
                if (
                    abs(off(0.36j) - 0.36j) < 0.9
                    and 0.45 < off.scale < 2.4
                    and abs(off.degrees) < 70
                ):
                    continue
            if estimate.confidence > 0.02 and 3 < estimate.frame.scale < picture.long_side:
                self.decoys.append((picture, estimate.frame))

    def _one(self) -> tuple[Pixels, np.ndarray, list[float]]:
        rng = self.rng
        i = self.order[rng.integers(len(self.order))]
        head, kind = self.heads[i], rng.random()
        if kind < 0.09 and self.decoys:
            picture, frame = self.decoys[rng.integers(len(self.decoys))]
            pixels = self._crop(picture, frame @ self._near(wide=False) @ CROP_TO_FACE)
            return self._recoloured(pixels), _NOWHERE, _NO_FACE
        if kind < 0.14:
            return self._recoloured(self._scene()), _NOWHERE, _NO_FACE
        is_face, wide = kind > 0.21, kind < 0.52 and not head.rough
        offset = self._near(wide) if is_face else self._miss()
        to_picture = head.frame @ offset @ CROP_TO_FACE
        pixels = self._crop(self.pictures[i], to_picture)
        if not is_face:
            return spoil.at_random(pixels, rng), _NOWHERE, _NO_FACE

        points, yaw, covered = to_picture.inverse(head.points), head.yaw, 0.0
        if rng.random() < 0.22:
            where = to_picture.inverse(head.frame(average_face(yaw)))[_KEY_POINTS]
            covered = self._cover(pixels, where, visibility(yaw)[_KEY_POINTS])
        if rng.random() < 0.5:
            pixels, points, yaw = cv2.flip(pixels, 1), CROP - 1 - points[MIRRORED].conj(), -yaw
        plain_to_see = np.nan if wide or covered > 0.7 else 1
        return spoil.at_random(pixels, rng), points, [yaw / 90, 1, plain_to_see, covered]

    def _recoloured(self, pixels: Pixels) -> Pixels:
        """The few scenes in other colours, so that the network cannot learn them by heart."""
        rng = self.rng
        if rng.random() < 0.5:
            tint = np.array([1.15, 0.92, 0.78]) if rng.random() < 0.6 else rng.uniform(0.6, 1.3, 3)
            tones = spoil.grey(255 - pixels if rng.random() < 0.3 else pixels)
            pixels = cv2.transform(tones, np.diag(tint))
        return spoil.at_random(cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels, rng)

    def _near(self, wide: bool) -> Similarity:
        a, b, c, d = np.clip(self.rng.normal(size=4), -2, 2)
        zoom, roll, shift = (0.24, 0.33, 0.24) if wide else (0.08, 0.11, 0.07)
        return _about_middle(np.exp(zoom * a + 1j * roll * b), shift * complex(c, d))

    def _miss(self) -> Similarity:
        """A frame that is turned over, off the face, far too close or far too wide."""
        rng, kind = self.rng, self.rng.random()
        anywhere = np.exp(2j * np.pi * rng.random())
        if kind < 0.4:
            return _about_middle(np.exp(1j * rng.uniform(1.25, 2 * np.pi - 1.25)), 0) @ self._near(
                False
            )
        if kind < 0.65:
            return _about_middle(rng.uniform(0.5, 1.1), rng.uniform(1.25, 2) * anywhere)
        if kind < 0.93:
            return _about_middle(rng.uniform(0.12, 0.38), rng.uniform(0, 1.2) * anywhere)
        return _about_middle(rng.uniform(2.6, 4), rng.uniform(0, 2) * anywhere)

    def _crop(self, picture: Picture, to_picture: Similarity) -> Pixels:
        """CFP's photos end at the face, so what lies past them is black, smeared or a scene."""
        kind = self.rng.random()
        pixels = picture.warp(to_picture, CROP, CROP, cv2.BORDER_REPLICATE if kind < 0.2 else 0)
        if kind > 0.7:
            outside = cv2.inRange(pixels, (0, 0, 0), (0, 0, 0))
            cv2.copyTo(self._scene(), outside, pixels)
        return pixels

    def _scene(self) -> Pixels:
        scene, to_scene = self._somewhere()
        return scene.warp(to_scene, CROP, CROP, cv2.BORDER_REFLECT)

    def _somewhere(self) -> tuple[Picture, Similarity]:
        rng = self.rng
        scene = self.scenes[rng.integers(len(self.scenes))]
        turn = np.exp(rng.uniform(-1.2, 1.8) + 2j * np.pi * rng.random())
        shift = complex(rng.uniform(0, scene.width), rng.uniform(0, scene.height))
        return scene, Similarity(turn, shift - turn * CROP / 2 * (1 + 1j))

    def _cover(self, pixels: Pixels, key_points: np.ndarray, shown: np.ndarray) -> float:
        """Hide a part of the crop; return the share of the eyes, nose and mouth that it hides."""
        rng = self.rng
        mask = np.zeros((CROP, CROP), np.uint8)
        box = (tuple(rng.uniform(10, 54, 2)), tuple(rng.uniform(8, 46, 2)), rng.normal(0, 25))
        if rng.random() < 0.5:
            cv2.ellipse(mask, box, 1, -1)
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 1)
        plain = np.full_like(pixels, np.clip(rng.uniform(-40, 290) + rng.normal(0, 25, 3), 0, 255))
        cv2.copyTo(self._scene() if rng.random() < 0.6 else plain, mask, pixels)
        x, y = (np.clip(v, 0, CROP - 1).astype(int) for v in (key_points.real, key_points.imag))
        return float(mask[y, x] @ shown / shown.sum())

    def _clutter(self) -> Pixels:
        """Overlapping shapes of all sizes, whose statistics are close to those of real scenes."""
        rng = self.rng
        pixels = np.zeros((400, 400, 3), np.uint8)
        for size in np.sort(6 / rng.uniform(0.012, 1, 500))[::-1]:
            colour = np.clip(rng.uniform(10, 250) + rng.normal(0, 30, 3), 0, 255).tolist()
            box = (
                tuple(rng.uniform(0, 400, 2)),
                (size, size * rng.uniform(0.2, 2)),
                rng.uniform(0, 180),
            )
            if rng.random() < 0.6:
                cv2.ellipse(pixels, box, colour, -1, cv2.LINE_AA)
            else:
                cv2.fillConvexPoly(pixels, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
        return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 3))


def _about_middle(turn: complex, shift: complex) -> Similarity:
    return Similarity(turn, shift + 0.36j * (1 - turn))
