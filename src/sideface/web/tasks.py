"""The routes for the page's two longer tasks: reviewing an archive and labelling a data set."""

import collections
from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Response

from sideface.library.gallery import Gallery
from sideface.library.review import Review
from sideface.media import drawing
from sideface.media.batches import result_of
from sideface.media.photos import Photo
from sideface.recognition.verification import locate_faces
from sideface.research.datasets.labelling import Labels
from sideface.web.common import JPEG, as_jpeg, as_json, in_worker, preview


def review_routes(review: Review) -> APIRouter:
    router = APIRouter(prefix="/review")

    @router.get("")
    def queue(person: str = "", limit: Annotated[int, Query(ge=1)] = 60) -> Response:
        """The archive's matches that are neither confirmed nor rejected."""
        waiting = review.waiting()
        own = [match for match in waiting if person in ("", match.person)]
        matches = [
            {"key": m.key, "image": m.media.path, "person": m.person, "score": m.face.score}
            for m in own[:limit]
        ]
        counts = collections.Counter(match.person for match in waiting)
        return as_json({"total": len(own), "people": list(counts.items()), "matches": matches})

    @router.get("/portrait", responses=JPEG, response_class=Response)
    async def face(key: str) -> Response:
        """A small picture of a face in the queue."""
        match = review.match(key)
        return await in_worker(
            lambda: as_jpeg(drawing.portrait(match.photo().picture(match.face.page), match.face))
        )

    @router.post("", status_code=204)
    async def decide(key: str, person: str, confirmed: bool | None = None) -> None:
        """Confirm a match and enrol its face, reject it, or (with neither) take that back."""
        await in_worker(lambda: review.decide(key, person, confirmed))

    return router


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
