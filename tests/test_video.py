import collections
from pathlib import Path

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


@pytest.mark.parametrize(
    ("clip", "people"),
    [("classroom", 4), ("face-demographics-walking", 2), ("head-pose-face-detection-female", 1)],
)
def test_real_footage_gives_one_track_for_each_person(london_gallery, shared, clip, people):
    tracks = lines(run("track", london_gallery, shared / f"data/clips/{clip}.gif", "--json"))
    assert [track["match"] for track in tracks] == [None] * people
    assert all(len(track["boxes"]) > 15 and len(track["boxes"][0]) == 5 for track in tracks)


def test_scan_follows_gifs_too_and_takes_no_back_of_a_head(shared, tmp_path):
    with sideface.Gallery(tmp_path / "g.db") as gallery:
        gallery.scan(shared / "data/clips")
        faces = gallery.faces()
    counts = collections.Counter(Path(face.path).name[:4] for face in faces)
    assert counts == {"clas": 4, "face": 2, "head": 1} and all(f.end > f.start + 1 for f in faces)


def test_a_masked_stranger_keeps_a_track(london_gallery, london, tmp_path):
    masked = np.array(Image.open(london("144")).resize((320, 320)))
    masked[168:250, 108:215] = (150, 200, 230)
    clip = clips.write(tmp_path / "clip.mp4", ((n / 10, masked) for n in range(8)))
    assert [track.match for track in tracks_of(london_gallery, clip)] == [None]


def test_a_sideways_clip_without_a_tag(london_gallery, london, tmp_path):
    sideways = np.rot90(np.asarray(Image.open(london("002", "smiling_front")).resize((320, 320))))
    clip = clips.write(tmp_path / "clip.mp4", ((n / 10, sideways) for n in range(8)))
    assert [track.match for track in tracks_of(london_gallery, clip)] == ["002"]


def saved(path, planes, layout, prepare, codec="libx264", **tags):
    """The first frame that comes back from a lossless clip of these planes."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, 10, {"crf": "0"})
        frame = av.VideoFrame.from_ndarray(planes, layout)
        settings = {"width": frame.width, "height": frame.height, "pix_fmt": "yuv444p", **tags}
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        prepare(stream)
        output.mux([*stream.encode(frame), *stream.encode()])
    with Video(path) as video:
        return next(video.frames()).picture.level(0).astype(float)


CLEAN = np.ascontiguousarray(drawing(1, -45).pixels[:, 16:240])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_every_turn_and_mirror_tag_comes_out_upright(tmp_path, degrees, mirrored):
    stored = np.ascontiguousarray(np.rot90(CLEAN[:, ::-1] if mirrored else CLEAN, -degrees // 90))
    shown = saved(
        tmp_path / "a.mp4",
        stored,
        "rgb24",
        lambda s: s.set_display_rotation(degrees, hflip=mirrored),
    )
    assert np.abs(shown - CLEAN).mean() < 2


def test_ycgco(tmp_path):
    mixed = CLEAN @ np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]).T / 4
    planes = np.rint(mixed * np.array([219, 224, 224]) / 255 + [16, 128, 128]).astype(np.uint8)
    shown = saved(tmp_path / "a.mp4", planes.transpose(2, 0, 1).copy(), "yuv444p", id, colorspace=8)
    assert np.abs(shown - CLEAN).mean() < 2


def test_pq_hdr_looks_as_ordinary_video_does(tmp_path):
    to_2020 = np.array([[0.627, 0.329, 0.043], [0.069, 0.92, 0.011], [0.016, 0.088, 0.896]])
    light = ((CLEAN / 255) ** 2.2 @ to_2020.T * 203 / 10_000) ** 0.1593
    coded = ((0.8359 + 18.8516 * light) / (1 + 18.6875 * light)) ** 78.8438
    frame = av.VideoFrame.from_ndarray(np.rint(65535 * coded).astype(np.uint16), "rgb48le")
    planes = frame.reformat(format="yuv444p16le", dst_colorspace=9, dst_color_range=1).to_ndarray()
    tags = {"colorspace": 9, "color_trc": 16, "color_primaries": 9, "pix_fmt": "yuv444p10le"}
    assert np.abs(saved(tmp_path / "a.mp4", planes, "yuv444p16le", id, **tags) - CLEAN).mean() < 8


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.ts", "libx264"),
        ("a.m2ts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.vob", "mpeg2video"),
        ("a.wmv", "wmv2"),
    ],
)
def test_a_cut_off_stream_is_not_passed_as_whole(tmp_path, name, codec):
    def error():
        with Video(tmp_path / name) as video:
            assert list(video.frames())
            return video.error

    with av.open(str(tmp_path / name), "w") as output:
        stream = output.add_stream(codec, 25, width=224, height=256)
        for step in range(100):
            output.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.roll(CLEAN, 3 * step, 1), "rgb24"))
            )
        output.mux(stream.encode())
    assert error() is None
    whole = (tmp_path / name).read_bytes()
    for share in (0.41, 0.63, 0.87):
        (tmp_path / name).write_bytes(whole[: int(share * len(whole)) | 1])
        assert "cut off" in error()


def test_identify_points_a_clip_to_track(drawn_clip, fitted, tmp_path):
    with sideface.Gallery(tmp_path / "g.db", fitted) as gallery:
        gallery.enroll("one", head(1))
    assert "sideface track" in run("identify", gallery.label, drawn_clip("a.mp4"), status=1).stdout
    assert "sideface track" in run("identify", gallery.label, tmp_path, status=1).stderr
