"""One suite for both stores."""

import threading
import unicodedata

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from sideface import FaceError, Gallery, GalleryError, NotEnrolledError
from sideface.core.listed import Person
from sideface.media.photos import Photo
from tests.helpers import best, blank, head, save_head, true_landmarks


@pytest.fixture
def gallery(location):
    with Gallery(location, "paper") as opened:
        opened.enroll_many((f"p{n}", head(n)) for n in range(5))
        yield opened


def test_it_remembers_its_people_and_its_engine(gallery, location):
    with Gallery(location) as again:
        assert (len(again), again.engine.name) == (5, "paper")
        assert [best(again.identify(head(n))) for n in range(5)] == [f"p{n}" for n in range(5)]


def test_nothing_is_made_by_reading_or_by_a_dry_run(location):
    with Gallery(location, "paper") as gallery:
        with pytest.raises(GalleryError, match="no gallery"):
            gallery.identify(head(1))
        assert gallery.enroll_many([("ada", head(1))], dry_run=True)[0].status == "enrolled"
    with pytest.raises(GalleryError, match="no gallery"):
        Gallery(location, must_exist=True)


def test_the_same_face_again_changes_nothing_unless_its_landmarks_are_new(gallery):
    placed, revision = true_landmarks(1), gallery.revision
    assert (gallery.enroll("p1", head(1)).status, gallery.revision) == ("unchanged", revision)
    statuses = [gallery.enroll("p1", head(1), own).status for own in (placed, placed, None)]
    assert statuses == ["updated", "unchanged", "unchanged"]
    (photo,) = gallery.photos("p1")
    assert photo.face.hand_placed


def test_a_photo_without_a_face_is_refused_by_name(gallery, tmp_path):
    (tmp_path / "wall.jpg").write_bytes(blank())
    with pytest.raises(FaceError, match=r"wall\.jpg: no face"):
        gallery.enroll("ada", tmp_path / "wall.jpg")
    assert len(gallery) == 5


def test_names_are_text_and_one_in_any_unicode_form(gallery):
    name = "Zoë'); DROP TABLE people; -- 100% ?"
    gallery.enroll(name, head(7))
    gallery.enroll(unicodedata.normalize("NFD", name), head(7, 0, 1))
    assert Person(name, 2) in gallery.people()


def test_a_long_lived_reader_sees_a_forget_and_then_an_enrol(gallery, location):
    assert best(gallery.identify(head(4))) == "p4"
    with Gallery(location) as writer:
        writer.forget("p4")
        writer.enroll("new", head(9))
    assert "p4" not in [candidate.person for candidate in gallery.identify(head(4))[0].candidates]
    assert best(gallery.identify(head(9))) == "new"


def test_many_changes_to_one_person_do_not_crowd_out_the_others(gallery):
    for shot in range(1, 16):
        gallery.enroll("p1", head(1, 0, shot))
        assert len(gallery.identify(head(1))[0].candidates) == 5


def test_one_photo_can_be_forgotten_by_path_or_by_content(gallery, tmp_path):
    first, second = (save_head(tmp_path / f"{shot}.jpg", 1, 0, shot) for shot in (1, 2))
    gallery.enroll_many([("p1", first), ("p1", second)])
    first.unlink()
    assert (
        gallery.forget("p1", first)
        == gallery.forget("p1", second.rename(tmp_path / "moved.jpg"))
        == 1
    )
    assert Person("p1", 1) in gallery.people()
    with pytest.raises(NotEnrolledError):
        gallery.forget("p1", first)


def test_another_engine_is_refused_until_a_rebuild(gallery, location, fitted, tmp_path):
    placed = true_landmarks(2)
    gallery.enroll("p2", head(2), placed)
    before = gallery.photos("p2")
    with Gallery(location, fitted) as other, pytest.raises(GalleryError, match="rebuild"):
        other.identify(head(1))
    model = tmp_path / "model.safetensors"
    model.write_bytes(fitted.read_bytes())
    with Gallery(location) as reader:
        reader.identify(head(1))
        assert gallery.rebuild(model) == 5
        model.unlink()
        assert best(reader.identify(head(3, -90))) == "p3"
    assert gallery.photos("p2") == before


def test_a_rebuild_that_is_stopped_changes_nothing(gallery, fitted):
    def stopping(items, total, what):
        yield next(iter(items))
        raise KeyboardInterrupt

    before = gallery.identify(head(1, -90))
    with pytest.raises(KeyboardInterrupt):
        gallery.rebuild(fitted, progress=stopping)
    assert gallery.identify(head(1, -90)) == before and gallery.check() == []


def test_export_and_import_between_stores(gallery, location, tmp_path):
    gallery.enroll("=p1", head(8), true_landmarks(8))
    stranger = Photo(head(1, 0, 3)).media, gallery.identify(head(1, 0, 3))[0]
    save_head(tmp_path / "archive/stranger.jpg", 1, 0, 3)
    gallery.scan(tmp_path / "archive")
    (scanned,) = (face for face in gallery.faces() if face.path.endswith("stranger.jpg"))
    gallery.reject(scanned.id, person="p1")
    assert gallery.export(tmp_path / "all.zip") == 7
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    for number, source in enumerate((tmp_path / "all.zip", location)):
        with Gallery(tmp_path / f"copy{number}.db") as copy:
            assert (copy.import_from(source), copy.import_from(source)) == (7, 0)
            assert copy.identify(head(2, 90)) == gallery.identify(head(2, 90))
            assert copy.decisions(stranger[0], stranger[1:])[0].rejected == {"p1"}
    gallery.forget("=p1")
    assert gallery.import_from(tmp_path / "copy0.db") == 1
    assert gallery.photos("=p1")[0].face.hand_placed


def test_a_damaged_export_imports_nothing(gallery, tmp_path):
    gallery.export(tmp_path / "all.zip")
    for n in range(5):
        gallery.forget(f"p{n}")
    data = bytearray((tmp_path / "all.zip").read_bytes())
    data[len(data) * 3 // 4] ^= 1
    (tmp_path / "all.zip").write_bytes(data)
    with pytest.raises(GalleryError, match="nothing was imported"):
        gallery.import_from(tmp_path / "all.zip")
    assert gallery.people() == []


def test_threads_may_share_a_gallery(gallery):
    def work(n):
        gallery.enroll(f"p{n}", head(n))
        answers[n] = best(gallery.identify(head(n)))

    answers = {}
    threads = [threading.Thread(target=work, args=(n,)) for n in range(3, 11)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {n: f"p{n}" for n in range(3, 11)}


def test_it_behaves_like_a_dictionary(location):
    names, photos = st.sampled_from(["a", "b", "c"]), st.integers(0, 4)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.gallery, self.reader, self.model = (
                Gallery(location, "paper"),
                Gallery(location),
                {},
            )
            self.gallery.create()
            self.highest_id = 0

        def teardown(self):
            for name in self.model:
                self.gallery.forget(name)
            self.gallery.close()
            self.reader.close()

        def attempt(self, allowed, change):
            if allowed:
                change()
            else:
                with pytest.raises(GalleryError):
                    change()
            return allowed

        @rule(name=names, photo=photos)
        def enrol(self, name, photo):
            if any(photo in own for other, own in self.model.items() if other != name):
                (result,) = self.gallery.enroll_many([(name, head(photo))])
                assert result.status in ("refused", "unchanged")
                return
            is_new = photo not in self.model.setdefault(name, set())
            assert (self.gallery.enroll(name, head(photo)).status == "enrolled") == is_new
            self.model[name].add(photo)
            if is_new:
                assert self.gallery.photos(name)[-1].id > self.highest_id
                self.highest_id = self.gallery.photos(name)[-1].id

        @rule(name=names)
        def forget(self, name):
            if self.attempt(name in self.model, lambda: self.gallery.forget(name)):
                del self.model[name]

        @rule(old=names, new=names)
        def rename(self, old, new):
            allowed = old in self.model and (new == old or new not in self.model)
            if self.attempt(allowed, lambda: self.gallery.rename(old, new)):
                self.model[new] = self.model.pop(old)

        @rule(old=names, new=names)
        def merge(self, old, new):
            if self.attempt(
                old != new and {old, new} <= set(self.model), lambda: self.gallery.merge(old, new)
            ):
                self.model[new] |= self.model.pop(old)

        @invariant()
        def a_reader_agrees(self):
            assert self.reader.people() == [
                Person(n, len(own)) for n, own in sorted(self.model.items())
            ]
            ranked = [candidate.person for candidate in self.reader.identify(head(0))[0].candidates]
            assert sorted(ranked) == sorted(self.model)
            alone = [name for name, own in self.model.items() if own == {0}]
            assert not alone or ranked[0] in alone

    run_state_machine_as_test(Machine, settings=settings(max_examples=12, stateful_step_count=15))
