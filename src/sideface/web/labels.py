"""The routes for labelling a data set."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Response

from sideface.core.faces import Face, Landmarks
from sideface.library.gallery import Gallery
from sideface.media.batches import result_of
from sideface.media.photos import Photo, PhotoLike
from sideface.recognition.verification import locate_faces
from sideface.research.datasets.labelling import Labels
from sideface.web.common import JPEG, as_json, in_worker, preview


def label_routes(labels: Labels, gallery: Gallery) -> APIRouter:
    router = APIRouter(prefix="/labels")
    Number = Annotated[int, Path(ge=0, lt=len(labels.samples))]

    @router.get("")
    def progress() -> Response:
        """Which of the data set's photos have hand-placed landmarks."""
        done = [each is not None for each in labels.placed()]
        return as_json({"table": str(labels.table), "done": done})

    @router.get("/{number}")
    async def item(number: Number) -> Response:
        """One photo's faces: first the one with the saved landmarks, then the automatic ones."""
        sample = labels.samples[number]

        def faces(photo: PhotoLike, own: Landmarks | None) -> list[Face]:
            found = locate_faces(photo, engine=gallery.engine)
            return [*locate_faces(photo, own, engine=gallery.engine), *found] if own else found

        name = labels.dataset.name_of(sample.path)
        result = await in_worker(
            lambda: result_of(faces, sample.path, labels.placed()[number], name)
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
