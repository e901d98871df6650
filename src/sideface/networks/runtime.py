"""Run ONNX networks, with one thread for each call."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, unit
from sideface.core.errors import ModelError
from sideface.core.pictures import Pixels
from sideface.core.version import VERSION
from sideface.networks import cache
from sideface.networks.backend import Arithmetic, core, first_use, openvino
from sideface.networks.quantise import quantise

Output = NDArray[np.float32]
Shape = tuple[int, ...]
"""Pictures, rows, columns and channels."""

_Copy = tuple[Any, Pixels, list[Output]]
# Each shape of input needs a copy, which holds 50 bytes for each pixel. So large inputs of all
# shapes share one, which is a tenth slower. It rounds differently, so small ones never use it.
_MOST_FIXED_PIXELS, _ANY_SIZE = 150_000, (1, -1, -1, 3)

_TRIALS, _HOLDS = 4, 0.999  # pictures, and the least cosine to the exact output


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def network_digest(path: Path) -> str:
    """The SHA-256 of an ONNX file, and of the files beside it that hold its external data."""
    data = path.read_bytes()
    digest = hashlib.sha256(data)
    # A tensor's `external_data` names its file in an entry with the key "location" (onnx.proto).
    entries = re.finditer(rb"\n\x08location\x12([\x01-\x7f])", data)
    for name in sorted({data[each.end() : each.end() + each[1][0]] for each in entries}):
        digest.update(file_digest(path.parent / os.fsdecode(name)).encode())
    return digest.hexdigest()


class Network:
    """A network that takes 8-bit RGB pictures, and that many threads may call at once.

    Its first input gets (pixel - mean) / scale, channels first, in BGR order if `bgr`. With
    `exact`, it stays in float32 on a processor that has bfloat16. `taps` names inner tensors to
    give after the network's own outputs. With the `ranges` of its values, it uses 8-bit integers
    where they are faster.
    """

    def __init__(
        self,
        path: Path,
        digest: str,
        *,
        mean: Sequence[float] = (0.0,),
        scale: Sequence[float] = (1.0,),
        bgr: bool = False,
        exact: bool = False,
        taps: tuple[str, ...] = (),
        ranges: Sequence[Matrix] = (),
    ) -> None:
        self.path, self.digest = path, digest
        self._edits = (mean, scale, taps)
        self._bgr, self._exact, self._ranges, self._takes_batches = bgr, exact, ranges, True
        self._idle: dict[Shape, list[_Copy]] = {}
        self._loading: threading.Thread | None = None

    def __call__(self, picture: Pixels) -> list[Output]:
        """The outputs for one picture, each without its batch axis."""
        return self.each([picture])[0]

    def each(self, pictures: Sequence[Pixels]) -> list[list[Output]]:
        """As one batch, in which the weights are fetched from memory only once."""
        if len(pictures) > 1 and not self._takes_batches:
            return [self(picture) for picture in pictures]
        # Each concurrent caller gets a compiled copy of its own. OpenVINO's streams would share
        # one, but they corrupt block-quantised weights such as SFace's (seen in 2026.5).
        shape = (len(pictures), *pictures[0].shape)
        if shape[0] == 1 and shape[1] * shape[2] > _MOST_FIXED_PIXELS:
            shape = _ANY_SIZE
        idle = self._idle.setdefault(shape, [])
        if self._loading and not idle:
            self._loading.join()
        try:
            copy = idle.pop()
        except IndexError:
            copy = self._new_copy(shape)
        if shape == _ANY_SIZE:
            copy[0].get_input_tensor().shape = (1, *pictures[0].shape)
            copy = (copy[0], copy[0].get_input_tensor().data, [])
        results = self._run(copy, pictures)
        idle.append(copy)
        return results

    @property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic.here(exact=self._exact)

    def load_ahead(self, shape: Shape) -> None:
        """Start loading a copy while the caller does other things. Any error shows on first use."""
        shape = shape if self._takes_batches else (1, *shape[1:])

        def load() -> None:
            with contextlib.suppress(ModelError):
                self._idle[shape].append(self._new_copy(shape))

        if shape not in self._idle:
            self._idle[shape] = []
            self._loading = threading.Thread(target=load)
            self._loading.start()

    def checked(self, side: int) -> Network:
        """An unknown network may drift in bfloat16, or be written for one picture at a time. So it
        gets each of the two only if its first output holds on some made-up pictures."""
        recipe = ("trial", self._recipe((side,)))
        if (verdict := cache.recall(recipe)) is None:
            rng = np.random.default_rng(0)
            blobs = (rng.integers(0, 256, (4 << n, 4 << n, 3), np.uint8) for n in range(_TRIALS))
            pictures = [np.asarray(cv2.resize(blob, (side, side)), np.uint8) for blob in blobs]

            def output(exact: bool, count: int) -> Matrix:
                self._exact = exact
                copy = self._new_copy((count, side, side, 3), is_kept=False)
                runs = (self._run(copy, pictures[i : i + count]) for i in range(0, _TRIALS, count))
                return unit(np.array([outputs[0].ravel() for run in runs for outputs in run]))

            def holds(exact: bool, count: int) -> bool:
                with contextlib.suppress(ModelError, RuntimeError, IndexError, ValueError):
                    return bool(np.all(np.sum(output(exact, count) * truth, axis=1) > _HOLDS))
                return False

            has_choice, truth = self.arithmetic.floats != "f32", output(True, 1)
            exact = not (has_choice and holds(False, 1))
            cache.keep(recipe, verdict := bytes([exact, holds(exact, _TRIALS)]))
        self._exact, self._takes_batches = map(bool, verdict)
        return self

    def read(self, shape: Shape) -> Any:
        ov = openvino()
        model = _read_model(self.path)
        model.reshape([shape[0], 3, shape[1], shape[2]])
        mean, scale, taps = self._edits
        model.add_outputs(list(taps))
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        convert = steps.input().preprocess().convert_element_type(ov.Type.f32)
        if any(mean) or set(scale) != {1}:
            convert.mean(np.resize(mean, 3).tolist()).scale(np.resize(scale, 3).tolist())
        return steps.build()

    def _run(self, copy: _Copy, pictures: Sequence[Pixels]) -> list[list[Output]]:
        request, pixels, outputs = copy
        for i, picture in enumerate(pictures):
            pixels[i] = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if self._bgr else picture
        results = request.infer(share_outputs=True)
        outputs = outputs or list(results.values())
        return [[np.array(each[i], np.float32) for each in outputs] for i in range(len(pictures))]

    def _new_copy(self, shape: Shape, is_kept: bool = True) -> _Copy:
        request = self._load_or_compile(shape, is_kept).create_infer_request()
        # OpenVINO deadlocks if two threads ask for their first NumPy view at the same time.
        with first_use:
            outputs = [tensor.data for tensor in request.output_tensors]
            return request, request.get_input_tensor().data, outputs

    def _recipe(self, shape: Shape) -> object:
        arithmetic = self.arithmetic
        processor = core().get_property(arithmetic.device, "FULL_DEVICE_NAME")
        ranges = hashlib.sha256(b"".join(each.tobytes() for each in self._ranges)).hexdigest()
        versions = (VERSION, openvino().__version__)
        return self.digest, shape, self._edits, ranges, arithmetic, processor, versions

    def _compiled(self, shape: Shape, arithmetic: Arithmetic) -> Any:
        if self._ranges and arithmetic.integers:
            model = self.read(shape)
            quantise(model, self._ranges, without_vnni=arithmetic.may_lack_vnni)
            with contextlib.suppress(RuntimeError):  # Before AVX2, oneDNN lacks some 8-bit layers.
                return core().compile_model(model, arithmetic.device, arithmetic.settings)
        return core().compile_model(self.read(shape), arithmetic.device, arithmetic.settings)

    def _load_or_compile(self, shape: Shape, is_kept: bool) -> Any:
        arithmetic, recipe = self.arithmetic, self._recipe(shape)
        if data := cache.recall(recipe):
            with contextlib.suppress(RuntimeError):
                return core().import_model(data, arithmetic.device, arithmetic.settings)
        try:
            compiled = self._compiled(shape, arithmetic)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"{self.path} is not a network that can run here: {cause}") from error
        if is_kept:
            cache.keep(recipe, compiled.export_model().getbuffer())
        return compiled


def inspect_network(path: Path) -> tuple[int, int, bool]:
    """A face network's crop size and embedding size, and whether it scales its own input."""
    try:
        model = _read_model(path)
        shape = model.input(0).get_partial_shape()
        side = shape[3].get_length() if len(shape) == 4 and shape[3].is_static else 112
        model.reshape([1, 3, side, side])
        sizes = list(model.output(0).get_shape())
    except RuntimeError as error:
        raise ModelError(
            f"{path} is not an ONNX network that takes pictures as 1 × 3 × height × width"
        ) from error
    if len(sizes) < 2 or not 16 <= math.prod(sizes) == sizes[1] <= 4096:
        raise ModelError(f"{path} is not a face network: its first output is not an embedding")
    first_steps: list[str] = []
    node = model.get_parameters()[0]
    while len(first_steps) < 8 and "Convolution" not in node.get_type_name():
        following = node.output(0).get_target_inputs()
        node = next(iter(following)).get_node() if following else node
        first_steps.append(node.get_type_name())
    # As InsightFace does, ask for both steps: a lone product may be the first of a network's own.
    shifts, scales = (
        set(ops) & set(first_steps) for ops in (("Subtract", "Add"), ("Multiply", "Divide"))
    )
    return side, sizes[1], bool(shifts and scales)


def _read_model(path: Path) -> Any:
    model = core().read_model(path)
    # Some exporters list the weights as inputs too.
    for weight in model.get_parameters()[1:]:
        model.remove_parameter(weight)
    return model
