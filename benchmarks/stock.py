"""The peer to beat: OpenCV's own YuNet + SFace recipe, on the same weights as sideface.

    python benchmarks/stock.py GALLERY_FOLDER PROBE_FOLDER [--tuned] [--all-faces]

GALLERY_FOLDER holds one `<person>.jpg` each. Output lines have the shape of
`sideface identify --json`. Needs opencv-python-headless, onnx and numpy, and the weights in
the folder SIDEFACE_MODELS.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx

MODELS = Path(os.environ["SIDEFACE_MODELS"])
COSINE_THRESHOLD = 0.363  # OpenCV's documented value for SFace
_OPENCV_SCORE = 0.9


def load_recogniser() -> cv2.FaceRecognizerSF:
    # The file lists its weights as graph inputs, which OpenCV 5 refuses.
    model = onnx.load(MODELS / "face_recognition_sface_2021dec_int8bq.onnx")
    del model.graph.input[1:]
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/sface.onnx")
        return cv2.FaceRecognizerSF.create(f"{folder}/sface.onnx", "")


class Stock:
    """`tuned` is the best of ten settings of size, padding and threshold on CFP profiles."""

    def __init__(self, tuned: bool, least: float = _OPENCV_SCORE) -> None:
        self.size, self.pad, score = (320, 32, 0.3) if tuned else (None, 0, least)
        weights = MODELS / "face_detection_yunet_2023mar_int8bq.onnx"
        self.detector = cv2.FaceDetectorYN.create(str(weights), "", (320, 320), score)
        self.recogniser = load_recogniser()

    def embed(self, path: Path, limit: int | None = 1) -> list[np.ndarray]:
        """Unit vectors of the `limit` most prominent faces."""
        image = cv2.imread(str(path))
        scale = self.size / max(image.shape[:2]) if self.size else 1
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        small = cv2.copyMakeBorder(small, *[self.pad] * 4, cv2.BORDER_CONSTANT)
        self.detector.setInputSize(small.shape[1::-1])
        _, faces = self.detector.detect(small)
        if faces is None:
            return []
        faces = faces[np.argsort(-faces[:, 2] * faces[:, 3] * faces[:, 14])[:limit]]
        faces[:, :2] -= self.pad
        faces[:, 4:14] -= self.pad
        faces[:, :14] /= scale
        vectors = [self.recogniser.feature(self.recogniser.alignCrop(image, f))[0] for f in faces]
        return [vector / np.linalg.norm(vector) for vector in vectors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gallery", type=Path)
    parser.add_argument("probes", type=Path)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--all-faces", action="store_true")
    parser.add_argument(
        "--least", type=float, default=_OPENCV_SCORE, help="the detector's score, untuned"
    )
    args = parser.parse_args()

    stock = Stock(args.tuned, args.least)
    embedded = {path.stem: stock.embed(path) for path in sorted(args.gallery.glob("*.jpg"))}
    people = [person for person, vectors in embedded.items() if vectors]
    gallery = np.array([embedded[person][0] for person in people])

    start = time.perf_counter()
    for path in sorted(args.probes.rglob("*.jpg")):
        faces = []
        for vector in stock.embed(path, None if args.all_faces else 1):
            scores = gallery @ vector
            top = [
                {"person": people[i], "score": float(scores[i])} for i in np.argsort(-scores)[:5]
            ]
            match = top[0]["person"] if top[0]["score"] >= COSINE_THRESHOLD else None
            faces.append({"match": match, "candidates": top})
        print(json.dumps({"image": str(path), "error": None, "faces": faces}))
    print(f"probe seconds: {time.perf_counter() - start:.3f}", file=sys.stderr)


if __name__ == "__main__":
    main()
