"""The photos that sideface is trained and measured on, and the folds that hold people out."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("SIDEFACE_SHARED", ROOT.parent / "shared"))
CFP, LONDON = SHARED / "data/cfp", SHARED / "data/london"
FAIRFACE, FACELESS = SHARED / "data/fairface", SHARED / "data/faceless"
BUILD = ROOT / "build"
FOLDS = ("1", "2", "3")

os.environ.setdefault("SIDEFACE_MODELS", str(SHARED / "models"))


@dataclass(frozen=True)
class Shot:
    """One photo. `pose` is frontal, quarter or profile, or "" if its set does not say."""

    source: str
    person: str
    pose: str
    path: Path


def shots() -> list[Shot]:
    """Every photo, in a fixed order in which a person's first frontal is the one to enrol."""
    cfp = [
        Shot("cfp", f"cfp-{path.parts[-3]}", path.parent.name, path)
        for path in sorted(CFP.glob("Data/Images/*/*/*.jpg"))
    ]
    poses = {"front": "frontal", "3quarter": "quarter", "profile": "profile"}
    london = [
        Shot("london", f"london-{path.stem[:3]}", poses[path.parent.name.split("_")[-1]], path)
        for path in sorted(LONDON.glob("*/*.jpg"))
    ]
    if not cfp or not london:
        raise SystemExit(f"CFP and London are not in {SHARED}/data. Set SIDEFACE_SHARED.")
    return cfp + london


def fairface() -> list[Shot]:
    """FairFace names nobody, so each photo counts as a person."""
    paths = sorted(FAIRFACE.glob("photos/*.jpg"), key=lambda path: int(path.stem))
    return [Shot("fairface", f"fairface-{path.stem}", "", path) for path in paths]


def faceless() -> list[Shot]:
    """Photos of animals, plants and things."""
    paths = sorted(FACELESS.glob("*.jpg"))
    return [Shot("faceless", f"faceless-{path.stem}", "", path) for path in paths]


@functools.cache
def held_out(fold: str) -> frozenset[str]:
    """The people whom a fold's models never see; nobody for the fold "all".

    Each fold holds out 100 of CFP's people, and a third of FairFace and of the faceless photos.
    Folds 1 and 2 hold out half of London each. Fold 3 holds out the whole of London, so its models
    have never seen a studio.
    """
    if fold == "all":
        return frozenset()
    k = FOLDS.index(fold)
    everyone = sorted({shot.person for shot in shots()})
    cfp = [person for person in everyone if person.startswith("cfp")]
    london = [person for person in everyone if person.startswith("london")]
    thirds = [shot.person for each in (fairface(), faceless()) for shot in each[k::3]]
    return frozenset(
        {*cfp[100 * k : 100 * k + 100], *(london if k == 2 else london[k::2]), *thirds}
    )


def weights_folder(fold: str) -> Path:
    """Where a fold's weights go. Those fitted on everyone are the ones that ship."""
    folder = ROOT / "src/sideface/weights" if fold == "all" else BUILD / f"fold{fold}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
