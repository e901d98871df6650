"""Random training crops for the landmarker: heads off centre and spoilt, and crops of no face."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from sideface.core.geometry import MIRRORED, NAMES, Similarity, average_face, visibility
from sideface.core.pictures import Picture, Pixels
from sideface.detection.landmarker import CROP, CROP_TO_FACE
from training import spoil
from training.landmark_labels import Head, Scene

Item = TypeVar("Item")
Place = tuple[Picture, Similarity]

_KEY_POINTS = [NAMES.index(name) for name in ("left_eye", "right_eye", "nose", "mouth")]
_NOWHERE = np.full(len(NAMES), np.nan, complex)
_NO_FACE = [np.nan, 0, 0, np.nan, 0]


class Crops:
    """Draws (pixels, landmarks in the crop, [yaw / 90, promise, confidence, covered, trust]).

    NaN stands for an answer that is not known or does not matter. `decoys` are places without a
    face that have fooled the network.
    """

    def __init__(self, heads: list[Head], scenes: list[Scene], backs: list[Scene]) -> None:
        self.heads, self.scenes, self.backs = heads, scenes, backs
        self.rng = np.random.default_rng(0)
        self.clutter = [Picture.from_pixels(self._clutter()) for _ in range(24)]
        self.suspects = [(scene.picture, frame) for scene in scenes for frame in scene.suspects]
        self.decoys: list[Place] = []
        self.order = np.repeat(np.arange(len(heads)), [_how_often(head) for head in heads])

    def batch(self, size: int, seed: int) -> tuple[np.ndarray, ...]:
        """The same crops for the same seed, whichever process draws them."""
        own = copy.copy(self)
        own.rng = np.random.default_rng(seed)
        return tuple(map(np.array, zip(*(own._one() for _ in range(size)), strict=True)))

    def start_without_face(self) -> tuple[Place, Head | None]:
        """A place from which to look for decoys, and the head that lies near it, if any."""
        kind = self.rng.random()
        if kind < 0.25:
            head = self._pick(self.heads)
            return (head.picture, head.frame @ self._miss()), head
        if kind < 0.45:
            picture, frame = self._pick(self.suspects)
            return (picture, frame @ self._near(wide=True)), None
        if kind < 0.5:
            return self._back(), None
        picture, to_scene = self._somewhere()
        return (picture, to_scene @ CROP_TO_FACE.inverse), None

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[self.rng.integers(len(items))]

    def _one(self) -> tuple[Pixels, np.ndarray, list[float]]:
        rng = self.rng
        head, kind = self.heads[self._pick(self.order)], rng.random()
        if kind < 0.22:
            return self._recoloured(self._without_face(kind / 0.22)), _NOWHERE, _NO_FACE
        is_face, wide = kind > 0.28, kind < 0.56 and head.trust > 0
        offset = self._near(wide) if is_face else self._miss()
        to_picture = head.frame @ offset @ CROP_TO_FACE
        pixels = self._crop(head.picture, to_picture)
        if not is_face:
            return self._spoilt(pixels), _NOWHERE, _NO_FACE

        points, yaw, covered = to_picture.inverse(head.points), head.yaw, 0.0
        if rng.random() < 0.26:
            where = to_picture.inverse(head.frame(average_face(yaw)))[_KEY_POINTS]
            covered = self._cover(pixels, where, visibility(yaw)[_KEY_POINTS])
        if rng.random() < 0.5:
            pixels, points, yaw = cv2.flip(pixels, 1), CROP - 1 - points[MIRRORED].conj(), -yaw
        in_sight = np.nan if covered > 0.9 else 1
        in_frame = np.nan if wide or covered > 0.7 else 1
        return self._spoilt(pixels), points, [yaw / 90, in_sight, in_frame, covered, head.trust]

    def _without_face(self, kind: float) -> Pixels:
        rng = self.rng
        if kind > 0.72:
            picture, to_picture = self._somewhere()
        else:
            fooled = self.decoys if kind < 0.52 and self.decoys else self.suspects
            picture, frame = self._back() if kind > 0.6 else self._pick(fooled)
            to_picture = frame @ self._near(wide=False) @ CROP_TO_FACE
        if rng.random() < 0.5:
            # Cut as tight as the faces are, so that a photo's edge does not tell a face.
            width, height = rng.integers(36, 58, 2).tolist()
            turn = np.exp(1j * rng.normal(0, 0.2))
            to_crop = Similarity(turn, CROP / 2 * (1 + 1j) - turn * complex(width, height) / 2)
            picture = Picture.from_pixels(picture.warp(to_picture @ to_crop, width, height))
            to_picture = to_crop.inverse
        return self._crop(picture, to_picture)

    def _back(self) -> Place:
        back = self._pick(self.backs)
        return back.picture, back.suspects[0] @ self._near(wide=True)

    def _recoloured(self, pixels: Pixels) -> Pixels:
        """Often in the colours of skin, so that colour alone does not tell a face."""
        rng = self.rng
        if rng.random() < 0.25:
            tint = np.array([1.15, 0.92, 0.78]) * rng.uniform(0.6, 1.1)
            tones = spoil.grey(255 - pixels if rng.random() < 0.2 else pixels)
            pixels = cv2.transform(tones, np.diag(tint))
        return self._spoilt(cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels)

    def _spoilt(self, pixels: Pixels) -> Pixels:
        """Past the usual faults: stage lights, deep shade, and a face far smaller than the crop."""
        rng = self.rng
        light, size = rng.random(2)
        if light < 0.12:
            gain = rng.uniform(0.15, 1.4, 3) if light < 0.05 else np.full(3, rng.uniform(0.2, 0.6))
            pixels = cv2.transform(pixels, np.diag(gain))
        if size < 0.08:
            pixels = cv2.resize(spoil.shrunk(pixels, rng.uniform(0.25, 0.5)), (CROP, CROP))
        return spoil.at_random(pixels, rng)

    def _near(self, wide: bool) -> Similarity:
        a, b, c, d = np.clip(self.rng.normal(size=4), -2, 2)
        zoom, roll, shift = (0.24, 0.36, 0.24) if wide else (0.08, 0.11, 0.07)
        return _about_middle(np.exp(zoom * a + 1j * roll * b), shift * complex(c, d))

    def _miss(self) -> Similarity:
        """A frame that is turned over, off the face, far too close or far too wide."""
        rng, kind = self.rng, self.rng.random()
        anywhere = np.exp(2j * np.pi * rng.random())
        if kind < 0.4:
            turned = np.exp(1j * rng.uniform(1.25, 2 * np.pi - 1.25))
            return _about_middle(turned, 0) @ self._near(wide=False)
        if kind < 0.65:
            return _about_middle(rng.uniform(0.5, 1.1), rng.uniform(1.25, 2) * anywhere)
        if kind < 0.93:
            return _about_middle(rng.uniform(0.12, 0.38), rng.uniform(0, 1.2) * anywhere)
        return _about_middle(rng.uniform(2.6, 4), rng.uniform(0, 2) * anywhere)

    def _crop(self, picture: Picture, to_picture: Similarity) -> Pixels:
        """Most photos end at the face, so what lies past them is black, smeared or a scene."""
        kind = self.rng.random()
        if kind < 0.25:
            return picture.warp(to_picture, CROP, CROP)
        pixels = picture.warp(to_picture, CROP, CROP, cv2.BORDER_REPLICATE)
        if kind < 0.5:
            return pixels
        outside = cv2.inRange(picture.warp(to_picture, CROP, CROP), (0, 0, 0), (0, 0, 0))
        share = cv2.blur(outside, (9, 9)).astype(np.float32) / 255
        return cv2.blendLinear(self._scene(), pixels, share, 1 - share)

    def _scene(self) -> Pixels:
        scene, to_scene = self._somewhere()
        return scene.warp(to_scene, CROP, CROP, cv2.BORDER_REFLECT)

    def _somewhere(self) -> Place:
        rng = self.rng
        scene = self._pick(self.clutter) if rng.random() < 0.1 else self._pick(self.scenes).picture
        roll = 2 * np.pi * rng.random() if rng.random() < 0.5 else rng.normal(0, 0.2)
        turn = np.exp(rng.uniform(-1.2, 1.8) + 1j * roll)
        x, y = rng.uniform(0.1, 0.9, 2)
        shift = complex(x * scene.width, y * scene.height)
        return scene, Similarity(turn, shift - turn * CROP / 2 * (1 + 1j))

    def _cover(self, pixels: Pixels, key_points: np.ndarray, shown: np.ndarray) -> float:
        """Hide a part of the crop; return the share of the eyes, nose and mouth that it hides."""
        rng, kind = self.rng, self.rng.random()
        mask = np.zeros((CROP, CROP), np.uint8)
        box = (tuple(rng.uniform(10, 54, 2)), tuple(rng.uniform(8, 46, 2)), rng.normal(0, 25))
        if kind < 0.2:  # The photo's edge.
            away = 1j ** rng.integers(4) * (CROP + rng.uniform(0, 16))
            box = ((32 + away.real, 32 + away.imag), (2 * CROP, 2 * CROP), rng.normal(0, 8))
        if kind > 0.6:
            cv2.ellipse(mask, box, 1, -1)
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 1)
        cv2.copyTo(np.zeros_like(pixels) if kind < 0.2 else self._obstacle(), mask, pixels)
        x, y = (np.clip(v, 0, CROP - 1).astype(int) for v in (key_points.real, key_points.imag))
        return float(mask[y, x] @ shown / shown.sum())

    def _obstacle(self) -> Pixels:
        """A thing, a flat colour, a patch of skin for a hand, or hair."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.4:
            return self._scene()
        if kind < 0.65:
            colour = np.clip(rng.uniform(-40, 290) + rng.normal(0, 25, 3), 0, 255)
            return np.full((CROP, CROP, 3), colour, np.uint8)
        if kind < 0.85:
            head = self._pick(self.heads)
            picture, frame = head.picture, head.frame @ Similarity(0.2, 0.3j)
        else:
            back = self._pick(self.backs)
            picture, frame = back.picture, back.suspects[0] @ Similarity(0.45, -0.5j)
        frame = frame @ Similarity(np.exp(2j * np.pi * rng.random()), 0)
        return picture.warp(frame @ CROP_TO_FACE, CROP, CROP, cv2.BORDER_REFLECT)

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


def _how_often(head: Head) -> int:
    """Turned heads are the scarce and the hard case, and a set's own points the best teacher."""
    if head.person == "made-up":
        return 2
    turned = abs(head.yaw) > 25
    return 1 + turned if head.person.startswith("fairface") else 6 if turned else 2


def _about_middle(turn: complex, shift: complex) -> Similarity:
    return Similarity(turn, shift + 0.36j * (1 - turn))
