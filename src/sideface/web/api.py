"""The routes that take an uploaded photo."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import UsageError
from sideface.core.faces import Face, Identification, Verification
from sideface.core.listed import Source
from sideface.library.gallery import Gallery
from sideface.media.batches import result_of
from sideface.media.photos import Photo
from sideface.media.sources import Entry
from sideface.recognition.verification import locate_faces, verify
from sideface.web.common import (
    JPEG,
    PREVIEW,
    as_json,
    in_worker,
    parsed_landmarks,
    preview,
)

LandmarksField = Annotated[
    str | None, Form(description='Hand-placed landmarks as JSON: {"nose": [x, y], ...}')
]
Fpir = Annotated[float, Query(ge=1e-12, lt=1, description="The share of strangers who get a name.")]


class Identified(BaseModel):
    image: str
    error: str | None
    faces: list[Identification]


def photo_routes(gallery: Gallery) -> APIRouter:
    router = APIRouter()

    @router.post("/identify", response_model=Identified)
    async def identify(
        photo: UploadFile,
        landmarks: LandmarksField = None,
        top: Annotated[int, Query(ge=1, le=1000)] = DEFAULT_TOP,
        fpir: Fpir = DEFAULT_FPIR,
        ids: Annotated[bool, Query(description="Add the ids of stored faces and people.")] = False,
    ) -> Response:
        """Name each face. A photo that cannot be read gets this same object, with status 422."""
        job, data = functools.partial(gallery.identify, top=top, fpir=fpir), await photo.read()
        placed = parsed_landmarks(landmarks)
        result = await in_worker(lambda: result_of(job, data, placed, photo.filename or ""))
        answer = result.to_json()
        if ids and result.faces:
            await in_worker(lambda: _add_ids(gallery, Photo(data), result.faces, answer["faces"]))
        return as_json(answer, 422 if result.error else 200)

    @router.post("/verify", response_model=Verification)
    async def verify_pair(
        first: UploadFile, second: UploadFile, fpir: Fpir = DEFAULT_FPIR
    ) -> Response:
        """Say whether two photos show the same person."""
        photos = await first.read(), await second.read()
        result = await in_worker(lambda: verify(*photos, engine=gallery.engine, fpir=fpir))
        return as_json(result.to_json())

    @router.post("/enroll")
    async def enroll(
        photo: UploadFile,
        person: Annotated[str | None, Form()] = None,
        person_id: Annotated[int | None, Form(ge=1, lt=2**63, description="For `person`.")] = None,
        new: Annotated[bool, Form(description="Refuse a name that is in use.")] = False,
        landmarks: LandmarksField = None,
        face: Annotated[
            int | None, Form(ge=0, description="Which face of /identify, from 0.")
        ] = None,
        allow_mixed: Annotated[bool, Form(description="Even if it looks unlike them.")] = False,
    ) -> Response:
        """Add the photo's main face, or the one chosen, to a person."""
        data, placed = await photo.read(), parsed_landmarks(landmarks)

        if (person is None) == (person_id is None):
            raise UsageError("person: give either it or person_id")

        def work() -> dict[str, Any]:
            entry = Entry(person or "", data, placed, title=photo.filename or "")
            if face is not None and not placed:
                faces = locate_faces(data, engine=gallery.engine)
                if face >= len(faces):
                    raise UsageError(f"the photo has {len(faces)} faces, counted from 0")
                entry = dataclasses.replace(entry, box=faces[face].box, page=faces[face].page)
            entry = dataclasses.replace(entry, person_id=person_id, is_new=new)
            if person_id:
                entry = dataclasses.replace(entry, person=gallery.name_of(person_id))
            result = gallery.enroll_entry(entry, allow_mixed=allow_mixed)
            return {**result.to_json(), "person_id": gallery.find_person(result.person)}

        return as_json({**await in_worker(work), "image": photo.filename})

    @router.post("/preview", responses=JPEG, response_class=Response)
    async def upright_copy(
        photo: UploadFile,
        page: Annotated[int, Query(ge=1)] = 1,
        size: Annotated[int, Query(ge=16, le=PREVIEW)] = PREVIEW,
    ) -> Response:
        """The upright photo as a JPEG; the Photo-Width and Photo-Height headers give its size."""
        data = await photo.read()
        return await in_worker(lambda: preview(Photo(data).picture(page), size))

    return router


def _add_ids(gallery: Gallery, photo: Photo, faces: Sequence[Face], told: list[Any]) -> None:
    for stored, face in zip(gallery.stored_faces(photo.media, faces), told, strict=True):
        is_confirmed = stored is not None and stored.source in (Source.USER, Source.TAG)
        face |= {"face_id": stored and stored.id, "is_confirmed": is_confirmed}
        for candidate in face["candidates"]:
            person = gallery.find_person(candidate["person"])
            candidate |= {"person_id": person, "cover": gallery.cover(person)}
