"""OpenVINO itself: its import without telemetry, the device, and the arithmetic to use on it."""

from __future__ import annotations

import functools
import os
import platform
import sys
import threading
from dataclasses import dataclass
from typing import Any

from sideface.core.errors import ModelError

_CONVERTER = "openvino.tools.ovc"

first_use = threading.Lock()


def openvino() -> Any:
    """Import OpenVINO without its model converter, which reports usage as soon as it is loaded."""
    with first_use:
        if "openvino" not in sys.modules:
            sys.modules[_CONVERTER] = None  # type: ignore[assignment]
            try:
                import openvino as _  # noqa: F401
            finally:
                del sys.modules[_CONVERTER]
    return sys.modules["openvino"]


def core() -> Any:
    module = openvino()
    with first_use:
        return _one_core(module)


@functools.cache
def _one_core(module: Any) -> Any:
    return module.Core()


@dataclass(frozen=True)
class Arithmetic:
    """`floats` is "f32" or "bf16". With `integers`, a network whose ranges are known uses 8 bits
    for its main layers. `limit` is any that oneDNN was given on the processor's instructions."""

    device: str
    floats: str
    integers: bool
    limit: str = ""

    @classmethod
    def here(cls, *, exact: bool = False) -> Arithmetic:
        """The fastest, unless `exact` or SIDEFACE_PRECISION asks for plain float32."""
        device = os.environ.get("SIDEFACE_DEVICE", "CPU").upper()
        if device != "CPU":
            if not any(name.startswith(device) for name in core().available_devices):
                found = ", ".join(core().available_devices)
                raise ModelError(
                    f"SIDEFACE_DEVICE asks for {device}, but OpenVINO finds only {found}. "
                    "Install the device's OpenCL driver, or unset SIDEFACE_DEVICE."
                )
            return cls(device, "f32", False)
        limit = "".join(os.environ.get(f"{name}_MAX_CPU_ISA", "") for name in ("ONEDNN", "DNNL"))
        if exact or os.environ.get("SIDEFACE_PRECISION") == "f32":
            return cls(device, "f32", False, limit)
        # OpenVINO reports the processor's abilities even where oneDNN is told not to use them.
        has_bf16 = not limit and "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        is_x86 = platform.machine().lower() in ("x86_64", "amd64")
        return cls(device, "bf16" if has_bf16 else "f32", is_x86, limit)

    @property
    def may_lack_vnni(self) -> bool:
        """Every x86 processor with bfloat16 has VNNI, whose sums of products cannot overflow."""
        return self.floats != "bf16"

    @property
    def settings(self) -> dict[str, str]:
        settings = {"INFERENCE_PRECISION_HINT": self.floats}
        if self.device == "CPU":
            settings |= {
                "NUM_STREAMS": "1",
                "INFERENCE_NUM_THREADS": "1",
                "ENABLE_CPU_PINNING": "NO",
            }
            if self.may_lack_vnni:  # Rounding the last layer's input on the fly needs VNNI too.
                settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = "0"
        return settings

    def __str__(self) -> str:
        return f"{self.floats}{' and int8' * self.integers} on {self.device}"
