"""Fit the demo's model, on drawn heads that the demo never shows."""

from __future__ import annotations

import tempfile
from pathlib import Path

from sideface import load_engine, read_dataset
from sideface.paper.regions import ALL
from sideface.research.demo import MODEL, TRAINING, draw_all
from sideface.research.learning.bridges import Choice
from sideface.research.learning.fitting import fit_observed
from sideface.research.learning.observations import observe

# The polynomial kernel that `fit` would choose does no better, and takes five times the bytes.
_LINEAR = Choice(ALL, ridge=1.0, weighting=0.0)


def train() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draw_all(
            (n, yaw, 0, Path(scratch, str(n), f"{view}.jpg"))
            for n in TRAINING
            for view, yaw in (("front", 0), ("side", 90 * (-1) ** n))
        )
        engine = load_engine("paper")
        observed = observe(engine, read_dataset(scratch).samples)
    fit_observed(engine, observed, choice=_LINEAR).save(MODEL)
    MODEL.chmod(0o644)
    print("The demo's model is fitted", flush=True)
