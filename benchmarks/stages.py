"""Where one core's time goes for a photo of 1350 px: python -m benchmarks.stages

A network's limit is, for each layer, the longer of two times: its multiply-adds at the rate of a
large matrix product in the same runtime (twice that in 8 bits), and moving its 16-bit input and
output once. The second is what holds the detector, whose layers are thin. A JPEG's limit is
libjpeg-turbo decoding it at 1/8 size, which is nearly all entropy coding.
"""

from __future__ import annotations

import functools
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import sideface
from benchmarks.common import print_table, timed
from sideface.core.parallel import single_threaded_libraries
from sideface.detection.landmarker import frame_of_box
from sideface.detection.passes import upright_proposals
from sideface.detection.quality import assess
from sideface.media.photos import Photo
from sideface.networks.backend import openvino
from sideface.networks.runtime import Network
from training.people import LONDON, SHARED


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * statistics.median(timed(work)[0] for _ in range(60))


def limit(network: Network, side: int, integers: bool = False) -> float:
    ov, rows, size, arithmetic = openvino(), 2048, 1024, network.arithmetic
    given = ov.opset13.parameter([rows, size], np.float32)
    weights = np.random.default_rng(0).random((size, size), np.float32)
    model = ov.Model(ov.opset13.matmul(given, weights, False, False), [given])
    compiled = ov.Core().compile_model(model, arithmetic.device, arithmetic.settings)
    request = compiled.create_infer_request()
    per_operation = milliseconds(lambda: request.infer(share_outputs=True)) / (rows * size * size)
    total = 0.0
    for node in network.read((1, side, side, 3)).get_ops():
        if "Convolution" in node.get_type_name() or node.get_type_name() == "MatMul":
            kernel, output = list(node.input(1).get_shape()), list(node.output(0).get_shape())
            operations = np.prod(kernel) * np.prod(output[2:])
            is_8_bit = integers and arithmetic.integers and kernel[2:] == [1, 1]
            moved = 2 * (np.prod(list(node.input(0).get_shape())) + np.prod(output))
            total += max(operations * per_operation / (2 if is_8_bit else 1), moved * per_byte())
    return total


@functools.cache
def per_byte() -> float:
    """Milliseconds to read or write one, within the processor's second cache."""
    source, target = np.ones((2, 2**18), np.uint8)
    return milliseconds(lambda: np.copyto(target, source)) / 2**19


def main() -> None:
    path = sorted(SHARED.glob("data/london-full-size/neutral_left_profile/*.jpg"))[0]
    data = path.read_bytes()
    with (
        tempfile.TemporaryDirectory() as scratch,
        sideface.Gallery(Path(scratch, "g.db")) as gallery,
    ):
        gallery.enroll_many((photo.stem, photo) for photo in LONDON.glob("neutral_front/*.jpg"))
        identifier = gallery.identifier()
        engine, matcher, picture = identifier.engine, identifier.matcher, Photo(data).picture()
        locator, describer = engine.locator, engine.describer
        (face,), (proposal, *_) = locator.find(picture), locator.detector.propose(picture, 320)
        frame = frame_of_box(proposal.centre, proposal.height)
        rows, probe = describer.describe(picture, face), engine.probes(Photo(data))[0]
        eighth = np.frombuffer(data, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8
        with single_threaded_libraries():
            stages = [
                (
                    "Decode",
                    lambda: Photo(data).picture().level(2),
                    milliseconds(lambda: cv2.imdecode(*eighth)),
                ),
                (
                    "Detect",
                    lambda: upright_proposals(locator.detector, picture, thorough=True),
                    limit(locator.detector.network, 320),
                ),
                (
                    "Landmarks, two passes",
                    lambda: locator.faces(picture, [locator.landmarker.settle(picture, frame)]),
                    2 * limit(locator.landmarker.network, 64),
                ),
                (
                    "Crop and SFace",
                    lambda: describer.describe(picture, face),
                    limit(describer.network, 112, integers=True),
                ),
                (
                    "Quality and bridge",
                    lambda: (assess(picture, face), engine.templates([face], rows)),
                    None,
                ),
                ("Search 68 people and decide", lambda: matcher.identify([probe]), None),
                ("The whole call, with any second crop", lambda: gallery.identify(data), None),
            ]
            print_table(
                ("Stage", "ms", "Limit, ms"),
                (
                    (name, f"{milliseconds(work):.2f}", f"{least:.2f}" if least else "")
                    for name, work, least in stages
                ),
            )


if __name__ == "__main__":
    main()
