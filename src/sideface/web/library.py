"""The routes that list the library's faces and take decisions. They name everything by its id."""

import functools
import tempfile
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from sideface.core.errors import UsageError
from sideface.library.gallery import Gallery
from sideface.library.queries.faces import FaceQuery
from sideface.web.common import (
    JPEG,
    Limit,
    Offset,
    PathId,
    QueryId,
    as_jpeg,
    as_json,
    decided,
    in_worker,
    preview,
)

Number = Annotated[int, Field(ge=1, lt=2**63)]
Side = Annotated[int, Field(gt=-(10**6), lt=10**6)]


class Chosen(BaseModel):
    """Faces, and whole groups."""

    model_config = ConfigDict(extra="forbid")

    faces: list[Number] = []
    groups: list[Number] = []


class Naming(Chosen):
    """The person with this id or this `name`, who with `new` must not be there yet."""

    person_id: Number | None = None
    name: str | None = None
    new: bool = False


class Rejecting(Chosen):
    person_id: Number | None = None


def listing_routes(gallery: Gallery) -> APIRouter:
    router = APIRouter()

    @router.get("/faces")
    def faces(
        person_id: QueryId = None,
        group: QueryId = None,
        kind: str | None = None,
        photo: QueryId = None,
        offset: Offset = 0,
        limit: Limit = 1000,
    ) -> Response:
        """As `faces --json`."""
        part = slice(offset, offset + limit)
        total, found = gallery.find_faces(FaceQuery(person_id, group, kind, photo), part)
        return as_json({"total": total, "faces": list(map(vars, found))})

    @router.get("/faces/{face}")
    def one_face(face: PathId) -> Response:
        """A face with its landmarks."""
        listed = {**vars(gallery.face(face)), "moment": gallery.moment(face)}
        return as_json({**gallery.located(face).to_json(), **listed})

    @router.get("/faces/{face}/portrait", responses=JPEG, response_class=Response)
    def portrait(face: PathId) -> Response:
        """A small picture of it."""
        return as_jpeg(gallery.portrait(face))

    @router.get("/faces/{face}/picture", responses=JPEG, response_class=Response)
    async def picture(
        face: PathId, time: Annotated[float | None, Query(ge=0, lt=1e7)] = None
    ) -> Response:
        """Its whole photo, as /preview gives one; of a clip, its best frame or that at a `time`."""
        return await in_worker(lambda: preview(gallery.picture_with(face, time)))

    @router.get("/groups")
    def groups(
        unnamed: bool = False,
        aside: bool = False,
        least: Limit = 2,
        most: Limit = 2**31 - 2,
        suggest: Annotated[bool, Query(description="Add whom each is a near miss of.")] = False,
        offset: Offset = 0,
        limit: Limit = 1000,
    ) -> Response:
        """Those of at least so many faces, largest first."""
        total, found = gallery.find_groups(
            range(least, most + 1), offset, limit, unnamed=unnamed, aside=aside
        )
        listed = {group.id: {**vars(group)} for group in found}
        for group, name in (
            gallery.suggestions(list(listed)) if suggest and listed else {}
        ).items():
            person = gallery.find_person(name)
            listed[group]["maybe"] = {"person": name, "id": person, "cover": gallery.cover(person)}
        return as_json({"total": total, "groups": list(listed.values())})

    @router.get("/groups/{group}")
    def one_group(group: PathId) -> Response:
        """One group."""
        return as_json(vars(gallery.group(group)))

    @router.get("/alike")
    def alike(group: QueryId = None, top: Annotated[int, Query(ge=1, le=1000)] = 50) -> Response:
        """Pairs of groups that may be one person."""
        return as_json([pair.to_json() for pair in gallery.alike_groups(group, top=top)])

    @router.get("/export", response_class=Response)
    def export() -> Response:
        """The whole gallery as a ZIP file."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        gallery.export(file)
        file.seek(0)
        return StreamingResponse(iter(lambda: file.read(2**20), b""), media_type="application/zip")

    return router


def decision_routes(gallery: Gallery) -> APIRouter:
    """Each answers with what was `done`, and the `step` that /undo takes back."""
    router = APIRouter()

    done = functools.partial(decided, gallery)

    @router.post("/name")
    def name(chosen: Naming) -> Response:
        """Say who these are."""
        if (who := chosen.person_id or chosen.name) is None or (chosen.person_id and chosen.name):
            raise UsageError("give either person_id or name")
        return done(gallery.name, who, face=chosen.faces, group=chosen.groups, new=chosen.new)

    @router.post("/reject")
    def reject(chosen: Rejecting) -> Response:
        """Say that these are not that person; by default, not whom they are named as."""
        return done(gallery.reject, chosen.faces, group=chosen.groups, person=chosen.person_id)

    @router.post("/split")
    def split(faces: Annotated[list[Number], Body(embed=True)]) -> Response:
        """Move these faces to one new group."""
        return done(gallery.split, faces)

    @router.post("/merge")
    def merge(chosen: Chosen) -> Response:
        """Make one group of these."""
        return done(gallery.merge_groups, chosen.groups, chosen.faces)

    @router.post("/apart")
    def keep_apart(groups: Annotated[list[Number], Body(embed=True)]) -> Response:
        """Say that two groups are two people."""
        return done(gallery.keep_apart, groups)

    @router.post("/aside")
    def set_aside(chosen: Chosen, aside: bool = True) -> Response:
        """Set these aside, or bring them back."""
        return done(gallery.set_aside, chosen.faces, group=chosen.groups, aside=aside)

    @router.post("/dismiss")
    def dismiss(chosen: Chosen) -> Response:
        """Say that these are no faces."""
        return done(gallery.dismiss, chosen.faces, group=chosen.groups)

    @router.post("/faces")
    def add_face(
        photo: Annotated[Number, Body()],
        box: Annotated[tuple[Side, Side, Side, Side], Body()],
        page: Annotated[Number, Body()] = 1,
    ) -> Response:
        """Add a face that was missed, in this box of a scanned photo."""
        return done(gallery.add_face, photo, box, page)

    @router.put("/faces/{face}/landmarks")
    def place(
        face: PathId, landmarks: Annotated[dict[str, tuple[float, float]], Body()]
    ) -> Response:
        """Correct a face's landmarks; with none, find them anew."""
        return done(gallery.place_landmarks, face, landmarks)

    @router.post("/undo")
    def undo(step: QueryId = None) -> Response:
        """Take back the last decision; with its `step`, only if it still is the last."""
        return as_json({"undone": gallery.undo(step)})

    @router.post("/redo")
    def redo(step: QueryId = None) -> Response:
        """Do again what /undo last took back; with a `step`, only if it is that one."""
        return done(gallery.redo, step)

    return router
