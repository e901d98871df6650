"""What the API's routes share."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import Path, Query, Response

from sideface.core.errors import UsageError
from sideface.core.faces import Landmarks
from sideface.core.parallel import one_item, worker_count
from sideface.core.pictures import Picture, Pixels
from sideface.library.gallery import Gallery
from sideface.media import drawing

Result = TypeVar("Result")

JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}

PathId = Annotated[int, Path(ge=1, lt=2**63)]
QueryId = Annotated[int | None, Query(ge=1, lt=2**63)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=0, lt=2**31)]

PREVIEW = 2400
_workers = ThreadPoolExecutor(worker_count())


async def in_worker(work: Callable[[], Result]) -> Result:
    """Work on photos runs on one thread a core, however many clients wait."""
    return await asyncio.get_running_loop().run_in_executor(_workers, one_item, work)


def as_json(value: Any, status: int = 200) -> Response:
    """In ASCII, which can also carry a file name that is not valid Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


def decided(gallery: Gallery, decide: Callable[..., str], *given: Any, **options: Any) -> Response:
    """Carry out a decision, and answer with what was `done` and the `step` that takes it back."""
    with gallery.locked():
        what = decide(*given, **options)
        step, _ = gallery.last_decision() or (None, None)
    return as_json({"step": step, "done": what})


def as_jpeg(pixels: Pixels, headers: dict[str, str] | None = None) -> Response:
    return Response(drawing.encoded(pixels), 200, headers, "image/jpeg")


def preview(picture: Picture, longest: int = PREVIEW) -> Response:
    """The upright photo in a form that any browser shows, with the original's size."""
    size = {"Photo-Width": str(picture.width), "Photo-Height": str(picture.height)}
    return as_jpeg(drawing.scaled(picture, longest), size)


def parsed_landmarks(text: str | None) -> Landmarks | None:
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError):
        raise UsageError('landmarks must be JSON such as {"nose": [120, 140], ...}') from None
