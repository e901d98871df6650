"""Find the two pretrained networks, in SIDEFACE_MODELS or at their publisher's, and check them."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sideface.core.errors import ModelError
from sideface.core.progress import Progress, silent
from sideface.networks.cache import cache_folder
from sideface.networks.runtime import file_digest

_HUB = "https://huggingface.co"
# GitHub gives the files that a repository keeps in Git LFS from this host.
_ZOO = "https://media.githubusercontent.com/media/opencv/opencv_zoo"
_ZOO_COMMIT = "25f423d0e04c31a17254620e58febd7386da523b"
_CHUNK, _SECONDS = 2**16, 20
_log = logging.getLogger("sideface")


@dataclass(frozen=True)
class Pretrained:
    """A published weights file, of `size` bytes."""

    name: str
    repository: str
    revision: str
    sha256: str
    size: int

    @property
    def urls(self) -> list[str]:
        """To be tried in turn. HF_ENDPOINT puts a mirror in Hugging Face's place."""
        hub, model = os.environ.get("HF_ENDPOINT") or _HUB, self.repository.split("/")[1]
        return [
            *(
                f"{hub.rstrip('/')}/{self.repository}/resolve/{at}/{self.name}"
                for at in (self.revision, "main")
            ),
            f"{_ZOO}/{_ZOO_COMMIT}/models/{model}/{self.name}",
        ]

    def path(self, progress: Progress = silent) -> Path:
        """The checked file. With SIDEFACE_MODELS set, nothing is ever downloaded."""
        folder = os.environ.get("SIDEFACE_MODELS")
        path = Path(folder).expanduser() / self.name if folder else cache_folder() / self.name
        if path.is_file() and _digest(path, path.stat().st_ctime_ns) == self.sha256:
            return path
        if not folder:
            self._download(path, progress)
        elif path.is_file():
            raise ModelError(
                f"{path} is damaged or is another version: its SHA-256 should be {self.sha256}. "
                f"Replace it with {self.urls[1]}."
            )
        else:
            raise ModelError(
                f"{self.name} is not in SIDEFACE_MODELS ({folder}). Save {self.urls[1]} there, "
                "or unset SIDEFACE_MODELS and run `sideface models pull`."
            )
        return path

    def _download(self, path: Path, progress: Progress) -> None:
        import httpx

        _log.warning("Downloading %s (%.1f MB), once.", self.name, self.size / 1e6)
        failures = []
        for url in self.urls:
            try:
                data = self._fetched(url, progress)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                status = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
                failures.append(f"{url}: {status or type(error).__name__}")
                continue
            if hashlib.sha256(data).hexdigest() == self.sha256:
                return _save(path, data)
            failures.append(f"{url}: not the published file")
        raise ModelError(
            f"Could not download {self.name}. Run `sideface models pull` when online, or save it "
            "in a folder and point SIDEFACE_MODELS at that folder.\n" + "\n".join(failures)
        )

    def _fetched(self, url: str, progress: Progress) -> bytes:
        """The files are public, so no token is sent: a stale one would get 401."""
        import httpx

        data = bytearray()
        with httpx.stream("GET", url, follow_redirects=True, timeout=_SECONDS) as response:
            chunks = response.raise_for_status().iter_bytes(_CHUNK)
            for chunk in progress(chunks, self.size // _CHUNK + 1, "Downloading"):
                data += chunk
                if len(data) > self.size:
                    break
        return bytes(data)


def _save(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, path.name).write_bytes(data)
            Path(scratch, path.name).replace(path)
    except OSError as error:
        raise ModelError(f"cannot save {path}: {error.strerror}; set SIDEFACE_CACHE") from error


@functools.cache
def _digest(path: Path, _changed: int) -> str:
    return file_digest(path)


YUNET = Pretrained(
    "face_detection_yunet_2023mar_int8bq.onnx",
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    122489,
)
SFACE = Pretrained(
    "face_recognition_sface_2021dec_int8bq.onnx",
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    10667852,
)
