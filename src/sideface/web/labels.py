"""The routes for labelling a data set."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Response

from sideface.library.gallery import Gallery
from sideface.media.batches import result_of
from sideface.media.photos import Photo
from sideface.recognition.verification import locate_faces
from sideface.research.datasets.labelling import Labels
from sideface.web.common import JPEG, as_json, in_worker, preview


def label_routes(labels: Labels, gallery: Gallery) -> APIRouter:
    router = APIRouter(prefix="/labels")
    Number = Annotated[int, Path(ge=0, lt=len(labels.samples))]

    @router.get("")
    def progress() -> Response:
        """Which of the data set's photos have hand-placed landmarks."""
        done = [labels.placed(number) is not None for number in range(len(labels.samples))]
        return as_json({"table": str(labels.table), "done": done})

    @router.get("/{number}")
    async def item(number: Number) -> Response:
        """One photo's faces: with the saved landmarks, or else the automatic ones."""
        sample = labels.samples[number]
        result = await in_worker(
            lambda: result_of(
                lambda photo, own: locate_faces(photo, own, engine=gallery.engine),
                sample.path,
                labels.placed(number),
                labels.dataset.name_of(sample.path),
            )
        )
        return as_json({**result.to_json(), "person": sample.person})

    @router.get("/{number}/photo", responses=JPEG, response_class=Response)
    async def photo(number: Number) -> Response:
        """As /preview, for a photo of the data set."""
        return await in_worker(lambda: preview(Photo(labels.samples[number].path).picture()))

    @router.put("/{number}", status_code=204)
    def place(number: Number, landmarks: Annotated[dict[str, tuple[float, float]], Body()]) -> None:
        """Save one photo's landmarks."""
        labels.place(number, landmarks)

    return router
