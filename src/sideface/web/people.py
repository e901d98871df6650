"""The routes about people. Each job has one function, which its route by name and by id share."""

import functools
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from sideface.core.errors import UsageError
from sideface.core.listed import NamedPerson, Person
from sideface.core.words import matches, plain
from sideface.library.gallery import Gallery
from sideface.library.persons import Who
from sideface.web.common import Limit, Offset, PathId, QueryId, as_json, decided


class People(BaseModel):
    total: int
    people: list[Person]


def people_routes(gallery: Gallery) -> APIRouter:
    router = APIRouter()

    @functools.lru_cache(1)
    def everybody(_revision: int) -> list[tuple[str, NamedPerson]]:
        searchable = [(plain(each.person), each) for each in gallery.named_people()]
        return sorted(searchable, key=lambda pair: (pair[0], pair[1].person))

    def search_people(search: str) -> list[NamedPerson]:
        is_found = matches(search)
        return [person for name, person in everybody(gallery.revision) if is_found(name)]

    def erase(person: Who, face: int | None) -> Response:
        """`files` are the sidecars and photos that still hold the name."""
        with gallery.locked():
            files = [] if face else gallery.files_naming(person)
            erased = gallery.forget(person, face)
        everybody.cache_clear()
        return as_json({"erased": erased, "files": files})

    @router.get("/named")
    def named(
        search: str = "",
        person_id: QueryId = None,
        largest: bool = False,
        offset: Offset = 0,
        limit: Limit = 1000,
    ) -> Response:
        """People with their ids and counts, by name or `largest` first. `same` is the one who has
        the searched name itself, however it is spelt."""
        found = [person for person in search_people(search) if person_id in (None, person.id)]
        if largest:
            found.sort(key=lambda person: -person.confirmed - person.guessed)
        people = list(map(vars, found[offset : offset + limit]))
        return as_json({"total": len(found), "people": people, "same": gallery.find_person(search)})

    @router.get("/people", response_model=People)
    def people(
        search: str = "", offset: Offset = 0, limit: Annotated[int | None, Query(ge=1)] = None
    ) -> Response:
        """The people whose names hold `search`, whatever its case and accents."""
        found = search_people(search)
        page = [vars(Person(each.person, each.confirmed)) for each in found[offset:][:limit]]
        return as_json({"total": len(found), "people": page})

    @router.get("/photos")
    def photos(person: str) -> Response:
        """A person's confirmed faces."""
        return as_json(
            [{"id": p.id, "image": p.image, **p.face.to_json()} for p in gallery.photos(person)]
        )

    @router.patch("/people/{person}")
    def rename(person: PathId, name: str) -> Response:
        """Give a person another name, which nobody else may have in any spelling."""
        return decided(gallery, gallery.rename, person, name)

    @router.patch("/people", status_code=204)
    def rename_by_name(person: str, name: str) -> None:
        """The same, for a person given by name."""
        gallery.rename(person, name)

    @router.post("/people/{person}/merge")
    def merge(person: PathId, into: Annotated[int, Query(ge=1, lt=2**63)]) -> Response:
        """Give all of a person's faces to another."""
        return decided(gallery, gallery.merge, person, into)

    @router.delete("/people/{person}")
    def forget(person: PathId, face: QueryId = None) -> Response:
        """Erase a person for good; or one of their faces, unless it is their last confirmed one."""
        with gallery.locked():
            if face and [photo.id for photo in gallery.photos(person)] == [face]:
                raise UsageError(
                    "that is this person's last confirmed face; forget the person instead"
                )
            return erase(person, face)

    @router.delete("/people")
    def forget_by_name(person: str, photo: QueryId = None) -> Response:
        """Erase a person given by name, or the face with the id `photo`."""
        return erase(person, photo)

    return router
