import av
import numpy as np
import pytest
from PIL import Image

import sideface
from benchmarks import clips
from benchmarks.clips import Actor
from sideface.media.clips import Video
from tests.helpers import drawing, head, lines, run

SIZE = (800, 360)
TURN = ("left_profile", "left_3quarter", "front")


@pytest.fixture
def film(london, tmp_path):
    """film([(person, start, end, from_x, to_x), ...]) is a clip of them turning their heads."""

    def film(cast, name="clip.mp4", times=None, turn=TURN, **options):
        actors = [
            Actor(
                [np.asarray(Image.open(london(person, f"smiling_{view}"))) for view in turn],
                *rest,
                330,
            )
            for person, *rest in cast
        ]
        times = np.arange(0, max(actor.end for actor in actors), 1 / 20) if times is None else times
        return clips.write(tmp_path / name, clips.scene(actors, times, SIZE, blur=3), **options)

    return film


def tracks_of(gallery, clip):
    with sideface.Gallery(gallery) as opened:
        result = sideface.track(opened, clip)
    assert result.error is None
    return result.tracks


def test_a_cut_hands_no_name_on(london_gallery, film):
    clip = film(
        [(person, i, i + 1, 0.5, 0.5) for i, person in enumerate(("001", "144", "002"))],
        turn=["front"],
    )
    found = [(t.match, round(t.start), round(t.end)) for t in tracks_of(london_gallery, clip)]
    assert found == [("001", 0, 1), (None, 1, 2), ("002", 2, 3)]


def test_nor_does_a_cut_between_small_profiles_in_one_place(
    london_gallery, london, london_people, tmp_path
):
    people = london_people[20:40]
    profiles = [np.asarray(Image.open(london(person, "smiling_left_profile"))) for person in people]
    actors = [
        Actor([view], i / 2 - 0.01, i / 2 + 0.49, 0.5, 0.5, 130) for i, view in enumerate(profiles)
    ]
    clip = clips.write(
        tmp_path / "cuts.mp4", clips.scene(actors, np.arange(100) / 10, (320, 270), 4)
    )
    tracks = tracks_of(london_gallery, clip)
    assert len(tracks) >= 18 and all(int(2 * t.start) == int(2 * (t.end - 0.01)) for t in tracks)


def test_two_people_crossing_keep_their_names(london_gallery, film):
    tracks = tracks_of(london_gallery, film([("001", 0, 3, 0, 1), ("144", 0, 3, 1, 0)]))
    assert {track.match for track in tracks} == {"001", None}
    for track in tracks:
        if len(track.boxes) > 3:
            rightwards = track.boxes[-1, 1] > track.boxes[0, 1]
            assert rightwards == (track.match == "001")
            assert np.all(np.diff(track.boxes[::3, 1]) * (1 if rightwards else -1) > 0)


def test_a_phone_clip_rotated_uneven_and_in_hevc(london_gallery, film):
    times = np.concatenate([np.arange(0, 1, 1 / 30), np.arange(1, 3, 1 / 8)])
    clip = film([("004", 1.5, 3, 0.2, 0.6)], "phone.mov", times, codec="libx265", rotation=90)
    (track,) = tracks_of(london_gallery, clip)
    assert (track.match, track.start) == ("004", 1.5) and track.end == pytest.approx(3, abs=0.2)


def test_the_command_writes_json_csv_and_a_video(london_gallery, film, tmp_path):
    clip, out = film([("002", 0, 1.5, 0.2, 0.6)]), tmp_path / "named.mp4"
    (track,) = lines(
        run("track", london_gallery, clip, "--json", "--csv", tmp_path / "t.csv", "--annotate", out)
    )
    assert {"track", "start", "end", "match", "candidates"} <= set(track) and track[
        "match"
    ] == "002"
    assert ",002," in (tmp_path / "t.csv").read_text()
    with av.open(str(out)) as annotated:
        frames = [
            frame.to_ndarray(format="rgb24").astype(int) for frame in annotated.decode(video=0)
        ]
    assert len(frames) == 30 and all((f[..., 1] - f[..., 0] > 60).sum() > 300 for f in frames)
    run("track", london_gallery, clip, "--annotate", clip, status=2)


@pytest.fixture
def drawn_clip(tmp_path):
    def write(name):
        actor = Actor([drawing(1).pixels], 0, 4, 0, 1, 256)
        return clips.write(
            tmp_path / name, clips.scene([actor], np.arange(0, 4, 0.05), (400, 280)), quality=18
        )

    return write


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_a_cut_off_file_gives_what_it_holds_and_an_error(drawn_clip, fitted, tmp_path, name):
    with sideface.Gallery(tmp_path / "g.db", fitted) as gallery:
        gallery.enroll("one", head(1))
    clip = drawn_clip(name)
    assert lines(run("track", tmp_path / "g.db", clip, "--json"))[-1]["end"] > 3.8
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 6 // 10])
    done = run("track", tmp_path / "g.db", clip, "--json", status=1)
    assert "cut off" in done.stderr and 0.5 < lines(done)[-1]["end"] < 3.5


def test_a_tag_that_is_not_utf8_does_no_harm(drawn_clip):
    clip = drawn_clip("clip.mp4")
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    with Video(clip) as video:
        assert len(list(video.frames())) == 80


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nclip.ts\n#EXT-X-ENDLIST\n"),
        ("list.mp4", "ffconcat version 1.0\nfile clip.ts\n"),
        ("empty.mp4", ""),
    ],
)
def test_playlists_are_not_followed(drawn_clip, tmp_path, name, text):
    with Video(drawn_clip("clip.ts")) as video:
        assert len(list(video.frames())) == 80 and video.error is None
    (tmp_path / name).write_text(text)
    with pytest.raises(sideface.PhotoError, match="not a video"):
        Video(tmp_path / name)
