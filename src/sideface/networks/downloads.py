"""Find the two pretrained networks, in SIDEFACE_MODELS or on Hugging Face, and check them."""

from __future__ import annotations

import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from sideface.core.errors import ModelError
from sideface.networks.runtime import cache_folder, file_digest


@dataclass(frozen=True)
class Pretrained:
    """A published weights file."""

    name: str
    repository: str
    revision: str
    sha256: str

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    def path(self) -> Path:
        """The checked file. With SIDEFACE_MODELS set, nothing is ever downloaded."""
        folder = os.environ.get("SIDEFACE_MODELS")
        path = Path(folder).expanduser() / self.name if folder else cache_folder() / self.name
        if not path.is_file():
            if folder:
                raise ModelError(
                    f"{self.name} is not in SIDEFACE_MODELS ({folder}). Save {self.url} there, "
                    "or unset SIDEFACE_MODELS and run `sideface models pull`."
                )
            self._download(path)
        self._check(path)
        return path

    def _download(self, path: Path) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import tempfile

        from huggingface_hub import hf_hub_download

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                fetched = hf_hub_download(
                    self.repository, self.name, revision=self.revision, local_dir=scratch
                )
                self._check(Path(fetched), "The download is not the published file")
                shutil.move(fetched, path)
        except ModelError:
            raise
        except Exception as error:  # The hub's client passes on errors of several libraries.
            raise ModelError(
                f"Could not download {self.name} ({type(error).__name__}). Run `sideface models "
                f"pull` when online, or save {self.url} in a folder and point SIDEFACE_MODELS "
                "at that folder."
            ) from error

    def _check(self, path: Path, problem: str = "") -> None:
        status = path.stat()
        if _digest(path, status.st_mtime_ns, status.st_size) != self.sha256:
            raise ModelError(
                f"{problem or f'{path} is damaged or is another version'}: its SHA-256 should be "
                f"{self.sha256}. Replace it with {self.url}."
            )


@functools.cache
def _digest(path: Path, *_changed: int) -> str:
    return file_digest(path)


YUNET = Pretrained(
    "face_detection_yunet_2023mar_int8bq.onnx",
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
SFACE = Pretrained(
    "face_recognition_sface_2021dec_int8bq.onnx",
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
