"""The routes that scan folders. One scan runs at a time, in the background."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from sideface.core.errors import DataError, GalleryError, SidefaceError, UsageError
from sideface.core.progress import Item
from sideface.library.gallery import Gallery
from sideface.web.common import as_json


class _StoppedError(Exception):
    pass


class Job:
    """Long work on the gallery, whose progress anyone may ask for."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {"running": False}
        self._lock, self._stop = threading.Lock(), threading.Event()

    def start(self, kind: str, work: Any) -> None:
        if not self._lock.acquire(blocking=False):
            raise GalleryError("other work is still running; wait for it, or stop it")
        self._stop.clear()
        self.state = {"running": True, "kind": kind, "what": "Starting", "done": 0, "total": 0}
        threading.Thread(target=self._run, args=(kind, work), daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _run(self, kind: str, work: Any) -> None:
        end: dict[str, Any] = {"error": "it failed; the server's terminal says why"}
        try:
            end = {"result": work(self._progress)}
        except _StoppedError:
            end = {"stopped": True}
        except (SidefaceError, OSError) as error:
            end = {"error": str(error)}
        finally:
            self.state = {"running": False, "kind": kind, **end}
            self._lock.release()

    def _progress(self, items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
        for done, item in enumerate(items):
            if self._stop.is_set():
                raise _StoppedError
            self.state = {**self.state, "what": what, "done": done, "total": total}
            yield item


def scan_routes(gallery: Gallery, job: Job, roots: Sequence[Path] | None) -> APIRouter:
    """With `roots`, only folders under those can be seen or scanned."""
    router = APIRouter()

    def allowed(path: str) -> Path:
        if "\0" in path or not path.strip():
            raise UsageError("give the path of a folder")
        real = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
        if roots is not None and not any(map(real.is_relative_to, roots)):
            raise UsageError(
                "this server scans only under the folders that were named at its start"
            )
        return real

    @router.post("/scan", status_code=202)
    def scan(folders: Annotated[list[str], Body(embed=True)]) -> Response:
        """Start a scan. With no folder, of those that were scanned before."""
        chosen = list(map(allowed, folders or gallery.folders()))
        job.start("scan", lambda progress: gallery.scan(*chosen, progress=progress).to_json())
        return as_json(job.state, 202)

    @router.post("/write-tags", status_code=202)
    def write_tags(guesses: bool = False, dry_run: bool = False) -> Response:
        """Start writing sidecars."""

        def work(progress: Any) -> list[dict[str, Any]]:
            written = gallery.write_tags(guesses=guesses, dry_run=dry_run, progress=progress)
            return [each.to_json() for each in written]

        job.start("dry-run" if dry_run else "write-tags", work)
        return as_json(job.state, 202)

    @router.get("/job")
    def state() -> Response:
        """The running work's progress, or the last one's `result` or `error`."""
        return as_json(job.state)

    @router.delete("/job", status_code=204)
    def stop() -> None:
        """Stop the running work. What it has done stays."""
        job.stop()

    @router.get("/folders")
    def folders() -> Response:
        """The scanned folders."""
        return as_json(gallery.folders())

    @router.delete("/folders")
    def drop(path: str) -> dict[str, int]:
        """Erase what was scanned of a folder, but for the faces that the user named."""
        if job.state["running"]:
            raise GalleryError("other work is still running; wait for it, or stop it")
        return {"files": gallery.drop_folder(path.replace("\0", ""))}

    @router.get("/browse")
    def browse(path: str = "") -> Response:
        """The folders in a folder of the server's machine; by default, those to start from."""
        if not path and roots is not None:
            return as_json({"path": "", "parent": None, "folders": list(map(str, roots))})
        folder = allowed(path or "~")
        try:
            inside = [str(p) for p in folder.iterdir() if p.name[0] != "." and os.path.isdir(p)]  # noqa: PTH112
        except OSError as error:
            raise DataError(f"cannot open {folder}: {error.strerror}") from error
        parent = "" if roots and folder in roots else str(folder.parent)
        above = None if folder == folder.parent else parent
        return as_json(
            {"path": str(folder), "parent": above, "folders": sorted(inside, key=str.casefold)}
        )

    return router
