"""Name a person from a profile photo when only a frontal photo of them is known."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from sideface.errors import (
    DataError,
    FaceError,
    GalleryError,
    ModelError,
    NotEnrolledError,
    PhotoError,
    SidefaceError,
    UsageError,
)
from sideface.version import VERSION as __version__

if TYPE_CHECKING:
    from sideface.comparing import locate_faces as locate_faces
    from sideface.comparing import verify as verify
    from sideface.engines.loading import load_engine as load_engine
    from sideface.evaluation.evaluate import evaluate as evaluate
    from sideface.faces import Candidate as Candidate
    from sideface.faces import Face as Face
    from sideface.faces import Identification as Identification
    from sideface.files.sources import read_sources as read_sources
    from sideface.gallery.gallery import Gallery as Gallery
    from sideface.kcca.estimator import KernelCCA as KernelCCA
    from sideface.learning.fitting import calibrate as calibrate
    from sideface.learning.fitting import fit as fit
    from sideface.video.tracking import track as track

# Each name is imported on first use, so that `sideface --help` starts without NumPy.
_HOMES = {
    "Candidate": "faces",
    "Face": "faces",
    "Gallery": "gallery.gallery",
    "Identification": "faces",
    "KernelCCA": "kcca.estimator",
    "calibrate": "learning.fitting",
    "evaluate": "evaluation.evaluate",
    "fit": "learning.fitting",
    "load_engine": "engines.loading",
    "locate_faces": "comparing",
    "read_sources": "files.sources",
    "track": "video.tracking",
    "verify": "comparing",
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
