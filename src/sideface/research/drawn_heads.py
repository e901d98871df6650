"""Draw the heads of made-up people at any yaw, with exact landmarks.

A head is a stack of horizontal slices. Yaw keeps every slice in its own image row, so hidden
surfaces are removed by one sort along each row. Lengths are in eye-to-chin units: y runs down from
the eyes, z towards the camera.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.floating[Any]]

_SKINS = np.array([[247, 214, 190], [226, 178, 142], [184, 128, 92], [108, 72, 52]])
_HAIRS = np.array([[24, 20, 20], [74, 48, 32], [150, 84, 40], [196, 164, 108], [170, 168, 166]])
_TRAITS = 40
_TEXTURE_SIZE = 256


@dataclass(frozen=True)
class Drawing:
    """An RGB picture of a head, and where its landmarks lie (hidden ones included)."""

    pixels: NDArray[np.uint8]
    landmarks: dict[str, tuple[float, float]]


def draw_head(person: int, yaw: float = 0.0, shot: int = 0, size: int = 320) -> Drawing:
    """Draw made-up person number `person`; a negative `yaw` turns the nose to the image's left.

    `shot` picks the light, backdrop, framing and grain, which say nothing of the person.
    """
    head = _Head(person)
    rng = np.random.default_rng([person, shot, round(yaw) + 360])
    unit = size * rng.uniform(0.27, 0.3)
    centre = size * (np.array([0.5, 0.44]) + rng.uniform(-0.015, 0.015, 2))
    angle = float(np.radians(yaw))
    cos, sin = float(np.cos(angle)), float(np.sin(angle))

    y = ((np.arange(size) - centre[1]) / unit).astype(np.float32)[:, None]
    around = np.linspace(-np.pi, np.pi, 3 * size, dtype=np.float32)[None, :]
    x, z = head.surface(around, y)
    across, depth = x * cos + z * sin, z * cos - x * sin
    colour = head.paint(around, x, y, z) * _light(across, depth, 1 / unit, rng)[..., None]

    columns = np.clip(np.rint(across * unit + centre[0]), 0, size - 1).astype(np.intp)
    far_first = np.argsort(depth, axis=1)
    shown = np.full((size, size), -1, np.intp)
    np.put_along_axis(shown, np.take_along_axis(columns, far_first, 1), far_first, 1)
    shown[y[:, 0] < head.top] = -1
    solid = cv2.morphologyEx((shown >= 0).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, 7)))
    shown = _fill_gaps(shown, np.take_along_axis(depth, np.maximum(shown, 0), 1))
    figure = np.take_along_axis(colour, np.maximum(shown, 0)[..., None], 1)
    backdrop = rng.uniform(175, 225) + rng.uniform(-14, 14, 3) + 9 * y[..., None]
    pixels = np.where(solid[..., None] > 0, figure, backdrop).astype(np.float32)
    grainy = cv2.GaussianBlur(pixels, (0, 0), size / 500) + rng.normal(0, 0.8, (size, size, 1))

    landmarks = {
        name: (float((px * cos + pz * sin) * unit + centre[0]), float(py * unit + centre[1]))
        for name, (px, py, pz) in head.landmarks().items()
    }
    return Drawing(np.clip(grainy, 0, 255).astype(np.uint8), landmarks)


def _fill_gaps(shown: NDArray[np.intp], depth: Grid) -> NDArray[np.intp]:
    """Where a pixel got no point, or only one from the far side, take its left neighbour's."""
    depth = np.where(shown >= 0, depth, -9).astype(np.float32)
    gap = cv2.morphologyEx(depth, cv2.MORPH_CLOSE, np.ones((1, 7))) - depth > 0.15
    source = np.maximum.accumulate(np.where(gap, 0, np.arange(shown.shape[1])), axis=1)
    return np.take_along_axis(shown, source, 1)


def _light(across: Grid, depth: Grid, step: float, rng: np.random.Generator) -> Grid:
    """Lambertian shading from a lamp near the camera."""
    (across_y, across_t), (depth_y, depth_t) = np.gradient(across), np.gradient(depth)
    normal = [-depth_t * step, depth_t * across_y - across_t * depth_y, across_t * step]
    lamp = np.array([rng.uniform(-0.2, 0.2), -0.35, 1.0], np.float32)
    lit = sum(n * part for n, part in zip(normal, lamp / np.linalg.norm(lamp), strict=True))
    lit = np.clip(lit / (np.sqrt(sum(n * n for n in normal)) + 1e-12), 0, 1)
    return np.asarray(0.5 + rng.uniform(0.48, 0.56) * lit, np.float32)


def _bump(offset: Grid, width: float) -> Grid:
    return np.exp(-np.minimum(np.square(offset / np.float32(width)), 30))


def _inside(distance: Grid, softness: float = 0.12) -> Grid:
    """1 where `distance` is below 1, fading to 0 just past it."""
    return np.clip((1 - distance) / np.float32(softness) + 0.5, 0, 1).astype(np.float32)


def _curve(y: Grid, knots: list[float], values: list[float], blur: float = 0.0) -> Grid:
    taps = np.linspace(-blur, blur, 7)
    return np.asarray(np.interp(y[..., None] + taps, knots, values).mean(-1), np.float32)


class _Head:
    """One person's shape and colouring, all drawn from their number."""

    def __init__(self, person: int) -> None:
        rng = np.random.default_rng([7, person])
        t = self.traits = [float(value) for value in rng.uniform(-1, 1, _TRAITS)]
        self.top = -1.02 + 0.06 * t[0]
        self.width, self.jaw = 0.63 + 0.05 * t[1], 0.5 + 0.06 * t[2]
        self.eye_x, self.eye_size = 0.275 + 0.025 * t[3], 0.125 + 0.018 * t[4]
        self.nose_y, self.nose_z = 0.35 + 0.04 * t[5], 0.19 + 0.045 * t[6]
        self.nose_width = 0.085 + 0.02 * t[7]
        self.mouth_y, self.mouth_width = 0.63 + 0.03 * t[8], 0.22 + 0.035 * t[9]
        self.lips, self.brow_y = 0.058 + 0.02 * t[10], -0.17 + 0.03 * t[11]
        self.chin_z = 0.72 + 0.045 * t[12]
        self.skin = np.array([np.interp(t[13], np.linspace(-1, 1, 4), c) for c in _SKINS.T])
        self.hair = _HAIRS[rng.choice(5, p=[0.35, 0.3, 0.1, 0.17, 0.08])] * rng.uniform(0.8, 1.2)
        self.iris = np.array([[70, 44, 28], [70, 110, 140], [80, 104, 66]])[rng.integers(3)]
        self.shirt = rng.uniform(40, 200, 3)
        self.grain = rng.normal(0, 1, (_TEXTURE_SIZE, _TEXTURE_SIZE)).astype(np.float32)

    def surface(self, around: Grid, y: Grid) -> tuple[Grid, Grid]:
        """x and z of the skin at each height `y` and angle `around` the head (0 is the nose)."""
        dome = np.sqrt(np.clip(1 - np.square(np.minimum(y + 0.25, 0) / (self.top + 0.25)), 0, 1))
        low = [0.1, 0.62, 0.9, 1.0, 1.04, 1.3, 1.55, 2.0]
        w, chin = self.width, self.chin_z
        half = _curve(y, low, [w, self.jaw + 0.03, 0.4, 0.38, 0.38, 0.42, 0.95, 1.25], 0.12) * dome
        front = _curve(y, low, [0.76, 0.78, chin + 0.02, chin, 0.26, 0.16, 0.34, 0.55], 0.02) * dome
        back = _curve(y, low, [0.88, 0.58, 0.54, 0.54, 0.55, 0.62, 0.74, 0.8], 0.2) * dome
        puff = 1 + (0.06 + 0.04 * self.traits[14]) * self._hair(around, y)
        cos = np.cos(around)
        blunt = _curve(y, [0.3, 0.95, 1.1], [1.3, 1.7, 1.0], 0.05)
        x = half * np.sin(around) * puff
        z = np.where(cos > 0, front * np.abs(cos) ** blunt, back * cos) * puff
        side = np.abs(x)
        ridge = [-0.08, self.nose_y - 0.04, self.nose_y + 0.04, self.nose_y + 0.115]
        nose = _curve(y, ridge, [0, self.nose_z, self.nose_z, 0], 0.025)
        relief = (
            nose * _bump(x, self.nose_width)
            + 0.05 * _bump(side - 0.11, 0.05) * _bump(y - self.nose_y - 0.04, 0.055)
            - 0.085 * _bump(side - self.eye_x, 0.17) * _bump(y, 0.1)
            + 0.025 * _bump(y - self.brow_y, 0.07) * _bump(x, 0.5)
            + 0.8 * self.lips * _bump(x, self.mouth_width) * _bump(y - self.mouth_y, 0.075)
            - 0.035 * _bump(x, self.mouth_width) * _bump(y - self.mouth_y, 0.016)
            - 0.025 * _bump(x, 0.2) * _bump(y - self.mouth_y - 0.15, 0.05)
        )
        x = x + np.sign(x) * 0.1 * _inside(self._ear(around, y), 0.5)
        return x.astype(np.float32), (z + relief * (cos > 0)).astype(np.float32)

    def paint(self, around: Grid, x: Grid, y: Grid, z: Grid) -> Grid:
        """The colour of each point of the surface."""
        t, side, facing = self.traits, np.abs(x), (z > 0.25).astype(np.float32)
        colour = self.skin.astype(np.float32) * (1 + self._skin_texture(around, y))[..., None]
        strands = self._noise(around * 3, y * 0.35, 0.9, 0.9)

        def coat(mask: Grid, tint: NDArray[np.float64] | list[int]) -> None:
            touched = mask > 0.004
            pigment = np.asarray(tint, np.float32)
            colour[touched] += mask[touched][:, None] * (pigment - colour[touched])

        def oval(cx: float, cy: float | Grid, rx: float, ry: float) -> Grid:
            return _inside(np.hypot((side - cx) / rx, (y - cy) / ry), 0.25) * facing

        beard = _inside((0.5 - 0.25 * side - y) / 0.3 + 1, 0.4) * (y < 1.05) * (z > 0.05)
        coat(beard * max(0.0, t[15] - 0.3) * np.clip(0.8 + 0.25 * strands, 0, 1), self.hair)
        eye, opening = self.eye_size, self.eye_size * (0.42 + 0.08 * t[16])
        coat(0.3 * oval(self.eye_x, -0.015, eye * 1.3, opening * 1.8), self.skin * 0.6)
        coat(0.9 * oval(self.eye_x, -0.009, eye * 1.08, opening * 1.12), [36, 26, 24])
        white = oval(self.eye_x, 0.0, eye, opening)
        coat(white, [236, 232, 226])
        coat(white * oval(self.eye_x, -0.004, 0.054, 0.054), self.iris)
        coat(oval(self.eye_x, -0.004, 0.022, 0.022), [10, 10, 12])
        arch = self.brow_y + (0.9 + 0.6 * t[17]) * np.square(side - self.eye_x - 0.04)
        coat(0.88 * oval(self.eye_x + 0.01, arch, 0.18, 0.032 + 0.014 * t[18]), self.hair * 0.7)
        coat(0.7 * oval(0.07, self.nose_y + 0.085, 0.04, 0.018), self.skin * 0.3)
        lip_line = self.mouth_y - (0.3 + 0.4 * t[19]) * np.square(x)
        coat(0.8 * oval(0, lip_line, self.mouth_width, self.lips), self.skin * [0.84, 0.52, 0.56])
        coat(0.85 * oval(0, lip_line, self.mouth_width * 1.04, 0.011), self.skin * 0.28)
        ear = self._ear(around, y)
        coat(0.55 * _bump(ear - 1, 0.12) + 0.5 * _bump(ear - 0.35, 0.25), self.skin * 0.55)
        hair = self._hair(around, y)
        coat(hair, self.hair)
        colour *= (1 + 0.12 * hair * strands)[..., None]
        coat(_inside((1.36 + 0.14 * np.cos(around) - y) + 1, 0.02), self.shirt)
        return colour

    def landmarks(self) -> dict[str, tuple[float, float, float]]:
        """x, y and z of each landmark."""
        around = np.linspace(0, np.pi / 2, 400, dtype=np.float32)[None, :]

        def on_skin(x: float, y: float) -> tuple[float, float, float]:
            xs, zs = self.surface(around, np.array([[y]], np.float32))
            return x, y, float(zs[0, np.argmin(np.abs(xs[0] - abs(x)))])

        middle = {"bridge": -0.03, "nose": self.nose_y, "mouth": self.mouth_y, "chin": 0.985}
        points = {name: on_skin(0, y) for name, y in middle.items()}
        for side, sign in (("left", -1), ("right", 1)):
            points[f"{side}_eye"] = on_skin(sign * self.eye_x, 0)
            points[f"{side}_mouth"] = on_skin(sign * self.mouth_width, self.mouth_y - 0.015)
            points[f"{side}_ear"] = (sign * self.width, 0.16, 0.03)
        return points

    def _ear(self, around: Grid, y: Grid) -> Grid:
        return np.hypot((np.abs(around) - 1.68) / 0.15, (y - 0.18) / 0.23)

    def _hair(self, around: Grid, y: Grid) -> Grid:
        t = self.traits
        fringe, nape = -0.58 + 0.12 * t[20], 0.72 + 0.3 * t[21]
        line = np.interp(np.abs(around), [0, 0.7, 1.3, 1.8, 2.1], [fringe, fringe, 0, -0.05, nape])
        return _inside(y - line + 1, 0.05) * (1 - _inside(self._ear(around, y) - 0.1))

    def _noise(self, u: Grid, v: Grid, blur_u: float, blur_v: float) -> Grid:
        grain = cv2.GaussianBlur(self.grain, (0, 0), sigmaX=blur_u, sigmaY=blur_v)
        us, vs = (np.ascontiguousarray(a, np.float32) for a in np.broadcast_arrays(u * 60, v * 90))
        noise = cv2.remap(grain / grain.std(), us, vs, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        return np.asarray(noise, np.float32)

    def _skin_texture(self, around: Grid, y: Grid) -> Grid:
        """Fine lines, whose coarseness and direction differ by person and by band of the face."""
        texture = np.zeros((y.shape[0], around.shape[1]), np.float32)
        for band, height in enumerate((-0.24, 0.08, 0.22, 0.44, 0.66, 0.88)):
            coarse, slant, depth = self.traits[22 + 3 * band : 25 + 3 * band]
            blur = 1.25 * 1.6**coarse
            lines = self._noise(around, y, blur * 2.6**slant, blur / 2.6**slant)
            texture += lines * 1.7**depth * _bump(y - height, 0.1)
        return 0.04 * texture
