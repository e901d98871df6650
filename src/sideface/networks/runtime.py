"""Run ONNX networks with OpenVINO: one thread for each call, and no telemetry."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import math
import os
import platform
import re
import sys
import tempfile
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from sideface.core.arrays import Matrix
from sideface.core.errors import ModelError
from sideface.core.pictures import Pixels
from sideface.core.version import VERSION
from sideface.networks.quantise import quantise

Output = NDArray[np.float32]

_Copy = tuple[Any, Pixels, list[Output]]

_CONVERTER = "openvino.tools.ovc"
_first_use = threading.Lock()


def cache_folder() -> Path:
    """Where compiled networks are kept. It holds nothing about any person."""
    return Path(os.environ.get("SIDEFACE_CACHE") or user_cache_path("sideface", appauthor=False))


def openvino() -> Any:
    """Import OpenVINO without its model converter, which reports usage as soon as it is loaded."""
    with _first_use:
        if "openvino" not in sys.modules:
            sys.modules[_CONVERTER] = None  # type: ignore[assignment]
            try:
                import openvino as _  # noqa: F401
            finally:
                del sys.modules[_CONVERTER]
    return sys.modules["openvino"]


def _core() -> Any:
    module = openvino()
    with _first_use:
        return _one_core(module)


@functools.cache
def _one_core(module: Any) -> Any:
    return module.Core()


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
    give after the network's own outputs. With the `ranges` of its values, it also uses 8-bit
    integers wherever it uses bfloat16.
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
        self._bgr, self._exact, self._ranges = bgr, exact, ranges
        self._idle: dict[tuple[int, ...], list[_Copy]] = {}
        self._loading: threading.Thread | None = None

    def __call__(self, picture: Pixels) -> list[Output]:
        """The outputs for one picture, each without its batch axis."""
        # Each concurrent caller gets a compiled copy of its own. OpenVINO's streams would share
        # one, but they corrupt block-quantised weights such as SFace's (seen in 2026.5).
        idle = self._idle.setdefault(picture.shape, [])
        if self._loading and not idle:
            self._loading.join()
        try:
            copy = idle.pop()
        except IndexError:
            copy = self._new_copy(picture.shape)
        request, pixels, outputs = copy
        pixels[0] = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if self._bgr else picture
        request.infer(share_outputs=True)
        results = [np.array(output[0], np.float32) for output in outputs]
        idle.append(copy)
        return results

    def load_ahead(self, shape: tuple[int, ...]) -> None:
        """Start loading a copy while the caller does other things. Any error shows on first use."""

        def load() -> None:
            with contextlib.suppress(ModelError):
                self._idle[shape].append(self._new_copy(shape))

        if shape not in self._idle:
            self._idle[shape] = []
            self._loading = threading.Thread(target=load)
            self._loading.start()

    def _new_copy(self, shape: tuple[int, ...]) -> _Copy:
        request = self._load_or_compile(shape).create_infer_request()
        # OpenVINO deadlocks if two threads ask for their first NumPy view at the same time.
        with _first_use:
            outputs = [tensor.data for tensor in request.output_tensors]
            return request, request.get_input_tensor().data, outputs

    def _load_or_compile(self, shape: tuple[int, ...]) -> Any:
        core, (device, settings) = _core(), self.settings()
        processor = core.get_property(device, "FULL_DEVICE_NAME")
        ranges = self._ranges if _has_integers(settings) else ()
        edits = (*self._edits, hashlib.sha256(b"".join(r.tobytes() for r in ranges)).hexdigest())
        versions = (VERSION, openvino().__version__)
        recipe = (self.digest, shape, edits, settings, processor, _isa_caps(), versions)
        cached = cache_folder() / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}.blob"
        try:
            # OpenVINO would run damaged weights without a word.
            data = cached.read_bytes()
            if data[-4:] == zlib.crc32(memoryview(data)[:-4]).to_bytes(4):
                return core.import_model(data[:-4], device, settings)
        except (OSError, RuntimeError):
            pass  # Not compiled yet, or the copy is damaged.
        try:
            model = self.read(shape)
            if ranges:
                quantise(model, ranges)
            compiled = core.compile_model(model, device, settings)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"{self.path} is not a network that can run here: {cause}") from error
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as file:
                blob = compiled.export_model().getbuffer()
                file.writelines((blob, zlib.crc32(blob).to_bytes(4)))
            Path(file.name).replace(cached)
        except OSError:
            pass  # Without a cache the next start is only slower.
        return compiled

    def settings(self) -> tuple[str, dict[str, str]]:
        device = os.environ.get("SIDEFACE_DEVICE", "CPU").upper()
        if device != "CPU":
            if not any(name.startswith(device) for name in _core().available_devices):
                found = ", ".join(_core().available_devices)
                raise ModelError(
                    f"SIDEFACE_DEVICE asks for {device}, but OpenVINO finds only {found}. "
                    "Install the device's OpenCL driver, or unset SIDEFACE_DEVICE."
                )
            return device, {"INFERENCE_PRECISION_HINT": "f32"}
        # OpenVINO reports the processor's abilities even where oneDNN is told not to use them.
        wanted = not (self._exact or _isa_caps() or os.environ.get("SIDEFACE_PRECISION") == "f32")
        fast = wanted and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return device, {
            "INFERENCE_PRECISION_HINT": "bf16" if fast else "f32",
            "NUM_STREAMS": "1",
            "INFERENCE_NUM_THREADS": "1",
            "ENABLE_CPU_PINNING": "NO",
        }

    def read(self, shape: tuple[int, ...]) -> Any:
        ov = openvino()
        model = _read_model(self.path)
        model.reshape([1, 3, shape[0], shape[1]])
        mean, scale, taps = self._edits
        model.add_outputs(list(taps))
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        convert = steps.input().preprocess().convert_element_type(ov.Type.f32)
        if any(mean) or set(scale) != {1}:
            convert.mean(np.resize(mean, 3).tolist()).scale(np.resize(scale, 3).tolist())
        return steps.build()


def _isa_caps() -> str:
    return "".join(os.environ.get(f"{prefix}_MAX_CPU_ISA", "") for prefix in ("ONEDNN", "DNNL"))


def _has_integers(settings: dict[str, str]) -> bool:
    """Every x86 processor with bfloat16 has VNNI. Without VNNI, sums of 8-bit products overflow."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and settings["INFERENCE_PRECISION_HINT"] == "bf16"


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
    model = _core().read_model(path)
    # Some exporters list the weights as inputs too.
    for weight in model.get_parameters()[1:]:
        model.remove_parameter(weight)
    return model
