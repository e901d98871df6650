"""Any run of steps leaves a gallery as a plain model of it says."""

import contextlib
import copy
import dataclasses
import random
import shutil

import pytest

from sideface import Gallery, SidefaceError
from tests.helpers import by_name

NAMES = ("Ada", "Ben", "Cy")


@dataclasses.dataclass
class Said:
    """By photo: whom the user has named it as, and whom they have said it is not."""

    names: dict = dataclasses.field(default_factory=dict)
    rejected: set = dataclasses.field(default_factory=set)

    def without_the_faceless(self):
        self.rejected = {pair for pair in self.rejected if pair[1] in self.names.values()}


class Run:
    def __init__(self, location, archive, rng):
        self.location, self.rng, self.folder = location, rng, archive.with_name("scanned")
        self.waiting = sorted(archive.glob("*/*.jpg"))
        rng.shuffle(self.waiting)
        self.folder.mkdir()
        self.gallery, self.said, self.earlier, self.photos = Gallery(location), Said(), [], set()
        self.scan()

    def scan(self):
        for path in self.waiting[:4]:
            self.photos.add(shutil.copy(path, self.folder) and path.stem)
        del self.waiting[:4]
        self.gallery.scan(self.folder)

    def reopen(self):
        self.gallery.close()
        self.gallery = Gallery(self.location)

    def name(self, enrol=False):
        photo, name = self.rng.choice(sorted(self.photos)), self.rng.choice(NAMES)
        if enrol and photo in self.said.names:
            return
        if enrol:
            self.gallery.enroll(name, self.folder / f"{photo}.jpg", allow_mixed=True)
        else:
            self.gallery.name(name, face=by_name(self.gallery)[photo].id)
        self.earlier.append(copy.deepcopy(self.said))
        self.said.names[photo] = name
        self.said.rejected.discard((photo, name))

    def enrol(self):
        self.name(enrol=True)

    def reject(self):
        photo, name = self.rng.choice(sorted(self.photos)), self.rng.choice(NAMES)
        with self.fails_unless(name):
            self.gallery.reject(by_name(self.gallery)[photo].id, person=name)
            self.earlier.append(copy.deepcopy(self.said))
            self.said.rejected.add((photo, name))
            if self.said.names.get(photo) == name:
                del self.said.names[photo]

    def merge(self):
        source, target = self.rng.sample(NAMES, 2)
        with self.fails_unless(source, target):
            self.gallery.merge(source, target)
            self.earlier.append(copy.deepcopy(said := self.said))
            said.names = {
                photo: target if name == source else name for photo, name in said.names.items()
            }
            said.rejected = {
                (photo, target if name == source else name) for photo, name in said.rejected
            }
            said.rejected -= set(said.names.items())

    def undo(self):
        if self.earlier:
            self.gallery.undo()
            self.said = self.earlier.pop()

    def forget(self):
        name = self.rng.choice(NAMES)
        theirs = {photo for photo, face in by_name(self.gallery).items() if face.person == name}
        if theirs and len(self.photos - theirs) > 3:
            assert self.gallery.forget(name) == len(theirs)
            self.photos -= theirs
            self.said.names = {p: who for p, who in self.said.names.items() if who != name}
            self.said.rejected = {pair for pair in self.said.rejected if pair[0] not in theirs}
            self.earlier.clear()  # The model does not follow which steps an erasure leaves.

    def fails_unless(self, *names):
        are_there = set(names) <= set(self.said.names.values())
        return contextlib.nullcontext() if are_there else pytest.raises(SidefaceError)

    def check(self):
        self.said.without_the_faceless()
        gallery, faces = self.gallery, by_name(self.gallery)
        people, photo_of = (
            [each.person for each in gallery.people()],
            {f.id: p for p, f in faces.items()},
        )
        assert set(faces) == self.photos and people == sorted(set(self.said.names.values()))
        assert {p: f.person for p, f in faces.items() if f.source == "user"} == self.said.names
        rejected = {
            (photo_of.get(f.id), name)
            for name in people
            for f in gallery.faces(name, kind="rejected")
        }
        assert {pair for pair in rejected if pair[0]} == self.said.rejected
        assert not self.said.rejected & {(photo, face.person) for photo, face in faces.items()}
        for group in gallery.groups(least=1):
            own = gallery.faces(group=group.id)
            assert len(own) == group.size and len({face.person for face in own} - {None}) <= 1
        assert sum(group.size for group in gallery.groups(least=1)) == len(faces)


@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_steps(location, archive, seed):
    run = Run(location, archive, rng := random.Random(seed))
    steps = (
        [run.name] * 5
        + [run.reject, run.undo] * 3
        + [run.enrol, run.scan, run.merge, run.forget, run.reopen]
    )
    for _ in range(80):
        rng.choice(steps)()
        run.check()
    assert "damage" not in {finding.kind for finding in run.gallery.check()}
    run.gallery.close()
