"""Name a person from a profile photo when only a frontal photo of them is known."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from sideface.core.errors import (
    DataError,
    FaceError,
    GalleryError,
    ModelError,
    NotEnrolledError,
    PhotoError,
    SidefaceError,
    UsageError,
)
from sideface.core.version import VERSION as __version__

if TYPE_CHECKING:
    from sideface.core.faces import Candidate as Candidate
    from sideface.core.faces import Face as Face
    from sideface.core.faces import Identification as Identification
    from sideface.core.listed import ListedFace as ListedFace
    from sideface.kcca.estimator import KernelCCA as KernelCCA
    from sideface.library.gallery import Gallery as Gallery
    from sideface.library.tracking import track as track
    from sideface.media.sources import read_sources as read_sources
    from sideface.recognition.loading import load_engine as load_engine
    from sideface.recognition.verification import locate_faces as locate_faces
    from sideface.recognition.verification import verify as verify
    from sideface.research.datasets.reading import read_dataset as read_dataset
    from sideface.research.evaluation.evaluate import evaluate as evaluate
    from sideface.research.features import PaperFeatures as PaperFeatures
    from sideface.research.learning.calibrating import calibrate as calibrate
    from sideface.research.learning.fitting import fit as fit

# Each name is imported on first use, so that `sideface --help` starts without NumPy.
_HOMES = {
    "Candidate": "core.faces",
    "Face": "core.faces",
    "Gallery": "library.gallery",
    "Identification": "core.faces",
    "KernelCCA": "kcca.estimator",
    "ListedFace": "core.listed",
    "PaperFeatures": "research.features",
    "calibrate": "research.learning.calibrating",
    "evaluate": "research.evaluation.evaluate",
    "fit": "research.learning.fitting",
    "load_engine": "recognition.loading",
    "locate_faces": "recognition.verification",
    "read_dataset": "research.datasets.reading",
    "read_sources": "media.sources",
    "track": "library.tracking",
    "verify": "recognition.verification",
}
__all__ = [
    "DataError",
    "FaceError",
    "GalleryError",
    "ModelError",
    "NotEnrolledError",
    "PhotoError",
    "SidefaceError",
    "UsageError",
    "__version__",
]
__all__ += [name for name in _HOMES if name != "track"]  # That one needs an extra.


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sideface' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sideface.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})
