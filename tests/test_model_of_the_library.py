"""Whatever happens to the files and the gallery, all that the user said holds."""

import contextlib
import copy
import dataclasses
import itertools
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.copies import copy_of
from sideface import Gallery, SidefaceError

NAMES = ("Ada", "Ben", "Cy")
EDITS = ("re-saved", "halved", "mirrored", "turned", "grey")


@dataclasses.dataclass
class Said:
    """A plain model of what was said. Each photo shows one face, and is known by its first name."""

    names: dict = dataclasses.field(default_factory=dict)
    rejected: set = dataclasses.field(default_factory=set)
    aside: set = dataclasses.field(default_factory=set)
    dismissed: set = dataclasses.field(default_factory=set)
    together: set = dataclasses.field(default_factory=set)
    apart: set = dataclasses.field(default_factory=set)

    def leaves_its_group(self, photo):
        self.together = {pair for pair in self.together if photo not in pair}


class Run:
    def __init__(self, location, archive, rng):
        self.location = location
        self.rng = rng
        self.root = archive.parent
        self.folder = self.root / "scanned"
        self.hidden = self.root / "hidden"
        self.folder.mkdir()
        self.hidden.mkdir()
        self.originals = {path.stem: path for path in archive.glob("*/*.jpg")}
        self.waiting = sorted(self.originals)
        rng.shuffle(self.waiting)
        self.numbers = itertools.count()
        self.gallery = Gallery(location)
        self.said = Said()
        self.erased = set()
        self.earlier = []
        self.undone = []
        self.add()

    # What happens to the files. Each is named PHOTO_NUMBER.jpg, and a scan follows.

    def files(self):
        return sorted(self.folder.rglob("*.jpg"))

    def new_path(self, photo, folder=None):
        path = (
            folder or self.folder / self.rng.choice("abc")
        ) / f"{photo}_{next(self.numbers)}.jpg"
        path.parent.mkdir(exist_ok=True)
        return path

    def edited(self, photo):
        return copy_of(Image.open(self.originals[photo]), self.rng.choice(EDITS), self.rng)

    def scan(self):
        assert not self.gallery.scan(self.folder).errors
        # The decisions so far now find other groups than they left.
        for stack in (self.earlier, self.undone):
            stack[:] = [(said, None) for said, _ in stack]

    def add(self):
        for photo in self.waiting[:4]:
            shutil.copy(self.originals[photo], self.new_path(photo))
        del self.waiting[:4]
        self.scan()

    def move(self):
        path = self.rng.choice(self.files())
        path.rename(self.new_path(photo_of(path)))
        self.scan()

    def move_all(self):
        self.folder = self.folder.rename(self.root / f"disk {next(self.numbers)}")
        self.scan()
        assert self.gallery.folders() == [str(self.folder)]

    def edit(self):
        path = self.rng.choice(self.files())
        path.write_bytes(self.edited(photo_of(path)))
        self.scan()

    def copy(self):
        photo = photo_of(self.rng.choice(self.files()))
        self.new_path(photo).write_bytes(self.edited(photo))
        self.scan()

    def hide(self):
        if len(self.present()) > 3:
            photo = self.rng.choice(sorted(self.present()))
            for path in self.folder.rglob(f"{photo}_*"):
                path.rename(self.hidden / path.name)
            self.scan()

    def restore(self):
        for path in sorted(self.hidden.iterdir())[:3]:
            path.rename(self.new_path(photo_of(path)))
        self.scan()

    # What happens to the gallery.

    def reopen(self):
        self.gallery.close()
        self.gallery = Gallery(self.location)

    def regroup(self):
        self.gallery.rebuild(regroup=True)
        self.scan()

    def export_and_import(self):
        self.gallery.export(self.root / "all.zip")
        self.gallery.close()
        self.location = self.root / f"imported {next(self.numbers)}.db"
        self.gallery = Gallery(self.location)
        self.gallery.import_from(self.root / "all.zip")
        self.earlier.clear()
        self.undone.clear()

    # What the user says.

    def present(self):
        return {photo_of(path) for path in self.files()} - self.erased - self.said.dismissed

    def faces(self):
        found = self.gallery.faces()
        by_photo = {photo_of(face.path): face for face in found}
        assert len(by_photo) == len(found)
        return by_photo

    def pick(self):
        photo = self.rng.choice(sorted(self.present()))
        return photo, self.faces()[photo]

    def group_of(self, photo):
        faces = self.faces()
        group = faces[photo].group
        return {other for other, face in faces.items() if group and face.group == group} | {photo}

    @contextlib.contextmanager
    def deciding(self, *needed_names):
        """The model follows the decision only if the gallery has accepted it."""
        if not set(needed_names) <= set(self.said.names.values()):
            with pytest.raises(SidefaceError):
                yield
            return
        before = (copy.deepcopy(self.said), self.gallery.faces())
        yield
        self.earlier.append(before)
        self.undone.clear()

    def name(self, by_enrolling=False):
        photo, face = self.pick()
        name = self.rng.choice(NAMES)
        if by_enrolling and photo in self.said.names:
            return
        mates = self.group_of(photo)
        with self.deciding():
            if by_enrolling:
                self.gallery.enroll(
                    name.upper() if name in self.said.names.values() else name,
                    face.path,
                    allow_mixed=True,
                )
            else:
                self.gallery.name(name, face=face.id)
            self.said.names[photo] = name
            self.said.rejected.discard((photo, name))
            self.said.aside.discard(photo)
            self.part_from(photo, mates)

    def part_from(self, photo, mates):
        """A face that is named as somebody else leaves its group, with any others of that name."""
        stayed = self.group_of(photo)
        if stayed != mates:
            self.said.together = {p for p in self.said.together if not p & mates}

    def enrol(self):
        self.name(by_enrolling=True)

    def reject(self):
        photo, face = self.pick()
        name = self.rng.choice(NAMES)
        with self.deciding(name):
            self.gallery.reject(face.id, person=name)
            self.said.rejected.add((photo, name))
            if face.person == name:
                self.said.names.pop(photo, None)
                self.said.leaves_its_group(photo)

    def merge(self):
        source, target = self.rng.sample(NAMES, 2)
        with self.deciding(source, target):
            self.gallery.merge(source, target)
            said = self.said
            for photo in [photo for photo, name in said.rejected if name == source]:
                said.leaves_its_group(photo)
            said.names = {p: target if name == source else name for p, name in said.names.items()}
            said.rejected = {(p, target if name == source else name) for p, name in said.rejected}
            said.rejected -= set(said.names.items())

    def split(self):
        photo, face = self.pick()
        mates = self.group_of(photo) - {photo}
        with self.deciding():
            self.gallery.split(face.id)
            self.said.leaves_its_group(photo)
            self.said.apart |= {frozenset((photo, mate)) for mate in mates}

    def merge_groups(self):
        faces = self.faces()
        photos = self.group_of(self.pick()[0]) | self.group_of(self.pick()[0])
        names = {self.said.names[photo] for photo in photos if photo in self.said.names}
        if len(names) > 1 or photos == self.group_of(min(photos)):
            return
        with self.deciding():
            self.gallery.merge_groups([], [faces[photo].id for photo in photos])
            pairs = set(map(frozenset, itertools.combinations(photos, 2)))
            self.said.together |= pairs
            # The model does not follow which side of an overruled split gives way.
            linked = photos.union(*(pair for pair in self.said.together if pair & photos))
            self.said.apart = {pair for pair in self.said.apart if not pair & linked}

    def set_aside(self):
        photo, face = self.pick()
        with self.deciding():
            self.gallery.set_aside(face.id)
            self.said.aside.add(photo)
            self.said.names.pop(photo, None)
            self.said.leaves_its_group(photo)

    def dismiss(self):
        if len(self.present()) > 4:
            photo, face = self.pick()
            with self.deciding():
                self.gallery.dismiss(face.id)
                self.said.dismissed.add(photo)
                self.said.names.pop(photo, None)

    def undo(self):
        self.swap(self.gallery.undo, self.earlier, self.undone)

    def redo(self):
        self.swap(self.gallery.redo, self.undone, self.earlier)

    def swap(self, action, source, target):
        if source:
            now = self.gallery.faces()
            action()
            said, listed = source.pop()
            target.append((self.said, listed and now))
            self.said = said
            # With no scan between, even groups, guesses and scores are as they were.
            assert listed is None or self.gallery.faces() == listed

    def forget(self):
        name = self.rng.choice(NAMES)
        theirs = {photo for photo, face in self.faces().items() if face.person == name}
        if theirs and len(self.present() - theirs) > 3:
            assert self.gallery.forget(name) == len(theirs)
            self.erased |= theirs
            said = self.said
            said.names = {photo: who for photo, who in said.names.items() if who != name}
            said.rejected = {
                (p, who) for p, who in said.rejected if p not in theirs and who != name
            }
            self.earlier.clear()  # The model does not follow which steps an erasure leaves.
            self.undone.clear()

    def check(self):
        said = self.said
        faces = self.faces()
        present = self.present()
        assert set(faces) == present | set(said.names)
        assert {photo for photo, face in faces.items() if not face.missing} == present
        shown = {path for photo in present for path in (faces[photo].path, *faces[photo].copies)}
        assert shown == {str(path) for path in self.files() if photo_of(path) in present}

        people = [each.person for each in self.gallery.people()]
        assert people == sorted(set(said.names.values()))
        assert {p: face.person for p, face in faces.items() if face.source == "user"} == said.names
        for name in people:
            listed = {photo_of(f.path) for f in self.gallery.faces(name, kind="rejected") if f.path}
            expected = {photo for photo, who in said.rejected if who == name}
            assert listed - said.dismissed == expected - said.dismissed
        assert not said.rejected & {(photo, face.person) for photo, face in faces.items()}
        assert {photo for photo in present if faces[photo].aside} == said.aside & present
        assert not any(faces[photo].person for photo in said.aside & present)

        for first, second in (pair for pair in said.together if pair <= present):
            assert faces[first].group == faces[second].group is not None
        for first, second in (pair for pair in said.apart if pair <= present):
            assert faces[first].group is None or faces[first].group != faces[second].group
        groups = self.gallery.groups(least=1) + self.gallery.groups(least=1, aside=True)
        for group in groups:
            members = self.gallery.faces(group=group.id)
            assert len(members) == group.size
            assert {face.person for face in members} <= {None, group.person}
        assert sum(group.size for group in groups) == len(present)


def photo_of(path):
    return Path(path).stem.split("_")[0]


@pytest.mark.parametrize("seed", range(4))
def test_all_that_was_said_holds_after_every_step(location, archive, seed):
    rng = random.Random(seed)
    run = Run(location, archive, rng)
    weights = {run.name: 6, run.reject: 3, run.undo: 4, run.redo: 2, run.add: 2, run.edit: 2}
    weights |= dict.fromkeys(
        (run.enrol, run.merge, run.split, run.merge_groups, run.set_aside), 1.5
    )
    weights |= dict.fromkeys((run.move, run.move_all, run.copy, run.hide, run.restore), 1.5)
    weights |= dict.fromkeys((run.dismiss, run.forget, run.reopen, run.regroup), 0.7)
    weights[run.export_and_import] = 0.4
    for step in rng.choices(list(weights), list(weights.values()), k=80):
        print(step.__name__)  # Shown on a failure.
        step()
        run.check()
    run.regroup()
    run.check()
    assert "damage" not in {finding.kind for finding in run.gallery.check()}
    run.gallery.close()
